<?php

declare(strict_types=1);

namespace AGENT_SAMPLE;

/**
 * Tests agent.php: echoes the POST fields, and doubles `how`.
 *
 * @param array{post: array<string, string|list<string>>} $mVars
 */
function Main(array $mVars): string
{
    $json = (string) json_encode([
        'time' => MELBIS()->DateTime(),
        'post' => (object) $mVars['post'],
        'doubled' => 2 * (int) ($mVars['post']['how'] ?? 0),
    ], JSON_UNESCAPED_UNICODE | JSON_INVALID_UTF8_SUBSTITUTE);

    // The output goes through the parser, which must not find a tag in an echoed value.
    return (string) preg_replace('/\{(?=[A-Z])/', '\\\\u007b', $json);
}
