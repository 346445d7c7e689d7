//! Declaring, editing and deleting a microservice or an NFS volume.

use drover_model::Key;
use drover_model::declared::Resource;
use leptos::prelude::*;

use super::Asking;
use crate::actions::declared::{self, NAME, NAMESPACE, microservice, nfs};
use crate::data::EditDialog;
use crate::live::{Data, With};
use crate::pages::words;
use crate::queries;
use crate::ui::*;

const ACCESS_MODES: [&str; 4] = ["ReadWriteMany", "ReadOnlyMany", "ReadWriteOnce", "ReadWriteOncePod"];

fn resource_named(plural: &str) -> Resource {
    if plural == Resource::NfsVolume.plural() { Resource::NfsVolume } else { Resource::Microservice }
}

/// Reads `PLURAL/NAMESPACE/NAME/UID`.
fn parse_subject(subject: &str) -> (Resource, Key, String) {
    let mut parts = subject.split('/');
    let [plural, namespace, name, uid] = [(); 4].map(|()| parts.next().unwrap_or_default());
    (resource_named(plural), Key::new(namespace, name), uid.into())
}

#[component]
pub(super) fn Declare(plural: String) -> AnyView {
    let (resource, present) = (resource_named(&plural), &EditDialog::default());
    let (call, example, fields) = match resource {
        Resource::Microservice => {
            let fields = view! { <MicroserviceFields present is_new=true /> }.erase();
            (Call::to::<declared::DeclareMicroservice>(), "indexer", fields)
        }
        Resource::NfsVolume => {
            (Call::to::<declared::DeclareNfsVolume>(), "photos", view! { <NfsFields present /> }.erase())
        }
    };
    view! {
        <Question title=words(resource).declare call confirm=view! { <Button label="Declare" primary=true /> }>
            <Pair>
                <TextField field=&NAME label="Name" example required=true />
                <TextField field=&NAMESPACE label="Namespace" example="default" />
            </Pair>
            {fields}
        </Question>
    }
    .erase()
}

#[component]
pub(super) fn Edit(subject: String) -> AnyView {
    let (resource, key, uid) = parse_subject(&subject);
    let query = queries::Edit((resource, key.clone()));
    let form = move |present: Data<EditDialog>| {
        let present = &*present.once();
        let (call, about, fields) = match resource {
            Resource::Microservice => (
                Call::to::<declared::EditMicroservice>(),
                "A new image or placement replaces its pods. The rest of its spec stays as it is.",
                view! { <MicroserviceFields present is_new=false /> }.erase(),
            ),
            Resource::NfsVolume => (
                Call::to::<declared::EditNfsVolume>(),
                "If its claim has to be made again, that waits until no pod uses it. The files on the server stay.",
                view! { <NfsFields present /> }.erase(),
            ),
        };
        let call = call.with("key", &key.to_string()).with("uid", &uid);
        let call = present
            .0
            .iter()
            .fold(call, |call, (name, value)| call.with(&name.replacen("spec", "shown", 1), value));
        view! {
            <Question title=format!("Edit {}", key.name) call confirm=view! { <Button label="Save" primary=true /> }>
                <Paragraph>{about}</Paragraph>
                {fields}
            </Question>
        }
        .erase()
    };
    view! { <Asking query children=form /> }.erase()
}

/// Only a new microservice is asked for its kind, its command and its mounts.
#[component]
fn MicroserviceFields<'a>(present: &'a EditDialog, is_new: bool) -> AnyView {
    use microservice::*;
    let kind = || {
        let choices = Data::fixed(KINDS.map(|(kind, _)| Choice::new(kind, kind)).into());
        view! { <SelectField name=KIND.name label="Kind" choices /> }
    };
    let container = || {
        view! {
            <TextField field=&COMMAND label="Command, run by sh" example="The image's own" />
            <TextField field=&MOUNTS label="Claims to mount" example="photos:/data" />
        }
    };
    view! {
        <TextField field=&IMAGE label="Image" example="nginx:1.27" value=present.value(IMAGE.name) required=true />
        <Pair>
            {is_new.then(kind)}
            <TextField field=&REPLICAS label="Replicas" example=if is_new { "1" } else { "As it is" } value=present.value(REPLICAS.name) />
        </Pair>
        <TextField field=&EXCLUSIVE label="Exclusive ports and groups" example="9091, 53/udp, indexer" value=present.value(EXCLUSIVE.name) />
        <Note text="A port is reserved on each pod's node. Any other word is a group, and no two pods of a group share a node." />
        <MoreFields>
            {is_new.then(container)}
            <TextField field=&PRIORITY label="Priority" example="100, for the PriorityClass drover-priority-100" value=present.value(PRIORITY.name) />
            <Checkbox name=HOST_NETWORK label="Use the host's network" detail="Every port of a pod is then a port of its node." checked=present.is_on(HOST_NETWORK) />
        </MoreFields>
    }
    .erase()
}

#[component]
fn NfsFields<'a>(present: &'a EditDialog) -> AnyView {
    use nfs::*;
    let access = present.value(ACCESS);
    // A manifest may have several modes, which an edit must not lose.
    let own = Some(access).filter(|modes| !modes.is_empty() && !ACCESS_MODES.contains(modes));
    let choices =
        Data::fixed(ACCESS_MODES.into_iter().chain(own).map(|mode| Choice::new(mode, mode)).collect());
    view! {
        <Pair>
            <TextField field=&SERVER label="Server" example="nas.example" value=present.value(SERVER.name) required=true />
            <TextField field=&CAPACITY label="Capacity" example="100Gi" value=present.value(CAPACITY.name) required=true />
        </Pair>
        <TextField field=&PATH label="Path" example="/exports/photos" value=present.value(PATH.name) required=true />
        <Note text="Pods use it as the claim of this name. Drover does not contact the server, so a wrong path shows when a pod starts." />
        <MoreFields>
            <SelectField name=ACCESS label="Access mode" choices value=access />
            <TextField field=&OPTIONS label="Mount options" example="nfsvers=4.1, hard" value=present.value(OPTIONS.name) />
            <Checkbox name=READ_ONLY label="Read only" detail="No pod can write to it." checked=present.is_on(READ_ONLY) />
        </MoreFields>
    }
    .erase()
}

#[component]
pub(super) fn Undeclare(subject: String) -> AnyView {
    let (resource, key, uid) = parse_subject(&subject);
    view! {
        <Asking query=queries::Undeclare((resource, key.clone())) let:consequence>
            <Question
                title=format!("Delete {}?", key.name)
                call=Call::new(declared::Undeclare { resource, key: key.to_string(), uid: uid.clone() })
                confirm=view! { <Button label="Delete" danger=true /> }
            >
                <Paragraph><With data=consequence children=String::clone /></Paragraph>
            </Question>
        </Asking>
    }
    .erase()
}
