<?php

declare(strict_types=1);

namespace Melbis\StandIn;

/** The site's root directory and its config.json. */
final class Config
{
    public static function resolvePath(string $relativePath = ''): string
    {
        return dirname(__DIR__, 2) . '/' . $relativePath;
    }

    /** @return array<scalar|list<string>|null> */
    public static function readJson(string $relativePath): array
    {
        $text = (string) preg_replace('/^\xEF\xBB\xBF/', '', (string) file_get_contents(self::resolvePath($relativePath)));

        /** @var array<scalar|list<string>|null> */
        return json_decode($text, true, flags: JSON_THROW_ON_ERROR);
    }

    /** Defines a constant for each `MELBIS_*` key if $isPlatform, or else for each other key. */
    public static function defineConstants(bool $isPlatform): void
    {
        foreach (self::readJson('config.json') as $key => $value) {
            $name = (string) $key;
            if (str_starts_with($name, 'MELBIS_') === $isPlatform && !defined($name)) {
                define($name, $value);
            }
        }
    }

    public static function getString(string $key): string
    {
        /** @var scalar $value */
        $value = defined("MELBIS_$key") ? constant("MELBIS_$key") : '';

        return (string) $value;
    }

    public static function getBool(string $key): bool
    {
        return filter_var(self::getString($key), FILTER_VALIDATE_BOOL);
    }
}
