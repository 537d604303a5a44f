<?php

// Runs the command in its arguments for as long as its own standard input stays open.
// That pipe closes however melbis-mcp terminates, `kill -9` included, so the PHP server is never orphaned.

declare(strict_types=1);

namespace MelbisMcp\Demo;

$missingExtensions = array_diff(['apcu', 'sodium', 'sqlite3', 'tokenizer'], get_loaded_extensions());
if (PHP_VERSION_ID < 80200) {
    exit('unfit: it is version ' . PHP_VERSION . "\n");
}
if ($missingExtensions !== []) {
    exit('unfit: it lacks ' . implode(', ', $missingExtensions) . "\n");
}

/** @var list<string> $argv */
$pipes = [];
$server = proc_open([PHP_BINARY, ...array_slice($argv, 1)], [['pipe', 'r']], $pipes);
if ($server === false) {
    exit("unfit: it cannot start a process\n");
}

stream_get_contents(STDIN);

if (PHP_OS_FAMILY === 'Windows') {
    proc_terminate($server);
} else {
    // The server's workers would outlive it. All of them are in the process group created for this script.
    exec('kill -KILL 0');
}
