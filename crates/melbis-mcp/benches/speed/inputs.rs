//! Generated inputs.

use std::fs;

use melbis_store_db::{cells, quote_identifier};

use crate::stdio_client::StdioClient;
use crate::support::{Store, json};

/// `add_products` allocates the ids above this one.
pub const PRODUCT_ID_OFFSET: usize = 1000;

/// Generates a PHP module of about `bytes` bytes in which all functions differ.
pub fn generate_module(name: &str, bytes: usize) -> String {
    let mut text = format!("<?php\n\nnamespace {};\n\nconst STEP = 0;\n", name.to_uppercase());
    for number in (0..).map(|number| number * 7919 % 10_007) {
        if text.len() >= bytes {
            break;
        }
        text += &format!(
            "\n// Сумма заказа {number}\nfunction Total{number}(array $mItems): float\n{{\n    $sum = 0;\n    \
             foreach ($mItems as $item) {{\n        $sum += $item['price'] * {number};\n    }}\n    return $sum;\n}}\n"
        );
    }
    text
}

/// Adds `count` modules of 10 KB with their manifests. One in 100 contains `needle`.
pub fn add_modules(store: &Store, count: usize) {
    let units = store.get_site_root().join("units");
    let manifest = fs::read(units.join("leaf_store_card.json")).unwrap();
    for index in 0..count {
        let name = format!("bulk_page_n{index}");
        let needle = if index % 100 == 0 { "// a Needle\n" } else { "" };
        fs::write(units.join(format!("{name}.php")), generate_module(&name, 10_000) + needle).unwrap();
        fs::write(units.join(format!("{name}.json")), &manifest).unwrap();
    }
}

pub fn add_products(store: &Store, count: usize) {
    let columns =
        ["id", "code_shop", "name", "price", "how", "intro", "descr", "review", "option_code", "clann_descr"];
    let build_product = |index: usize| {
        let (id, price) = (PRODUCT_ID_OFFSET + 1 + index, format!("{}.{:02}", 3 + index % 90, index % 100));
        cells![
            id,
            format!("B-{id}"),
            format!("Чай Blend {index}, 100 g"),
            price,
            index % 40,
            "",
            "",
            "",
            "",
            ""
        ]
        .to_vec()
    };
    let db = store.open_db();
    db.with_transaction(|| db.insert_rows("store", &columns, (0..count).map(build_product))).unwrap();
}

/// Multiplies the modules, templates, products and notes by about `scale_factor`, and makes
/// `10 * scale_factor` changes.
pub fn scale_store(store: Store, scale_factor: usize) -> Store {
    let extra_copies = scale_factor - 1;
    add_modules(&store, 20 * extra_copies);
    for index in 0..10 * extra_copies {
        let directory = store.get_site_root().join(format!("templates/default/units/bulk_page_n{index}"));
        fs::create_dir(&directory).unwrap();
        fs::write(directory.join("main.htm"), "<li>{NAME}</li>\n".repeat(100)).unwrap();
    }
    add_products(&store, 300 * extra_copies);
    let mut client = StdioClient::spawn_melbis(&store);
    for index in 0..10 * scale_factor {
        let note = if index < 6 * extra_copies {
            json!({"name": "filler"})
        } else {
            json!({"id": 5, "body": index})
        };
        client.call_tool("memory_save", note);
    }
    store
}

/// Doubles the journal and the audit log until the journal has over 100,000 changes.
pub fn extend_journal(store: &Store) {
    let db = store.open_db();
    let get_max_id = |table: &str| -> u64 {
        db.query_first(&format!("SELECT MAX(id) FROM {{DBNICK}}_mcp_{table}"), &[]).unwrap().unwrap()
    };
    while get_max_id("change") <= 100_000 {
        let (change_count, call_count) = (get_max_id("change"), get_max_id("log"));
        for (table, key, id_offset) in
            [("change", "id", change_count), ("part", "change_id", change_count), ("log", "id", call_count)]
        {
            let table = db.resolve_table(&format!("mcp_{table}")).unwrap();
            let format_value = |name: &str| {
                if name == key { format!("{key} + {id_offset}") } else { quote_identifier(name) }
            };
            let values =
                Vec::from_iter(table.columns.iter().map(|column| format_value(&column.name))).join(", ");
            store.run_sql(&format!("INSERT INTO {0} SELECT {values} FROM {0}", table.name));
        }
    }
    store.run_sql(&format!("UPDATE {{DBNICK}}_mcp_state SET last_change = {}", get_max_id("change")));
}
