<?php

declare(strict_types=1);

namespace LEAF_INC_CATALOG;

use LEAF_INC_VIEW as VIEW;

/** @return array<string, string|null> the template variables of a visible product, or an empty array */
function GetProduct(int $id): array
{
    $product = MELBIS()->SqlSelectFlat(__LINE__, '
        SELECT s.id, s.name, s.intro, s.code_shop, s.price, s.how, s.clann,
               b.name AS brand, t.id AS topic_id, t.name AS topic, t.skey
          FROM {DBNICK}_store s
          JOIN {DBNICK}_topic_store ts ON ts.store_id = s.id
          JOIN {DBNICK}_topic t ON t.id = ts.topic_id
     LEFT JOIN {DBNICK}_brand b ON b.id = s.brand_id
         WHERE s.id = :ID AND s.no_visible = 0', ['id' => $id]);

    return $product === [] ? [] : [
        'price' => VIEW\FormatPrice($product['price']),
        'stock' => (int) $product['how'] > 0 ? 'In stock' : 'Sold out',
        'picture' => MELBIS_ROOT . GetImagePath($id, (string) $product['skey']),
        'tint' => (string) ((int) $product['clann'] % 5),
    ] + $product;
}

/** Returns the path of the product's newest photo, or else of the default image for $category. */
function GetImagePath(int $id, string $category): string
{
    $photo = MELBIS()->SqlSelectFlat(__LINE__, "
        SELECT file_name, upload_time FROM {DBNICK}_files_store
         WHERE elem_id = :ID AND kind_key = 'kDefault' ORDER BY pos DESC", ['id' => $id]);
    if ($photo !== []) {
        return date('\f\i\l\e\s/Y/m_d/H_i/', (int) strtotime((string) $photo['upload_time'])) . (string) $photo['file_name'];
    }
    $imageDirectory = 'templates/' . MELBIS_TEMPLATE . '/images/goods/';
    $categoryImage = $imageDirectory . strtolower($category) . '.svg';

    return is_file($categoryImage) ? $categoryImage : $imageDirectory . 'green.svg';
}

/** @return list<array<string, string|null>> products whose name or code contains $text */
function FindProducts(string $text, int $limit): array
{
    return MELBIS()->SqlSelect(__LINE__, "
        SELECT id, code_shop, name, price, how FROM {DBNICK}_store
         WHERE kind_key = 'kGoods' AND no_visible = 0 AND (LOCATE(:TEXT, name) > 0 OR LOCATE(:TEXT, code_shop) > 0)
      ORDER BY id LIMIT :LIMIT", ['text' => $text, 'limit' => max(0, $limit)]);
}

/** @param list<array<string, string|null>> $products */
function RenderCards(array $products): string
{
    return implode(array_map(static fn (array $row): string => "{MELBIS:leaf_store_card($row[id])}", $products));
}
