-- MySQL runs these, and the demo refuses them.
SOUNDEX(name)
STR_TO_DATE('08.03.2027', '%d.%m.%Y')
ROUND(price, id)
FORMAT(price, 2, 'de_DE')
made + 0
made > 20270101
made + INTERVAL '1:30' HOUR_MINUTE
CAST(price AS FLOAT)
CAST(-1 AS UNSIGNED)
~ id
'a' 'b'
doc -> '$.id' = 7
doc -> '$.tags[*]'
JSON_ARRAY(id > 1)
name IN ('a', 1)
GREATEST(name, 1)
name REGEXP '(?=a)'
name COLLATE utf8mb4_general_ci
id > ALL (SELECT id FROM sale)
SUM(id) OVER (ORDER BY id RANGE 1 PRECEDING)
123456789012345678901234567890.0 * 123456789012345678901234567890.0
SELECT amount FROM item GROUP BY amount WITH ROLLUP
SELECT 1 FROM item NATURAL JOIN sale
SELECT 1 FROM item JOIN sale USING (name)
SELECT 1 UNION SELECT 2 INTERSECT SELECT 2
SELECT table_name FROM information_schema.tables LIMIT 1
UPDATE item SET amount = 1, weight = amount
CREATE TABLE doubled (id INT, twice INT AS (id * 2))
CREATE TABLE tokens (token CHAR(8) COLLATE utf8mb4_bin)
