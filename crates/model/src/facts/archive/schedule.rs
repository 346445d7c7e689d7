//! The `ArchiveSchedule` resource.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{ArchiveOptions, Store};
use crate::{
    Problem, Reason, Subject,
    facts::objects::{Condition, LabelSelector, Meta},
    names,
};

/// Serializes as the Kubernetes resource.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Schedule {
    pub api_version: String,
    pub kind: String,
    #[serde(rename = "metadata")]
    pub meta: Meta,
    /// The API server counts the changes of the spec.
    #[serde(skip)]
    pub generation: i64,
    pub spec: ScheduleSpec,
    #[serde(default)]
    pub status: ScheduleStatus,
}

/// How the schedule does, for kubectl and GitOps tools. Drover itself goes by the schedule's archives.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct ScheduleStatus {
    /// The generation of the spec that this status is about.
    pub observed_generation: i64,
    pub message: String,
    /// The id of the newest good archive that the schedule has taken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_archive: Option<String>,
    /// When that archive was taken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_success_time: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rehearsal: Option<Rehearsal>,
    /// Ready is True while good archives come on time, and Unknown until the first has ended.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ScheduleSpec {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workload: Option<Subject>,
    /// In place of a workload. Each one whose controller, pods or claims have these labels gets a schedule of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<LabelSelector>,
    pub store: Store,
    /// Stop the workload for each archive.
    #[serde(default)]
    pub stop: bool,
    #[serde(flatten)]
    pub options: ArchiveOptions,
    /// The time from the start of one archive to the start of the next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(range(min = 10, max = 1_000_000_000)))]
    pub every_seconds: Option<u64>,
    /// In place of an interval: minute, hour, day, month and weekday, as for a CronJob.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(length(min = 1, max = 200)))]
    pub cron: Option<String>,
    /// The zone of the cron time, and of the days that are kept. The default is UTC.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(length(min = 1, max = 64)))]
    pub time_zone: Option<String>,
    /// How many of the newest good archives stay. Only those that this schedule took are ever removed.
    #[cfg_attr(feature = "schema", schemars(range(min = 1, max = 1000)))]
    pub keep: u32,
    /// Besides those, one archive stays for each of the last so many days that have any.
    #[serde(default, skip_serializing_if = "is_zero")]
    #[cfg_attr(feature = "schema", schemars(range(max = 1000)))]
    pub keep_daily: u32,
    #[serde(default, skip_serializing_if = "is_zero")]
    #[cfg_attr(feature = "schema", schemars(range(max = 1000)))]
    pub keep_weekly: u32,
    #[serde(default, skip_serializing_if = "is_zero")]
    #[cfg_attr(feature = "schema", schemars(range(max = 1000)))]
    pub keep_monthly: u32,
    /// Whoever sets this needs the right to create pods in the namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rehearse: Option<Rehearse>,
}

/// Restores the newest archive into a scratch volume from time to time, and runs a check on that.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Rehearse {
    /// For `sh -c`, in the first claim's folder. Each claim is at /data/CLAIM.
    #[cfg_attr(feature = "schema", schemars(length(min = 1, max = 4096)))]
    pub command: String,
    /// By default, that of the workload's first container.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(length(min = 1, max = 1024)))]
    pub image: Option<String>,
    /// The default is a week.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(range(min = 10, max = 1_000_000_000)))]
    pub every_seconds: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Rehearsal {
    /// The id of the archive that was restored.
    pub archive: String,
    pub time: Timestamp,
    /// The generation of the spec that it ran under.
    pub generation: i64,
    pub passed: bool,
    /// Why it failed.
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_passed_time: Option<Timestamp>,
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

impl Schedule {
    /// A schedule that no engine has seen yet.
    pub fn new(meta: Meta, spec: ScheduleSpec) -> Self {
        let (api_version, kind) = (names::API_VERSION.into(), "ArchiveSchedule".into());
        Self { api_version, kind, meta, generation: 1, spec, status: ScheduleStatus::default() }
    }

    /// The UID of the schedule whose selector has made this one.
    pub fn parent_uid(&self) -> Option<&str> {
        self.meta.annotation(names::PARENT_UID)
    }

    /// The UID that marks its archives. A selected workload keeps them if it is left out for a while.
    pub fn archive_mark(&self) -> &str {
        self.parent_uid().unwrap_or(&self.meta.uid)
    }

    /// Its last rehearsal, for as long as it asks for any.
    pub fn rehearsal(&self) -> Option<Rehearsal> {
        serde_json::from_str(self.spec.rehearse.as_ref().and(self.meta.annotation(names::REHEARSAL))?).ok()
    }
}

impl ScheduleSpec {
    pub fn new(workload: Option<Subject>, store: Store, every_seconds: Option<u64>, keep: u32) -> Self {
        Self {
            workload,
            selector: None,
            store,
            stop: false,
            options: ArchiveOptions::default(),
            every_seconds,
            cron: None,
            time_zone: None,
            keep,
            keep_daily: 0,
            keep_weekly: 0,
            keep_monthly: 0,
            rehearse: None,
        }
    }

    pub fn check(&self) -> Result<(), Problem> {
        let invalid = |message: &str, remedy: &str| Err(Problem::new(Reason::Invalid, message, remedy));
        if self.workload.is_some() == self.selector.is_some() {
            return invalid("A schedule has either a workload or a selector.", "Give one of the two.");
        }
        if self.keep == 0
            || [self.keep, self.keep_daily, self.keep_weekly, self.keep_monthly].iter().any(|it| *it > 1000)
        {
            return invalid("The number of archives to keep is out of range.", "Keep between 1 and 1000.");
        }
        let is_sound =
            |it: &Rehearse| !it.command.trim().is_empty() && it.every_seconds.is_none_or(|every| every >= 10);
        if !self.rehearse.iter().all(is_sound) {
            return invalid(
                "A rehearsal has no command, or comes too often.",
                "Give a command, and at least 10 seconds.",
            );
        }
        self.options.check(self.stop)?;
        self.store.check()
    }

    /// Says what it keeps, as in "7, 4 weekly".
    pub fn retention_in_words(&self) -> String {
        let rules =
            [(self.keep_daily, "daily"), (self.keep_weekly, "weekly"), (self.keep_monthly, "monthly")];
        let more =
            rules.iter().filter(|(count, _)| *count > 0).map(|(count, word)| format!(", {count} {word}"));
        format!("{}{}", self.keep, String::from_iter(more))
    }
}
