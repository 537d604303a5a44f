<?php

// The `php -S` equivalent of a store's default .htaccess.

declare(strict_types=1);

namespace MelbisMcp\Demo;

const DENIED_PATH_PATTERN = '~^/(config\.json|cron\.php|composer\.(json|lock)|(units|vendor|mcp-engine)/.*'
    . '|core/(cache|class|init|log|tmp|trick)/.*|templates/[^/]+/units/.*|.*\.log|.*/?\.ht[^/]*)$~is';

/** Resolves `.`, `..` and symlinks in $path. Returns null if it does not exist or is outside $siteRoot. */
function resolvePath(string $siteRoot, string $path): ?string
{
    $file = str_contains($path, "\0") ? false : realpath($siteRoot . $path);
    if ($file === false || !str_starts_with($file . DIRECTORY_SEPARATOR, $siteRoot . DIRECTORY_SEPARATOR)) {
        return null;
    }
    return strtr(substr($file, strlen($siteRoot)), '\\', '/');
}

$siteRoot = (string) realpath($_SERVER['DOCUMENT_ROOT']);
$path = rawurldecode(explode('?', $_SERVER['REQUEST_URI'])[0]);
$file = resolvePath($siteRoot, $path);
chdir($siteRoot);

if ($path === '/mcp-engine/' && isset($_SERVER['HTTP_MELBIS_JOB'])) {
    require __DIR__ . '/runner/main.php';
} elseif ($path === '/mcp-engine/') {
    echo 'The demo runs its engine inside melbis-mcp.';
} elseif (preg_match(DENIED_PATH_PATTERN, $file ?? $path) === 1) {
    http_response_code(403);
} elseif ($file === '' || $file !== null && is_file($siteRoot . $file)) {
    return false;
} else {
    if ($path === '/lazy/') {
        $_GET['lazy'] = '';
    } else {
        http_response_code(404);
        $_GET = ['topic_id' => '-404'];
    }
    require "$siteRoot/index.php";
}
