<?php

declare(strict_types=1);

namespace Melbis\StandIn;

/** One module's run and query statistics for this request. The property names are the vendor's. */
final class Statistics
{
    public int $run_cnt = 0;
    public float $total_time = 0.0;
    public int $query_count_total = 0;
    public float $query_sum_time = 0.0;
    public float $query_max_time = 0.0;
    public string $query_max_query = '';

    /** @var array<string, scalar|null> */
    public array $query_max_params = [];

    public readonly bool $cache_on;
    public readonly bool $cache_allow;

    /** @var list<string> */
    public readonly array $tables;

    public function __construct(Unit $unit)
    {
        $this->cache_on = $unit->getString('cache_on') === '1';
        $this->cache_allow = Cache::isEnabled($unit);
        $this->tables = $unit->listEntries('tables', true);
    }

    /** @param array<string, scalar|null> $params */
    public function recordQuery(string $sql, array $params, float $seconds): void
    {
        $this->query_count_total++;
        $this->query_sum_time += $seconds;
        if ($seconds >= $this->query_max_time) {
            [$this->query_max_time, $this->query_max_query, $this->query_max_params] = [$seconds, $sql, $params];
        }
    }
}
