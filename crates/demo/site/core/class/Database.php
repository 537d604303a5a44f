<?php

declare(strict_types=1);

namespace Melbis\StandIn;

/** The store's database: SQLite in the demo, MySQL on a server. */
final class Database
{
    private \SQLite3|\mysqli|null $connection = null;

    /** The number of rows changed by the last statement. */
    public int $affectedRowCount = 0;

    /**
     * @param array<string, scalar|null> $params values of the `:NAME` placeholders, with case-insensitive keys
     * @return list<array<string, string|null>>
     */
    public function executeQuery(string $sql, array $params = []): array
    {
        $params = array_change_key_case($params, CASE_UPPER);
        $values = [];
        $bindPlaceholder = /** @param array<string> $match */ static function (array $match) use ($params, &$values): string {
            if (!array_key_exists($match[1], $params)) {
                return $match[0];
            }
            $values[] = $params[$match[1]];

            return '?';
        };
        $sql = (string) preg_replace_callback('/:([A-Z_][A-Z0-9_]*)/', $bindPlaceholder, $sql);
        $sql = str_replace('{DBNICK}', Config::getString('DB_NICK'), $sql);

        $this->connection ??= Config::getString('DB_ENGINE') === 'SQLite' ? self::openSqlite() : self::openMysql();
        $rows = $this->connection instanceof \SQLite3
            ? $this->executeOnSqlite($this->connection, $sql, $values)
            : $this->executeOnMysql($this->connection, $sql, $values);
        $formatCell = static fn (mixed $cell): ?string => is_scalar($cell) ? (string) $cell : null;

        /** @var list<array<string, string|null>> */
        return array_map(static fn (array $row): array => array_map($formatCell, $row), $rows);
    }

    private static function openSqlite(): \SQLite3
    {
        $connection = new \SQLite3(Config::getString('DB_NAME'), SQLITE3_OPEN_READWRITE);
        $connection->enableExceptions(true);
        $connection->busyTimeout(10_000);
        // Emulates MySQL's LOCATE as a substring test, case-insensitive for all of Unicode.
        $locate = static fn (string $needle, string $haystack): int
            => (int) preg_match('/' . preg_quote($needle, '/') . '/iu', $haystack);
        $connection->createFunction('LOCATE', $locate, 2);

        return $connection;
    }

    private static function openMysql(): \mysqli
    {
        $address = explode(':', Config::getString('DB_HOST_NAME'));
        [$user, $password] = [Config::getString('DB_USER_NAME'), Config::getString('DB_USER_PASS')];
        $connection = new \mysqli($address[0], $user, $password, Config::getString('DB_NAME'), (int) ($address[1] ?? 3306));
        $connection->set_charset(Config::getString('DB_CHARSET'));
        if (Config::getString('DB_COMMAND') !== '') {
            $connection->query(Config::getString('DB_COMMAND'));
        }

        return $connection;
    }

    /**
     * @param list<scalar|null> $values
     * @return list<array<mixed>>
     */
    private function executeOnSqlite(\SQLite3 $connection, string $sql, array $values): array
    {
        $statement = $connection->prepare($sql) ?: throw new \RuntimeException($connection->lastErrorMsg());
        foreach ($values as $index => $value) {
            $statement->bindValue($index + 1, $value);
        }
        $result = $statement->execute() ?: throw new \RuntimeException($connection->lastErrorMsg());
        $this->affectedRowCount = $statement->readOnly() ? 0 : $connection->changes();
        $rows = [];
        // Fetching from a statement that returns no columns would run it a second time.
        while ($result->numColumns() > 0 && $row = $result->fetchArray(SQLITE3_ASSOC)) {
            $rows[] = $row;
        }

        return $rows;
    }

    /**
     * @param list<scalar|null> $values
     * @return list<array<mixed>>
     */
    private function executeOnMysql(\mysqli $connection, string $sql, array $values): array
    {
        $statement = $connection->prepare($sql) ?: throw new \RuntimeException($connection->error);
        $statement->execute($values);
        $result = $statement->get_result();
        $this->affectedRowCount = $result ? 0 : (int) $statement->affected_rows;

        /** @var list<array<mixed>> */
        return $result ? array_values($result->fetch_all(MYSQLI_ASSOC)) : [];
    }
}
