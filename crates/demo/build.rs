//! Declares `site/` as a build input, because `include_dir!` does not report the files it reads to Cargo.

fn main() {
    println!("cargo::rerun-if-changed=site");
}
