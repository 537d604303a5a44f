<?php

// Runs the job that the engine names in the Melbis-Job header. The working directory is the site root.
// This is top-level code because the storefront's bootstrap script expects the global scope.

declare(strict_types=1);

namespace MelbisMcp;

require __DIR__ . '/Job.php';
require __DIR__ . '/OutputCapture.php';
require __DIR__ . '/Refusal.php';
require __DIR__ . '/SourceLocator.php';

$melbisMcpJob = Job::claimById($_SERVER['HTTP_MELBIS_JOB'] ?? null);
if ($melbisMcpJob === null) {
    http_response_code(403);
    exit('There is no such job.');
}

try {
    if ($melbisMcpJob->bootstrap) {
        require './units/melbis.php';
        MELBIS()->DefineSelfConst();
    }
    $melbisMcpJob->runTask();
} catch (\Throwable $melbisMcpException) {
    $melbisMcpJob->reportException($melbisMcpException);
}
