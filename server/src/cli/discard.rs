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
    dry_run: bool,
    /// Wait until they are gone, and run the engine if no other does
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    last: Confirming,
}

#[derive(clap::Args)]
pub(super) struct Confirming {
    /// Delete it even if no better copy is within reach
    #[arg(long, alias = "yes")]
    last_copy: bool,
}

impl Confirming {
    pub(super) fn answer(&self) -> LastCopy {
        LastCopy::confirmed(self.last_copy)
    }
}

pub(super) async fn run(session: &Session, args: Args) -> Result<()> {
    let is_confined = !args.all_namespaces && (args.volumes.is_empty() || args.workload.is_some());
    let selection = Selection {
        namespace: is_confined.then(|| session.namespace.clone()),
        node: args.node,
        workload: args.workload.as_deref().map(str::parse::<Subject>).transpose()?,
        older_than_seconds: args.older_than.map(|seconds| seconds.ceil() as u64),
        volumes: args.volumes.clone(),
    };
    if let [volume] = &args.volumes[..]
        && !args.dry_run
        && selection == (Selection { volumes: args.volumes.clone(), ..Selection::default() })
    {
        let copy = copies::discard(&session.caller, volume, args.last.answer()).await?.value;
        return report_discard(session, vec![copy], args.wait).await;
    }
    if args.last.last_copy && args.volumes.is_empty() {
        let remedy = "Leave the flag out. Any last copy is then listed, and can be discarded by its volume.";
        return Err(Problem::new(Reason::Invalid, "A last copy is confirmed only by name.", remedy));
    }
    let confirmed = if args.last.last_copy { &args.volumes[..] } else { &[] };
    let discards = match args.dry_run {
        true => copies::plan_discard(&session.caller, &selection).await?,
        false => copies::discard_all(&session.caller, &selection, confirmed).await?.value,
    };
    if discards.is_empty() {
        let hint = if is_confined && selection.workload.is_none() {
            " Add -A to look in all namespaces."
        } else {
            ""
        };
        session.show(&output::list(&discards), |_| output::note(format_args!("No kept copy matches.{hint}")));
        return Ok(());
    }
    if args.dry_run {
        session.show(&output::list(&discards), |_| drop(output::print(preview(&discards))));
        output::note("Nothing was changed. A copy goes only if a better one is seen at that time.");
        return Ok(());
    }
    report(session, &discards, args.wait).await
}

async fn report(session: &Session, discards: &[Discard], wait: bool) -> Result<()> {
    let marked = discards.iter().filter(|it| it.refusal.is_none()).filter_map(|it| it.copy.clone());
    let fates = await_discard(session, &Vec::from_iter(marked), wait).await;
    let refusals = Vec::from_iter(discards.iter().filter_map(|it| Some((&it.volume, it.refusal.as_ref()?))));
    session.show(&output::list(discards), |_| {
        fates.iter().flatten().for_each(output::line);
        refusals
            .iter()
            .for_each(|(volume, why)| output::line(format_args!("{volume} is not discarded. {why}")));
    });
    fates?;
    let Some((_, first)) = refusals.first() else { return Ok(()) };
    let message = format!("Not every copy was discarded: {} of {} refused.", refusals.len(), discards.len());
    Err(Problem::new(first.reason, message, "The reason is given for each."))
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
    let is_removed = |copy: &KeptCopy| engine.read(|cluster| cluster.nodes.named(&copy.node).is_none());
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
            let are_gone = going.iter().all(|copy| cluster.volumes.named(&copy.volume).is_none());
            objection.map(Err).or(are_gone.then_some(Ok(())))
        });
        let slow = |_| {
            Problem::new(Reason::Other, "The copy is still being deleted.", "Check the provisioner's log.")
        };
        session
            .with_engine(async { tokio::time::timeout(DELETE_PATIENCE, ended).await.map_err(slow)? })
            .await?;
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
