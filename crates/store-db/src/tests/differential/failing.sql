-- Both databases fail. SQLite alone would return a result.
SELECT (SELECT id FROM sale)
SELECT 9223372036854775807 + 1
SELECT POW(10, 400)
SELECT typeof(1)
SELECT rowid FROM item
SELECT id AS alias FROM item WHERE alias = 1
SELECT name FROM sqlite_schema
SELECT 1 == 1
SELECT 'a' GLOB 'a'
SELECT JSON_EXTRACT('{', '$')
UPDATE item SET price = price / 0
UPDATE item SET amount = code + 1
UPDATE item SET made = '2027-02-31'
