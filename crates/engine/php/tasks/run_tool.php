<?php

// Runs one command of an AI tool. The engine has checked the permission and validated the fields.

declare(strict_types=1);

namespace MelbisMcp;

/** Never fails: $value may contain invalid UTF-8, and the command has already run. */
function encodeJson(mixed $value): string
{
    $flags = JSON_UNESCAPED_UNICODE | JSON_UNESCAPED_SLASHES | JSON_PRESERVE_ZERO_FRACTION;
    return (string) json_encode($value, $flags | JSON_INVALID_UTF8_SUBSTITUTE | JSON_PARTIAL_OUTPUT_ON_ERROR);
}

/** @return list<array{string, int, string}> The name, the row count and the JSON Lines of each table. */
function encodeTables(mixed $tables): array
{
    $encodedTables = [];
    /** @var mixed $table */
    foreach (is_array($tables) ? $tables : [] as $name => $table) {
        $rows = is_array($table) ? $table : [$table];
        $jsonLines = implode(array_map(static fn(mixed $row) => encodeJson($row) . "\n", $rows));
        $encodedTables[] = [(string) $name, count($rows), $jsonLines];
    }
    return $encodedTables;
}

/** @param list<mixed> $arguments */
function callModuleFunction(string $module, string $function, array $arguments): mixed
{
    try {
        return MELBIS()->UnitRun($module, $function, ...$arguments);
    } catch (\Throwable $exception) {
        $wasLoaded = in_array(realpath("units/$module.php"), get_included_files(), true);
        if ($wasLoaded && !$exception instanceof \CompileError && !function_exists($function)) {
            throw new Refusal('NOT_FOUND', "units/$module.php has no function $function. A developer writes it.");
        }
        throw $exception;
    }
}

return /** @param array{module: string, function: string, arguments: list<mixed>, debug: bool} $input */ static function (
    array $input,
): array {
    if ($input['debug']) {
        MELBIS()->LogOn();
    }
    $startTime = microtime(true);
    /** @var mixed $result */
    $result = callModuleFunction($input['module'], $input['function'], $input['arguments']);
    $elapsedSeconds = microtime(true) - $startTime;
    $result = is_array($result) ? $result : [];
    /** @var mixed $statistics */
    $statistics = $input['debug'] ? MELBIS()->LogUnitStat($input['module']) : null;
    $getStatistic = static fn(string $key): ?float => is_array($statistics) && is_numeric($statistics[$key] ?? null)
        ? (float) $statistics[$key]
        : null;

    return [
        'result' => isset($result['result']) ? boolval($result['result']) : null,
        'tables' => encodeTables($result['tables'] ?? []),
        'rest' => encodeJson((object) array_diff_key($result, ['result' => 0, 'tables' => 0])),
        'seconds' => $elapsedSeconds,
        'queries' => $getStatistic('query_count_total'),
        'query_seconds' => $getStatistic('query_sum_time'),
    ];
};
