<?php

declare(strict_types=1);

namespace LEAF_WEB_ORDERS;

use LEAF_INC_AUTH as AUTH;
use LEAF_INC_ORDERS as ORDERS;
use LEAF_INC_VIEW as VIEW;

const MAX_ORDERS = 20;

/**
 * A back-office page for staff. `func` is `Page`, the default, or `Order` with a `code`.
 *
 * @param array{request: array<mixed>} $mVars
 */
function Main(array $mVars): string
{
    $request = $mVars['request'];
    $state = AUTH\AuthenticateUser($request, __NAMESPACE__);
    $function = VIEW\GetField($request, 'func') ?: 'Page';

    return match (true) {
        isset($request['form_auth']) => "{\"result\":\"$state\"}",
        !in_array($function, ['Page', 'Order'], true) => 'Function ' . VIEW\EscapeHtml($function) . ' is absent',
        $state === 'ACCEPT' => RenderOrders($function === 'Order' ? VIEW\GetField($request, 'code') : ''),
        $function === 'Page' => VIEW\RenderTemplate(__NAMESPACE__, 'stranger', ['state' => $state]),
        default => 'Access denied',
    };
}

function RenderOrders(string $code): string
{
    $orders = array_map(
        static fn (array $order): array => ['total' => VIEW\FormatPrice($order['total_sum'])] + $order,
        ORDERS\ListLatestOrders(MAX_ORDERS, $code),
    );

    return VIEW\RenderTemplate(__NAMESPACE__, 'main', [], ['orders' => VIEW\RenderRows(__NAMESPACE__, 'order', $orders)]);
}
