<?php

// Evicts stale SQL results from the cache.

declare(strict_types=1);

namespace MelbisMcp;

return static function (array $_input): void {
    MELBIS()->CacheStaticClear();
};
