<?php

declare(strict_types=1);

namespace Melbis\StandIn;

/** Runs modules, and expands the tags in their output. */
final class Parser
{
    private const MAX_DEPTH = 32;

    /** @var array<string, Statistics> by module */
    public array $statistics = [];

    /** The module whose code is running. */
    public ?Unit $currentUnit = null;

    /** @param array<mixed> $inputs */
    public function renderUnit(Unit $unit, array $inputs, int $depth = 0): string
    {
        if ($depth > self::MAX_DEPTH) {
            throw new \RuntimeException("Module recursion exceeds the maximum depth: $unit->name");
        }
        $variables = $unit->bindParameters($inputs);
        $build = fn (): string => $this->callMain($unit, $variables);
        $this->getStatistics($unit);
        // Tags stay in the cached text, so that each module is cached and invalidated independently.
        $output = Cache::isEnabled($unit) ? (new Cache($unit, $variables))->getOrBuild($build) : $build();

        $expandTag = /** @param array<string> $tag */ fn (array $tag): string => match ($tag[0]) {
            '{PATH}' => Config::getString('ROOT') . 'templates/' . Config::getString('TEMPLATE'),
            '{BUILD}' => Config::getString('BUILD'),
            default => $this->renderUnit(
                Unit::getByName($tag[1]),
                array_map(rawurldecode(...), explode(',', $tag[2])),
                $depth + 1,
            ),
        };

        return (string) preg_replace_callback('/\{(?:PATH|BUILD|MELBIS:(\w+)\(([^(){}]*)\))\}/', $expandTag, $output);
    }

    /** @param array<mixed> $arguments */
    public function callFunction(Unit $unit, string $function, array $arguments): mixed
    {
        $unit->loadCode();
        if (!is_callable($function)) {
            throw new \RuntimeException("Function not found! [$function]");
        }
        [$caller, $this->currentUnit, $startTime] = [$this->currentUnit, $unit, microtime(true)];
        try {
            return $function(...$arguments);
        } finally {
            $this->currentUnit = $caller;
            $this->getStatistics($unit)->run_cnt++;
            $this->getStatistics($unit)->total_time += microtime(true) - $startTime;
        }
    }

    public function getStatistics(Unit $unit): Statistics
    {
        return $this->statistics[$unit->name] ??= new Statistics($unit);
    }

    /** @param array<string, mixed> $variables */
    private function callMain(Unit $unit, array $variables): string
    {
        $unit->loadCode();
        $namespace = strtoupper($unit->name);
        $function = function_exists("$namespace\\Main") ? "$namespace\\Main" : $namespace;
        /** @var mixed $output */
        $output = $this->callFunction($unit, $function, [$variables]);

        return is_scalar($output) ? (string) $output : '';
    }
}
