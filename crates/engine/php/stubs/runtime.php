<?php

// The documented methods of the storefront's runtime that the tasks call. Read only by the type checker.

declare(strict_types=1);

interface MelbisRuntime
{
    public function CacheSmartReset(string $module = ''): mixed;

    public function CacheStaticClear(): mixed;

    public function DefineSelfConst(): void;

    public function SqlTableChange(int $line, string $tables, bool $checkAffected = true): mixed;

    public function SqlTableLock(int $line, string $tables, int $userId = 0): bool;

    public function SqlTableUnlock(int $line, string $tables, int $userId = 0): int;

    /**
     * @param array<string, scalar> $params
     * @return array<string, scalar|null>
     */
    public function SqlSelectFlat(int $line, string $sql, array $params = []): array;

    /** @return list<array{main: string, table: string, key: string, nullable: bool|int|string}> */
    public function SysDepends(string $table): array;

    /** @return list<array{main: string, table: string, key: string}> */
    public function SysRelates(string $table): array;

    public function UnitRun(string $module, string $function, mixed ...$arguments): mixed;

    public function LogOn(): void;

    public function LogUnitStat(string $module): mixed;
}

function MELBIS(): MelbisRuntime
{
    throw new LogicException('This file only declares types.');
}
