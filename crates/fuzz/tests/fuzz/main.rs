//! Fuzz targets: each accepts arbitrary bytes, and panics if a parser violates an invariant.
//!
//! `cargo xtask fuzz` runs them under libFuzzer. As a plain test, each runs on its seeds.

#![cfg_attr(feature = "libfuzzer", no_main)]

mod framing;
mod manifests;
mod paths;
mod placeholders;
mod sheets;
mod wire;

use std::path::Path;
use std::sync::LazyLock;

type Target = fn(&[u8]);

const TARGETS: [(&str, Target); 6] = [
    ("framing", framing::check_input),
    ("wire", wire::check_input),
    ("paths", paths::check_input),
    ("placeholders", placeholders::check_input),
    ("sheets", sheets::check_input),
    ("manifests", manifests::check_input),
];

/// libFuzzer calls this C symbol for each input. `libfuzzer-sys` would define it for us, but it changes
/// the features of `cc`, and so rebuilds every dependency that has C in it.
#[expect(unsafe_code)]
#[unsafe(export_name = "LLVMFuzzerTestOneInput")]
unsafe extern "C" fn run_input(bytes: *const u8, length: usize) -> i32 {
    static SELECTED_TARGET: LazyLock<Target> = LazyLock::new(|| {
        let selected_name =
            std::env::var("MELBIS_FUZZ_TARGET").expect("`cargo xtask fuzz` sets this variable");
        TARGETS.iter().find(|(name, _)| *name == selected_name).expect("MELBIS_FUZZ_TARGET is in TARGETS").1
    });
    // SAFETY: libFuzzer passes an allocation of `length` bytes that is valid until this function returns.
    SELECTED_TARGET(unsafe { std::slice::from_raw_parts(bytes, length) });
    0
}

#[test]
fn each_target_passes_on_its_seeds() {
    for (name, check) in TARGETS {
        let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("seeds/{name}.txt"));
        std::fs::read_to_string(file).unwrap().split("\n\n").for_each(|seed| check(seed.as_bytes()));
    }
}
