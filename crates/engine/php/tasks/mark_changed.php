<?php

// Marks tables as changed, which invalidates the cached pages and queries that read them.

declare(strict_types=1);

namespace MelbisMcp;

return /** @param array{tables: list<string>} $input */ static function (array $input): void {
    foreach ($input['tables'] as $table) {
        // Without `false`, the table is marked only if PHP's last query changed a row.
        MELBIS()->SqlTableChange(__LINE__, "{DBNICK}_$table", false);
    }
};
