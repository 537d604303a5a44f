<?php

declare(strict_types=1);

namespace LEAF_AGENT_STOCK;

use LEAF_INC_AGENT as AGENT;

/**
 * @param array{below: int} $mParam
 * @return array<string, mixed>
 */
function CmdLow(int $mUserId, array $mParam): array
{
    $products = MELBIS()->SqlSelect(__LINE__, "
        SELECT s.id, s.name, s.how, p.name AS supplier
          FROM {DBNICK}_store s
     LEFT JOIN {DBNICK}_provider p ON p.id = s.provider_id
         WHERE s.kind_key = 'kGoods' AND s.how < :BELOW
      ORDER BY s.how, s.id", $mParam);

    return [
        'result' => true,
        'message' => 'Products running out: ' . count($products),
        'detail' => ['count' => count($products)],
        'tables' => ['low' => $products],
    ];
}

/**
 * @param array{ids: list<int>, amount: int} $mParam
 * @return array<string, mixed>
 */
function CmdReceive(int $mUserId, array $mParam): array
{
    if ($mParam['amount'] < 1) {
        return AGENT\BuildError('A delivery contains at least 1 of each product.');
    }
    // The engine accepts only integers in an int/json field.
    $ids = implode(', ', $mParam['ids']);
    $existingRows = MELBIS()->SqlSelect(__LINE__, "SELECT id FROM {DBNICK}_store WHERE kind_key = 'kGoods' AND id IN ($ids)");
    $unknownIds = array_diff($mParam['ids'], array_map(intval(...), array_column($existingRows, 'id')));
    if ($unknownIds !== []) {
        return AGENT\BuildError('Nothing was booked, since these are no products: ' . implode(', ', $unknownIds));
    }
    $sql = "UPDATE {DBNICK}_store SET how = how + :AMOUNT, status_key = 'kExist', exist_time = :NOW WHERE id IN ($ids)";

    return AGENT\UpdateStore($mUserId, $sql, ['amount' => $mParam['amount']], 'Products restocked: ' . count($existingRows));
}
