//! The flags that say how an archive is taken, once or by a schedule.

use drover_model::{
    archive::{ArchiveOptions, Consistency, Hooks},
    units,
};

#[derive(clap::Args)]
#[command(next_help_heading = "How an archive is taken")]
#[command(group = clap::ArgGroup::new("hook").multiple(true))]
pub(crate) struct Taking {
    /// Fail unless a pause gives one moment. That is the default in a named store
    #[arg(long, conflicts_with = "live")]
    one_moment: bool,
    /// Do not pause the workload. Its files are then from different moments, which may damage a database
    #[arg(long, conflicts_with = "stop")]
    live: bool,
    /// Stop the workload while its files are read, so that all are from one moment
    #[arg(long)]
    pub stop: bool,
    /// The longest that the workload may be paused [default: 1s]
    #[arg(long, value_name = "DURATION", value_parser = units::parse_seconds, conflicts_with_all = ["live", "stop"])]
    pause_budget: Option<f64>,
    /// Keep the pause short however large a busy file is [default: as for moves]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true)]
    track_writes: Option<bool>,
    /// Leave out what this matches, as in .gitignore. It can be repeated
    #[arg(long, value_name = "PATTERN")]
    exclude: Vec<String>,
    /// Run this with sh in each of the workload's pods first
    #[arg(long, value_name = "COMMAND", alias = "pre-hook", group = "hook")]
    before_hook: Option<String>,
    /// Run this afterwards, whatever has become of the archive
    #[arg(long, value_name = "COMMAND", alias = "post-hook", group = "hook")]
    after_hook: Option<String>,
    /// Run the hooks in the pods' Velero annotations
    #[arg(long, group = "hook")]
    velero_hooks: bool,
    /// The container for the hooks [default: the first]
    #[arg(long, value_name = "NAME", requires = "hook")]
    hook_container: Option<String>,
    /// How long each hook may take [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = units::parse_seconds, requires = "hook")]
    hook_timeout: Option<f64>,
}

impl Taking {
    pub(crate) fn options(&self) -> ArchiveOptions {
        let hooks = Hooks {
            before: self.before_hook.clone(),
            after: self.after_hook.clone(),
            container: self.hook_container.clone(),
            timeout_seconds: self.hook_timeout.map(|seconds| seconds.ceil() as u32),
            velero: self.velero_hooks,
        };
        ArchiveOptions {
            consistency: self
                .one_moment
                .then_some(Consistency::OneMoment)
                .or(self.live.then_some(Consistency::Live)),
            pause_budget_seconds: self.pause_budget,
            track_writes: self.track_writes,
            exclude: self.exclude.clone(),
            hooks: Some(hooks).filter(|hooks| *hooks != Hooks::default()),
        }
    }
}
