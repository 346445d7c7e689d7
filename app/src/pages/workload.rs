//! One workload: its volumes, its pods, its standby, its archives and where it has been.

use drover_model::rights::Right;
use drover_model::units;
use drover_model::view::{ClaimView, PodView, WorkloadView};
use leptos::prelude::*;

use super::use_parameter;
use crate::data::{self, Line, StandbyLine, workload_id};
use crate::live::{Data, Each, Live, When, With, lacks};
use crate::platform::PlatformOperations;
use crate::queries;
use crate::ui::*;
use crate::widgets::*;

const CLAIMS: &[Column] = &[("Claim", ""), ("Used", ""), ("Claimed", ""), ("Folder", "")];
const PODS: &[Column] = &[("Pod", ""), ("State", ""), ("Node", ""), ("Restarts", "")];

#[component]
pub(crate) fn WorkloadPage() -> AnyView {
    let parts = ["namespace", "kind", "name"].map(use_parameter);
    let query = move || queries::Workload(parts.map(|part| part()).join("/"));
    view! { <Live query let:page><Workload page /></Live> }.erase()
}

#[component]
fn Workload(page: Data<data::WorkloadPage>) -> AnyView {
    let workload = page.map(|it| it.workload.clone());
    let (pods, moves) = (workload.map(|it| it.pods.clone()), page.map(|it| it.moves.clone()));
    let archives = page.map(|it| it.archives.clone());
    let no_pods = || {
        view! { <Empty icon=Icon::Pause title="No pod uses these volumes" how="They can be moved without any outage." /> }
    };
    view! {
        <Page title=move || workload.get().workload.name.clone()>
            <With data=workload let:workload><Top workload /></With>
            <Volumes workload />
            <With data=workload.map(|it| it.host_folders.clone()) let:folders><HostFolders folders /></With>
            <Section title="Pods">
                <When test=pods.has_any() otherwise=no_pods>
                    <Table columns=PODS><Each rows=pods let:pod><PodRow pod /></Each></Table>
                </When>
            </Section>
            <When test=moves.has_any()><Section title="Migrations"><MovesTable rows=moves /></Section></When>
            <PlatformOperations lines=page.map(|it| it.platform_operations.clone()) />
            <When test=workload.map(|it| it.unmovable.is_none())>
                <Section title="Standby">
                    <With data=page let:page><Standby workload=&page.workload standby=page.standby.as_ref() /></With>
                </Section>
                <Section title="Archives">
                    <With data=page let:page><Archiving workload=&page.workload schedules=&page.schedules /></With>
                    <When test=archives.has_any()><ArchivesTable rows=archives /></When>
                </Section>
            </When>
            <KeptSection rows=page.map(|it| it.kept.clone()) scope=workload.map(|it| format!("workload/{}", workload_id(it))) />
        </Page>
    }
    .erase()
}

#[component]
fn Top<'a>(workload: &'a WorkloadView) -> AnyView {
    let name = &workload.workload.name;
    let kind = kind_and_namespace(&workload.namespace, &workload.workload);
    view! {
        <Breadcrumb section="Workloads" href="/workloads" name />
        <Heading title=view! { <Name text=name /> } state=view! { <WorkloadState workload /> } about=format!("{kind}. Its data is on {}.", workload.node)>
            <WorkloadButton workload primary=true />
        </Heading>
        {workload.unmovable.as_deref().map(|problem| view! { <ProblemCallout tone=Tone::Warn problem /> })}
    }
    .erase()
}

#[component]
fn Volumes(workload: Data<WorkloadView>) -> AnyView {
    let rows = workload.map(|it| it.claims.clone());
    let shared = |it: &WorkloadView| match it.shared_claims.as_slice() {
        [] => String::new(),
        claims => format!("A move copies these, and leaves its shared ones alone: {}.", claims.join(", ")),
    };
    view! {
        <When test=rows.has_any()>
            <Section title="Volumes" about=view! { <With data=workload children=shared /> }>
                <Table columns=CLAIMS><Each rows let:claim><ClaimRow claim /></Each></Table>
            </Section>
        </When>
    }
    .erase()
}

#[component]
fn ClaimRow<'a>(claim: &'a ClaimView) -> AnyView {
    view! {
        <Row columns=CLAIMS>
            <Span class="name font-medium md:whitespace-nowrap" text=&claim.name />
            <Measured at=claim.measured_at>
                <Figure text=claim.used_bytes.map(units::bytes) absent="Not measured" />
                <Note text=claim.size_fault.clone().unwrap_or_default() />
            </Measured>
            <Figure text=units::bytes(claim.requested_bytes) />
            <Span class="name text-xs text-muted" text=&claim.path />
        </Row>
    }
    .erase()
}

#[component]
fn HostFolders<'a>(folders: &'a [String]) -> AnyView {
    let folder = |text| view! { <Group class="px-4 py-2.5"><Name text /></Group> };
    let section = || {
        view! {
            <Section title="Host folders" about="It writes to these, and no move or archive copies them.">
                <Card>{Vec::from_iter(folders.iter().map(folder))}</Card>
            </Section>
        }
    };
    (!folders.is_empty()).then(section).erase()
}

#[component]
fn PodRow<'a>(pod: &'a PodView) -> AnyView {
    let (tone, word, cause) = match pod.ready {
        true => (Tone::Good, "Ready", ""),
        false => (Tone::Warn, "Not ready", pod.trouble.as_deref().unwrap_or_default()),
    };
    view! {
        <Row columns=PODS>
            <Titled title=&pod.name />
            <Reasoned tone word cause />
            <NodeLink node=pod.node.as_deref().unwrap_or_default() />
            <Figure text=pod.restarts.to_string() />
        </Row>
    }
    .erase()
}

#[component]
fn Standby<'a>(workload: &'a WorkloadView, standby: Option<&'a StandbyLine>) -> AnyView {
    let button = |label: &str, right, dialog, subject: &str| {
        view! { <Button label unless=lacks(right, &workload.namespace) does=ask(dialog, subject) /> }
    };
    let keep = |label| button(label, Right::KeepStandbys, "standby", &workload_id(workload));
    let item = match standby {
        Some(StandbyLine { key, tone, state, title, detail, .. }) => view! {
            <Item symbol=(*tone, Icon::Copy) title=title.as_str() detail=view! { <Prose text=detail /> }>
                <Badge tone=*tone word=state />
                {button("Delete", Right::DeleteStandbys, "delete-standby", key)}
                {keep("Change")}
            </Item>
        }
        .erase(),
        None => {
            let detail = "With a recent copy on another node, a dead node costs seconds of writes.";
            view! { <Item symbol=(Tone::Plain, Icon::Copy) title="No standby" detail>{keep("Keep a standby")}</Item> }.erase()
        }
    };
    view! { <Card>{item}</Card> }.erase()
}

#[component]
fn Archiving<'a>(workload: &'a WorkloadView, schedules: &'a [Line]) -> AnyView {
    let id = &workload_id(workload);
    let button = |label: &str, right, dialog, subject: &str| {
        view! { <Button label unless=lacks(right, &workload.namespace) does=ask(dialog, subject) /> }
    };
    let now = || button("Archive now", Right::Archive, "archive", id);
    let item = |(index, line): (usize, &Line)| {
        let trouble = if matches!(line.tone, Tone::Warn | Tone::Bad) { &line.message } else { "" };
        let (title, key) = match schedules {
            [_] => ("Archived on a schedule", id.clone()),
            _ => (line.key.name.as_str(), line.key.to_string()),
        };
        view! {
            <Item symbol=(line.tone, Icon::Archive) title detail=format!("{} {trouble}", line.cells.concat())>
                <Badge tone=line.tone word=&line.state />
                {button("End the schedule", Right::Unschedule, "unschedule", &key)}
                {button("Schedule", Right::Schedule, "schedule", &key)}
                {(index == 0).then(now)}
            </Item>
        }
    };
    let none = || {
        let detail = "Only an archive brings back what was deleted or damaged, or outlasts the cluster.";
        view! {
            <Item symbol=(Tone::Plain, Icon::Archive) title="No schedule" detail>
                {button("Schedule", Right::Schedule, "schedule", id)}
                {now()}
            </Item>
        }
    };
    view! { <Card>{Vec::from_iter(schedules.iter().enumerate().map(item))} {schedules.is_empty().then(none)}</Card> }.erase()
}
