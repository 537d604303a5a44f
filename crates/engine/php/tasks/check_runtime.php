<?php

// Tests one assumption about the storefront's runtime. Returns an error message, or null if it is valid.
// $table is an internal table of the engine, which neither a page nor the vendor's desktop application uses.

declare(strict_types=1);

namespace MelbisMcp;

const REQUIRED_METHODS = [
    'SqlTableChange',
    'UnitRun',
    'LogOn',
    'LogUnitStat',
    'CacheStaticClear',
    'CacheSmartReset',
    'SysDepends',
    'SysRelates',
];

function checkRequiredMethods(): ?string
{
    $missing = array_filter(REQUIRED_METHODS, static fn(string $method): bool => !is_callable([MELBIS(), $method]));
    return $missing === [] ? null : 'MELBIS() lacks ' . implode(', ', $missing);
}

function checkTableChange(string $table): ?string
{
    return MELBIS()->SqlTableChange(__LINE__, "{DBNICK}_$table", false) === false ? 'SqlTableChange set no mark' : null;
}

function checkLockFormat(string $table, int $userId): ?string
{
    if (!MELBIS()->SqlTableLock(__LINE__, "{DBNICK}_$table", $userId)) {
        return "SqlTableLock could not lock $table";
    }
    try {
        $sql = 'SELECT table_name, oper_id, successful FROM {DBNICK}_oper_block WHERE table_name LIKE :NAME';
        $row = MELBIS()->SqlSelectFlat(__LINE__, $sql, ['name' => "%$table"]);
    } finally {
        MELBIS()->SqlTableUnlock(__LINE__, "{DBNICK}_$table", $userId);
    }
    $isExpectedFormat = ($row['table_name'] ?? null) === $table && (int) ($row['successful'] ?? 0) === 1;
    return $isExpectedFormat ? null : 'the runtime writes a lock as ' . (string) json_encode($row);
}

/** @return list<mixed> */
function echoArguments(mixed ...$arguments): array
{
    return array_values($arguments);
}

/** Runs echoArguments under the name of $module, so that none of the owner's commands runs. */
function checkUnitRun(string $module): ?string
{
    $arguments = [1, ['id' => 2], 3, null];
    return MELBIS()->UnitRun($module, __NAMESPACE__ . '\echoArguments', ...$arguments) === $arguments
        ? null
        : 'UnitRun does not pass arguments and the result through';
}

return /** @param array{check: string, table: string, user: int, module: string} $input */ static fn(
    array $input,
): ?string => match ($input['check']) {
    'calls' => checkRequiredMethods(),
    'marks' => checkTableChange($input['table']),
    'locks' => checkLockFormat($input['table'], $input['user']),
    'unit-run' => checkUnitRun($input['module']),
    default => null,
};
