<?php

// Lists the runtime's direct relations, hard and soft, of some tables.

declare(strict_types=1);

namespace MelbisMcp;

/**
 * @param list<string> $parentTables
 * @return list<array{main: string, table: string, key: string, nullable: bool}>
 */
function listReferences(array $parentTables): array
{
    $relations = [];
    foreach ($parentTables as $parentTable) {
        foreach ([...MELBIS()->SysDepends($parentTable), ...MELBIS()->SysRelates($parentTable)] as $relation) {
            $relations[] = [
                'main' => $relation['main'],
                'table' => $relation['table'],
                'key' => $relation['key'],
                'nullable' => (bool) ($relation['nullable'] ?? true),
            ];
        }
    }
    return $relations;
}

return /**
 * @param array{tables: list<string>} $input
 * @return list<array{main: string, table: string, key: string, nullable: bool}>
 */ static fn(array $input): array => listReferences($input['tables']);
