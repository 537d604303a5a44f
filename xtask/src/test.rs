//! `cargo xtask test`: every check, then every test on the demo and on a hosted store.

use std::time::Instant;

use anyhow::{Result, ensure};

use crate::cargo::build_cargo_command;
use crate::shell::{self, build_command};
use crate::tools::Tools;

/// Continues after a failed step, so that one run reports every failure.
pub fn run_all_tests() -> Result<()> {
    let tools = Tools::find_or_install()?;
    let mysql = tools.start_mysql()?;
    let run_tests = |arguments, store| {
        let mut test_command = build_cargo_command(arguments);
        test_command
            .env("MELBIS_TEST_MYSQL", mysql.format_address())
            .env("MELBIS_TEST_MYSQLD", &tools.mysqld);
        shell::run_command(test_command.env("MELBIS_TEST_STORE", store))
    };
    let steps: &[(&str, &dyn Fn() -> Result<()>)] = &[
        ("rustfmt", &|| shell::run_command(&mut build_cargo_command("fmt --all --check"))),
        ("layers", &crate::layers::check_layers),
        ("dependencies", &|| {
            shell::run_command(&mut build_command(&tools.cargo_deny, "--locked check bans licenses sources"))
        }),
        ("clippy", &|| {
            shell::run_command(&mut build_cargo_command(
                "clippy --workspace --all-targets --locked -- -D warnings",
            ))
        }),
        ("PHP types", &|| {
            [".", "crates/demo"].into_iter().try_for_each(|directory| {
                let arguments = format!("--workspace {directory} analyze --minimum-fail-level warning");
                shell::run_command(build_command(&tools.mago, &arguments).env("MAGO_LOG", "warn"))
            })
        }),
        ("generated files", &crate::codegen::check_files),
        ("all tests, on the demo store", &|| run_tests("test --workspace --no-fail-fast", "demo")),
        ("the suite, on a hosted store", &|| {
            run_tests(
                "test --workspace --test suite -- --include-ignored --skip soak:: --skip long_calls::",
                "hosted",
            )
        }),
        // These run together: the soak test is CPU-bound, and the long calls only wait.
        ("the soak and the long calls", &|| {
            run_tests("test --workspace --test suite -- --ignored --nocapture soak:: long_calls::", "hosted")
        }),
    ];
    let reports: Vec<_> = steps.iter().map(|(name, step)| run_step(name, step)).collect();
    for (_, line) in &reports {
        eprintln!("{line}");
    }
    ensure!(reports.iter().all(|(has_passed, _)| *has_passed), "some steps failed");
    Ok(())
}

fn run_step(name: &str, step: impl Fn() -> Result<()>) -> (bool, String) {
    eprintln!("\n== {name}");
    let start = Instant::now();
    let has_passed = step().inspect_err(|cause| eprintln!("{cause:#}")).is_ok();
    (
        has_passed,
        format!("{:<6} {:>4} s  {name}", if has_passed { "ok" } else { "FAILED" }, start.elapsed().as_secs()),
    )
}
