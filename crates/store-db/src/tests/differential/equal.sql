-- Both databases return the same column names, types and values.

-- Literals and columns.
*
NAME, item.Price, (price), 'text', 1, -1, 4.50, .5, 5., 007, 1e3, NULL, TRUE, x'41', 0x141, 18446744073709551615
DATE '2027-3-8' AS a, TIMESTAMP '2027-03-08 10:00:00' AS 'b', TIME '9:05:00' `c`, id AS `index`, id nothing

-- Arithmetic.
price + 1, price - 0.005, price * amount, price * 1.1, price * price, - price, + price, amount + 1, amount * -2, 0.1 + 0.2
price / 3, price / 1.2, amount / 2, 7 / amount, 1 / 3 * 3, price / 1.2 * 1.2, price / 7 / 1.3, weight / 2, 2 / 3 + 0e0
price DIV 2, amount DIV 2, price DIV 0.3, 7 DIV amount, weight DIV 2, code DIV 2
price % 2, amount % 3, amount MOD -3, weight % 2, MOD(price, 0.7), MOD(amount, 0)
code + 1, code * price, weight + price, - code, '1e2x' + 0, ' .5' + 0, '-' + 1, 2 + 3 * 4 - 1 - 1
id | 4, id & 6, id ^ 3, id << 2, id >> 1, 1 << 64, 2.5 | 0, 1 + 2 << 1, 2 * 3 ^ 1

-- Logic and comparisons.
id || 0, amount && 1, amount OR NULL, amount AND code, amount XOR 1, 1 XOR 1 XOR 1, NOT amount, ! amount, NOT id = 2, ! id = 2, 'a' || 'b'
price * 0 OR 0, NOT name, NOT made, 1 OR 0 AND 0, 2 = 2 < 2, 0 XOR 1 AND 0, 1 = 2 LIKE 2
price IS NULL, price IS NOT NULL, amount IS TRUE, amount IS NOT FALSE, amount IS UNKNOWN, amount IS NULL IS NULL
name = 'ЧАЙ', name <> 'елка cafe', name != 'чай ', name < 'Я', name <= 'чай', name > 'apple', name >= '_', name <=> NULL, name <=> 'чай'
'Чай' = 'чай', 'й' = 'и', 'ß' = 'ss', 'a' = 'a ', '_' < '1', 'і' < 'я', 'ґ' = 'г', '中' < '文', '5' = 5
code = 5, code > 9, code = '5', code = 0, id = '1', id = '1.0x', price = '4.5', price = 4.5, price > amount, weight = 0.25, code = price
price * 3 = 13.5, price * 1 > 9, price + 0 > amount, 0.1 + 0.2 = 0.3, 1 / 3 = 0.3333, 1 / 3 * 3 = 1, price * 1 < weight
made = '2021-01-03', made > '2027-3-8', sold = '2027-03-08 00:00:00', sold < made, made <= '2027-03-08', opens > '9:00', DATE(made) = '2027-03-08'
BINARY name = 'чай', name = BINARY 'Чай', name COLLATE utf8mb4_bin = 'чай ', photo = 'ab', BINARY name, name COLLATE utf8mb4_0900_ai_ci = 'ЧАЙ'
name IN ('ЧАЙ', 'x'), code IN (5, 10), id NOT IN (1, '2', 3.0), price IN (4.5, 11), id IN (1, NULL), sold IN ('2027-3-8')
(id, name) IN ((1, 'ЧАЙ'), (3, 'x')), (id, price) = (1, 4.5), (name, id) > ('ЧАЙ', 1)
price BETWEEN 4.5 AND 11, name NOT BETWEEN 'а' AND 'Ж', made BETWEEN '2021-01-03' AND '2027-03-08', price * 2 BETWEEN 9 AND 100 AND id > 1
name LIKE 'ЧА%', name NOT LIKE '%cafe', name LIKE '%\_1', name LIKE '%!_1' ESCAPE '!', price LIKE '%.50', name LIKE BINARY 'ч%', made LIKE '2027%', name COLLATE utf8mb4_bin LIKE 'Ч__'
name REGEXP '^ч', name NOT RLIKE '[[:alpha:]]{4}', code RLIKE '^[0-9]+$', name COLLATE utf8mb4_bin REGEXP 'Ч', REGEXP_LIKE(name, 'a|я'), REGEXP_SUBSTR(name, '\\w+'), REGEXP_REPLACE(name, '[^a-z]+', '-')
IF(price * 2 > 1, made, NULL) > '2024-01-01', CONCAT(price * 2 > 10, name) = '0ЧАЙ'

-- Conditions.
IF(amount, price, 0), IF(amount > 0, 'yes', price), IF(id = 1, weight, price), IF(id = 1, made, sold), CONCAT(IF(amount, price / 3, 0))
CASE name WHEN 'ЧАЙ' THEN 1.5 ELSE 2 END, CASE WHEN id = 1 THEN price WHEN id = 2 THEN 'x' END, CASE code WHEN 5 THEN 1 END, CASE WHEN id > 1 THEN price END * 2
IF(id, price * amount, 0), IF(id, amount / 2, 0), JSON_ARRAY(price * amount, amount / 2, price - price, IFNULL(amount, 0.5), ROUND(price * amount, 1)), IFNULL(price, 0), IFNULL(amount, 0.5), IFNULL(name, 1), COALESCE(NULL, price, weight), COALESCE(made, 'never'), ISNULL(price)
NULLIF(price, 4.5), NULLIF(name, 'ЧАЙ'), NULLIF(amount, 0), 10 / NULLIF(price * 2, 0)
GREATEST(price, 5), LEAST(price * 2, amount, 9), GREATEST(name, 'Ж'), LEAST(made, sold), GREATEST(weight, price), LEAST(id, 3)

-- Strings.
CONCAT(price, ' EUR'), CONCAT(price * 2), CONCAT(price / 3), CONCAT(weight), CONCAT(made, id), CONCAT_WS('-', name, NULL, price), CONCAT(1e-16, 1e14, 1234567890123456.5e0)
LOWER(name), LCASE('İΣ'), UPPER(name), UCASE('ß'), LENGTH(name), OCTET_LENGTH(photo), LENGTH(price), CHAR_LENGTH(name), CHARACTER_LENGTH(price), ASCII(name)
LEFT(name, amount), RIGHT(name, amount), RIGHT(price, 2), LEFT(name, 1.5), LEFT(name, '2'), REVERSE(name), REPEAT(name, amount), SPACE(amount)
SUBSTRING(name, amount), SUBSTR(name, -2, 1), MID(name, 2, amount), SUBSTRING(name FROM 2 FOR 2), SUBSTRING(name, 0)
SUBSTRING_INDEX(name, ' ', 1), SUBSTRING_INDEX(name, ' ', -1), SUBSTRING_INDEX('a.b.c', '.', amount), SUBSTRING_INDEX('aXb', 'x', 1), SUBSTRING_INDEX('aaa', 'aa', -1)
LOCATE('А', name), LOCATE('е', name), LOCATE('e', name), LOCATE('p', name, amount), LOCATE('', name, 4), POSITION('Й' IN name), INSTR(name, 'PIE')
FIND_IN_SET(name, 'x,ЧАЙ'), FIND_IN_SET(id, '3,1'), FIND_IN_SET(code, ''), STRCMP(name, 'ЧАЙ'), FIELD(name, 'x', 'ЧАЙ'), FIELD(id, 3, 1.0, '2'), ELT(id, 'a', price)
REPLACE(name, 'ч', 'x'), REPLACE(price, '.', ','), REPLACE(name, '', 'x'), LPAD(id, 4, '0'), RPAD(name, 5, 'ая'), LPAD(name, amount, '*'), LPAD(name, 5, '')
TRIM(name), LTRIM(name), RTRIM(name), TRIM(LEADING '0' FROM code), TRIM(TRAILING '0' FROM price), TRIM('й' FROM name), TRIM(BOTH FROM name), TRIM('' FROM name)
HEX(name), HEX(amount), HEX(photo), HEX(ABS(price)), UNHEX('4a4'), UNHEX('x'), MD5(name), MD5(price)
FORMAT(price * 1000, 2), FORMAT(price, 0), FORMAT(amount * 100000, 1), FORMAT(weight, 3), FORMAT(code, 1), FORMAT(2.5e0, 0)

-- Numbers.
ROUND(price), ROUND(price, 1), ROUND(price, 4), ROUND(price, -1), ROUND(price * 1.1, 2), ROUND(amount * 5, -1), ROUND(weight), ROUND(weight, 1), ROUND(1.005, 2), ROUND(code), ROUND(2 / 3, 6), ROUND(id, 2)
ROUND(price / 7, 8) * 1000, TRUNCATE(price, 1), TRUNCATE(price / 7, 3), TRUNCATE(amount, -1), TRUNCATE(weight, 1), FLOOR(price), CEIL(price), CEILING(weight), FLOOR(amount / 2), FLOOR(id)
ABS(price), ABS(amount), ABS(weight), SIGN(price), POW(amount, 2), POWER(2, 0.5), SQRT(price), EXP(id), LN(price), LOG(id), LOG10(amount), RAND() BETWEEN 0 AND 1

-- Conversions.
CAST(price AS SIGNED), CAST(code AS SIGNED INTEGER), CAST('4.7' AS UNSIGNED), CAST(weight AS SIGNED), CONVERT(id, UNSIGNED), CAST(price AS DOUBLE)
CAST(price AS DECIMAL(10,1)), CAST(code AS DECIMAL(6,2)), CAST(weight AS DECIMAL(8,3)), CAST(price AS DECIMAL), CAST(price AS DECIMAL(3,2)), CAST(1.005e0 AS DECIMAL(4,2)), CAST(2 / 3 AS DECIMAL(10,8))
CAST(price AS CHAR), CAST(name AS CHAR(2)), CAST(id AS CHAR) = '01', CONVERT(name USING utf8mb4), CAST(name AS BINARY), CAST(x'41' AS CHAR)
CAST('2027-03-08 10:00:00' AS DATE), CAST(sold AS DATETIME), CAST(made AS TIME), CONVERT(made, DATE), CAST(doc AS JSON)

-- Dates.
DATE(made), TIME(made), TIMESTAMP(sold), YEAR(made), QUARTER(made), MONTH(sold), DAY(made), DAYOFMONTH('2027-3-8'), HOUR(made), MINUTE(opens), SECOND(made), HOUR(sold)
DAYOFWEEK(made), WEEKDAY(made), DAYOFYEAR(made), DAYNAME(made), MONTHNAME(made), LAST_DAY(made), EXTRACT(YEAR FROM made), EXTRACT(WEEK FROM made), EXTRACT(MINUTE FROM made)
WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 671), d AS (SELECT i, DATE '2015-12-27' + INTERVAL i DIV 96 YEAR + INTERVAL i DIV 8 % 12 DAY AS day FROM n) SELECT day, WEEK(day), WEEK(day, i % 8), YEARWEEK(day), YEARWEEK(day, i % 8), WEEKOFYEAR(day) FROM d ORDER BY i
made + INTERVAL 1 MONTH, sold - INTERVAL amount DAY, sold + INTERVAL 1 HOUR, made + INTERVAL 1 YEAR - INTERVAL 90 SECOND, '2027-01-31' + INTERVAL 1 QUARTER, sold + INTERVAL 1.5 DAY, sold + INTERVAL '2' WEEK
DATE_ADD(made, INTERVAL id + 1 MINUTE), DATE_SUB(sold, INTERVAL 1 MONTH), ADDDATE(sold, INTERVAL 24 HOUR), SUBDATE(made, INTERVAL -1 DAY), TIMESTAMPADD(DAY, 2, sold)
DATEDIFF(made, sold), TIMESTAMPDIFF(MONTH, made, sold), TIMESTAMPDIFF(YEAR, sold, made), TIMESTAMPDIFF(DAY, made, sold), TIMESTAMPDIFF(MINUTE, made, sold), TIMESTAMPDIFF(WEEK, made, sold)
DATE_FORMAT(made, '%a %b %c %D %d %e %f %H %h %I %i %j %k %l %M %m %p %r %S %s %T %U %u %V %v %W %w %X %x %Y %y %% %q %'), DATE_FORMAT(sold, '%d.%m.%Y')
FROM_UNIXTIME(UNIX_TIMESTAMP(made)), UNIX_TIMESTAMP('2027-01-02') - UNIX_TIMESTAMP('2027-01-01'), FROM_UNIXTIME(-1), UNIX_TIMESTAMP() = UNIX_TIMESTAMP(NOW())
NOW() = CURRENT_TIMESTAMP, CURRENT_TIMESTAMP() > made - INTERVAL 9 YEAR, LENGTH(SYSDATE()), LENGTH(UTC_TIMESTAMP()), CURDATE() = DATE(NOW()), CURRENT_DATE() = CURRENT_DATE, LENGTH(UTC_DATE()), CURTIME() = TIME(NOW()), LENGTH(CURRENT_TIME())

-- JSON.
doc -> '$.tags', doc ->> '$.size', doc ->> '$.size' = 'xl', doc ->> '$.id' + 1, JSON_EXTRACT(doc, '$[1].a'), JSON_EXTRACT(doc, '$[0]'), JSON_UNQUOTE(JSON_EXTRACT(doc, '$."n"'))
JSON_OBJECT('price', price, 'id', id, 'name', name, 'at', made, 'weight', weight), JSON_ARRAY(1, NULL, TRUE, sold, 'a"b', JSON_ARRAY(), price / 4), JSON_EXTRACT(JSON_OBJECT('a', 4.50), '$.a')
JSON_VALID(doc), JSON_VALID(name), JSON_VALID(id), JSON_LENGTH(doc), JSON_LENGTH(doc, '$.tags'), JSON_KEYS(doc), JSON_CONTAINS(doc, '"a"', '$.tags'), JSON_CONTAINS(doc, '{"n": 1.5}'), JSON_CONTAINS(doc, '[1]')
JSON_SET(doc, '$.size', price, '$.tags[5]', 'c'), JSON_SET(doc, '$[1]', NULL), JSON_REMOVE(doc, '$.n', '$.tags[0]'), JSON_CONTAINS('[[1]]', '1'), JSON_CONTAINS('[[1]]', '[1]'), JSON_CONTAINS('[1, 2]', '[[1]]'), JSON_CONTAINS('[[1], 2]', '[1, 2]'), JSON_CONTAINS('1', '[1]')
SELECT JSON_ARRAYAGG(price), JSON_OBJECTAGG(id, name) FROM item

-- Aggregates, grouping and sorting.
SELECT COUNT(*), COUNT(name), COUNT(DISTINCT name), SUM(price), SUM(amount), SUM(DISTINCT amount), SUM(weight), SUM(code), SUM(id > 2), SUM(price * amount), SUM(price / 3) FROM item
SELECT AVG(price), AVG(amount), AVG(weight), ROUND(AVG(price), 1), MIN(price), MAX(price * 2), MIN(name), MAX(name), MAX(made), SUM(price) / COUNT(*), MAX(IF(id = 5, 9999, price)) FROM item
SELECT COUNT(*), SUM(price), AVG(price), MAX(price), GROUP_CONCAT(name), COALESCE(SUM(price), 0) FROM item WHERE id < 0
SELECT GROUP_CONCAT(name ORDER BY id SEPARATOR '; '), GROUP_CONCAT(id, ':', price ORDER BY price * 2 DESC), GROUP_CONCAT(DISTINCT LOWER(name) ORDER BY LOWER(name) SEPARATOR '|') FROM item
SELECT GROUP_CONCAT(REPEAT('чай', 100) SEPARATOR '-') FROM item
SELECT MIN(id), COUNT(*), ANY_VALUE(UPPER(name)) FROM item GROUP BY name ORDER BY name
SELECT UPPER(name) AS title, SUM(price) AS price FROM item GROUP BY title HAVING price > 11 AND MAX(price) > 0 ORDER BY price DESC
SELECT amount, SUM(price) total FROM item GROUP BY 1 HAVING total > 5 ORDER BY 2
SELECT id, price * 2 AS doubled FROM item ORDER BY doubled + 0, id LIMIT 1, 4
SELECT id FROM item ORDER BY name DESC, id LIMIT 18446744073709551615 OFFSET 1
SELECT id FROM item ORDER BY price / 3, BINARY name
SELECT DISTINCT name FROM item ORDER BY name
SELECT DISTINCT * FROM (SELECT name FROM item) AS t ORDER BY 1
SELECT id, ROW_NUMBER() OVER w, RANK() OVER (ORDER BY name), DENSE_RANK() OVER (ORDER BY price * 2), NTILE(2) OVER w, PERCENT_RANK() OVER w, CUME_DIST() OVER w FROM item WINDOW w AS (ORDER BY id) ORDER BY id
LAG(price) OVER (ORDER BY id), LEAD(price, 2, 0) OVER (ORDER BY id), FIRST_VALUE(price) OVER (PARTITION BY name ORDER BY id), LAST_VALUE(name) OVER (ORDER BY id), NTH_VALUE(id, 2) OVER (ORDER BY id)
SUM(price) OVER (ORDER BY id), AVG(price) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND CURRENT ROW), COUNT(*) OVER (PARTITION BY name), MAX(price) OVER (), price / SUM(price) OVER () * 100

-- Joins, subqueries and set operations.
SELECT i.id, s.id, s.cost - i.price FROM item i JOIN sale AS s ON s.name = i.name ORDER BY 1, 2
SELECT i.id, SUM(s.cost) FROM item i FORCE INDEX (PRIMARY) LEFT JOIN sale s ON s.item_id = i.id GROUP BY i.id ORDER BY i.id
SELECT id, cost FROM item JOIN sale USING (id) ORDER BY id
id, (SELECT SUM(cost) FROM sale WHERE item_id = item.id) * 2, (SELECT cost FROM sale WHERE item_id = item.id ORDER BY cost LIMIT 1), NOT EXISTS (SELECT * FROM sale WHERE sale.name = item.name)
name IN (SELECT name FROM sale), price * 1 IN (SELECT cost FROM sale), id NOT IN (SELECT item_id FROM sale), id IN (SELECT code FROM item), (id, name) IN (SELECT item_id, name FROM sale)
SELECT CONCAT(total, ''), top, top * 2, third * 3 FROM (SELECT SUM(price) AS total, MAX(price) AS top, SUM(amount) / 7 AS third FROM item) AS t
SELECT price FROM item UNION SELECT cost FROM sale UNION DISTINCT SELECT 11 ORDER BY price
SELECT COUNT(*) FROM (SELECT name FROM item UNION SELECT name FROM sale) AS t
(SELECT id, price FROM item ORDER BY id LIMIT 2) UNION ALL (SELECT 'x', 1) ORDER BY 1
SELECT name FROM item INTERSECT SELECT 'ЯБЛОКО_1'
SELECT id FROM item EXCEPT SELECT item_id FROM sale ORDER BY id
WITH RECURSIVE t(n, total) AS (SELECT 1, 0.50 UNION ALL SELECT n + 1, total * 2 FROM t WHERE n < 4) SELECT * FROM t
SELECT 1 FROM DUAL WHERE(1) + 1 AND'a'='A'OR 0
SELECT t.* FROM (SELECT id, IF(id > 2, price, 0.00) AS shown, price * 2 AS doubled FROM item LIMIT 9) AS t WHERE doubled > 0 ORDER BY doubled DESC
SELECT i.name, COUNT(s.id) AS sales, COALESCE(SUM(s.cost * i.amount), 0) revenue FROM (item i, item j) LEFT JOIN sale s ON s.item_id = i.id WHERE j.id = 1 GROUP BY i.id HAVING sales < 9 ORDER BY revenue DESC, i.id
SELECT DATE_FORMAT(made, '%Y-%m') AS month, ROUND(SUM(price) / SUM(amount) * 100, 2), MAX(price) - MIN(price) FROM item GROUP BY month ORDER BY SUM(price) DESC
SELECT id FROM item WHERE price > (SELECT AVG(price) FROM item) OR id = (SELECT MAX(item_id) - 1 FROM sale) ORDER BY FIELD(id, 2, 1)
SELECT id FROM item WHERE id IN (SELECT 1 UNION SELECT 2.0) AND id IN ((SELECT 1) UNION (SELECT 2)) ORDER BY id

-- Parameters.
price = :NUMERIC_TEXT, price = :DOUBLE, name = :TEXT, sold = :DATE, code = :INTEGER + 3, IFNULL(:NULL, 'x'), LEFT(name, :INTEGER), price * :DOUBLE
SELECT id FROM item ORDER BY id LIMIT :INTEGER

-- The session.
SELECT SLEEP(0), LAST_INSERT_ID(7)

-- Writes.
UPDATE item SET code = price * amount + 1, price = price * 1.005, amount = amount / 2, sold = made, name = weight WHERE name <> 'ЧАЙ' AND id <> 6
INSERT INTO item (id, name, price, made) SELECT id + 10, cost, cost / 3, DATE '2027-01-02' FROM sale
UPDATE sale SET cost = 2e0 / 3 WHERE id = 1
SELECT SUM(cost), MAX(cost) = 100, COUNT(*) FROM sale WHERE cost = 0.6667
DELETE FROM item WHERE name = 'ЯБЛОКО_1' || price * 3 = 0.09
*
CREATE TEMPORARY TABLE totals AS SELECT id, price * 2 AS doubled, name FROM item WHERE id > :INTEGER
SELECT doubled, CONCAT(doubled / 3), name FROM totals ORDER BY doubled, id
