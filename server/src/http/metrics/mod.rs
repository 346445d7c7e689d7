//! Readiness, and metrics in Prometheus's text format.

mod disks;
mod standbys;
mod trouble;

use axum::Extension;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use drover_app::backend::Viewer;
use drover_app::refusal::{Code, Refusal};
use drover_model::rights::Right;
use drover_model::view::{Approval, NodeView};
use prometheus_client::encoding::prometheus_text;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;

use super::Site;

type Labels = Vec<(&'static str, String)>;

pub(super) async fn ready(State(site): State<Site>) -> Result<&'static str, Refusal> {
    match site.backend.service.engine.trouble() {
        None => Ok("ok\n"),
        Some(_) => Err(Refusal::new(Code::Unavailable, "Drover cannot see the cluster.")),
    }
}

pub(super) async fn metrics(Extension(viewer): Extension<Viewer>) -> Result<impl IntoResponse, Refusal> {
    let snapshot = viewer.backend.service.snapshot();
    let rights = viewer.caller.rights(&snapshot).await?;
    rights.require(Right::See, "")?;
    rights.require(Right::SeeNodes, "")?;

    let (nodes, workloads) = (snapshot.nodes(), snapshot.workloads());
    let moves = || snapshot.migrations().iter().map(|view| &view.migration);
    let running = || {
        let active = moves().filter(|each| each.is_active());
        active.map(|each| {
            let labels =
                vec![("namespace", each.meta.namespace.clone()), ("migration", each.meta.name.clone())];
            (labels, &each.status.progress)
        })
    };
    let outages =
        moves().filter_map(|each| Some((each.status.phase_began()?, each.status.downtime_seconds?)));
    let archives = workloads.iter().filter_map(|each| {
        let labels = vec![("namespace", each.namespace.clone()), ("workload", each.workload.to_string())];
        Some((labels, each.archive.as_ref()?.taken_at.as_second()))
    });
    // Samples are added up, so this gives a series only to a scheduled workload that has no archive.
    let archives =
        archives.chain(snapshot.schedules().iter().map(|each| (trouble::workload_labels(each), 0)));
    let is_reachable = viewer.backend.service.engine.trouble().is_none();
    let kept_bytes: u64 = snapshot.kept().iter().filter_map(|copy| copy.used_bytes).sum();

    // The gauges are computed from the snapshot on every scrape, so the registry lives for one request.
    let mut registry = Registry::with_prefix("drover");
    registry.register(
        "cluster_reachable",
        "1 while the watches work",
        ConstGauge::new(i64::from(is_reachable)),
    );
    registry.register(
        "nodes",
        "Nodes, by state",
        count_by("state", nodes.iter().map(|node| state(node).into())),
    );
    registry.register(
        "workloads",
        "Stateful workloads, by state",
        count_by("state", workloads.iter().map(|each| format!("{:?}", each.state))),
    );
    registry.register(
        "migrations",
        "Migration records, by phase",
        count_by("phase", moves().map(|each| format!("{:?}", each.status.phase))),
    );
    registry.register(
        "migration_copied_bytes",
        "How far a running move's pass has come",
        gauges(running().map(|(labels, progress)| (labels, progress.bytes_done as i64))),
    );
    registry.register(
        "migration_size_bytes",
        "What a running move's pass has to look at",
        gauges(running().map(|(labels, progress)| (labels, progress.bytes_total as i64))),
    );
    if let Some((_, seconds)) = outages.max_by_key(|(at, _)| *at) {
        registry.register("last_outage_seconds", "The outage of the latest move", ConstGauge::new(seconds));
    }
    registry.register("kept_bytes", "Disk taken by kept copies", ConstGauge::new(kept_bytes as i64));
    registry.register(
        "newest_archive_timestamp_seconds",
        "When a workload's newest good archive was taken, or 0 if it has a schedule and no archive",
        gauges(archives),
    );
    viewer.backend.service.engine.read(|cluster| standbys::register(&mut registry, cluster));
    trouble::register(&mut registry, &snapshot, viewer.backend.service.webhook());
    disks::register(&mut registry, nodes, workloads);
    Ok(([(CONTENT_TYPE, prometheus_text::CONTENT_TYPE)], encode(&registry)))
}

fn state(node: &NodeView) -> &'static str {
    match node.approval {
        Approval::Waiting => "waiting",
        Approval::Revoked => "revoked",
        _ if !node.ready => "offline",
        _ => "ready",
    }
}

/// Makes one gauge for each set of labels. Samples with the same labels are added up.
fn gauges(samples: impl Iterator<Item = (Labels, i64)>) -> Family<Labels, Gauge> {
    let family = Family::<Labels, Gauge>::default();
    for (labels, value) in samples {
        family.get_or_create(&labels).inc_by(value);
    }
    family
}

fn count_by(label: &'static str, values: impl Iterator<Item = String>) -> Family<Labels, Gauge> {
    gauges(values.map(|value| (vec![(label, value)], 1)))
}

fn encode(registry: &Registry) -> String {
    let mut text = String::new();
    prometheus_text::encode(&mut text, registry).expect("writing to a String cannot fail");
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_is_a_whole_number_under_its_label() {
        let mut registry = Registry::with_prefix("drover");
        registry.register(
            "nodes",
            "Nodes, by state",
            count_by("state", ["ready"; 3].map(String::from).into_iter()),
        );
        let lines = [
            "# HELP drover_nodes Nodes, by state.",
            "# TYPE drover_nodes gauge",
            r#"drover_nodes{state="ready"} 3"#,
        ];
        assert_eq!(Vec::from_iter(encode(&registry).lines()), lines);
    }
}
