//! `drover nodes list` and `show`

use drover_engine::Result;
use drover_model::{
    Timestamp,
    admission::{self, Resident},
    view::{Approval, NodeView, Role},
};
use drover_service::nodes;

use super::checks;
use crate::cli::{
    output::{self, Table, or_dash},
    session::Session,
};
use crate::platform;

pub(super) fn table(nodes: &[NodeView]) -> Table {
    let has_platform = nodes.iter().any(|node| platform::node_summary(node).is_some());
    let extra = if has_platform { platform::NODE_COLUMN } else { "" };
    let mut table =
        Table::new(&["NAME", "ROLE", "STATUS", "APPROVAL", "CHECKS", "ADDRESSES", "ARCH", "VERSION", extra]);
    for node in nodes {
        let role = if node.role == Role::ControlPlane { "control-plane" } else { "worker" };
        let marks = [
            (node.cordoned, ",Cordoned"),
            (node.draining, ",Draining"),
            (node.returning, ",Returning"),
            (node.out_of_service, ",OutOfService"),
            (node.failed_checks.is_some(), ",ChecksFailed"),
        ];
        let marks: String = marks.into_iter().filter_map(|(holds, word)| holds.then_some(word)).collect();
        let status = format!("{}{marks}", if node.ready { "Ready" } else { "NotReady" });
        let checks = or_dash(node.checks.as_ref().map(|report| match report.finished_at {
            None if report.is_abandoned(Timestamp::now()) => "Interrupted",
            None => "Running",
            Some(_) if report.has_passed() => "Passed",
            Some(_) => "Failed",
        }));
        let approval = if node.recovered { "Recovered".into() } else { format!("{:?}", node.approval) };
        let addresses = node.addresses.join(",");
        table.row(&[
            &node.name,
            &role,
            &status,
            &approval,
            &checks,
            &addresses,
            &node.architecture,
            &node.version,
            &platform::node_summary(node).unwrap_or_default(),
        ]);
    }
    table
}

pub(super) async fn node(session: &Session, name: &str) -> Result<()> {
    let node = nodes::show(&session.caller, name).await?;
    session.show(&node, |node| {
        output::print(table(std::slice::from_ref(node)));
        if let Some(advice) = &node.advice {
            output::print(format_args!("\n{} {}\n", advice.message, advice.remedy));
        } else if node.approval == Approval::Waiting && !node.recovered {
            output::line("");
            output::line(match &node.invitation {
                Some(it) => format!("{} invited this name {} ago.", it.by, output::age(it.created_at)),
                None => "No invitation was open for this name.".into(),
            });
        }
        if let Some(advice) = platform::node_advice(node) {
            output::print(format_args!("\n{advice}\n"));
        }
        if let Some(report) = &node.checks {
            output::print(format_args!("\nChecks, {} ago:\n", output::age(report.started_at)));
            report.checks.iter().flat_map(checks::lines).for_each(output::line);
        }
        if !node.decisions.is_empty() {
            output::print("\nDecisions:\n");
            node.decisions.iter().for_each(|it| output::line(format_args!("{:.0}   {it}", it.at)));
        }
        print_residents(&session.engine.read(|cluster| admission::residents(cluster, name)));
    });
    Ok(())
}

pub(super) fn print_residents(residents: &[Resident]) {
    let mut table = Table::new(&["NAMESPACE", "POD", "OWNER", "LOCAL DATA"]);
    for it in residents {
        let data = if it.has_local_data { "yes" } else { "no" };
        table.row(&[&it.pod.namespace, &it.pod.name, &or_dash(it.owner.as_ref()), &data]);
    }
    if !residents.is_empty() {
        output::print(format_args!("\n{table}"));
    }
}
