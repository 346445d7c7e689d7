//! Following a move to its end.

use std::time::Duration;

use drover_engine::{Engine, Result};
use drover_model::{
    Cluster, Migration, Phase, Problem, Reason,
    migration::{PassKind, Progress, Side, Tracking},
    units,
};
use indicatif::{ProgressBar, ProgressStyle};
use tokio::time::{Instant, timeout};

use super::{output, session::Session};

/// A user who cannot run the engine is told after this long that none seems to run.
const ENGINE_PATIENCE: Duration = Duration::from_secs(20);
const CLEANUP_PATIENCE: Duration = Duration::from_secs(15);
/// How often a progress line is printed when stderr is not a terminal.
const LINE_EVERY: Duration = Duration::from_secs(5);
const BAR_STEPS: u64 = 1000;

/// Prints a record. With `wait` it first follows the record to its end, and fails unless the outcome is what
/// was asked for.
pub(super) async fn report(session: &Session, asked: Migration, wait: bool) -> Result<()> {
    let until_held = asked.spec.hold;
    report_until(session, asked, wait, until_held).await
}

pub(super) async fn report_until(
    session: &Session,
    asked: Migration,
    wait: bool,
    until_held: bool,
) -> Result<()> {
    if !wait {
        session.show(&asked.manifest(), |_| output::line(wish(&asked)));
        session.warn_if_no_engine().await;
        return Ok(());
    }
    let ended = session.with_engine(follow(&session.engine, &asked, until_held)).await?;
    let (Migration { meta, spec, status, .. }, outcome) = (&ended, verdict(&asked, &ended));
    if outcome.is_ok() || session.format.is_some() {
        session.show(&ended.manifest(), |_| {
            output::line(format_args!("{} is {:?}. {}", meta.name, status.phase, status.message))
        });
    }
    for command in status.edits.iter().flat_map(|edit| &edit.command) {
        output::note(format_args!("Unless Helm or GitOps owns it, run: {command}"));
    }
    let has_left_data = |cluster: &drover_model::Cluster| {
        status
            .volumes
            .iter()
            .any(|it| cluster.volumes.named(&it.source_volume).is_some_and(|old| !old.is_placeholder()))
    };
    let swaps_roles = |cluster: &Cluster| {
        let promoted = status.standby.as_ref().and_then(|it| cluster.standbys.get(&meta.namespace, &it.name));
        promoted.is_some_and(|standby| standby.takes_over_source_of(&ended))
    };
    if session.engine.read(swaps_roles) {
        output::note(format_args!(
            "The volume on {} becomes the standby, so no copy is kept there.",
            status.source_node
        ));
    } else if status.phase == Phase::Succeeded
        && !ended.is_archive()
        && (session.engine.is_partial() || session.engine.read(has_left_data))
    {
        let until = match spec
            .keep_source_seconds
            .filter(|_| status.tracking.is_none_or(Tracking::is_beyond_doubt))
        {
            Some(seconds) => format!("for {}", units::duration(seconds as f64)),
            None => format!("until `drover migrations discard-source -n {} {}`", meta.namespace, meta.name),
        };
        let old = if ended.operation().reads_earlier_copy() { "old volume" } else { "copy" };
        let is_shared = session.engine.read(|cluster| {
            status
                .volumes
                .iter()
                .all(|it| cluster.volumes.named(&it.source_volume).is_some_and(|old| old.is_networked()))
        });
        let place = if is_shared { drover_model::names::SHARED_STORAGE } else { &status.source_node };
        output::note(format_args!("The {old} on {place} is kept {until}."));
    }
    outcome
}

fn wish(record: &Migration) -> String {
    let Migration { meta, spec, .. } = record;
    let (name, workload) = (&meta.name, &spec.workload);
    match spec.archive_to.as_ref().filter(|_| record.is_archive()) {
        _ if spec.cancel => format!("{name} is to be cancelled."),
        Some(store) => format!("{name} archives {workload} to {}.", store.label()),
        None if record.operation().reads_earlier_copy() => {
            format!("{name} restores {workload} to {}.", spec.target_node)
        }
        None => format!("{name} moves {workload} to {}.", spec.target_node),
    }
}

pub(super) fn verdict(asked: &Migration, ended: &Migration) -> Result<()> {
    let Migration { meta, status, .. } = ended;
    match (status.phase, &status.failure) {
        (Phase::Failed, _) if asked.spec.cancel && asked.status.phase == Phase::Failed => Ok(()),
        (Phase::Failed, Some(failure)) => {
            let data = match status.true_copy {
                Side::Source => &status.source_node,
                Side::Target => &ended.spec.target_node,
            };
            let data = if data.is_empty() || ended.is_archive() {
                String::new()
            } else {
                format!(" The data is on {data}.")
            };
            let message = format!("{} failed in {:?}. {}{data}", meta.name, failure.stage, status.message);
            Err(Problem { message, ..failure.problem.clone() })
        }
        (Phase::Cancelled, _) if !asked.spec.cancel => Err(Problem::new(
            Reason::WrongPhase,
            format!("{} was cancelled.", meta.name),
            if ended.is_archive() { "No archive was stored." } else { "Its workload was not moved." },
        )),
        (Phase::Succeeded, _) if asked.spec.cancel && asked.is_archive() => {
            let message = format!("{} was stored before the cancel arrived.", meta.name);
            Err(Problem::new(Reason::WrongPhase, message, "Delete it instead."))
        }
        (Phase::Succeeded, _) if asked.spec.cancel => {
            let message = format!("{} had switched before the cancel arrived, and has succeeded.", meta.name);
            Err(Problem::new(Reason::WrongPhase, message, "Move the workload back instead."))
        }
        _ => status.difference().cloned().map_or(Ok(()), Err),
    }
}

/// Returns once the move has ended and tidied up, or is held as it was asked to be.
pub(super) async fn follow(engine: &Engine, asked: &Migration, until_held: bool) -> Result<Migration> {
    let find = |cluster: &Cluster| cluster.latest(asked).cloned();
    let (mut meter, mut latest) = (Meter::new(), asked.clone());
    let mut doubt_at = engine.is_partial().then(|| Instant::now() + ENGINE_PATIENCE);
    while !has_come_to_rest(&latest, until_held) {
        if latest == *asked && doubt_at.take_if(|at| *at < Instant::now()).is_some() {
            meter.say("No engine has taken this up yet. Ask an admin whether Drover is running.".into());
        }
        meter.show(&latest);
        let changed =
            engine.wait_for(|cluster| Some(find(cluster)).filter(|now| now.as_ref() != Some(&latest)));
        match timeout(Duration::from_secs(1), changed).await {
            Ok(Some(now)) => latest = now,
            Ok(None) => {
                let message = format!("The {} {} was deleted.", asked.noun(), asked.meta.name);
                return Err(Problem::new(
                    Reason::NotFound,
                    message,
                    format!("See where its workload is with `drover workloads -n {}`.", asked.meta.namespace),
                ));
            }
            Err(_) => meter.tell_trouble(engine.trouble()),
        }
    }
    if latest.status.is_comparing() {
        meter.say(format!("{} {}.", latest.status.message, PassKind::Compare.activity()));
        let compared = |cluster: &Cluster| {
            Some(find(cluster)).filter(|now| !now.as_ref().is_some_and(|it| it.status.is_comparing()))
        };
        latest = engine.wait_for(compared).await.unwrap_or(latest);
        if latest.status.tracking == Some(Tracking::Confirmed) {
            meter.say("The kept copy equals what was delivered.".into());
        }
    }
    drop(meter);
    latest.status.warnings.iter().for_each(|warning| output::note(format_args!("warning: {warning}")));
    let tidied = engine.wait_for(|cluster| {
        let Some(now) = find(cluster) else { return Some(None) };
        let source = Some(&now.status.source_node).filter(|_| !now.operation().reads_earlier_copy());
        let is_in_reach = |node: &String| node.is_empty() || cluster.is_online(node);
        let can_tidy = source.is_none_or(is_in_reach) && is_in_reach(&now.spec.target_node);
        (now.is_settled() || now.is_active() || !can_tidy).then_some(Some(now))
    });
    Ok(timeout(CLEANUP_PATIENCE, tidied)
        .await
        .ok()
        .flatten()
        .filter(|now| has_come_to_rest(now, until_held))
        .unwrap_or(latest))
}

fn has_come_to_rest(migration: &Migration, until_held: bool) -> bool {
    let Migration { spec, status, .. } = migration;
    if migration.is_cancel_requested() {
        return !migration.is_active() && !status.is_resumable();
    }
    !migration.is_active()
        || status.phase == Phase::Synced && until_held && !spec.cutover && status.ending.is_none()
}

/// Shows progress as a bar on a terminal, and as an occasional line elsewhere.
struct Meter {
    bar: ProgressBar,
    told: (Option<Phase>, String),
    told_at: Instant,
    trouble: Option<Reason>,
}

impl Meter {
    fn new() -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%\n{wide_msg}")
            .unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::new(BAR_STEPS).with_style(style);
        Self { bar, told: Default::default(), told_at: Instant::now(), trouble: None }
    }

    fn show(&mut self, migration: &Migration) {
        let status = &migration.status;
        let now = (Some(status.phase), status.message.clone());
        // Just after a retry is requested, the record still shows the old failure.
        if status.attempt == 0 || status.phase.is_final() {
            return;
        }
        if now != self.told {
            self.say(format!("{:<10} {}", format!("{:?}", status.phase), status.message));
            if migration.awaits_cutover() && self.told.0 != now.0 {
                self.say(format!("{:<10} Run `{}`.", "", migration.command("cutover")));
            }
            for command in status.edits.iter().flat_map(|edit| &edit.command) {
                self.say(format!("{:<10} Unless Helm or GitOps owns it, run: {command}", ""));
            }
            self.told = now;
        }
        if status.progress.pass > 0 {
            self.bar.set_position((status.progress.fraction() * BAR_STEPS as f64) as u64);
            self.bar.set_message(describe(&status.progress));
            if self.bar.is_hidden()
                && matches!(status.phase, Phase::Copying | Phase::Finishing)
                && self.told_at.elapsed() >= LINE_EVERY
            {
                self.say(format!("{:<10} {}", "", describe(&status.progress)));
            }
        }
    }

    fn tell_trouble(&mut self, trouble: Option<Problem>) {
        if let Some(trouble) = trouble.as_ref().filter(|trouble| Some(trouble.reason) != self.trouble) {
            self.say(format!("{} Trying again.", trouble.message));
        }
        self.trouble = trouble.map(|trouble| trouble.reason);
    }

    fn say(&mut self, line: String) {
        self.bar.suspend(|| output::note(line));
        self.told_at = Instant::now();
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

pub(super) fn describe(progress: &Progress) -> String {
    let (done, total) = (units::bytes(progress.bytes_done), units::bytes(progress.bytes_total));
    let (files_done, files) = (units::count(progress.files_done), units::count(progress.files_total));
    let pass = match progress.kind {
        PassKind::Seed => "seed".into(),
        PassKind::ReadBack => "checking both copies".into(),
        PassKind::Compare => "comparing".into(),
        PassKind::Pack => "packing".into(),
        PassKind::Unpack => "unpacking".into(),
        PassKind::CheckArchive | PassKind::CheckFiles => "reading back".into(),
        PassKind::Copy | PassKind::Final => format!("pass {}", progress.pass),
    };
    let counts = format!("{pass}: {done} of {total}, {files_done}/{files} files");
    match progress.seconds_left {
        Some(left) => {
            format!("{counts}, {}/s, {} left", units::bytes(progress.bytes_per_second), units::duration(left))
        }
        None => counts,
    }
}
