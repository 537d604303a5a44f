<?php

declare(strict_types=1);

namespace Melbis\StandIn;

/** The cache methods of MELBIS(). Of the four caches, the stand-in implements only the basic one. */
trait CacheCalls
{
    private readonly Parser $parser;

    public function CacheBaseClear(): void
    {
        Cache::clearDirectory(Config::resolvePath('core/cache'));
    }

    public function CacheBaseSize(): int
    {
        return Cache::getDirectorySize(Config::resolvePath('core/cache'));
    }

    public function UnitCacheReset(): void
    {
        if ($this->parser->currentUnit !== null) {
            Cache::clearDirectory(Cache::getDirectory($this->parser->currentUnit->name));
        }
    }

    public function CacheTrickSize(): int
    {
        return Cache::getDirectorySize(Config::resolvePath('core/trick'));
    }

    public function CacheTrickClear(): void
    {
    }

    public function CacheStaticClear(): void
    {
    }

    public function CacheSmartReset(string $module = ''): void
    {
    }
}
