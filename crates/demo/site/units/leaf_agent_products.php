<?php

declare(strict_types=1);

namespace LEAF_AGENT_PRODUCTS;

use LEAF_INC_AGENT as AGENT;
use LEAF_INC_CATALOG as CATALOG;
use LEAF_INC_VIEW as VIEW;

/**
 * @param array{text: string, limit: int} $mParam
 * @return array<string, mixed>
 */
function CmdFind(int $mUserId, array $mParam): array
{
    $products = CATALOG\FindProducts($mParam['text'], $mParam['limit']);

    return [
        'result' => true,
        'message' => 'Products found: ' . count($products),
        'detail' => ['ids' => array_map(intval(...), array_column($products, 'id'))],
        'tables' => ['products' => $products],
    ];
}

/**
 * @param array{id: int, price: float} $mParam
 * @return array<string, mixed>
 */
function CmdSetPrice(int $mUserId, array $mParam): array
{
    $product = MELBIS()->SqlSelectFlat(__LINE__, 'SELECT name, price, pprice FROM {DBNICK}_store WHERE id = :ID', $mParam);
    if ($product === []) {
        return AGENT\BuildError("There is no product $mParam[id]. CmdFind gives the ids.");
    }
    if ($mParam['price'] < floatval($product['pprice'])) {
        return AGENT\BuildError("$product[name] costs us " . VIEW\FormatPrice($product['pprice']) . ', and is not sold for less.');
    }
    $sql = 'UPDATE {DBNICK}_store SET price = ROUND(:PRICE, 2), update_time = :NOW WHERE id = :ID';
    $message = "$product[name] now costs " . VIEW\FormatPrice($mParam['price']);

    return AGENT\UpdateStore($mUserId, $sql, $mParam, $message) + ['detail' => ['was' => floatval($product['price'])]];
}

/**
 * The engine has already stored the files, and deletes them unless the result lists their ids.
 *
 * @param array{files: list<array{id: int, entity: string, real_name: string, disk: string}>} $mParam
 * @return array<string, mixed>
 */
function CmdAddPhotos(int $mUserId, array $mParam): array
{
    foreach ($mParam['files'] as $file) {
        $type = (@getimagesize($file['disk']) ?: [])['mime'] ?? '';
        if ($file['entity'] !== 'store' || !in_array($type, ['image/jpeg', 'image/png', 'image/webp'], true)) {
            return AGENT\BuildError("$file[real_name] is not a JPEG, PNG or WebP photo of a product.");
        }
    }
    $ids = array_column($mParam['files'], 'id');

    return ['result' => true, 'message' => 'Photos added: ' . count($ids), 'files' => $ids];
}
