<?php

declare(strict_types=1);

namespace LEAF_BASE_PAGE;

use LEAF_INC_CATALOG as CATALOG;
use LEAF_INC_VIEW as VIEW;

/** @param array{request: array<mixed>} $mVars */
function Main(array $mVars): string
{
    $search = VIEW\GetField($mVars['request'], 'search');
    [$title, $content] = ResolveRoute($mVars['request'], $search);
    if ($title === null) {
        http_response_code(404);
        [$title, $content] = ['Page not found', VIEW\RenderTemplate(__NAMESPACE__, 'missing')];
    }

    /** @var array<int, int> $basket */
    $basket = $_SESSION['basket'] ?? [];

    return VIEW\RenderTemplate(__NAMESPACE__, 'main', [
        'title' => $title,
        'search' => $search,
        'basket' => array_sum($basket),
    ], ['content' => $content]);
}

/**
 * @param array<mixed> $request
 * @return array{?string, string} the title, which is null if there is no such page, and the content's tag
 */
function ResolveRoute(array $request, string $search): array
{
    // A default storefront reads store_id, and this shop's own links use id.
    $productId = (int) (VIEW\GetField($request, 'store_id') ?: VIEW\GetField($request, 'id'));
    $topicId = (int) VIEW\GetField($request, 'topic_id');
    $page = max(1, (int) VIEW\GetField($request, 'page'));

    return match (true) {
        $search !== '' => ["Search: $search", '{MELBIS:leaf_page_search(' . rawurlencode($search) . ')}'],
        $productId !== 0 => [CATALOG\GetProduct($productId)['name'] ?? null, "{MELBIS:leaf_page_product($productId)}"],
        $topicId !== 0 => [GetTopicName($topicId), "{MELBIS:leaf_page_topic($topicId,$page)}"],
        default => ['Tea and coffee', '{MELBIS:leaf_page_home()}'],
    };
}

function GetTopicName(int $id): ?string
{
    $sql = 'SELECT name FROM {DBNICK}_topic WHERE id = :ID AND no_visible = 0';

    return MELBIS()->SqlSelectFlat(__LINE__, $sql, ['id' => $id])['name'] ?? null;
}
