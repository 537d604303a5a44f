<?php

declare(strict_types=1);

namespace LEAF_BASE_MENU;

use LEAF_INC_VIEW as VIEW;

function Main(): string
{
    $categories = MELBIS()->SqlSelect(__LINE__, "
        SELECT t.id, t.name
          FROM {DBNICK}_topic t
          JOIN {DBNICK}_topic shop ON shop.id = t.tindex AND shop.skey = 'SHOP'
         WHERE t.no_visible = 0
      ORDER BY t.absindex");

    return VIEW\RenderTemplate(__NAMESPACE__, 'main', [], ['items' => VIEW\RenderRows(__NAMESPACE__, 'item', $categories)]);
}
