<?php

// Lists the runtime's hard relations of one table, and of its dependents at any depth.

declare(strict_types=1);

namespace MelbisMcp;

/** @return list<array{main: string, table: string, key: string, nullable: bool}> */
function listRelations(string $rootTable): array
{
    [$relations, $pending, $visited] = [[], [$rootTable], [$rootTable => true]];
    while (($parentTable = array_shift($pending)) !== null) {
        foreach (MELBIS()->SysDepends($parentTable) as $relation) {
            $table = $relation['table'];
            $relations[] = [
                'main' => $relation['main'],
                'table' => $table,
                'key' => $relation['key'],
                'nullable' => (bool) $relation['nullable'],
            ];
            if (!isset($visited[$table])) {
                $visited[$table] = true;
                $pending[] = $table;
            }
        }
    }
    return $relations;
}

return /**
 * @param array{table: string} $input
 * @return list<array{main: string, table: string, key: string, nullable: bool}>
 */ static fn(array $input): array => listRelations($input['table']);
