-- Rows and columns derived from the generated products and orders. Valid in MySQL and in SQLite.

UPDATE {DBNICK}_store
  SET kind_key = 'kGoods', status_key = CASE WHEN how > 0 THEN 'kExist' ELSE 'kAbsent' END,
    meas = 'pcs', price_curr_id = 1, pprice_curr_id = 1, min_order = 1, step_order = 1, in_xml = 1,
    create_time = '2026-09-01 09:00:00', update_time = '2026-09-01 09:00:00', edit_time = '2026-09-01 09:00:00'
  WHERE kind_key <> 'kDoc';

UPDATE {DBNICK}_orders_version SET total_sum =
  (SELECT ROUND(SUM(out_price * amount), 2) FROM {DBNICK}_orders_store WHERE version_id = {DBNICK}_orders_version.id);

INSERT INTO {DBNICK}_orders (id, code, version_id, date_time)
  SELECT order_id, CONCAT('LB-', 1000 + order_id), MAX(id), MIN(date_time) FROM {DBNICK}_orders_version GROUP BY order_id;

-- The customer writes the first version of an order, and staff the second, to ship or to cancel it.
INSERT INTO {DBNICK}_orders_option (version_id, option_id, option_skey, option_name, option_pos, value_id, value_skey, value_name)
  SELECT v.id, 1, 'STATUS', 'Status', 1, s.id, s.skey, s.name
  FROM {DBNICK}_orders_version v
  JOIN {DBNICK}_order_option_value s ON s.id = CASE WHEN v.user_id IS NULL THEN 1 WHEN v.order_id % 12 = 7 THEN 3 ELSE 2 END
  ORDER BY v.id;

INSERT INTO {DBNICK}_orders_client_field (version_id, field_id, field_skey, field_name, field_absindex, value_txt)
  SELECT v.id, f.id, f.skey, f.name, f.absindex, c.value_txt
  FROM {DBNICK}_orders_version v
  JOIN {DBNICK}_client_field c ON c.client_id = v.client_id
  JOIN {DBNICK}_field f ON f.id = c.field_id
  ORDER BY v.id, f.id;

INSERT INTO {DBNICK}_generator (table_name, gen_value) SELECT 'store_clann', MAX(clann) FROM {DBNICK}_store;
