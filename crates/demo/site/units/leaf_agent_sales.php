<?php

declare(strict_types=1);

namespace LEAF_AGENT_SALES;

use LEAF_INC_AGENT as AGENT;
use LEAF_INC_ORDERS as ORDERS;

/**
 * @param array{code: string} $mParam
 * @return array<string, mixed>
 */
function CmdOrder(int $mUserId, array $mParam): array
{
    $order = $mParam['code'] === '' ? null : ORDERS\ListLatestOrders(1, $mParam['code'])[0] ?? null;
    if ($order === null) {
        return AGENT\BuildError("There is no order [$mParam[code]].");
    }
    $lines = MELBIS()->SqlSelect(__LINE__, '
        SELECT store_id, store_name, amount, out_price FROM {DBNICK}_orders_store
         WHERE version_id = :VERSION_ID ORDER BY pos', $order);

    return [
        'result' => true,
        'message' => "Order $order[code]: $order[status]",
        'detail' => ['placed' => $order['date_time'], 'status' => $order['status'], 'total' => floatval($order['total_sum'])],
        'tables' => ['lines' => $lines],
    ];
}

/**
 * @param array{from: string, to: string, limit: int} $mParam
 * @return array<string, mixed>
 */
function CmdBestsellers(int $mUserId, array $mParam): array
{
    $bestsellers = ORDERS\ListBestsellers($mParam['limit'], $mParam['from'], $mParam['to']);

    return [
        'result' => true,
        'message' => $bestsellers === [] ? 'Nothing was sold in those days.' : "The best seller is {$bestsellers[0]['name']}",
        'detail' => ['ids' => array_map(intval(...), array_column($bestsellers, 'id'))],
        'tables' => ['bestsellers' => $bestsellers],
    ];
}
