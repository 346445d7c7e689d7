//! Microservices and NFS volumes: a list of each, and one with its pods.

use drover_model::declared::Resource;
use drover_model::rights::Right;
use leptos::prelude::*;
use leptos_router::components::Outlet;

use super::{use_key, use_list_options};
use crate::data::{self, Line, Listing};
use crate::live::{Data, Live, When, With, lacks, use_rights};
use crate::queries;
use crate::ui::*;
use crate::widgets::{LinesTable, Values};

const TABS: &[(&str, &str)] = &[("Microservices", "/microservices"), ("NFS volumes", "/nfsvolumes")];
const FILTERS: &[Filter] = &[("All", ""), ("Healthy", "running"), ("In trouble", "trouble")];
const PODS: &[Column] =
    &[("Pod", ""), ("State", ""), ("Node", ""), ("Host address", ""), ("Pod address", "")];

pub(crate) struct Words {
    title: &'static str,
    pub declare: &'static str,
    plural: &'static str,
    about: &'static str,
    how: &'static str,
    columns: &'static [Column],
    /// The labels of a line's cells. The list has room for the first few.
    facts: &'static [&'static str],
}

pub(crate) fn words(resource: Resource) -> &'static Words {
    match resource {
        Resource::Microservice => &Words {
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
        Resource::NfsVolume => &Words {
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

/// The parent route of a resource's pages. It tells them which resource they are about.
#[component]
pub(crate) fn Declared(resource: Resource) -> impl IntoView {
    provide_context(resource);
    view! { <Outlet /> }
}

#[component]
pub(crate) fn DeclarationsPage() -> AnyView {
    let (resource, options) = (expect_context::<Resource>(), use_list_options());
    view! {
        <Live query=move || queries::Declarations((resource, options())) let:lines><Declarations resource lines /></Live>
    }
    .erase()
}

#[component]
fn Declarations(resource: Resource, lines: Data<Listing<Line>>) -> AnyView {
    let (words, over, rights) = (words(resource), Right::over(resource), use_rights());
    let unless = (!rights.has_anywhere(over.declare)).then(|| over.declare.lacking(""));
    let none = move || match rights.has_anywhere(over.see) {
        true => {
            view! { <Empty icon=Icon::Declared title=format!("No {} yet", words.plural) how=words.how /> }
                .erase()
        }
        false => {
            view! { <Empty icon=Icon::Key title="None that you may see" how=over.see.lacking("") /> }.erase()
        }
    };
    view! {
        <Page title=words.title>
            <PageTabs label="Declared resources" tabs=TABS current=format!("/{}", resource.plural()) />
            <Heading title=words.title about=words.about>
                <Button label=words.declare icon=Icon::Add unless does=ask("declare", resource.plural()) />
            </Heading>
            <When test=lines.has_any() otherwise=none>
                <Searchable paging=lines.paging() noun=words.plural filters=FILTERS>
                    <LinesTable columns=words.columns lines=lines.rows() sortable=true />
                </Searchable>
            </When>
        </Page>
    }
    .erase()
}

#[component]
pub(crate) fn DeclarationPage() -> AnyView {
    let (resource, key) = (expect_context::<Resource>(), use_key());
    view! { <Live query=move || queries::Declaration((resource, key())) let:page><Declaration resource page /></Live> }
        .erase()
}

#[component]
fn Declaration(resource: Resource, page: Data<data::DeclarationPage>) -> AnyView {
    let pods = page.map(|it| it.pods.clone());
    let no_pods =
        || view! { <Empty icon=Icon::Pause title="No pods" how="They appear here as soon as they exist." /> };
    let details = move |cells: &Vec<String>| {
        let fact = |(&label, text): (&&str, &String)| view! { <Fact label><Values text /></Fact> }.erase();
        Vec::from_iter(words(resource).facts.iter().zip(cells).map(fact))
    };
    view! {
        <Page title=move || page.get().head.key.name.clone()>
            <With data=page let:page><Top resource head=&page.head uid=&page.uid /></With>
            <Section title="Pods"><When test=pods.has_any() otherwise=no_pods><LinesTable columns=PODS lines=pods /></When></Section>
            <Section title="Details"><Terms><With data=page.map(|it| it.head.cells.clone()) children=details /></Terms></Section>
        </Page>
    }
    .erase()
}

#[component]
fn Top<'a>(resource: Resource, head: &'a Line, uid: &'a str) -> AnyView {
    let (Line { key, tone, message, .. }, over) = (head, Right::over(resource));
    let subject = format!("{}/{key}/{uid}", resource.plural());
    let (news, detail) = message.split_at(message.find(". ").map_or(message.len(), |end| end + 1));
    view! {
        <Breadcrumb section=words(resource).title href=format!("/{}", resource.plural()) name=&key.name />
        <Heading title=view! { <Name text=&key.name /> } state=view! { <Badge tone=*tone word=&head.state /> } about=head.about.as_str()>
            <Button label="Edit" icon=Icon::Edit unless=lacks(over.change, &key.namespace) does=ask("edit", &subject) />
            <Button label="Delete" icon=Icon::Discard unless=lacks(over.delete, &key.namespace) does=ask("undeclare", &subject) />
        </Heading>
        <Callout tone=*tone title=news detail=detail.trim_start() />
    }
    .erase()
}
