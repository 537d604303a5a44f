<?php

// Returns the version and settings of the web server's PHP, for `doctor`.

declare(strict_types=1);

namespace MelbisMcp;

return /** @return array<string, scalar> */ static fn(): array => [
    'version' => PHP_VERSION,
    'apcu' => function_exists('apcu_enabled') && apcu_enabled(),
    'post_max_size' => max(0, ini_parse_quantity((string) ini_get('post_max_size'))),
];
