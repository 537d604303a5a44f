//! Diagnostic logging to standard error, for both programs.
//!
//! Events carry names, ids, codes and counts. They never carry an argument, a value or a refusal's message.

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

const LEVEL_VARIABLE: &str = "MELBIS_LOG";

/// Installs the logger. `verbosity` counts `-v` flags; if it is 0, `MELBIS_LOG` sets the level.
pub fn init_logging(verbosity: u8) {
    let configured = std::env::var(LEVEL_VARIABLE).ok().filter(|name| !name.trim().is_empty());
    let configured = configured.map(|name| name.trim().parse::<LevelFilter>());
    let level = match (verbosity, &configured) {
        (0, Some(Ok(level))) => *level,
        (0, _) => LevelFilter::WARN,
        (1, _) => LevelFilter::INFO,
        (2, _) => LevelFilter::DEBUG,
        _ => LevelFilter::TRACE,
    };
    // Libraries are excluded, because their events may contain headers, keys or data.
    let filter = Targets::new().with_target("melbis_", level);
    let output = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
    tracing_subscriber::registry().with(filter).with(output).init();
    if let Some(Err(_)) = configured {
        tracing::warn!("{LEVEL_VARIABLE} is ignored; it must be off, error, warn, info, debug or trace.");
    }
}
