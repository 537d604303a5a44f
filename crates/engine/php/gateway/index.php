<?php

// The gateway of melbis-mcp: pipes one request to the engine, and its response back.
// `melbis-mcp install` writes this directory, and overwrites any change made here.

declare(strict_types=1);

namespace MelbisMcp;

const ENGINE_PATH = __DIR__ . '/private/melbis-engine';
const FORWARDED_VARIABLES = [
    'REQUEST_METHOD',
    'REQUEST_SCHEME',
    'REQUEST_URI',
    'REMOTE_ADDR',
    'REMOTE_PORT',
    'SERVER_ADDR',
    'SERVER_PORT',
    'HTTP_HOST',
    'HTTP_USER_AGENT',
    'HTTP_X_REAL_IP',
    'HTTP_X_FORWARDED_PROTO',
    'HTTP_MELBIS_ENVELOPE',
    'HTTP_MELBIS_SIGNATURE',
    'MELBIS_LOG',
];

function exitWithError(string $cause): never
{
    header('Content-Type: text/plain', true, 500);
    exit("melbis-engine cannot run: $cause");
}

/** @param resource $engineStdin */
function forwardRequest(mixed $engineStdin): void
{
    $body = fopen('php://input', 'rb');
    if ($body !== false) {
        // An engine that rejects the signature reads no body, and the pipe breaks.
        @stream_copy_to_stream($body, $engineStdin, null);
    }
    fclose($engineStdin);
}

/**
 * @param resource $engineStdout
 * @return int The number of bytes forwarded.
 */
function forwardResponse(mixed $engineStdout): int
{
    $contentType = $_SERVER['REQUEST_METHOD'] === 'POST' ? 'application/x-melbis-frames' : 'application/json';
    header("Content-Type: $contentType");
    header('Cache-Control: no-store, no-transform');
    stream_set_read_buffer($engineStdout, 0);
    $byteCount = 0;
    while (connection_aborted() === 0 && ($chunk = (string) fread($engineStdout, 1 << 16)) !== '') {
        echo $chunk;
        $byteCount += strlen($chunk);
    }
    fclose($engineStdout);
    return $byteCount;
}

function proxyToEngine(): void
{
    if (!function_exists('proc_open')) {
        exitWithError('PHP has proc_open in disable_functions.');
    }
    /** @var array<string, string> $environment */
    $environment = array_intersect_key($_SERVER, array_flip(FORWARDED_VARIABLES)) + ['TMPDIR' => sys_get_temp_dir()];
    $pipes = [];
    $process = @proc_open([ENGINE_PATH], [['pipe', 'r'], ['pipe', 'w']], $pipes, null, $environment);
    if ($process === false || !isset($pipes[0], $pipes[1])) {
        exitWithError('PHP could not start it. Run melbis-mcp install again.');
    }
    // The engine responds only after it has finished reading the body, so the pipes cannot deadlock.
    forwardRequest($pipes[0]);
    $byteCount = forwardResponse($pipes[1]);
    $exitCode = proc_close($process);
    if ($byteCount === 0) {
        exitWithError("it exited with status $exitCode and no response. See the error log, and run melbis-mcp install again.");
    }
}

chdir(dirname(__DIR__));
if (isset($_SERVER['HTTP_MELBIS_JOB'])) {
    require __DIR__ . '/private/runner/main.php';
} else {
    // The engine enforces its own timeouts, and a write must finish even if the client disconnects.
    set_time_limit(0);
    ignore_user_abort(true);
    ini_set('display_errors', '0');
    proxyToEngine();
}
