<?php

declare(strict_types=1);

namespace Melbis\StandIn;

/** A module's output for one set of inputs, cached on disk until a table that it read changes. */
final class Cache
{
    private readonly string $file;

    /** @param array<string, mixed> $variables */
    public function __construct(private readonly Unit $unit, array $variables)
    {
        $this->file = self::getDirectory($unit->name) . '/' . md5(serialize($variables)) . '.htm';
    }

    public static function getDirectory(string $unit): string
    {
        return Config::resolvePath('core/cache/' . Config::getString('TEMPLATE') . "/$unit");
    }

    public static function isEnabled(Unit $unit): bool
    {
        return Config::getBool('CACHE') && $unit->getString('cache_on') === '1' && $unit->listEntries('tables', true) !== [];
    }

    /** @return list<string> */
    public static function listFiles(string $directory): array
    {
        $files = [];
        foreach (array_diff(@scandir($directory) ?: [], ['.', '..', '.melbis']) as $name) {
            array_push($files, ...is_dir("$directory/$name") ? self::listFiles("$directory/$name") : ["$directory/$name"]);
        }

        return $files;
    }

    public static function clearDirectory(string $directory): void
    {
        foreach (self::listFiles($directory) as $file) {
            @unlink($file);
        }
    }

    public static function getDirectorySize(string $directory): int
    {
        return array_sum(array_map(static fn (string $file): int => (int) @filesize($file), self::listFiles($directory)));
    }

    /** @param callable(): string $build */
    public function getOrBuild(callable $build): string
    {
        // Read before building: a table that changes meanwhile must leave this entry stale.
        $versions = array_map(TableVersions::getVersion(...), $this->unit->listEntries('tables', true));
        $header = '#MELBIS:' . (string) json_encode($versions);
        $cached = explode("\n", (string) @file_get_contents($this->file), 2);
        $isWithinTtl = time() < (int) @filemtime($this->file) + 60 * (int) $this->unit->getString('cache_time');
        if (isset($cached[1]) && ($cached[0] === $header || $isWithinTtl)) {
            return $cached[1];
        }

        $output = $build();
        // The directory may be cleared concurrently, which loses only this entry.
        $tempFile = "$this->file." . uniqid(more_entropy: true);
        @mkdir(dirname($this->file), recursive: true);
        if (@file_put_contents($tempFile, "$header\n$output") !== false) {
            @rename($tempFile, $this->file);
        }

        return $output;
    }
}
