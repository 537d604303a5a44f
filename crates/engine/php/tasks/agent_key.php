<?php

// Returns the key that agent.php checks. Concurrent sessions of a login share one, so an existing key is reused.

declare(strict_types=1);

namespace MelbisMcp;

return /** @param array{login: string} $input */ static function (array $input): string {
    if (!function_exists('apcu_enabled') || !apcu_enabled()) {
        throw new Refusal('STORE_BROKEN', 'agent.php stores its key in APCu, which is disabled. The owner enables APCu in PHP.');
    }
    $cacheKey = "MELBIS_AGENT_SECRET_{$input['login']}";
    $ttlSeconds = 86_400;
    apcu_add($cacheKey, bin2hex(random_bytes(24)), $ttlSeconds);
    $key = (string) apcu_fetch($cacheKey);
    apcu_store($cacheKey, $key, $ttlSeconds);
    return $key;
};
