<?php

// Resets the Smart cache's statistics for `modules`, or for all modules if it is null.

declare(strict_types=1);

namespace MelbisMcp;

return /** @param array{modules: list<string>|null} $input */ static function (array $input): void {
    if ($input['modules'] === null) {
        MELBIS()->CacheSmartReset();
    }
    foreach ($input['modules'] ?? [] as $module) {
        MELBIS()->CacheSmartReset($module);
    }
};
