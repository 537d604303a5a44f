//! The kinds of key that a generated table can have.

/// A row number from which an `AUTO_INCREMENT` column is left to MySQL.
pub const AUTOMATIC_ROW_NUMBER: usize = 900_000;
/// Equal in the default collation, and different as bytes.
pub const EQUAL_TEXTS: [&str; 3] = ["'ёж'", "'ЕЖ'", "'еж'"];

pub struct Key {
    pub definition: &'static str,
    /// Each column's name and value. `$I` is the row number, `$AUTO` is that or `NULL` from
    /// `AUTOMATIC_ROW_NUMBER`, and `$TEXT` is one of `EQUAL_TEXTS`.
    pub columns: &'static [(&'static str, &'static str)],
    pub has_duplicate_rows: bool,
}

impl Key {
    const fn new(definition: &'static str, columns: &'static [(&'static str, &'static str)]) -> Self {
        Self { definition, columns, has_duplicate_rows: false }
    }

    const fn with_duplicate_rows(self) -> Self {
        Self { has_duplicate_rows: true, ..self }
    }
}

pub const KEYS: &[Key] = &[
    Key::new("id INT NOT NULL PRIMARY KEY", &[("id", "$I - 3")]),
    Key::new("id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY", &[("id", "$AUTO")]),
    Key::new(
        "item INT, lang CHAR(3), PRIMARY KEY (item, lang)",
        &[("item", "$I DIV 3"), ("lang", "ELT($I % 3 + 1, 'en', $TEXT, '')")],
    ),
    Key::new("code VARCHAR(20) PRIMARY KEY", &[("code", "CONCAT($TEXT, $I)")]),
    Key::new("code VARCHAR(20) CHARSET cp1251 PRIMARY KEY", &[("code", "CONCAT('Чай', $I)")]),
    Key::new("code VARBINARY(20) NOT NULL UNIQUE", &[("code", "CONCAT(X'FF00', $I)")]),
    Key::new("code INT UNIQUE", &[("code", "IF($I % 3 = 0, NULL, $I)")]),
    Key::new(
        "owner INT, id INT NOT NULL, UNIQUE (owner, id)",
        &[("owner", "NULLIF($I % 3, 0)"), ("id", "$I DIV 6 * 2 + $I % 2")],
    ),
    Key::new(
        "id INT AUTO_INCREMENT PRIMARY KEY, code VARCHAR(20) NOT NULL UNIQUE, pos INT UNIQUE",
        &[("id", "$AUTO"), ("code", "CONCAT($TEXT, $I)"), ("pos", "IF($I % 5 = 0, NULL, $I)")],
    ),
    Key::new(
        "code CHAR(12) PRIMARY KEY, id INT NOT NULL AUTO_INCREMENT, KEY (id)",
        &[("code", "CONCAT('k', $I)"), ("id", "$AUTO")],
    ),
    Key::new("title VARCHAR(40), PRIMARY KEY (title(7))", &[("title", "CONCAT(LPAD($I, 7, '0'), $TEXT)")]),
    Key::new(
        "id INT PRIMARY KEY, title TEXT, UNIQUE (title(7))",
        &[("id", "$I"), ("title", "CONCAT(LPAD($I, 7, '0'), $TEXT)")],
    ),
    Key::new(
        "order_id INT, line INT AUTO_INCREMENT, PRIMARY KEY (order_id, line)",
        &[("order_id", "$I % 4"), ("line", "$AUTO DIV 4 + 1")],
    ),
    Key::new(
        "created TIMESTAMP(3), ratio FLOAT, PRIMARY KEY (created, ratio)",
        &[
            ("created", "TIMESTAMP '2020-01-01 00:00:00.125' + INTERVAL ($I DIV 2) MINUTE"),
            ("ratio", "$I % 2 + 0.1"),
        ],
    ),
    Key::new(
        "kind ENUM('2', '1'), mask BIT(24), PRIMARY KEY (kind, mask)",
        &[("kind", "$I % 2 + 1"), ("mask", "$I DIV 2")],
    ),
    Key::new(
        "id INT PRIMARY KEY, pos INT, twice BIGINT AS (pos * 2) STORED UNIQUE",
        &[("id", "$I"), ("pos", "$I")],
    ),
    Key::new("id INT AUTO_INCREMENT PRIMARY KEY INVISIBLE", &[("id", "$AUTO")]),
    Key::new("code VARCHAR(20)", &[("code", "CONCAT($TEXT, $I % 4)")]),
    Key::new("code VARCHAR(20), KEY (code)", &[("code", "CONCAT($TEXT, $I % 4)")]).with_duplicate_rows(),
    Key::new("code INT", &[("code", "NULLIF($I % 3, 0)")]).with_duplicate_rows(),
];
