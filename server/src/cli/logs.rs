//! The log, on stderr.

use tracing_subscriber::EnvFilter;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Format {
    Text,
    Json,
}

/// Starts logging. Commands other than `serve` show their own progress, so they log only warnings and errors.
pub(super) fn start(format: Format, is_server: bool) {
    let default = if is_server { "off,drover=info" } else { "off,drover=warn" };
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(default));
    let log =
        tracing_subscriber::fmt().with_env_filter(filter).with_target(false).with_writer(std::io::stderr);
    match format {
        Format::Text => log.with_ansi(console::colors_enabled_stderr()).init(),
        Format::Json => log.json().flatten_event(true).init(),
    }
}
