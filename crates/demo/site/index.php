<?php

declare(strict_types=1);

require 'units/melbis.php';

MELBIS()->DefineSelfConst();

session_start([
    'name' => 'MELBIS_SHOP',
    'save_path' => __DIR__ . '/core/tmp',
    'gc_probability' => 1,
    'use_strict_mode' => true,
    'cookie_secure' => true,
    'cookie_httponly' => true,
    'cookie_samesite' => 'Lax',
]);

$isLazy = isset($_GET['lazy']);
$module = $isLazy ? $_POST['mod'] : $_GET['mod'] ?? 'leaf_base_page';

if (!is_string($module) || stripos($module, 'agent_') === 0) {
    http_response_code(403);
    exit('ACCESS_DENIED');
}

MELBIS()->Run($module, $isLazy ? (array) $_POST['params'] : [serialize($_POST + $_GET)]);
MELBIS()->Publish();
MELBIS()->Report();
