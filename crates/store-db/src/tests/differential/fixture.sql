CREATE TABLE item (id INT NOT NULL, name VARCHAR(40), code CHAR(10), price DECIMAL(10,2), amount INT, weight DOUBLE, made DATETIME, sold DATE, opens TIME, doc TEXT, photo BLOB, PRIMARY KEY (id)) ENGINE=MyISAM
INSERT INTO item VALUES (1, 'Чай', '5', 4.50, 3, 0.25, '2027-03-08 10:05:09', '2027-03-08', '09:30:00', '{"size": "XL", "tags": ["a", "b"], "n": 1.50, "id": 7}', x'00ff')
INSERT INTO item VALUES (2, 'чай', '05', 1005.05, -7, 2.5, '2024-02-29 23:59:59', '2024-12-30', '23:00:01', '[1, {"a": null}, "é"]', 'ab')
INSERT INTO item VALUES (3, 'Ёлка café', '10 kg', -0.01, 0, 1e15, '2021-01-03', '2023-01-01', '00:00:00', '"text"', '')
INSERT INTO item VALUES (4, ' Apple, pie ', 'abc', 11, 10, -1.5e-7, '2000-01-31 00:00:01', '2016-01-01', '12:00:00', '{}', 'AB')
INSERT INTO item (id) VALUES (5)
INSERT INTO item VALUES (6, 'яблоко_1', '', 19.99, 3, 3.5, '2026-12-31 12:00:00', '2026-12-31', '01:02:03', '5', 'x')
CREATE TABLE sale (id INT NOT NULL, item_id INT, name VARCHAR(40), cost DECIMAL(12,4), PRIMARY KEY (id)) ENGINE=MyISAM
INSERT INTO sale VALUES (1, 1, 'ЧАЙ', 4.5), (2, 1, 'елка CAFE', 0.1), (3, 2, 'Яблоко_1', 0.2), (4, NULL, 'Ягода', 100)
