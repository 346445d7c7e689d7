//! `drover nodes list` and `show`

use drover_engine::Result;
use drover_model::{
    Timestamp,
    admission::{self, Resident},
    view::{self, Approval, NodeView, Role},
};

use super::checks;
use crate::cli::{
    output::{self, Table, or_dash},
    session::Session,
};

pub fn table(nodes: &[NodeView]) -> Table {
    let felis = if nodes.iter().any(|node| node.platform.is_some()) { "FELIS" } else { "" };
    let mut table =
        Table::new(&["NAME", "ROLE", "STATUS", "APPROVAL", "CHECKS", "ADDRESSES", "ARCH", "VERSION", felis]);
    for node in nodes {
        let role = if node.role == Role::ControlPlane { "control-plane" } else { "worker" };
        let marks = [
            (node.cordoned, ",Cordoned"),
            (node.draining, ",Draining"),
            (node.out_of_service, ",OutOfService"),
        ];
        let marks: String = marks.into_iter().filter_map(|(holds, word)| holds.then_some(word)).collect();
        let status = format!("{}{marks}", if node.ready { "Ready" } else { "NotReady" });
        let checks = or_dash(node.checks.as_ref().map(|report| match report.finished_at {
            None if report.is_abandoned(Timestamp::now()) => "Interrupted",
            None => "Running",
            Some(_) if report.has_passed() => "Passed",
            Some(_) => "Failed",
        }));
        let (approval, addresses) = (format!("{:?}", node.approval), node.addresses.join(","));
        table.row(&[
            &node.name,
            &role,
            &status,
            &approval,
            &checks,
            &addresses,
            &node.architecture,
            &node.version,
            &node.platform.as_ref().map(|standing| standing.summary()).unwrap_or_default(),
        ]);
    }
    table
}

pub fn node(session: &Session, name: &str) -> Result<()> {
    let node = session.engine.read(|cluster| cluster.node(name).map(|node| view::node(cluster, node)))?;
    session.show(&node, |node| {
        output::print(table(std::slice::from_ref(node)));
        if node.approval == Approval::Waiting {
            output::line("");
            output::line(match &node.invitation {
                Some(it) => format!("{} invited this name {} ago.", it.by, output::age(it.created_at)),
                None => "No invitation was open for this name.".into(),
            });
        }
        if let Some(advice) = node.platform.as_ref().and_then(|standing| standing.advice(&node.name)) {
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

pub fn print_residents(residents: &[Resident]) {
    let mut table = Table::new(&["NAMESPACE", "POD", "OWNER", "LOCAL DATA"]);
    for it in residents {
        let data = if it.has_local_data { "yes" } else { "no" };
        table.row(&[&it.pod.namespace, &it.pod.name, &or_dash(it.owner.as_ref()), &data]);
    }
    if !residents.is_empty() {
        output::print(format_args!("\n{table}"));
    }
}
