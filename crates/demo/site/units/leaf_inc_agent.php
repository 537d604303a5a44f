<?php

declare(strict_types=1);

namespace LEAF_INC_AGENT;

/**
 * Runs an update of `store` the way the platform expects: lock, write, mark as changed, unlock.
 *
 * @param array<string, scalar> $params
 * @return array<string, mixed> the command's result
 */
function UpdateStore(int $userId, string $sql, array $params, string $message): array
{
    if (!MELBIS()->SqlTableLock(__LINE__, '{DBNICK}_store', $userId)) {
        return BuildError('The [store] table is busy. Try again in a minute.');
    }
    MELBIS()->SqlQuery(__LINE__, $sql, $params + ['now' => MELBIS()->DateTime()]);
    MELBIS()->SqlTableChange(__LINE__, '{DBNICK}_store');
    MELBIS()->SqlTableUnlock(__LINE__, '{DBNICK}_store', $userId);

    return ['result' => true, 'message' => $message];
}

/** @return array<string, mixed> */
function BuildError(string $message): array
{
    return ['result' => false, 'message' => $message];
}
