//! Readiness, and metrics in Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::Display;

use axum::Extension;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use drover_app::backend::Viewer;
use drover_app::refusal::{Code, Refusal};
use drover_app::rights::Right;
use drover_model::Migration;
use drover_model::view::Approval;

use super::Site;

pub async fn ready(State(site): State<Site>) -> Result<&'static str, Refusal> {
    match site.backend.engine.trouble() {
        None => Ok("ok\n"),
        Some(_) => Err(Refusal::new(Code::Unavailable, "Drover cannot see the cluster.")),
    }
}

pub async fn metrics(Extension(viewer): Extension<Viewer>) -> Result<impl IntoResponse, Refusal> {
    let snapshot = viewer.backend.snapshot();
    let rights = viewer.rights(&snapshot).await?;
    rights.require(Right::See, "")?;
    rights.require(Right::SeeNodes, "")?;

    let moves = || snapshot.migrations().iter().map(|view| &view.migration);
    let nodes = snapshot.nodes().iter().map(|node| match node {
        node if node.approval == Approval::Waiting => "waiting",
        node if node.approval == Approval::Revoked => "revoked",
        node if !node.ready => "offline",
        _ => "ready",
    });
    let workloads = snapshot.workloads().iter().map(|workload| format!("{:?}", workload.state));
    let of_move =
        |each: &Migration| format!("{{namespace={:?},migration={:?}}}", each.meta.namespace, each.meta.name);
    let running = || moves().filter(|each| each.is_active());
    let latest = moves()
        .filter_map(|each| Some((each.status.phase_began()?, each.status.downtime_seconds?)))
        .max_by_key(|(at, _)| *at);
    let alone = |value: f64| [(String::new(), value)];
    let text = [
        gauge(
            "cluster_reachable",
            "1 while the watches work.",
            alone(f64::from(viewer.backend.engine.trouble().is_none())),
        ),
        gauge("nodes", "Nodes, by state.", tally("state", nodes)),
        gauge("workloads", "Stateful workloads, by state.", tally("state", workloads)),
        gauge(
            "migrations",
            "Migration records, by phase.",
            tally("phase", moves().map(|each| format!("{:?}", each.status.phase))),
        ),
        gauge(
            "migration_copied_bytes",
            "How far a running move's pass has come.",
            running().map(|each| (of_move(each), each.status.progress.bytes_done)),
        ),
        gauge(
            "migration_size_bytes",
            "What a running move's pass has to look at.",
            running().map(|each| (of_move(each), each.status.progress.bytes_total)),
        ),
        gauge(
            "last_outage_seconds",
            "The outage of the latest move.",
            latest.into_iter().flat_map(|(_, seconds)| alone(seconds)),
        ),
        gauge(
            "kept_bytes",
            "Disk taken by kept copies.",
            alone(snapshot.kept().iter().filter_map(|copy| copy.bytes).sum::<u64>() as f64),
        ),
        gauge(
            "newest_archive_timestamp_seconds",
            "When a workload's newest good archive was taken.",
            snapshot.workloads().iter().filter_map(|each| {
                let labels =
                    format!("{{namespace={:?},workload={:?}}}", each.namespace, each.workload.to_string());
                Some((labels, each.archive.as_ref()?.taken_at.as_second()))
            }),
        ),
    ];
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text.concat()))
}

fn gauge(name: &str, help: &str, samples: impl IntoIterator<Item = (String, impl Display)>) -> String {
    let lines = samples.into_iter().map(|(labels, value)| format!("drover_{name}{labels} {value}\n"));
    [format!("# HELP drover_{name} {help}\n# TYPE drover_{name} gauge\n")].into_iter().chain(lines).collect()
}

fn tally(label: &str, values: impl Iterator<Item = impl Display>) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for value in values {
        *counts.entry(format!("{{{label}=\"{value}\"}}")).or_default() += 1;
    }
    counts
}
