-- The lookup tables that products and orders reference. Valid in MySQL and in SQLite.

INSERT INTO {DBNICK}_topic (id, tindex, tlevel, absindex, skey, kind_key, no_visible, name, intro) VALUES
  (1, 0, 0, 0, 'ROOT', 'kDefault', 0, 'Leaf & Bean', ''),
  (2, 1, 1, 1, 'SHOP', 'kGoods', 0, 'Shop', ''),
  (3, 2, 2, 2, 'GREEN', 'kGoods', 0, 'Green tea', 'Steamed or pan-fired soon after picking.'),
  (4, 2, 2, 3, 'BLACK', 'kGoods', 0, 'Black tea', 'Strong enough for milk, good enough without.'),
  (5, 2, 2, 4, 'OOLONG', 'kGoods', 0, 'Oolong & pu-erh', 'Leaves that last for many infusions.'),
  (6, 2, 2, 5, 'HERBAL', 'kGoods', 0, 'Herbal', 'Flowers, leaves and berries with no caffeine.'),
  (7, 2, 2, 6, 'COFFEE', 'kGoods', 0, 'Coffee', 'Whole beans, roasted every week.'),
  (8, 2, 2, 7, 'TEAWARE', 'kGoods', 0, 'Teaware', 'Pots and cups for every day.'),
  (9, 1, 1, 8, 'CHARTER', 'kDoc', 1, 'House rules', ''),
  (10, 9, 2, 9, '', 'kDoc', 1, 'Delivery', ''),
  (11, 9, 2, 10, '', 'kDoc', 1, 'Returns', '');

INSERT INTO {DBNICK}_topic_right (id, topic_id, group_id, for_price, for_browse)
  SELECT id, id, 2, 1, 1 FROM {DBNICK}_topic WHERE kind_key = 'kGoods';

INSERT INTO {DBNICK}_store (id, name, kind_key, status_key, no_visible, descr) VALUES
  (301, 'How we deliver', 'kDoc', 'kDocRelease', 1, '<p>Orders placed by noon leave the same day.</p>'),
  (302, 'How we take returns', 'kDoc', 'kDocDraft', 1, '<p>Unopened packs can be returned for 30 days.</p>');

INSERT INTO {DBNICK}_topic_store (id, topic_id, store_id, pos) VALUES (301, 10, 301, 1), (302, 11, 302, 1);

INSERT INTO {DBNICK}_brand (id, pos, skey, name) VALUES
  (1, 1, 'MISTY', 'Misty Ridge'),
  (2, 2, 'COPPER', 'Copper Kettle'),
  (3, 3, 'CLOUD', 'Cloud Terrace'),
  (4, 4, 'MEADOW', 'Северный луг'),
  (5, 5, 'HARBOUR', 'Harbour Roast'),
  (6, 6, 'KILN', 'Little Kiln');

INSERT INTO {DBNICK}_files_brand (id, elem_id, kind_key, file_name, file_size, upload_time, upload_ok, real_name, pos) VALUES
  (1, 1, 'kDefault', 'files_brand_1_1.png', 225, '2026-09-01 09:30:00', 1, 'logo.png', 1);

INSERT INTO {DBNICK}_provider_group (id, pos, name) VALUES (1, 1, 'Importers'), (2, 2, 'Local makers');

INSERT INTO {DBNICK}_provider (id, pos, group_id, skey, name) VALUES
  (1, 1, 1, 'EL', 'Eastern Leaf'),
  (2, 2, 2, 'TD', 'Травяной двор'),
  (3, 3, 2, 'HR', 'Harbour Roastery'),
  (4, 4, 2, 'LK', 'Little Kiln Pottery');

INSERT INTO {DBNICK}_currency (id, pos, skey, name, multiplex, division) VALUES
  (1, 1, 'EUR', '€', 1, 0),
  (2, 2, 'USD', '$', 1.08, 1),
  (3, 3, 'UAH', 'грн', 48.5, 1);

INSERT INTO {DBNICK}_info (id, tindex, tlevel, absindex, folder, skey, type_key, in_goods, name) VALUES
  (1, 0, 0, 0, 1, '', 'kSet', 0, 'Tea and coffee'),
  (2, 1, 1, 1, 0, 'ORIGIN', 'kSet', 1, 'Origin'),
  (3, 1, 1, 2, 0, 'WEIGHT', 'kDecimal', 1, 'Weight, g'),
  (4, 0, 0, 3, 0, 'USE', 'kText', 1, 'How to use');

INSERT INTO {DBNICK}_info_right (id, info_id, group_id, for_info, for_value) VALUES (1, 2, 2, 0, 1);

INSERT INTO {DBNICK}_field (id, absindex, skey, name) VALUES (1, 0, 'NAME', 'Name'), (2, 1, 'CITY', 'City');

INSERT INTO {DBNICK}_order_option (id, pos, skey, name, fixed_set) VALUES (1, 1, 'STATUS', 'Status', 1);

INSERT INTO {DBNICK}_order_option_value (id, pos, option_id, skey, name, use_default) VALUES
  (1, 1, 1, 'NEW', 'New', 1),
  (2, 2, 1, 'SHIPPED', 'Shipped', 0),
  (3, 3, 1, 'CANCELLED', 'Cancelled', 0);
