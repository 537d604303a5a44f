<?php

declare(strict_types=1);

namespace LEAF_INC_ORDERS;

// Every edit of an order is a new version, so each query here joins on orders.version_id.

/** @return list<array<string, string|null>> the newest orders; only the order $code if it is not empty */
function ListLatestOrders(int $limit, string $code = ''): array
{
    return MELBIS()->SqlSelect(__LINE__, "
        SELECT o.code, o.date_time, o.version_id, v.total_sum, status.value_name AS status
          FROM {DBNICK}_orders o
          JOIN {DBNICK}_orders_version v ON v.id = o.version_id
          JOIN {DBNICK}_orders_option status ON status.version_id = v.id AND status.option_skey = 'STATUS'
         WHERE :CODE IN ('', o.code)
      ORDER BY o.id DESC LIMIT :LIMIT", ['code' => $code, 'limit' => $limit]);
}

/** @return list<array<string, string|null>> products by quantity sold between the dates $from and $to */
function ListBestsellers(int $limit, string $from = '2000-01-01', string $to = '2099-12-31'): array
{
    return MELBIS()->SqlSelect(__LINE__, "
        SELECT line.store_id AS id, MAX(line.store_name) AS name, SUM(line.amount) AS sold,
               ROUND(SUM(line.amount * line.out_price), 2) AS revenue
          FROM {DBNICK}_orders o
          JOIN {DBNICK}_orders_store line ON line.version_id = o.version_id
          JOIN {DBNICK}_orders_option status ON status.version_id = o.version_id AND status.option_skey = 'STATUS'
         WHERE status.value_skey <> 'CANCELLED' AND DATE(o.date_time) BETWEEN :FROM AND :TO
      GROUP BY line.store_id
      ORDER BY sold DESC, revenue DESC, line.store_id LIMIT :LIMIT", ['from' => $from, 'to' => $to, 'limit' => max(0, $limit)]);
}
