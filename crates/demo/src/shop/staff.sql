-- Users, their permissions, and the agents' data in the store. Valid in MySQL and in SQLite.

INSERT INTO {DBNICK}_user_group (id, skey, name, pos) VALUES
  (1, 'ADMIN', 'Administrators', 1),
  (2, 'SALES', 'Sales', 2);

INSERT INTO {DBNICK}_user (id, group_id, login, name) VALUES
  (1, 1, 'admin', 'Administrator'),
  (2, 2, 'clerk', 'Sales clerk');

INSERT INTO {DBNICK}_user_key (id, skey, name) VALUES (1, 'DESK', 'Sales desk');

INSERT INTO {DBNICK}_user_key_value (id, key_id, skey, name) VALUES (1, 1, 'north', 'North'), (2, 1, 'south', 'South');

INSERT INTO {DBNICK}_user_key_set (id, user_id, key_id, value_id) VALUES (1, 2, 1, 1);

INSERT INTO {DBNICK}_oper (id, tindex, tlevel, absindex, folder, command, name) VALUES
  (347, 0, 0, 0, 1, '', 'AI Assistant'),
  (408, 347, 1, 1, 1, '', 'Memory'),
  (409, 408, 2, 2, 0, 'AGENT_MEMORY_LIST', 'Get list'),
  (410, 408, 2, 3, 0, 'AGENT_MEMORY_LOAD', 'Load'),
  (411, 408, 2, 4, 0, 'AGENT_MEMORY_SAVE', 'Save'),
  (412, 408, 2, 5, 0, 'AGENT_MEMORY_REMOVE', 'Delete'),
  (444, 347, 1, 6, 1, '', 'Repository'),
  (445, 444, 2, 7, 0, 'AGENT_REPO_LIST', 'Get list'),
  (446, 444, 2, 8, 0, 'AGENT_REPO_READ', 'Read data'),
  (447, 444, 2, 9, 0, 'AGENT_REPO_WRITE', 'Modify data'),
  (407, 347, 1, 10, 1, '', 'Tools'),
  (415, 407, 2, 11, 0, 'AGENT_TOOL_LIST', 'Get list'),
  (416, 407, 2, 12, 0, 'AGENT_TOOL_RUN', 'Execute'),
  (351, 347, 1, 13, 1, '', 'Direct access'),
  (343, 351, 2, 14, 1, '', 'Store files'),
  (346, 343, 3, 15, 0, 'AGENT_ENGINE_FILES_LOAD', 'Load'),
  (344, 343, 3, 16, 0, 'AGENT_ENGINE_FILES_ADD', 'Add'),
  (345, 343, 3, 17, 0, 'AGENT_ENGINE_FILES_REMOVE', 'Delete'),
  (348, 351, 2, 18, 1, '', 'Database'),
  (392, 348, 3, 19, 0, 'AGENT_ENGINE_DB_TABLES', 'Get data structure'),
  (349, 348, 3, 20, 0, 'AGENT_ENGINE_DB_SELECT', 'Read data'),
  (350, 348, 3, 21, 0, 'AGENT_ENGINE_DB_EXECUTE', 'Modify data'),
  (388, 348, 3, 22, 0, 'AGENT_ENGINE_DB_LOCKS', 'Get lock list'),
  (440, 348, 3, 23, 0, 'AGENT_ENGINE_DB_UNLOCKS', 'Release table locks'),
  (421, 351, 2, 24, 1, '', 'Development'),
  (430, 421, 3, 25, 0, 'AGENT_ENGINE_DEV_READ', 'Read data'),
  (431, 421, 3, 26, 0, 'AGENT_ENGINE_DEV_WRITE', 'Modify data'),
  (389, 421, 3, 27, 0, 'AGENT_ENGINE_DEV_CONFIG', 'Get configuration'),
  (384, 421, 3, 28, 0, 'AGENT_ENGINE_DEV_CACHE_CLEAR', 'Clear cache'),
  (426, 347, 1, 29, 1, '', 'Export'),
  (427, 426, 2, 30, 0, 'AGENT_TOOL_EXPORT', 'AI Tools'),
  (428, 426, 2, 31, 0, 'AGENT_SHOP_DOWNLOAD', 'Store'),
  (1, 0, 0, 32, 1, '', 'Development'),
  (2, 1, 1, 33, 1, '', 'AI Components'),
  (418, 2, 2, 34, 0, 'GET_AGENT_OPTION', 'Open'),
  (419, 2, 2, 35, 0, 'PUT_AGENT_OPTION', 'Save'),
  (3, 0, 0, 36, 1, '', 'Web modules'),
  (4, 3, 1, 37, 0, 'LEAF_WEB_ORDERS', 'Latest orders'),
  (5, 0, 0, 38, 1, '', 'Scheduler'),
  (6, 5, 1, 39, 0, 'GET_SCHED_TASK', 'Open');

UPDATE {DBNICK}_oper SET allow_to = '2000-01-01 23:59:59';

-- Administrators have every permission. Sales have access to memory, the repository, the AI tools and the scheduler.
INSERT INTO {DBNICK}_oper_right (id, oper_id, group_id)
  SELECT absindex, id, 1 FROM {DBNICK}_oper WHERE folder = 0;

INSERT INTO {DBNICK}_oper_right (id, oper_id, group_id)
  SELECT 100 + absindex, id, 2 FROM {DBNICK}_oper WHERE tindex IN (408, 444, 407, 5);

INSERT INTO {DBNICK}_key (id, absindex, code, name) VALUES
  (1, 0, 'AGENT_MEMORY_KIND_KEY', 'Kinds of note'),
  (2, 1, 'AGENT_REPO_KIND_KEY', 'Kinds of repository section'),
  (3, 2, 'AGENT_TOOL_KIND_KEY', 'Kinds of AI tool'),
  (4, 3, 'AGENT_TOOL_COMMAND_KIND_KEY', 'Kinds of AI command'),
  (5, 4, 'TASK_KIND_KEY', 'Kinds of task'),
  (6, 5, 'TASK_STATE_KEY', 'States of a task'),
  (7, 6, 'FILES_STORE', 'Files of a product'),
  (8, 7, 'FILES_BRAND', 'Files of a brand'),
  (9, 8, 'FILES_KEY_VALUE', 'Files of a key'),
  (10, 9, 'TOPIC_KIND_KEY', 'Kinds of section'),
  (11, 10, 'STORE_KIND_KEY', 'Kinds of product'),
  (12, 11, 'STORE_STATUS_KEY', 'Statuses of a product'),
  (13, 12, 'INFO_TYPE_KEY', 'Types of attribute'),
  (14, 13, 'EVENT_NOTIFICATION', 'Events');

INSERT INTO {DBNICK}_key_value (id, key_code, key_name, value_txt) VALUES
  (1, 'AGENT_MEMORY_KIND_KEY', 'kDefault', 'Note'),
  (2, 'AGENT_MEMORY_KIND_KEY', 'kCritical', 'Critical'),
  (3, 'AGENT_MEMORY_KIND_KEY', 'kDirect', 'Instruction'),
  (4, 'AGENT_MEMORY_KIND_KEY', 'kSkill', 'Skill'),
  (5, 'AGENT_REPO_KIND_KEY', 'kDefault', 'General'),
  (6, 'AGENT_REPO_KIND_KEY', 'kPersonal', 'Personal'),
  (7, 'AGENT_REPO_KIND_KEY', 'kShared', 'Shared'),
  (8, 'AGENT_TOOL_KIND_KEY', 'kDefault', 'General'),
  (9, 'AGENT_TOOL_COMMAND_KIND_KEY', 'kDefault', 'General'),
  (10, 'TASK_KIND_KEY', 'kDefault', 'Ordinary'),
  (11, 'TASK_KIND_KEY', 'kUrgent', 'Urgent'),
  (12, 'TASK_KIND_KEY', 'kWish', 'Wish'),
  (13, 'TASK_STATE_KEY', 'kNew', 'New'),
  (14, 'TASK_STATE_KEY', 'kAccept', 'Accepted'),
  (15, 'TASK_STATE_KEY', 'kHold', 'On hold'),
  (16, 'TASK_STATE_KEY', 'kDone', 'Done'),
  (17, 'TASK_STATE_KEY', 'kStop', 'Stopped'),
  (18, 'TASK_STATE_KEY', 'kTrans', 'Reassigned'),
  (19, 'TASK_STATE_KEY', 'kExplain', 'Needs an explanation'),
  (20, 'TASK_STATE_KEY', 'kComment', 'Comment'),
  (21, 'TASK_STATE_KEY', 'kClose', 'Closed'),
  (22, 'FILES_STORE', 'kDefault', 'Picture'),
  (23, 'FILES_STORE', 'kBase', 'Original'),
  (24, 'FILES_STORE', 'kDescr', 'For the description'),
  (25, 'FILES_STORE', 'kCataloge', 'For the catalogue'),
  (26, 'FILES_STORE', 'kGallery', 'For the gallery'),
  (27, 'FILES_BRAND', 'kDefault', 'Logo'),
  (28, 'FILES_BRAND', 'kBase', 'Original'),
  (29, 'FILES_BRAND', 'kDescr', 'For the description'),
  (30, 'FILES_KEY_VALUE', 'kBase', 'Original'),
  (31, 'FILES_KEY_VALUE', 'kAttach', 'Attachment'),
  (32, 'TOPIC_KIND_KEY', 'kDefault', 'General'),
  (33, 'TOPIC_KIND_KEY', 'kGoods', 'Products'),
  (34, 'TOPIC_KIND_KEY', 'kDoc', 'Documents'),
  (35, 'TOPIC_KIND_KEY', 'kLink', 'Link'),
  (36, 'STORE_KIND_KEY', 'kDefault', 'General'),
  (37, 'STORE_KIND_KEY', 'kGoods', 'Product'),
  (38, 'STORE_KIND_KEY', 'kDoc', 'Document'),
  (39, 'STORE_STATUS_KEY', 'kDefault', 'Not set'),
  (40, 'STORE_STATUS_KEY', 'kExist', 'In stock'),
  (41, 'STORE_STATUS_KEY', 'kAbsent', 'Sold out'),
  (42, 'STORE_STATUS_KEY', 'kDocDraft', 'Draft'),
  (43, 'STORE_STATUS_KEY', 'kDocRelease', 'Published'),
  (44, 'INFO_TYPE_KEY', 'kSet', 'Choice'),
  (45, 'INFO_TYPE_KEY', 'kDecimal', 'Number'),
  (46, 'INFO_TYPE_KEY', 'kText', 'Text'),
  (47, 'EVENT_NOTIFICATION', 'kNewOrder', 'New order');

UPDATE {DBNICK}_key_value SET pos = id, sys_key = 1;

INSERT INTO {DBNICK}_agent_memory (id, pos, user_id, group_id, kind_key, category, name, edit_time, info, body) VALUES
  (1, 1, NULL, NULL, 'kCritical', 'prices', 'price-floor', '2026-09-01 09:00:00', 'Never sell below cost',
    '<p>Never set <code>price</code> below <code>pprice</code>. Ask before changing more than 20 prices at once.</p>'),
  (2, 2, NULL, NULL, 'kDefault', 'texts', 'house-style', '2026-09-01 09:10:00', 'How we describe products',
    '<p>One sentence on taste, one on brewing. Product names stay in the language of their label.</p>'),
  (3, 3, NULL, 1, 'kDirect', 'storefront', 'look-after-editing', '2026-09-02 11:00:00', 'Check a page after changing it',
    '<p>After changing a template or a stylesheet, open the home page and one product page.</p>'),
  (4, 4, NULL, 2, 'kDirect', 'orders', 'refunds', '2026-09-03 15:30:00', 'Who approves a refund',
    '<p>A refund above 50 euros needs the approval of the administrator.</p>'),
  (5, 5, 1, NULL, 'kSkill', 'reports', 'report-format', '2026-09-04 08:45:00', 'How I like reports',
    '<p>Totals first, then a table. Sums in euros.</p>'),
  (6, 6, 2, NULL, 'kDefault', 'stock', 'delivery-days', '2026-09-05 10:20:00', 'When suppliers deliver',
    '<p>Tea arrives on Tuesdays, coffee on Fridays.</p>');

INSERT INTO {DBNICK}_agent_repo (id, tindex, tlevel, absindex, folder, skey, kind_key, name, descr) VALUES
  (1, 0, 0, 0, 1, '', 'kDefault', 'Team', ''),
  (2, 1, 1, 1, 0, 'suppliers', 'kShared', 'Suppliers', 'How to read the price list of each supplier'),
  (3, 1, 1, 2, 0, 'reports', 'kShared', 'Reports', 'Monthly figures'),
  (4, 0, 0, 3, 0, 'owner', 'kPersonal', 'Owner', 'Plans that staff need not see');

INSERT INTO {DBNICK}_agent_repo_right
  (id, repo_id, user_id, group_id, topic_list, topic_create, topic_update, topic_remove, store_read, store_write) VALUES
  (1, 2, NULL, 2, 1, 1, 1, 1, 1, 1),
  (2, 3, 2, NULL, 1, 0, 0, 0, 0, 0),
  (3, 3, NULL, 2, 0, 0, 0, 0, 1, 0),
  (4, 4, 1, NULL, 1, 1, 1, 1, 1, 1);

INSERT INTO {DBNICK}_agent_repo_topic (id, repo_id, name, descr, params) VALUES
  (1, 2, 'Eastern Leaf price list', 'Which column holds what', 'csv tea'),
  (2, 2, 'Harbour Roastery price list', 'Not received yet', 'coffee'),
  (3, 3, 'October', 'Sales of the month', 'sales'),
  (4, 4, 'Spring range', 'Teas to add', 'plans');

INSERT INTO {DBNICK}_agent_repo_store (id, topic_id, user_id, author, date_time, comment, body, appendix) VALUES
  (1, 1, 1, 'demo data', '2026-09-10 10:00:00', 'First reading', 'code: A, price: C', ''),
  (2, 1, 2, 'demo data', '2026-10-12 14:00:00', 'The price moved', 'code: A, price: D', 'EL-0001,Sencha,50,2.70'),
  (3, 3, 1, 'demo data', '2026-11-01 09:00:00', 'Closed the month', 'Every order of October has been paid.', ''),
  (4, 4, 1, 'demo data', '2026-11-05 17:00:00', 'First ideas', 'Shincha, white peony', '');

INSERT INTO {DBNICK}_user_task (id, user_id, exec_id, name, kind_key, state_key, begin_time) VALUES
  (1, 1, 2, 'Count the teaware', 'kDefault', 'kNew', '2026-11-02 09:00:00'),
  (2, 1, 2, 'Reorder sold-out coffee', 'kUrgent', 'kAccept', '2026-11-03 09:00:00'),
  (3, 2, 1, 'Approve the refund of order LB-1007', 'kDefault', 'kNew', '2026-11-04 09:00:00'),
  (4, 1, 2, 'Put up the autumn prices', 'kDefault', 'kClose', '2026-09-01 09:00:00');

INSERT INTO {DBNICK}_user_task_note (task_id, user_id, state_key, content, date_time)
  SELECT id, user_id, 'kNew', name, begin_time FROM {DBNICK}_user_task;

INSERT INTO {DBNICK}_user_task_note (task_id, user_id, state_key, content, date_time) VALUES
  (2, 2, 'kAccept', 'Will do on Friday.', '2026-11-03 10:00:00'),
  (4, 1, 'kClose', 'Thanks.', '2026-09-02 16:00:00');

INSERT INTO {DBNICK}_agent_tool (id, tindex, tlevel, absindex, folder, unit, name, descr) VALUES
  (1, 0, 0, 0, 1, '', 'Catalogue', ''),
  (2, 1, 1, 1, 0, 'leaf_agent_products.php', 'Products', 'Find products, set their prices and add their photos.'),
  (3, 1, 1, 2, 0, 'leaf_agent_stock.php', 'Stock', 'See what is running out, and book deliveries in.'),
  (4, 0, 0, 3, 0, 'leaf_agent_sales.php', 'Sales', 'Look an order up, and see what sells best.');

INSERT INTO {DBNICK}_agent_tool_command (id, tool_id, pos, name, descr) VALUES
  (1, 2, 1, 'CmdFind', 'Products whose name or code contains a text. Their ids are in detail.ids.'),
  (2, 2, 2, 'CmdSetPrice', 'Set the selling price of a product. Refuses a price below cost.'),
  (3, 2, 3, 'CmdAddPhotos', 'Attach photos to products.'),
  (4, 3, 1, 'CmdLow', 'Products that are running out, with their suppliers.'),
  (5, 3, 2, 'CmdReceive', 'Add a delivery to the stock.'),
  (6, 4, 1, 'CmdOrder', 'The status and the lines of an order.'),
  (7, 4, 2, 'CmdBestsellers', 'Products by how many were sold, cancelled orders aside.');

INSERT INTO {DBNICK}_agent_tool_param (id, command_id, pos, name, value_type, value_req, value_def, descr) VALUES
  (1, 1, 1, 'text', 'str', 1, '', 'Part of a name or of a code'),
  (2, 1, 2, 'limit', 'int', 0, '20', 'At most this many'),
  (3, 2, 1, 'id', 'int', 1, '', 'The product'),
  (4, 2, 2, 'price', 'float', 1, '', 'The new price in euros'),
  (5, 3, 1, 'files', 'files', 1, '', 'JPEG, PNG or WebP, with entity "store" and kind_key "kDefault"'),
  (6, 4, 1, 'below', 'int', 0, '5', 'List products with fewer than this in stock'),
  (7, 5, 1, 'ids', 'int/json', 1, '', 'The products delivered'),
  (8, 5, 2, 'amount', 'int', 1, '', 'How many of each'),
  (9, 6, 1, 'code', 'str', 1, '', 'The number of the order, such as LB-1001'),
  (10, 7, 1, 'from', 'date', 0, '2000-01-01', 'The first day'),
  (11, 7, 2, 'to', 'date', 0, '2099-12-31', 'The last day'),
  (12, 7, 3, 'limit', 'int', 0, '10', 'At most this many');

INSERT INTO {DBNICK}_agent_tool_right (id, command_id, user_id, group_id) VALUES
  (1, 1, NULL, 2),
  (2, 4, NULL, 2),
  (3, 5, 2, NULL),
  (4, 6, NULL, 2);
