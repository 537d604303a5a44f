<?php

declare(strict_types=1);

namespace LEAF_PAGE_PRODUCT;

use LEAF_INC_CATALOG as CATALOG;
use LEAF_INC_VIEW as VIEW;

/** @param array{id: int} $mVars */
function Main(array $mVars): string
{
    $product = CATALOG\GetProduct($mVars['id']);
    $variants = MELBIS()->SqlSelect(__LINE__, '
        SELECT id FROM {DBNICK}_store WHERE clann = :FAMILY AND clann > 0 AND id <> :ID ORDER BY id', [
        'family' => $product['clann'],
        'id' => $mVars['id'],
    ]);

    return VIEW\RenderTemplate(__NAMESPACE__, 'main', $product, [
        'attributes' => VIEW\RenderRows(__NAMESPACE__, 'attribute', ListAttributes($mVars['id'])),
        'cards' => CATALOG\RenderCards($variants),
    ]);
}

/** @return list<array<string, scalar|null>> */
function ListAttributes(int $id): array
{
    $rows = MELBIS()->SqlSelect(__LINE__, '
        SELECT i.name, i.type_key, v.name AS choice, si.value_dec, si.value_txt
          FROM {DBNICK}_store_info si
          JOIN {DBNICK}_info i ON i.id = si.info_id
     LEFT JOIN {DBNICK}_info_value v ON v.id = si.value_id
         WHERE si.store_id = :ID
      ORDER BY i.absindex', ['id' => $id]);

    return array_map(static fn (array $row): array => ['name' => $row['name'], 'value' => match ($row['type_key']) {
        'kSet' => $row['choice'],
        'kDecimal' => floatval($row['value_dec']),
        default => $row['value_txt'],
    }], $rows);
}
