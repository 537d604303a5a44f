<?php

declare(strict_types=1);

namespace LEAF_PAGE_SEARCH;

use LEAF_INC_CATALOG as CATALOG;
use LEAF_INC_VIEW as VIEW;

const MAX_RESULTS = 48;

/** @param array{text: string} $mVars */
function Main(array $mVars): string
{
    $products = CATALOG\FindProducts($mVars['text'], MAX_RESULTS);

    return VIEW\RenderTemplate(__NAMESPACE__, $products === [] ? 'nothing' : 'main', $mVars, [
        'cards' => CATALOG\RenderCards($products),
    ]);
}
