//! `drover standby`

use std::time::Duration;

use drover_engine::Result;
use drover_model::{
    Cluster, Key, Problem, Reason, Subject, Timestamp,
    standby::{self, Standby, StandbyPhase, StandbySpec},
    standby_plan::StandbyPlan,
    units,
    view::{self, StandbyView},
};
use drover_service::standbys;

use super::{
    archive::restore::{self, Manner},
    output::{self, Table, or_dash},
    session::{Scope, Session},
};

/// `--wait` gives up once the same problem has held the standby up for so long.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(clap::Subcommand)]
#[command(after_help = "A standby is asynchronous, and no backup.

Examples:
  drover standby create sts/db --on worker-2 --wait
  drover standby list -A
  drover nodes recover worker-1 --wait          Fail over, once worker-1 is off
  drover migrate sts/db --to worker-2 --wait    Move there in seconds, and lose nothing")]
pub(super) enum Command {
    /// Keep a standby of a workload, or change the one that it has
    Create(Create),
    /// List the standbys, and how old each is now
    #[command(alias = "ls")]
    List(Scope),
    /// Show one standby
    #[command(aliases = ["get", "describe"])]
    Show {
        /// Its name, or its workload's KIND/NAME
        name: String,
    },
    /// Give the workload the standby's data in place of its own, as after its disk has failed. Its own is kept
    Promote {
        /// Its name, or its workload's KIND/NAME
        name: String,
        #[command(flatten)]
        manner: Manner,
    },
    /// End a standby, and discard its copy once the workload's own has been seen
    #[command(aliases = ["rm", "remove"])]
    Delete {
        /// Its name, or its workload's KIND/NAME
        name: String,
        /// Leave its last round as a kept copy
        #[arg(long)]
        keep_copy: bool,
        /// Wait until it has gone, running the engine if none does
        #[arg(long)]
        wait: bool,
    },
}

#[derive(clap::Args)]
pub(super) struct Create {
    #[arg(value_name = "KIND/NAME")]
    workload: Subject,
    /// The node that keeps it
    #[arg(long, value_name = "NODE", alias = "to", required_unless_present = "dry_run")]
    on: Option<String>,
    /// The time from one round to the next
    #[arg(long, value_name = "DURATION", value_parser = units::parse_whole_seconds, default_value = "5s")]
    every: u64,
    /// Keep the pause short however large a busy file is [default: as for moves]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true)]
    track_writes: Option<bool>,
    /// The longest that a round may pause the workload [default: 1s]
    #[arg(long, value_name = "DURATION", value_parser = units::parse_seconds)]
    pause_budget: Option<f64>,
    /// Once the workload is on that node, keep the standby where it came from. After a move, its old volume becomes the standby
    #[arg(long)]
    swap_roles: bool,
    /// Fail over by itself once the workload's node is silent and has the out-of-service taint, if the standby is at most so old
    #[arg(long, value_name = "DURATION", value_parser = units::parse_whole_seconds)]
    failover_within: Option<u64>,
    /// Print the plan, and change nothing. Without --on, it ranks the nodes
    #[arg(long, conflicts_with = "wait")]
    dry_run: bool,
    /// Wait for the first round, running the engine if none does
    #[arg(long)]
    wait: bool,
}

pub(super) async fn run(session: &Session, command: Command) -> Result<()> {
    let (engine, caller) = (&session.engine, &session.caller);
    match command {
        Command::Create(args) => create(session, args).await,
        Command::List(scope) => {
            let find = |cluster: &Cluster| {
                let shown = cluster.standbys.all().filter(|it| session.covers(&scope, &it.meta.namespace));
                shown.map(|it| view::standby(cluster, it, Timestamp::now())).collect()
            };
            let table = |all: &[StandbyView]| table(all).without_first_column_unless(scope.all_namespaces);
            let when_empty = session.none_found(&scope, "standbys");
            // A standby grows older with no change in the cluster, so a watch goes by the clock.
            for is_repeat in std::iter::once(false).chain(std::iter::repeat(true)) {
                drover_engine::standbys::look(engine).await;
                let all: Vec<_> = engine.read(find);
                if !session.print_list(&all, is_repeat, &when_empty, table) || !scope.watch.watch {
                    break;
                }
                tokio::time::sleep(Duration::from_secs(2)).await;
            }
            Ok(())
        }
        Command::Show { name } => {
            drover_engine::standbys::look(engine).await;
            session.show(&standbys::show(caller, &session.key(&name)).await?, print);
            Ok(())
        }
        Command::Promote { name, manner } => {
            drover_engine::standbys::look(engine).await;
            let (key, request) =
                (session.key(&name), standbys::promotion(caller, &session.key(&name)).await?);
            let moment =
                standbys::show(caller, &key).await?.last_round.map(|round| units::instant(round.moment));
            output::note(format_args!(
                "The standby has the writes up to {}. A move there would lose none.",
                or_dash(moment)
            ));
            restore::start(session, request, manner).await
        }
        Command::Delete { name, keep_copy, wait } => {
            let done = standbys::delete(caller, &session.key(&name), keep_copy).await?;
            session.show(&done.value, |_| output::line(&done.message));
            let is_gone = |cluster: &Cluster| {
                cluster.standbys.all().all(|it| it.meta.uid != done.value.meta.uid).then_some(())
            };
            match wait {
                true => {
                    session
                        .with_engine(async {
                            engine.wait_for(is_gone).await;
                            Ok(())
                        })
                        .await?
                }
                false => session.warn_if_no_engine().await,
            }
            Ok(())
        }
    }
}

async fn create(session: &Session, args: Create) -> Result<()> {
    let spec = StandbySpec {
        every_seconds: args.every,
        track_writes: args.track_writes,
        pause_budget_seconds: args.pause_budget,
        swap_roles: args.swap_roles,
        failover_within_seconds: args.failover_within,
        ..StandbySpec::new(args.workload, args.on.unwrap_or_default())
    };
    let plan = standbys::plan(&session.caller, &session.namespace, &spec).await?;
    if args.dry_run {
        session.show(&plan, |plan| describe(plan).iter().for_each(output::line));
        return plan.obstacle().cloned().map_or(Ok(()), Err);
    }
    if plan.obstacle().is_none() {
        describe(&plan).iter().for_each(output::note);
    }
    let done = standbys::keep(&session.caller, &session.namespace, &spec, Some(plan)).await?;
    if !args.wait {
        session.show(&done.value, |_| output::line(&done.message));
        session.warn_if_no_engine().await;
        return Ok(());
    }
    let ready = session.with_engine(await_round(session, &done.value)).await?;
    session.show(&ready, |ready| {
        output::line(format_args!("The standby {} is ready. {}", ready.meta.name, ready.status.message))
    });
    Ok(())
}

async fn await_round(session: &Session, asked: &Standby) -> Result<Standby> {
    let key: Key = asked.meta.key();
    let (mut said, mut trouble) = (String::new(), None);
    loop {
        let (standby, shown, is_set_up) = session.engine.read(|cluster| {
            let standby = standby::find(cluster, &key)?;
            // With no engine afterwards, whatever is still to be set up would never be.
            let is_set_up = standby::is_set_up(cluster, standby);
            Result::<_>::Ok((standby.clone(), view::standby(cluster, standby, Timestamp::now()), is_set_up))
        })?;
        let is_current = standby.status.observed_generation >= asked.generation;
        let has_round = shown.last_round.as_ref().is_some_and(|round| {
            round.number > 0
                && round.moment > asked.status.last_round.as_ref().map(|it| it.moment).unwrap_or_default()
        });
        if is_current
            && is_set_up
            && has_round
            && standby.status.phase == StandbyPhase::Ready
            && shown.problem.is_none()
        {
            return Ok(standby);
        }
        let filled = shown
            .bytes_filled
            .filter(|bytes| *bytes > 0)
            .map(|bytes| format!(" {} so far.", units::bytes(bytes)));
        if std::mem::replace(&mut said, shown.message.clone()) != said || filled.is_some() {
            output::note(format_args!("{said}{}", filled.as_deref().unwrap_or_default()));
        }
        match (shown.problem, &trouble) {
            (Some(problem), Some((reason, since))) if problem.reason == *reason => {
                if tokio::time::Instant::now() > *since + PATIENCE {
                    let remedy =
                        format!("{} It keeps trying until `{}`.", problem.remedy, standby.command("delete"));
                    return Err(Problem { remedy, ..problem });
                }
            }
            (problem, _) => {
                trouble = problem.map(|it| -> (Reason, _) { (it.reason, tokio::time::Instant::now()) })
            }
        }
        let is_news = |cluster: &Cluster| {
            cluster
                .standbys
                .0
                .get(&key)
                .is_none_or(|it| it.status.phase != standby.status.phase)
                .then_some(())
        };
        let _ = tokio::time::timeout(
            Duration::from_secs(if filled.is_some() { 5 } else { 1 }),
            session.engine.wait_for(is_news),
        )
        .await;
    }
}

fn describe(plan: &StandbyPlan) -> Vec<String> {
    let about = |seconds: Option<f64>| {
        seconds.map_or("unknown".into(), |seconds| format!("about {}", units::duration(seconds)))
    };
    let tracking = if plan.tracks_writes { ", with writes tracked" } else { "" };
    let mut lines = vec![
        format!("A standby of {} in {}, which is on {}:", plan.workload, plan.namespace, plan.source_node),
        format!(
            "  Space:        {}, and one round's changes",
            plan.bytes.map_or("unknown".into(), units::bytes)
        ),
        format!("  First round:  after {}", about(plan.fill_seconds)),
        format!(
            "  Pause:        {} in each round{tracking}, and at most {}",
            about(plan.pause_seconds),
            units::duration(plan.pause_budget_seconds)
        ),
        format!("  Lag:          up to {}", about(plan.lag_seconds)),
    ];
    for target in &plan.targets {
        let free = target
            .free_bytes
            .map(|bytes| format!(" It has {} free.", units::bytes(bytes)))
            .unwrap_or_default();
        let seed = if target.seeded { " Its kept copy seeds it." } else { "" };
        lines.push(match target.blockers.first() {
            Some(blocker) => format!("  {} is ruled out. {blocker}", target.node),
            None => format!("  {} can keep it.{free}{seed}", target.node),
        });
        lines.extend(target.warnings.iter().map(|warning| format!("warning: {warning}")));
    }
    lines.extend(plan.warnings.iter().map(|warning| format!("warning: {warning}")));
    lines.extend(plan.notes.iter().cloned());
    lines
}

fn pause_of(standby: &StandbyView) -> Option<String> {
    standby.last_round.as_ref().map(|round| {
        round.paused_seconds.map_or("none".into(), |seconds| format!("{:.0} ms", seconds * 1000.0))
    })
}

fn table(standbys: &[StandbyView]) -> Table {
    let mut table =
        Table::new(&["NAMESPACE", "NAME", "WORKLOAD", "SOURCE", "NODE", "AGE NOW", "PAUSE", "STATE"]);
    for standby in standbys {
        let StandbyView { namespace, name, workload, source_node, node, phase, problem, .. } = standby;
        let state = match problem {
            _ if standby.is_deleting => "Being deleted".into(),
            Some(problem) => format!("{phase:?}. {}", problem.message),
            None => format!("{phase:?}"),
        };
        let (age, pause) = (or_dash(standby.age_seconds.map(units::duration)), or_dash(pause_of(standby)));
        table.row(&[namespace, name, workload, source_node, node, &age, &pause, &state]);
    }
    table
}

fn print(standby: &StandbyView) {
    let StandbyView { spec, last_round, .. } = standby;
    let mut table = Table::default();
    table.row(&[&"Standby:", &format!("{} in {}, of {}", standby.name, standby.namespace, standby.workload)]);
    table.row(&[&"State:", &format!("{:?}. {}", standby.phase, standby.message)]);
    if let Some((round, age)) = last_round.as_ref().zip(standby.age_seconds) {
        table.row(&[
            &"Writes up to:",
            &format!("{}, which is {} ago", units::instant(round.moment), units::duration(age)),
        ]);
        let (sent, size) = (units::bytes(round.bytes_sent), units::bytes(round.bytes.iter().sum()));
        table.row(&[&"Last round:", &format!("number {}, sent {sent} of {size}", round.number)]);
        table.row(&[&"Its pause:", &or_dash(pause_of(standby))]);
        round.untracked.iter().for_each(|cause| table.row(&[&"Read in full:", cause]));
    }
    let yes = |is_so| if is_so { "yes" } else { "no" };
    table.row(&[&"Tracks writes:", &yes(standby.tracks_writes)]);
    table.row(&[&"Swaps roles:", &yes(spec.swap_roles)]);
    let automatic = spec.failover_within_seconds.map(|limit| {
        format!("by itself on the out-of-service taint, if at most {} old", units::period(limit))
    });
    table.row(&[&"Fails over:", &automatic.unwrap_or("on an admin's word".into())]);
    output::print(table);
}
