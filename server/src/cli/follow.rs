//! Following a move to its end.

use std::time::Duration;

use drover_engine::{Engine, Result};
use drover_model::{
    Cluster, Migration, Phase, Problem, Reason,
    migration::{PassKind, Progress, Side},
    units,
};
use indicatif::{ProgressBar, ProgressStyle};
use tokio::time::{Instant, timeout};

use super::{output, session::Session};

const CLEANUP_PATIENCE: Duration = Duration::from_secs(15);
/// Off a terminal, how often a line tells the progress.
const LINE_EVERY: Duration = Duration::from_secs(5);
const BAR_STEPS: u64 = 1000;

/// Prints a move, after waiting for it if asked to. Having waited, fails unless it ended as this command wished.
pub async fn report(session: &Session, asked: Migration, wait: bool) -> Result<()> {
    let summarize = |migration: &Migration| {
        let Migration { meta, spec, status, .. } = migration;
        match wait {
            true => output::line(format_args!("{} is {:?}. {}", meta.name, status.phase, status.message)),
            false if spec.cancel => output::line(format_args!("{} is to be cancelled.", meta.name)),
            false => {
                output::line(format_args!("{} moves {} to {}.", meta.name, spec.workload, spec.target_node))
            }
        }
    };
    if !wait {
        session.show(&asked, summarize);
        session.warn_if_no_engine().await;
        return Ok(());
    }
    let ended = session.with_engine(follow(&session.engine, &asked)).await?;
    let outcome = verdict(&asked, &ended);
    if outcome.is_ok() || session.format.is_some() {
        session.show(&ended, summarize);
    }
    if ended.status.phase == Phase::Succeeded {
        let Migration { meta, spec, status, .. } = &ended;
        let until = match spec.keep_source_seconds {
            Some(seconds) => format!("for {}", units::duration(seconds as f64)),
            None => format!("until `drover migrations discard-source -n {} {}`", meta.namespace, meta.name),
        };
        output::note(format_args!("The copy on {} is kept {until}.", status.source_node));
    }
    outcome
}

fn verdict(asked: &Migration, ended: &Migration) -> Result<()> {
    let Migration { meta, status, .. } = ended;
    match (status.phase, &status.failure) {
        (Phase::Failed, Some(failure)) => {
            let data = match status.true_copy {
                Side::Source => &status.source_node,
                Side::Target => &ended.spec.target_node,
            };
            let data = if data.is_empty() { String::new() } else { format!(" The data is on {data}.") };
            let message = format!("{} failed in {:?}. {}{data}", meta.name, failure.stage, status.message);
            Err(Problem { message, ..failure.problem.clone() })
        }
        (Phase::Cancelled, _) if !asked.spec.cancel => Err(Problem::new(
            Reason::WrongPhase,
            format!("{} was cancelled.", meta.name),
            "Its workload was not moved.",
        )),
        (Phase::Succeeded, _) if asked.spec.cancel => {
            let message = format!("{} had switched before the cancel arrived, and has succeeded.", meta.name);
            Err(Problem::new(Reason::WrongPhase, message, "Move the workload back instead."))
        }
        _ => Ok(()),
    }
}

/// Returns once the move has ended and tidied up, or is held as it was asked to be.
async fn follow(engine: &Engine, asked: &Migration) -> Result<Migration> {
    let find = |cluster: &Cluster| {
        cluster.migrations.0.get(&asked.meta.key()).filter(|found| found.meta.uid == asked.meta.uid).cloned()
    };
    let (mut meter, mut latest) = (Meter::new(), asked.clone());
    while !has_come_to_rest(&latest, asked) {
        meter.show(&latest);
        let changed =
            engine.wait_for(|cluster| Some(find(cluster)).filter(|now| now.as_ref() != Some(&latest)));
        match timeout(Duration::from_secs(1), changed).await {
            Ok(Some(now)) => latest = now,
            Ok(None) => {
                let message = format!("The migration {} was deleted.", asked.meta.name);
                return Err(Problem::new(
                    Reason::NotFound,
                    message,
                    "See where its workload is with `drover workloads`.",
                ));
            }
            Err(_) => meter.tell_trouble(engine.trouble()),
        }
    }
    drop(meter);
    latest.status.warnings.iter().for_each(|warning| output::note(format_args!("warning: {warning}")));
    let tidied = engine.wait_for(|cluster| {
        let Some(now) = find(cluster) else { return Some(None) };
        let can_tidy =
            [&now.status.source_node, &now.spec.target_node].iter().all(|node| cluster.is_online(node));
        (now.is_settled() || now.is_active() || !can_tidy).then_some(Some(now))
    });
    Ok(timeout(CLEANUP_PATIENCE, tidied)
        .await
        .ok()
        .flatten()
        .filter(|now| has_come_to_rest(now, asked))
        .unwrap_or(latest))
}

fn has_come_to_rest(migration: &Migration, asked: &Migration) -> bool {
    let Migration { spec, status, .. } = migration;
    if migration.is_cancel_requested() {
        return !migration.is_active() && !status.is_resumable();
    }
    !migration.is_active()
        || status.phase == Phase::Synced && asked.spec.hold && !spec.cutover && status.ending.is_none()
}

/// A bar on a terminal, and a line now and then elsewhere.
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
        // A retry is asked for while the record still tells of the failure.
        if status.attempt == 0 || status.phase.is_final() {
            return;
        }
        if now != self.told {
            self.say(format!("{:<10} {}", format!("{:?}", status.phase), status.message));
            if status.phase == Phase::Synced && !migration.spec.cutover && self.told.0 != now.0 {
                let meta = &migration.meta;
                self.say(format!(
                    "{:<10} Run `drover migrations cutover -n {} {}`.",
                    "", meta.namespace, meta.name
                ));
            }
            self.told = now;
        }
        if status.progress.pass > 0 {
            self.bar.set_position((status.progress.fraction() * BAR_STEPS as f64) as u64);
            self.bar.set_message(describe(&status.progress));
            if self.bar.is_hidden() && status.phase == Phase::Copying && self.told_at.elapsed() >= LINE_EVERY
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

pub fn describe(progress: &Progress) -> String {
    let (done, total) = (units::bytes(progress.bytes_done), units::bytes(progress.bytes_total));
    let (files_done, files) = (units::count(progress.files_done), units::count(progress.files_total));
    let pass = match progress.kind {
        PassKind::Seed => "seed".into(),
        PassKind::ReadBack => "checking both copies".into(),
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
