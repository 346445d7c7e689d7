//! Declaring a microservice or an NFS volume, and deleting one.

use drover_model::declared::Resource;
use leptos::prelude::*;

use crate::command::Verb;
use crate::pages::declared::words;
use crate::screen::Screen;
use crate::ui::*;

pub(super) fn ask(screen: &Screen, resource: Resource) -> AnyView {
    let (example, mut body) = match resource {
        Resource::Microservice => ("indexer", microservice()),
        Resource::NfsVolume => ("photos", nfs_volume()),
    };
    let namespace = field("Namespace", "form[fields][namespace]", "default", false);
    body.insert(0, pair(field("Name", "form[name]", example, true), namespace));
    question(&screen.here, words(resource).declare, body, Verb::Declare, Button::new("Declare").primary())
}

fn microservice() -> Vec<AnyView> {
    let more = vec![
        field("Command, run by sh", "form[fields][command]", "The image's own", false),
        field("Claims to mount", "form[fields][mounts]", "photos:/data", false),
        field("Priority", "form[fields][priority]", "100, for the PriorityClass drover-priority-100", false),
        checkbox(
            "Use the host's network",
            "form[fields][host]",
            "Every port of a pod is then a port of its node.",
        ),
    ];
    vec![
        field("Image", "form[fields][image]", "nginx:1.27", true),
        pair(
            select("Kind", "form[fields][kind]", &["Deployment", "StatefulSet", "CloneSet"]),
            field("Replicas", "form[fields][replicas]", "1", false),
        ),
        field("Exclusive ports and groups", "form[fields][exclusive]", "9091, port-udp-53, indexer", false),
        note(
            "A port is reserved on each pod's node. Any other word is a group, and no two pods of a group share a node.",
        ),
        folded("More options", group("mt-2 grid gap-3", more)),
    ]
}

fn nfs_volume() -> Vec<AnyView> {
    let modes = ["ReadWriteMany", "ReadOnlyMany", "ReadWriteOnce", "ReadWriteOncePod"];
    let more = vec![
        select("Access mode", "form[fields][access]", &modes),
        field("Mount options", "form[fields][options]", "nfsvers=4.1, hard", false),
        checkbox("Read only", "form[fields][readonly]", "No pod can write to it."),
    ];
    vec![
        pair(
            field("Server", "form[server]", "nas.example", true),
            field("Capacity", "form[fields][capacity]", "100Gi", true),
        ),
        field("Path", "form[fields][path]", "/exports/photos", true),
        note(
            "Pods use it as the claim of this name. Drover does not contact the server, so a wrong path shows when a pod starts.",
        ),
        folded("More options", group("mt-2 grid gap-3", more)),
    ]
}

fn pair(first: AnyView, second: AnyView) -> AnyView {
    group("grid gap-3 sm:grid-cols-2", vec![first, second])
}

pub(super) fn delete(screen: &Screen, name: &str, consequence: &str) -> AnyView {
    let body = vec![paragraph(consequence)];
    question(&screen.here, &format!("Delete {name}?"), body, Verb::Undeclare, Button::new("Delete").danger())
}
