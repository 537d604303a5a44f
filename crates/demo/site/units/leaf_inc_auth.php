<?php

declare(strict_types=1);

namespace LEAF_INC_AUTH;

use LEAF_INC_VIEW as VIEW;

const MAX_CLOCK_SKEW_SECONDS = 600;

/**
 * Authenticates a staff member for a web module, and checks $permission. Returns START, WRONG, DENIED or ACCEPT.
 *
 * @param array<mixed> $request
 */
function AuthenticateUser(array $request, string $permission): string
{
    if (isset($request['logout'])) {
        unset($_SESSION['user_id']);
    }
    if (!is_int($_SESSION['user_id'] ?? null)) {
        if (VIEW\GetField($request, 'login') === '') {
            return 'START';
        }
        $userId = VerifySignature(
            VIEW\GetField($request, 'login'),
            VIEW\GetField($request, 'stamp'),
            VIEW\GetField($request, 'sign'),
        );
        if ($userId === null) {
            return 'WRONG';
        }
        session_regenerate_id(true);
        $_SESSION['user_id'] = $userId;
    }

    return MELBIS()->SysOperRight((int) $_SESSION['user_id'], $permission) ? 'ACCEPT' : 'DENIED';
}

/** Returns the id of the user $login if the signature is valid and $timestamp is recent, or else null. */
function VerifySignature(string $login, string $timestamp, string $encodedSignature): ?int
{
    $user = MELBIS()->SqlSelectFlat(__LINE__, '
        SELECT id, pass_key FROM {DBNICK}_user WHERE login = :LOGIN AND is_blocked = 0', ['login' => $login]);
    $key = base64_decode($user['pass_key'] ?? '');
    $signature = base64_decode($encodedSignature);
    $isValid = strlen($key) === SODIUM_CRYPTO_SIGN_PUBLICKEYBYTES
        && strlen($signature) === SODIUM_CRYPTO_SIGN_BYTES
        && abs(time() - (int) strtotime("$timestamp UTC")) <= MAX_CLOCK_SKEW_SECONDS
        && sodium_crypto_sign_verify_detached($signature, "$login|$timestamp|WEB", $key);

    return $isValid ? (int) $user['id'] : null;
}
