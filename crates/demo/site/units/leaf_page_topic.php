<?php

declare(strict_types=1);

namespace LEAF_PAGE_TOPIC;

use LEAF_INC_CATALOG as CATALOG;
use LEAF_INC_VIEW as VIEW;

const PAGE_SIZE = 12;

/** @param array{id: int, page: int} $mVars */
function Main(array $mVars): string
{
    $topic = MELBIS()->SqlSelectFlat(__LINE__, 'SELECT name, intro FROM {DBNICK}_topic WHERE id = :ID', $mVars);
    $products = MELBIS()->SqlSelect(__LINE__, '
        SELECT s.id
          FROM {DBNICK}_topic_store ts
          JOIN {DBNICK}_store s ON s.id = ts.store_id
         WHERE ts.topic_id = :ID AND s.no_visible = 0
      ORDER BY ts.pos, ts.id', $mVars);

    $pages = array_chunk($products, PAGE_SIZE);
    $links = array_map(static fn (int $index): array => [
        'id' => $mVars['id'],
        'page' => $index + 1,
        'current' => $index + 1 === $mVars['page'] ? 'page' : 'false',
    ], array_keys($pages));

    return VIEW\RenderTemplate(__NAMESPACE__, 'main', $topic, [
        'cards' => CATALOG\RenderCards($pages[$mVars['page'] - 1] ?? []),
        'pages' => VIEW\RenderRows(__NAMESPACE__, 'page', $links),
    ]);
}
