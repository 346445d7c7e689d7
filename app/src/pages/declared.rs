//! Microservices and NFS volumes: a list of each, and one with its pods.

use drover_model::declared::Resource;
use drover_model::rights::Right;
use leptos::prelude::*;

use super::parts::titled;
use crate::screen::{Line, Listing, Screen};
use crate::ui::{self, *};

const FILTERS: &[(&str, &str)] = &[("All", ""), ("Healthy", "running"), ("In trouble", "trouble")];
const PODS: &[Column] =
    &[("Pod", ""), ("State", ""), ("Node", ""), ("Host address", ""), ("Pod address", "")];

pub(crate) struct Words {
    pub title: &'static str,
    pub declare: &'static str,
    plural: &'static str,
    about: &'static str,
    how: &'static str,
    columns: &'static [Column],
    /// The labels of a line's cells. The list has room for the first few.
    facts: &'static [&'static str],
}

pub(crate) fn words(resource: Resource) -> Words {
    match resource {
        Resource::Microservice => Words {
            title: "Microservices",
            declare: "Declare a microservice",
            plural: "microservices",
            about: "What should run, and what its pods must have alone on their node.",
            how: "Give an image and a number of replicas. Drover keeps a Deployment, a StatefulSet or a CloneSet to match.",
            columns: &[
                ("Microservice", "name"),
                ("State", "state"),
                ("Ready", ""),
                ("Images", ""),
                ("Exclusive", ""),
            ],
            facts: &["Ready", "Images", "Exclusive", "Network", "Priority", "Revision"],
        },
        Resource::NfsVolume => Words {
            title: "NFS volumes",
            declare: "Declare an NFS volume",
            plural: "NFS volumes",
            about: "Folders on an NFS server, each as a claim that pods on any node can use.",
            how: "Give a server and a path. You get a claim of the same name, and the files are never deleted.",
            columns: &[
                ("Volume", "name"),
                ("State", "state"),
                ("Export", ""),
                ("Capacity", ""),
                ("Access", ""),
            ],
            facts: &["Export", "Capacity", "Access", "Mount options", "Volume"],
        },
    }
}

pub(crate) fn list_page(screen: &Screen, resource: Resource, lines: &Listing<Line>) -> AnyView {
    let (here, words, rights) = (&screen.here, words(resource), Right::over(resource));
    // Drover does not know an empty namespace, in which a user without any other right may have this one.
    let is_reader = screen.rights.has_anywhere(rights.see) && !screen.rights.has_anywhere(rights.declare);
    let declare =
        Button::new(words.declare).icon(Icon::Add).unless(is_reader.then(|| rights.declare.lacking("")));
    let body = if lines.total > 0 {
        let rows = lines.rows.iter().map(|line| row(line, Some(resource)));
        listing(here, lines, words.plural, FILTERS, table(Some(here), words.columns, rows.collect()))
    } else if screen.rights.has_anywhere(rights.see) {
        empty(Icon::Declared, &format!("No {} yet", words.plural), words.how, nothing())
    } else {
        empty(Icon::Key, "None that you may see", &rights.see.lacking(""), nothing())
    };
    let tab = |other: Resource| {
        let href = format!("/{}", other.plural());
        view! { <a href=href aria-current=(other == resource).then_some("true")>{self::words(other).title}</a> }
    };
    let tabs = vec![tab(Resource::Microservice), tab(Resource::NfsVolume)];
    ui::page(vec![
        group(
            "flex",
            vec![view! { <nav class="tabs" aria-label="Declared resources">{tabs}</nav> }.into_any()],
        ),
        heading(
            text(words.title),
            nothing(),
            words.about,
            vec![declare.opens(&here.asking("declare", resource.plural()))],
        ),
        body,
    ])
}

pub(crate) fn page(screen: &Screen, resource: Resource, head: &Line, uid: &str, pods: &[Line]) -> AnyView {
    let (words, plural, key) = (words(resource), resource.plural(), &head.key);
    let delete = Button::new("Delete")
        .icon(Icon::Discard)
        .unless(screen.rights.obstacle(Right::over(resource).delete, &key.namespace))
        .opens(&screen.here.asking("undeclare", &format!("{plural}/{key}/{uid}")));
    let pods = match pods {
        [] => empty(Icon::Pause, "No pods", "They appear here as soon as they exist.", nothing()),
        pods => table(None, PODS, pods.iter().map(|pod| row(pod, None)).collect()),
    };
    let (news, detail) =
        head.message.split_at(head.message.find(". ").map_or(head.message.len(), |end| end + 1));
    let details = words.facts.iter().zip(&head.cells).map(|(label, value)| (*label, cell(value))).collect();
    ui::page(vec![
        trail(words.title, &format!("/{plural}"), &key.name),
        heading(name(&key.name), badge(head.tone, &head.state), &head.about, vec![delete]),
        callout(head.tone, news, detail.trim_start()),
        section("Pods", "", pods),
        section("Details", "", facts(details)),
    ])
}

/// With a resource, the name leads to its page.
pub(crate) fn row(line: &Line, resource: Option<Resource>) -> Row {
    let title = match resource {
        Some(resource) => {
            titled(&format!("/{}/{}", resource.plural(), line.key), &line.key.name, &line.about)
        }
        None => group(
            "grid",
            vec![
                span("name font-medium", &line.key.name),
                when(!line.about.is_empty(), || note(&line.about)),
            ],
        ),
    };
    let is_news = line.tone != Tone::Good && !line.message.is_empty();
    let state = vec![badge(line.tone, &line.state), when(is_news, || note(&line.message))];
    let mut cells = vec![title, group("reasoned", state)];
    cells.extend(line.cells.iter().map(|value| cell(value)));
    Row { cells, actions: vec![] }
}

/// It has a value on each line.
fn cell(values: &str) -> AnyView {
    match values {
        "" => muted("–"),
        values => group(
            "grid",
            values
                .lines()
                .map(|value| {
                    span(if value.len() < 24 { "name whitespace-nowrap" } else { "name md:min-w-40" }, value)
                })
                .collect(),
        ),
    }
}
