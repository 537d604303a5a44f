<?php

// Invalidates files in OPcache, which would otherwise run their stale bytecode until it revalidates them.

declare(strict_types=1);

namespace MelbisMcp;

return /** @param array{files: list<string>} $input */ static function (array $input): void {
    foreach (\function_exists('opcache_invalidate') ? $input['files'] : [] as $file) {
        \opcache_invalidate((string) \getcwd() . "/$file", true);
    }
};
