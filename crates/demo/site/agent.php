<?php

declare(strict_types=1);

// Runs an agent_* module for an agent that sends the secret key of its login.

require 'units/melbis.php';

MELBIS()->DefineSelfConst();

$getField = static fn (string $name): string => is_string($_POST[$name] ?? null) ? $_POST[$name] : '';
$getIdentifier = static fn (string $name): string => (string) preg_replace('/[^A-Za-z0-9_]/', '', $getField($name));
$exitWithError = static function (int $status, string $reason): never {
    http_response_code($status);
    exit($reason);
};

/** @var string|false $key */
$key = apcu_fetch('MELBIS_AGENT_SECRET_' . $getIdentifier('login'));
$module = $getIdentifier('mod');

if ($getIdentifier('login') === '' || !is_string($key) || $key === '' || !hash_equals($key, $getField('secret'))) {
    $exitWithError(403, 'ACCESS_DENIED');
}
if (!str_starts_with($module, 'agent_')) {
    $exitWithError(403, 'ACCESS_DENIED: agent.php runs agent_* modules only');
}
if (!MELBIS()->UnitExists($module)) {
    $exitWithError(404, "NO_MODULE: there is no units/$module.php");
}
if (!MELBIS()->UnitExists($module, true)) {
    $exitWithError(403, "NO_ENTRY_POINT: set entry_point = 1 for unit $module");
}

unset($_POST['login'], $_POST['secret'], $_POST['mod']);
MELBIS()->Run($module, [serialize($_POST)]);
MELBIS()->Publish();
