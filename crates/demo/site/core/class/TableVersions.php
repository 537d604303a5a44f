<?php

declare(strict_types=1);

namespace Melbis\StandIn;

/** A version per table, for cache invalidation. Stored in APCu, so only the web server's PHP can access it. */
final class TableVersions
{
    public static function updateVersion(string $table): string
    {
        $version = uniqid(more_entropy: true);
        apcu_store(self::buildCacheKey($table), $version);

        return $version;
    }

    /** A version lost in a restart counts as a change. */
    public static function getVersion(string $table): string
    {
        /** @var string|false $version */
        $version = apcu_fetch(self::buildCacheKey($table));

        return is_string($version) ? $version : self::updateVersion($table);
    }

    /** Several sites may share one web server. */
    private static function buildCacheKey(string $table): string
    {
        return 'stand-in:' . Config::resolvePath() . $table;
    }
}
