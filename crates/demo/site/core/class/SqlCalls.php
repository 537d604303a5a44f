<?php

declare(strict_types=1);

namespace Melbis\StandIn;

/** The database methods of MELBIS(). Each takes the caller's line first, and tables as `{DBNICK}_name`. */
trait SqlCalls
{
    private readonly Database $database;
    private readonly Parser $parser;

    public function DateTime(): string
    {
        return date('Y-m-d H:i:s');
    }

    /**
     * @param array<string, scalar|null> $params
     * @return list<array<string, string|null>>
     */
    public function SqlSelect(int $line, string $sql, array $params = []): array
    {
        $startTime = microtime(true);
        try {
            $rows = $this->database->executeQuery($sql, $params);
        } catch (\Exception $error) {
            // Not an exception for the module to catch: the real runtime is described as halting here too.
            $source = "units/{$this->parser->currentUnit?->name}.php:$line";
            ErrorPage::renderAndExit('Database Exception', $source, $error->getMessage());
        }
        if ($this->parser->currentUnit !== null) {
            $this->parser->getStatistics($this->parser->currentUnit)->recordQuery($sql, $params, microtime(true) - $startTime);
        }

        return $rows;
    }

    /**
     * @param array<string, scalar|null> $params
     * @return array<string, string|null> the first row, or an empty array
     */
    public function SqlSelectFlat(int $line, string $sql, array $params = []): array
    {
        return $this->SqlSelect($line, $sql, $params)[0] ?? [];
    }

    /** @param array<string, scalar|null> $params */
    public function SqlQuery(int $line, string $sql, array $params = []): void
    {
        $this->SqlSelect($line, $sql, $params);
    }

    /** @param string|list<string> $tables */
    public function SqlTableChange(int $line, string|array $tables, bool $checkAffected = true): string|false
    {
        if ($checkAffected && $this->database->affectedRowCount === 0) {
            return false;
        }

        return array_map(TableVersions::updateVersion(...), self::stripTablePrefixes($tables))[0] ?? false;
    }

    /**
     * Locks all of $tables or none, without blocking.
     *
     * @param string|list<string> $tables
     */
    public function SqlTableLock(int $line, string|array $tables, int $userId = 0): bool
    {
        $lockedTables = [];
        foreach (self::stripTablePrefixes($tables) as $table) {
            $this->SqlQuery($line, 'INSERT INTO {DBNICK}_oper_block (table_name, user_id, from_time, successful)
                SELECT :TABLE, NULLIF(:USER, 0), :NOW, 1 FROM (SELECT 1) AS one
                WHERE NOT EXISTS (SELECT 1 FROM {DBNICK}_oper_block WHERE table_name = :TABLE)', [
                'table' => $table,
                'user' => $userId,
                'now' => $this->DateTime(),
            ]);
            if ($this->database->affectedRowCount === 0) {
                $this->SqlTableUnlock($line, $lockedTables, $userId);

                return false;
            }
            $lockedTables[] = "{DBNICK}_$table";
        }

        return true;
    }

    /** @param string|list<string> $tables */
    public function SqlTableUnlock(int $line, string|array $tables, int $userId = 0): int
    {
        $unlockedCount = 0;
        foreach (self::stripTablePrefixes($tables) as $table) {
            $this->SqlQuery($line, 'DELETE FROM {DBNICK}_oper_block
                WHERE table_name = :TABLE AND COALESCE(user_id, 0) = :USER AND oper_id IS NULL', [
                'table' => $table,
                'user' => $userId,
            ]);
            $unlockedCount += $this->database->affectedRowCount;
        }

        return $unlockedCount;
    }

    public function SysOperRight(int $userId, string $command): bool
    {
        return $this->SqlSelect(__LINE__, 'SELECT 1 FROM {DBNICK}_user u
            WHERE u.id = :USER AND u.is_blocked = 0 AND (u.id = 1 OR EXISTS (
                SELECT 1 FROM {DBNICK}_oper_right r JOIN {DBNICK}_oper o ON o.id = r.oper_id
                WHERE o.command = :COMMAND AND (r.user_id = u.id OR r.group_id = u.group_id)))', [
            'user' => $userId,
            'command' => $command,
        ]) !== [];
    }

    /**
     * @param string|list<string> $tables
     * @return list<string>
     */
    private static function stripTablePrefixes(string|array $tables): array
    {
        return array_map(
            static fn (string $table): string => str_starts_with($table, '{DBNICK}_')
                ? substr($table, strlen('{DBNICK}_'))
                : throw new \InvalidArgumentException("Write the table as {DBNICK}_name: $table"),
            (array) $tables,
        );
    }
}
