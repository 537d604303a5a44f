//! Export time by row count, and attaching many photos in one call.

use std::fs;
use std::time::Duration;

use crate::measure::{print_comparison, print_measurement, run_interleaved};
use crate::stdio_client::StdioClient;
use crate::support::{Store, get_peak_memory_mib, json};

pub fn run_benchmarks() {
    for (kind, store) in [("Demo", Store::new_demo()), ("Hosted", Store::new_hosted())] {
        measure_export(kind, &store);
        let elapsed = time_attach(&store, &mut StdioClient::spawn_melbis(&store), 500, 100_000);
        print_measurement(&format!("{kind}: attach 500 photos of 100 KB"), format!("{elapsed:.2?}"));
    }
}

fn measure_export(kind: &str, store: &Store) {
    let mut clients = [(); 2].map(|()| StdioClient::spawn_melbis(store));
    let select = |client: &mut StdioClient, row_count: u32| {
        let sql =
            format!("SELECT a.id, b.name, c.price FROM ms_store a, ms_store b, ms_store c LIMIT {row_count}");
        let (text, elapsed) = client.call_tool(
            "engine_db_select",
            json!({"pool": [{"do": "select", "sql": sql, "output": "rows.jsonl"}]}),
        );
        assert!(text.contains(&format!("\"rows\":{row_count},")), "{text}");
        elapsed
    };
    let [first, second] = &mut clients;
    let [million_rows_time, tenth_rows_time] =
        run_interleaved(3, [&mut || select(first, 1_000_000), &mut || select(second, 100_000)]);
    print_comparison(
        &format!("{kind}: 1,000,000 rows to a file"),
        million_rows_time,
        "100,000 rows",
        tenth_rows_time,
    );
    print_measurement(
        &format!("{kind}: peak server memory during the export"),
        format!("{:.1} MiB", get_peak_memory_mib(&first.child)),
    );
}

/// Measures attaching `photo_count` photos of `photo_bytes` each to the products.
pub fn time_attach(
    store: &Store,
    client: &mut StdioClient,
    photo_count: u32,
    photo_bytes: usize,
) -> Duration {
    let create_photo = |index: u32| {
        let name = format!("Фото {index}.jpg");
        fs::write(
            store.get_store_directory().join(&name),
            index.to_be_bytes().repeat(photo_bytes / size_of::<u32>()),
        )
        .unwrap();
        json!({"entity": "store", "elem_id": index % 300 + 1, "file": name})
    };
    let files: Vec<_> = (0..photo_count).map(create_photo).collect();
    client.time_call(&format!("\"added\":{photo_count}"), "engine_files_add", json!({"files": files}))
}
