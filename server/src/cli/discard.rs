//! `drover copies discard`

use std::{collections::BTreeSet, time::Duration};

use drover_engine::{Result, copies::LastCopy, lease, nodes};
use drover_model::{
    Problem, Reason, Subject, Timestamp,
    kept::{self, KeptCopy, Selection},
    units,
    view::Discard,
};
use drover_service::copies;

use super::{
    output::{self, Table, age, or_dash},
    session::Session,
};

const DELETE_PATIENCE: Duration = Duration::from_secs(300);

#[derive(clap::Args)]
#[command(after_help = "Examples:
  drover copies discard VOLUME --wait
  drover copies discard -A --node worker-1 --dry-run
  drover copies discard --workload sts/db --older-than 7d")]
pub(super) struct Args {
    /// The volumes, as `drover copies list` shows them
    #[arg(value_name = "VOLUME", required_unless_present_any = ["node", "workload", "older_than"])]
    volumes: Vec<String>,
    /// Choose the copies on this node
    #[arg(long, value_name = "NODE")]
    node: Option<String>,
    /// Choose the copies of this workload
    #[arg(long, value_name = "KIND/NAME", conflicts_with = "all_namespaces")]
    workload: Option<String>,
    /// Choose the copies that are at least this old, as in 7d
    #[arg(long, value_name = "DURATION", value_parser = units::parse_seconds)]
    older_than: Option<f64>,
    /// Choose across all namespaces
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// List what would be discarded, and change nothing
    #[arg(long, conflicts_with = "wait")]
    pub dry_run: bool,
    /// Wait until they are gone, and run the engine if no other does
    #[arg(long)]
    pub wait: bool,
    #[command(flatten)]
    pub last: Confirming,
}

#[derive(clap::Args)]
pub(crate) struct Confirming {
    /// Delete it even if no better copy is within reach
    #[arg(long)]
    pub last_copy: bool,
}

impl Confirming {
    pub(super) fn answer(&self) -> LastCopy {
        LastCopy::confirmed(self.last_copy)
    }
}

impl Args {
    /// The volume, if the command is the plain discard of one.
    pub(super) fn single(&self) -> Option<&str> {
        let [volume] = &self.volumes[..] else { return None };
        let has_conditions = self.node.is_some() || self.workload.is_some() || self.older_than.is_some();
        (!has_conditions && !self.dry_run).then_some(volume)
    }

    /// The copies to discard, and the volumes that may go even if they are the last.
    pub(super) fn selection(&self, namespace: &str) -> Result<(Selection, &[String])> {
        if self.last.last_copy && self.volumes.is_empty() {
            let remedy =
                "Leave the flag out. Any last copy is then listed, and can be discarded by its volume.";
            return Err(Problem::new(Reason::Invalid, "A last copy is confirmed only by name.", remedy));
        }
        let is_confined = !self.all_namespaces && (self.volumes.is_empty() || self.workload.is_some());
        let selection = Selection {
            namespace: is_confined.then(|| namespace.into()),
            node: self.node.clone(),
            workload: self.workload.as_deref().map(str::parse::<Subject>).transpose()?,
            older_than_seconds: self.older_than.map(|seconds| seconds.ceil() as u64),
            volumes: self.volumes.clone(),
        };
        Ok((selection, if self.last.last_copy { &self.volumes } else { &[] }))
    }

    /// Prints a result for each copy. `fates` say what has become of those that were marked.
    pub(super) fn report(
        &self,
        session: &Session,
        discards: &[Discard],
        fates: Result<Vec<String>>,
    ) -> Result<()> {
        let refusals =
            Vec::from_iter(discards.iter().filter_map(|it| Some((&it.volume, it.refusal.as_ref()?))));
        session.show(&output::list(discards), |_| {
            if discards.is_empty() {
                let is_widest = self.all_namespaces || self.workload.is_some();
                let hint = if is_widest { "" } else { " Add -A to look in all namespaces." };
                output::note(format_args!("No kept copy matches.{hint}"));
            } else if self.dry_run {
                output::print(preview(discards));
                output::note("Nothing was changed. A copy goes only if a better one is seen at that time.");
            } else {
                fates.iter().flatten().for_each(output::line);
                for (volume, why) in &refusals {
                    output::line(format_args!("{volume} is not discarded. {why}"));
                }
            }
        });
        fates?;
        let Some((_, first)) = refusals.first().filter(|_| !self.dry_run) else { return Ok(()) };
        let message =
            format!("Not every copy was discarded: {} of {} refused.", refusals.len(), discards.len());
        Err(Problem::new(first.reason, message, "The reason is given for each."))
    }
}

pub(super) async fn run(session: &Session, args: Args) -> Result<()> {
    if let Some(volume) = args.single() {
        let copy = copies::discard(&session.caller, volume, args.last.answer()).await?.value;
        return report_discard(session, vec![copy], args.wait).await;
    }
    let (selection, last_copies) = args.selection(&session.namespace)?;
    if args.dry_run {
        return args.report(
            session,
            &copies::plan_discard(&session.caller, &selection).await?,
            Ok(Vec::new()),
        );
    }
    let discards = copies::discard_all(&session.caller, &selection, last_copies).await?.value;
    let fates = await_discard(session, &marked(&discards), args.wait).await;
    args.report(session, &discards, fates)
}

pub(super) fn marked(discards: &[Discard]) -> Vec<KeptCopy> {
    discards.iter().filter(|it| it.refusal.is_none()).filter_map(|it| it.copy.clone()).collect()
}

pub(super) async fn report_discard(session: &Session, copies: Vec<KeptCopy>, wait: bool) -> Result<()> {
    let fates = await_discard(session, &copies, wait).await?;
    session.show(&output::list(&copies), |_| fates.iter().for_each(output::line));
    Ok(())
}

/// Says what has become of each discarded copy. If no engine is running it waits even without `wait`, since
/// nothing would be deleted otherwise.
async fn await_discard(session: &Session, copies: &[KeptCopy], wait: bool) -> Result<Vec<String>> {
    let engine = &session.engine;
    let is_removed = |copy: &KeptCopy| engine.read(|cluster| cluster.is_removed(&copy.node));
    let mut dead = BTreeSet::new();
    for node in BTreeSet::from_iter(copies.iter().filter(|copy| !is_removed(copy)).map(|copy| &copy.node)) {
        if nodes::seems_dead(engine, node).await? {
            dead.insert(node);
        }
    }
    let going = Vec::from_iter(copies.iter().filter(|copy| !dead.contains(&copy.node)));
    let wait = !going.is_empty() && (wait || !lease::has_leader(engine).await?);
    if wait {
        let ended = engine.wait_for(|cluster| {
            let mut left = kept::list_at(cluster, Timestamp::now());
            left.retain(|each| going.iter().any(|copy| copy.volume == each.volume));
            let objection = left
                .into_iter()
                .find_map(|copy| copy.deletion_blocker.filter(|it| it.reason == Reason::LastCopy));
            let are_gone = going.iter().all(|copy| kept::is_discarded(cluster, &copy.volume));
            objection.map(Err).or(are_gone.then_some(Ok(())))
        });
        session.with_engine(within_patience(ended)).await?;
    }
    let fate = |copy: &KeptCopy| {
        let outcome = if is_removed(copy) {
            format!("is forgotten. That node was removed, so the folder {} stays on its disk", copy.path)
        } else if dead.contains(&copy.node) {
            "will be deleted when its node is back, if a better one is then within reach or you have confirmed".into()
        } else if wait {
            "is deleted".into()
        } else {
            "is being deleted".into()
        };
        format!("The copy of {} on {} {outcome}.", copy.claim, copy.node)
    };
    Ok(copies.iter().map(fate).collect())
}

pub(super) async fn within_patience(deletion: impl Future<Output = Result<()>>) -> Result<()> {
    let slow =
        |_| Problem::new(Reason::Other, "The copy is still being deleted.", "Check the provisioner's log.");
    tokio::time::timeout(DELETE_PATIENCE, deletion).await.map_err(slow)?
}

fn preview(discards: &[Discard]) -> Table {
    let mut table = Table::new(&["VOLUME", "CLAIM", "NODE", "SIZE", "AGE", "RESULT"]);
    for Discard { volume, copy, refusal } in discards {
        let copy = copy.as_ref();
        let result = refusal.as_ref().map_or("Would go".into(), |why| format!("Stays. {}", why.message));
        table.row(&[
            volume,
            &or_dash(copy.map(|it| &it.claim)),
            &or_dash(copy.map(|it| &it.node)),
            &or_dash(copy.and_then(|it| it.used_bytes).map(units::bytes)),
            &or_dash(copy.and_then(|it| it.kept_at).map(age)),
            &result,
        ]);
    }
    table
}
