<?php

// In a real store, the endpoints of the desktop application and of the vendor's engine are in this directory.
// This stand-in only shows whether a rewrite rule still lets requests reach them.

declare(strict_types=1);

header('Content-Type: application/json');
echo '{"stand_in":true}';
