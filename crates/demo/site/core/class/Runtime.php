<?php

declare(strict_types=1);

namespace Melbis\StandIn;

/** What MELBIS() returns: a stand-in for the vendor's closed runtime. See core/README.md. */
final class Runtime
{
    use CacheCalls;
    use SqlCalls;

    private static ?self $instance = null;

    private readonly float $startTime;
    private string $page = '';

    private function __construct()
    {
        $this->database = new Database();
        $this->parser = new Parser();
        $this->startTime = microtime(true);
    }

    public static function getInstance(): self
    {
        return self::$instance ??= new self();
    }

    public static function boot(): void
    {
        Config::defineConstants(isPlatform: true);
        date_default_timezone_set(Config::getString('TIME_ZONE') ?: 'UTC');
        if (is_file(Config::resolvePath('shop.lock'))) {
            ErrorPage::renderAndExit('SHOP LOCKED', 'shop.lock', 'The shop is closed while this file exists.');
        }
    }

    public function DefineSelfConst(): void
    {
        Config::defineConstants(isPlatform: false);
    }

    public function UnitExists(string $name, bool $entryPoint = false): bool
    {
        $unit = Unit::findByName($name);

        return $unit !== null && (!$entryPoint || $unit->isEntryPoint());
    }

    public function UnitInc(string $name): void
    {
        Unit::getByName($name)->loadCode();
    }

    public function UnitRun(string $name, string $function, mixed ...$arguments): mixed
    {
        return $this->parser->callFunction(Unit::getByName($name), $function, $arguments);
    }

    /** @param array<mixed> $inputs */
    public function Run(string $name, array $inputs = []): void
    {
        $unit = Unit::getByName($name);
        if (!$unit->isEntryPoint()) {
            throw new \RuntimeException("The module is not an entry point: $name");
        }
        $this->page = $this->parser->renderUnit($unit, array_values($inputs));
    }

    public function Publish(): void
    {
        if (!headers_sent()) {
            header(sprintf('Server-Timing: page;dur=%.1F', 1000 * (microtime(true) - $this->startTime)));
        }
        echo $this->page;
    }

    /** @return list<array{main: string, table: string, key: string, nullable: bool}> */
    public function SysDepends(string $table): array
    {
        return self::loadRelations('relations.json', $table);
    }

    /** @return list<array{main: string, table: string, key: string}> */
    public function SysRelates(string $table): array
    {
        return array_map(
            static fn (array $relation): array => ['main' => $relation['main'], 'table' => $relation['table'], 'key' => $relation['key']],
            self::loadRelations('soft_relations.json', $table),
        );
    }

    /** @return list<array{main: string, table: string, key: string, nullable: bool}> */
    private static function loadRelations(string $fileName, string $table): array
    {
        /** @var list<array{main: string, table: string, key: string, nullable: bool}> $relations */
        $relations = json_decode((string) file_get_contents(__DIR__ . "/$fileName"), true);

        return array_values(array_filter($relations, static fn (array $relation): bool => $relation['main'] === $table));
    }

    /** The stand-in always collects statistics. */
    public function LogOn(): void
    {
    }

    /** @return array<mixed> */
    public function LogUnitStat(string $name): array
    {
        return isset($this->parser->statistics[$name]) ? get_object_vars($this->parser->statistics[$name]) : [];
    }

    /** Prints the debugger's report, if the query string contains DEBUG_CODE. */
    public function Report(): void
    {
        $code = Config::getString('DEBUG_CODE');
        if ($code === '' || !isset($_GET["debug_ai_$code"])) {
            return;
        }
        $units = $this->parser->statistics;
        $report = [
            'env' => [
                'build' => Config::getString('BUILD'),
                'template' => Config::getString('TEMPLATE'),
                'lang' => Config::getString('LANG'),
                'compile' => microtime(true) - $this->startTime,
                'memory' => memory_get_peak_usage(),
                'sql_count' => array_sum(array_column($units, 'query_count_total')),
                'sql_time' => array_sum(array_column($units, 'query_sum_time')),
                'cache' => Config::getBool('CACHE'),
            ],
            'cache' => ['base' => $this->CacheBaseSize(), 'trick' => $this->CacheTrickSize()],
            'units' => $units,
        ];
        $json = json_encode($report, JSON_HEX_TAG | JSON_INVALID_UTF8_SUBSTITUTE);
        echo "<script type=\"application/json\" id=\"melbis-report-json\">$json</script>";
    }
}
