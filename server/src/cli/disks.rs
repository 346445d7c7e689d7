//! `drover disks`

use drover_engine::Result;
use drover_model::{
    Cluster, Timestamp, kept, units,
    view::{self, DiskUsage, NodeView},
};
use drover_service::{disks, nodes};
use futures::{StreamExt, stream};

use super::{
    output::{self, Table, age, or_dash},
    session::{Session, Watch},
};

const NODES_AT_ONCE: usize = 4;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  drover disks
  drover disks worker-1
  drover disks worker-1 --measure")]
pub(super) struct Args {
    /// Show this node's volumes, its trend, and the folders that no volume owns
    #[arg(conflicts_with = "watch")]
    node: Option<String>,
    /// Measure now, in place of showing what `drover serve` last measured
    #[arg(long)]
    measure: bool,
    #[command(flatten)]
    watch: Watch,
}

pub(super) async fn run(session: &Session, Args { node, measure, watch }: Args) -> Result<()> {
    let Some(name) = node else {
        if measure {
            measure_all(session).await;
        }
        session.list(&watch, "There are no nodes.", view::nodes, table).await?;
        session.engine.read(view::nodes).iter().for_each(note_gaps);
        return Ok(());
    };
    let node = match measure {
        true => disks::measure(&session.caller, &name).await?.value,
        false => nodes::show(&session.caller, &name).await?,
    };
    session.show(&node, |node| {
        output::print(table(std::slice::from_ref(node)));
        output::print(session.engine.read(|cluster| format!("\n{}", contents(cluster, node))));
        node.usage.iter().for_each(print_trend);
    });
    note_gaps(&node);
    Ok(())
}

/// One node that cannot be measured does not keep the others from being shown.
async fn measure_all(session: &Session) {
    let measure = async |node: NodeView| {
        if let Err(error) = disks::measure(&session.caller, &node.name).await {
            output::note(format_args!("warning: {error}"));
        }
    };
    stream::iter(session.engine.read(view::nodes)).for_each_concurrent(NODES_AT_ONCE, measure).await;
}

fn note_gaps(node: &NodeView) {
    let name = &node.name;
    let Some(usage) = &node.usage else {
        return output::note(format_args!(
            "{name} has not been measured. Run `drover serve`, or add --measure."
        ));
    };
    if let Some(problem) = &usage.problem {
        output::note(format_args!("warning: {name}: {problem}"));
    }
    if usage.unmeasured_volumes > 0 {
        let count = usage.unmeasured_volumes;
        output::note(format_args!("{name} has {count} of its volumes unmeasured, and they count as OTHER."));
    }
    if usage.more_strays > 0 {
        output::note(format_args!("{name} has {} more strays than are listed.", usage.more_strays));
    }
}

fn table(nodes: &[NodeView]) -> Table {
    let mut table = Table::new(&[
        "NODE",
        "SIZE",
        "WORKLOADS",
        "KEPT",
        "OTHER",
        "FREE",
        "PER DAY",
        "FULL IN",
        "STRAYS",
        "MEASURED",
    ]);
    for NodeView { name, disk, usage, .. } in nodes {
        let usage = usage.as_ref();
        let part = |bytes: fn(&DiskUsage) -> u64| or_dash(usage.map(bytes).map(units::bytes));
        let growth = usage.and_then(|it| it.growth_bytes_per_day).map(|bytes| {
            format!("{}{}", if bytes < 0 { '-' } else { '+' }, units::bytes(bytes.unsigned_abs()))
        });
        let full = usage.and_then(|it| it.full_in_days).map(|days| match days {
            0 => "under a day".into(),
            1 => "1 day".into(),
            _ => format!("{days} days"),
        });
        table.row(&[
            name,
            &or_dash(disk.map(|it| units::bytes(it.capacity_bytes))),
            &part(|it| it.workload_bytes),
            &part(|it| it.kept_bytes),
            &part(|it| it.other_bytes),
            &or_dash(disk.map(|it| units::bytes(it.free_bytes))),
            &or_dash(growth),
            &or_dash(full),
            &or_dash(usage.map(|it| it.strays.len() + it.more_strays)),
            &or_dash(disk.map(|it| age(it.measured_at))),
        ]);
    }
    table
}

fn contents(cluster: &Cluster, node: &NodeView) -> Table {
    let mut table = Table::new(&["WHAT", "OF", "USED", "MEASURED", "FOLDER", ""]);
    let mut add =
        |what: &str, of: String, bytes: Option<u64>, at: Option<Timestamp>, path: &str, note: &str| {
            table.row(&[&what, &of, &or_dash(bytes.map(units::bytes)), &or_dash(at.map(age)), &path, &note]);
        };
    for workload in view::workloads(cluster).iter().filter(|it| it.node == node.name) {
        for claim in &workload.claims {
            let (of, fault) = (format!("{}/{}", workload.namespace, claim.name), claim.size_fault.as_deref());
            add("Workload", of, claim.used_bytes, claim.measured_at, &claim.path, fault.unwrap_or_default());
        }
    }
    for copy in kept::list(cluster).iter().filter(|it| it.node == node.name) {
        add("Kept", copy.claim.to_string(), copy.used_bytes, copy.measured_at, &copy.path, "");
    }
    for stray in node.usage.iter().flat_map(|usage| &usage.strays) {
        add("Stray", "-".into(), stray.used_bytes, stray.measured_at, &stray.path, "No volume owns it.");
    }
    table
}

/// Prints the last sample of each day.
fn print_trend(usage: &DiskUsage) {
    let day = |at: Timestamp| at.strftime("%F").to_string();
    let mut table = Table::new(&["DAY (UTC)", "USED"]);
    for last in usage.trend.chunk_by(|a, b| day(a.at) == day(b.at)).filter_map(<[_]>::last) {
        table.row(&[&day(last.at), &units::bytes(last.used_bytes)]);
    }
    output::print(format_args!("\n{table}"));
}
