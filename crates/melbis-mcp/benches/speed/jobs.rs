//! The calls and bytes that five common tasks cost a model in a new session. Each script uses only
//! information that the user or the server has provided.

use std::fs;

use crate::stdio_client::StdioClient;
use crate::support::{Agent, Store, Value, extract_rules_code, json};

/// The minimum call count under the vendor's manual: `session_connect`, `memory_list`, `memory_load`, the
/// task's calls, and two more per tool family, whose first call is refused until its rules are accepted.
const fn count_vendor_calls(family_count: usize, task_call_count: usize) -> usize {
    3 + 2 * family_count + task_call_count
}

type Job = fn(&mut Conversation);

const JOBS: [(&str, Job, usize); 5] = [
    // Search, load, save, two pages.
    ("Change a heading, and check two pages", change_heading, count_vendor_calls(2, 5)),
    // One query, if the vendor's guide documents the tables.
    ("Last month's sales", report_sales, count_vendor_calls(1, 1)),
    // Save the old prices, write the new, write the old.
    ("Reprice 300 products from a CSV, and undo", reprice_and_undo, count_vendor_calls(1, 3)),
    // The same five calls as with melbis-mcp.
    ("Add a product with a photo", add_product, count_vendor_calls(2, 5)),
    // The same three calls as with melbis-mcp.
    ("Ask an AI tool what is running out", run_ai_tool, count_vendor_calls(1, 3)),
];

pub fn run_benchmarks() {
    println!(
        "\n| Job | Calls | Vendor calls | Requests | Bytes written | Bytes read |\n|---|---|---|---|---|---|"
    );
    for (name, job, vendor_call_count) in JOBS {
        let mut conversation = Conversation::new();
        job(&mut conversation);
        let Conversation { call_count, request_bytes, transcript, store, .. } = &conversation;
        // The engine stores one nonce per request.
        let request_count = store.dump_table("mcp_nonce").len();
        println!(
            "| {name} | {call_count} | {vendor_call_count} | {request_count} | {request_bytes} | {} |",
            transcript.len()
        );
    }
    let store = Store::new_demo();
    let mut agent = Agent::spawn_server(store.build_server_command("admin"));
    let instruction_bytes = agent.initialize_protocol("2025-11-25")["instructions"].as_str().unwrap().len();
    let tool_list_bytes = agent.call_method("tools/list", json!({}))["result"]["tools"].to_string().len();
    println!(
        "| Once: the tool list and the instructions | | | | | {} |",
        tool_list_bytes + instruction_bytes
    );
}

struct Conversation {
    client: StdioClient,
    store: Store,
    call_count: usize,
    /// The total size of the tool names and arguments.
    request_bytes: usize,
    /// The concatenated text of all tool results.
    transcript: String,
}

impl Conversation {
    fn new() -> Self {
        let store = Store::new_demo();
        Self {
            client: StdioClient::spawn_server(store.build_server_command("admin")),
            store,
            call_count: 0,
            request_bytes: 0,
            transcript: String::new(),
        }
    }

    /// Returns the JSON on the first line of the result, or null.
    fn call_tool(&mut self, tool: &str, arguments: Value) -> Value {
        self.call_count += 1;
        self.request_bytes += tool.len() + arguments.to_string().len();
        let (result, _) = self.client.call_tool(tool, arguments);
        self.transcript += &result;
        serde_json::from_str(result.lines().next().unwrap()).unwrap_or_default()
    }

    fn connect_session(&mut self, arguments: Value) {
        self.call_tool("session_connect", arguments);
        let tool = self.transcript.split_once(" with tool ").unwrap().1.split(' ').next().unwrap();
        self.call_tool(
            "session_rules_accept",
            json!({"tool": tool, "code": extract_rules_code(&self.transcript)}),
        );
        self.assert_mentioned("price-floor look-after-editing report-format");
    }

    /// Asserts that the transcript contains each of the space-separated `names`, so the model need not guess.
    #[track_caller]
    fn assert_mentioned(&self, names: &str) {
        names
            .split(' ')
            .for_each(|name| assert!(self.transcript.contains(name), "no result mentions {name}"));
    }
}

/// "On the home page, change Bestsellers to Loved this week."
fn change_heading(conversation: &mut Conversation) {
    conversation.connect_session(json!({"topic": "heading", "prepare": ["engine", "shop"]}));
    let path =
        conversation.call_tool("engine_search", json!({"keyword": "Bestsellers"}))["files"][0]["path"].take();
    let edit = json!({"path": path, "old": "Bestsellers", "new": "Loved this week"});
    conversation.call_tool("engine_source_edit", json!({"edits": [edit]}));
    let home = conversation.call_tool("shop_page", json!({"find": "Loved this week"}));
    assert_eq!(home["found"].as_array().unwrap().len(), 1);
    // One of the owner's notes requires checking a product page too.
    conversation.assert_mentioned("?id=81");
    assert_eq!(conversation.call_tool("shop_page", json!({"url": "/?id=81", "find": "<h1"}))["status"], 200);
}

/// "How much did we sell in October?"
fn report_sales(conversation: &mut Conversation) {
    conversation.connect_session(json!({"topic": "sales", "prepare": ["engine"], "recipe": "sales"}));
    conversation.assert_mentioned(
        "orders_version orders_option version_id total_sum date_time option_name value_name",
    );
    let sql = "SELECT p.option_name, p.value_name, COUNT(*) AS orders, SUM(v.total_sum) AS total FROM {DBNICK}_orders o \
               JOIN {DBNICK}_orders_version v ON v.id = o.version_id LEFT JOIN {DBNICK}_orders_option p ON p.version_id = v.id \
               WHERE o.date_time >= '2026-10-01' AND o.date_time < '2026-11-01' GROUP BY 1, 2";
    let result = conversation.call_tool("engine_db_select", json!({"pool": [{"do": "select", "sql": sql}]}));
    let rows = result["steps"][0]["data"].as_array().unwrap();
    let orders: u64 = rows.iter().map(|row| row["orders"].as_str().unwrap().parse::<u64>().unwrap()).sum();
    let sql = "SELECT COUNT(*) FROM {DBNICK}_orders WHERE date_time LIKE '2026-10%'";
    assert_eq!((Ok(Some(orders)), rows.len()), (conversation.store.open_db().query_first(sql, &[]), 2));
}

/// "Take the prices from prices.csv, by its columns Code and Price." And then: "Put the old ones back."
fn reprice_and_undo(conversation: &mut Conversation) {
    let lines = String::from_iter((1..=300).map(|id| format!("P-{id:04};{},50\r\n", 500 + id)));
    fs::write(conversation.store.get_store_directory().join("prices.csv"), format!("Code;Price\r\n{lines}"))
        .unwrap();
    let before = conversation.store.dump_table("store");
    conversation.connect_session(json!({"topic": "prices", "prepare": ["engine"], "recipe": "reprice"}));
    conversation.assert_mentioned("rows_source code_shop dry_run pprice");
    let columns = json!({"Code": "code_shop", "Price": "price"});
    let update = json!({"do": "update", "table": "store", "key": "code_shop", "rows_source": "prices.csv", "columns": columns, "set": {"update_time": "@now"}});
    conversation.call_tool("engine_db_execute", json!({"pool": [update], "dry_run": true}));
    // The critical note forbids a price below cost.
    let check = json!({"do": "select", "sql": "SELECT code_shop FROM {DBNICK}_store WHERE price < pprice"});
    let result = conversation.call_tool("engine_db_execute", json!({"pool": [update, check]}));
    assert!(result["steps"][0]["changed"] == 300 && result["steps"][1]["rows"] == 0, "{result}");
    conversation.call_tool("engine_change_undo", json!({"id": result["change"]}));
    assert!(conversation.store.dump_table("store") == before);
}

/// "Add Shincha, 50 g, at 18 euros beside Sencha. We have ten, and the photo is shincha.png."
fn add_product(conversation: &mut Conversation) {
    let photo = conversation.store.get_site_root().join("templates/default/images/favicon.png");
    fs::copy(photo, conversation.store.get_store_directory().join("shincha.png")).unwrap();
    conversation
        .connect_session(json!({"topic": "shincha", "prepare": ["engine", "shop"], "recipe": "add_product"}));
    conversation.assert_mentioned(
        "status_key price_curr_id topic_store no_visible how kDefault @now exist_time /?store_id=",
    );
    let sql = "SELECT s.kind_key, s.status_key, s.price_curr_id, t.topic_id, f.kind_key AS photo_kind FROM {DBNICK}_store s \
               JOIN {DBNICK}_topic_store t ON t.store_id = s.id LEFT JOIN {DBNICK}_files_store f ON f.elem_id = s.id \
               WHERE s.name LIKE 'Sencha%' LIMIT 1";
    let similar_product =
        conversation.call_tool("engine_db_select", json!({"pool": [{"do": "select", "sql": sql}]}));
    let similar_product = &similar_product["steps"][0]["data"][0];
    let product = json!({
        "create_time": "@now", "update_time": "@now", "edit_time": "@now", "exist_time": "@now",
        "name": "Shincha, 50 g", "price": "18.00", "how": 10, "no_visible": 1,
        "price_curr_id": similar_product["price_curr_id"], "kind_key": similar_product["kind_key"], "status_key": similar_product["status_key"],
    });
    let pool = json!([
        {"do": "insert", "table": "store", "name": "p", "rows": [product]},
        {"do": "generate", "table": "topic_store", "name": "t"},
        {"do": "insert", "table": "topic_store", "rows": [{"id": "@t", "pos": "@t", "topic_id": similar_product["topic_id"], "store_id": "@p"}]},
    ]);
    let id =
        conversation.call_tool("engine_db_execute", json!({"pool": pool}))["steps"][0]["insert_id"].take();
    let photo = json!({"entity": "store", "elem_id": id, "file": "shincha.png", "kind_key": "kDefault"});
    conversation.call_tool("engine_files_add", json!({"files": [photo]}));
    let publish_step =
        json!({"do": "update", "table": "store", "key": "id", "rows": [{"id": id, "no_visible": 0}]});
    conversation.call_tool("engine_db_execute", json!({"pool": [publish_step]}));
    let page = conversation
        .call_tool("shop_page", json!({"url": format!("/?store_id={id}"), "find": "files_store"}));
    assert!(page["title"].as_str().unwrap().contains("Shincha") && page["found"][0].is_object(), "{page}");
}

/// "What has fewer than three left?"
fn run_ai_tool(conversation: &mut Conversation) {
    conversation.connect_session(json!({"topic": "stock", "prepare": ["tool"]}));
    conversation.call_tool("tool_list", json!({}));
    conversation.call_tool("tool_list", json!({"unit": "LEAF_AGENT_STOCK"}));
    conversation.assert_mentioned("LEAF_AGENT_STOCK CmdLow below");
    let run = json!({"unit": "LEAF_AGENT_STOCK", "command": "CmdLow", "params": {"below": 3}});
    let low_stock = conversation.call_tool("tool_run", run)["tables"]["low"].take();
    // With either server, the MCP client reads the rows with its own file tool.
    let rows = fs::read_to_string(low_stock["file"].as_str().unwrap()).unwrap();
    assert_eq!(rows.lines().count(), 14);
    conversation.transcript += &rows;
}
