<?php

declare(strict_types=1);

namespace Melbis\StandIn;

/** A module or a library: its code and its manifest. */
final class Unit
{
    /** @var array<string, true> */
    private static array $loaded = [];

    /** @param array<mixed> $manifest */
    private function __construct(public readonly string $name, private readonly array $manifest)
    {
    }

    public static function findByName(string $name): ?self
    {
        if (!preg_match('/^\w+$/D', $name) || !is_file(Config::resolvePath("units/$name.php"))) {
            return null;
        }

        return new self($name, is_file(Config::resolvePath("units/$name.json")) ? Config::readJson("units/$name.json") : []);
    }

    public static function getByName(string $name): self
    {
        return self::findByName($name) ?? throw new \RuntimeException("Module not found! [units/$name.php]");
    }

    /** Loads the code, after that of the libraries it includes. */
    public function loadCode(): void
    {
        if (isset(self::$loaded[$this->name])) {
            return;
        }
        self::$loaded[$this->name] = true;
        foreach ($this->listEntries('includes', true) as $library) {
            self::getByName(basename($library, '.php'))->loadCode();
        }
        require_once Config::resolvePath("units/$this->name.php");
    }

    public function getString(string $key): string
    {
        return is_scalar($this->manifest[$key] ?? null) ? (string) $this->manifest[$key] : '';
    }

    public function isEntryPoint(): bool
    {
        return $this->getString('entry_point') === '1' || $this->getString('lazy_load') === '1';
    }

    /** @return list<string> the names in the list $key that are `name=1` if $isEnabled, or else `name=0` */
    public function listEntries(string $key, bool $isEnabled): array
    {
        $names = [];
        /** @var list<string> $items */
        $items = $this->manifest[$key] ?? [];
        foreach ($items as $item) {
            if (str_ends_with($item, $isEnabled ? '=1' : '=0')) {
                $names[] = substr($item, 0, -2);
            }
        }

        return $names;
    }

    /**
     * Names and casts positional inputs as the manifest's `parameters` declare them.
     *
     * @param array<mixed> $inputs
     * @return array<string, mixed>
     */
    public function bindParameters(array $inputs): array
    {
        $declarations = [];
        preg_match_all('/(\w+)\s*:\s*(\w+)=?([^,\s]*)/', $this->getString('parameters'), $declarations, PREG_SET_ORDER);
        $variables = [];
        foreach ($declarations as $index => [, $name, $type, $choices]) {
            $input = is_scalar($inputs[$index] ?? null) ? (string) $inputs[$index] : '';
            $choices = explode('|', $choices);
            $variables[$name] = match ($type) {
                'int' => (int) $input,
                'float' => floatval($input),
                'bool' => (bool) $input,
                'serial' => @unserialize($input, ['allowed_classes' => false]) ?: [],
                'fix' => in_array($input, $choices, true) ? $input : $choices[0],
                default => $input,
            };
        }

        return $variables;
    }
}
