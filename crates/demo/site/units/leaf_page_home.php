<?php

declare(strict_types=1);

namespace LEAF_PAGE_HOME;

use LEAF_INC_CATALOG as CATALOG;
use LEAF_INC_ORDERS as ORDERS;
use LEAF_INC_VIEW as VIEW;

const MAX_BESTSELLERS = 8;

function Main(): string
{
    return VIEW\RenderTemplate(__NAMESPACE__, 'main', [], [
        'cards' => CATALOG\RenderCards(ORDERS\ListBestsellers(MAX_BESTSELLERS)),
    ]);
}
