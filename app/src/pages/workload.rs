//! One workload: its volumes, its pods and where it has been.

use drover_model::units;
use drover_model::view::{ClaimView, PodView};
use leptos::prelude::*;

use super::parts::*;
use super::{kept, migrations};
use crate::platform;
use crate::screen::{Screen, WorkloadPage};
use crate::ui::{self, *};

const CLAIMS: &[Column] = &[("Claim", ""), ("Used", ""), ("Claimed", ""), ("Folder", "")];
const PODS: &[Column] = &[("Pod", ""), ("State", ""), ("Node", ""), ("Restarts", "")];

pub(super) fn page(
    screen: &Screen,
    WorkloadPage { workload, moves, kept, archives, schedule, platform_operations }: &WorkloadPage,
) -> AnyView {
    let title = &workload.workload.name;
    let about = format!(
        "{}. Its data is on {}.",
        kind_and_namespace(&workload.namespace, &workload.workload),
        workload.node
    );
    let pods = if workload.pods.is_empty() {
        empty(Icon::Pause, "No pod uses these volumes", "They can be moved without any outage.", nothing())
    } else {
        table(None, PODS, workload.pods.iter().map(pod).collect())
    };
    let shared = match workload.shared_claims.as_slice() {
        [] => String::new(),
        claims => format!("A move copies these, and leaves its shared ones alone: {}.", claims.join(", ")),
    };
    ui::page(vec![
        trail("Workloads", "/workloads", title),
        heading(
            name(title),
            workload_state(workload),
            &about,
            vec![workload_action(screen, workload, Button::primary)],
        ),
        maybe(workload.unmovable.as_ref(), |why| problem(Tone::Warn, why)),
        when(!workload.claims.is_empty(), || {
            section("Volumes", &shared, table(None, CLAIMS, workload.claims.iter().map(claim).collect()))
        }),
        when(!workload.host_folders.is_empty(), || {
            let folders = workload.host_folders.iter().map(|folder| group("px-4 py-2.5", vec![name(folder)]));
            section(
                "Host folders",
                "It writes to these, and no move or archive copies them.",
                rows(folders.collect()),
            )
        }),
        section("Pods", "", pods),
        when(!moves.is_empty(), || section("Migrations", "", migrations::moves_table(screen, None, moves))),
        platform::operations_section(platform_operations),
        when(workload.unmovable.is_none(), || {
            super::archives::of_workload(screen, workload, archives, schedule.as_deref())
        }),
        kept::section(screen, kept),
    ])
}

fn claim(claim: &ClaimView) -> Row {
    let cells = vec![
        span("name font-medium md:whitespace-nowrap", &claim.name),
        claim.used_bytes.map_or_else(|| muted("Not measured"), |used| figure(&units::bytes(used))),
        figure(&units::bytes(claim.requested_bytes)),
        span("name text-xs text-muted", &claim.path),
    ];
    Row { cells, actions: vec![] }
}

fn pod(pod: &PodView) -> Row {
    let state = if pod.ready { badge(Tone::Good, "Ready") } else { badge(Tone::Warn, "Not ready") };
    let trouble = maybe(pod.trouble.as_deref().filter(|_| !pod.ready), note);
    let cells = vec![
        span("name font-medium", &pod.name),
        group("grid justify-items-start gap-1", vec![state, trouble]),
        node_link(pod.node.as_deref().unwrap_or_default()),
        figure(&pod.restarts.to_string()),
    ];
    Row { cells, actions: vec![] }
}
