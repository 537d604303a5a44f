<?php

declare(strict_types=1);

namespace LEAF_BASKET;

use LEAF_INC_CATALOG as CATALOG;
use LEAF_INC_VIEW as VIEW;

/**
 * Lists the visitor's basket. With `func=Plus` it first adds the product `id`.
 *
 * @param array{request: array<mixed>} $mVars
 */
function Main(array $mVars): string
{
    /** @var array<int, int> $basket amounts by product */
    $basket = $_SESSION['basket'] ?? [];
    $id = (int) VIEW\GetField($mVars['request'], 'id');
    if (VIEW\GetField($mVars['request'], 'func') === 'Plus' && (int) (CATALOG\GetProduct($id)['how'] ?? 0) > 0) {
        $basket[$id] = ($basket[$id] ?? 0) + 1;
        $_SESSION['basket'] = $basket;
    }

    $lines = [];
    foreach ($basket as $productId => $amount) {
        $lines[] = ['amount' => $amount] + CATALOG\GetProduct($productId);
    }

    return $lines === []
        ? VIEW\RenderTemplate(__NAMESPACE__, 'empty')
        : VIEW\RenderTemplate(__NAMESPACE__, 'main', ['count' => array_sum($basket)], [
            'lines' => VIEW\RenderRows(__NAMESPACE__, 'line', $lines),
        ]);
}
