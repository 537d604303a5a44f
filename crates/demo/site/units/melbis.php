<?php

declare(strict_types=1);

// Every root script loads this first, with the site root as its working directory.

use Melbis\StandIn\ErrorPage;
use Melbis\StandIn\Runtime;

spl_autoload_register(static function (string $class): void {
    $namespace = 'Melbis\\StandIn\\';
    if (str_starts_with($class, $namespace)) {
        require dirname(__DIR__) . '/core/class/' . substr($class, strlen($namespace)) . '.php';
    }
});

function MELBIS(): Runtime
{
    return Runtime::getInstance();
}

ErrorPage::registerHandlers();
Runtime::boot();
