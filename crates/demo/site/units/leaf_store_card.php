<?php

declare(strict_types=1);

namespace LEAF_STORE_CARD;

use LEAF_INC_CATALOG as CATALOG;
use LEAF_INC_VIEW as VIEW;

/** @param array{id: int} $mVars */
function Main(array $mVars): string
{
    $product = CATALOG\GetProduct($mVars['id']);

    return $product === [] ? '' : VIEW\RenderTemplate(__NAMESPACE__, 'main', $product);
}
