//! The API's events: every object as JSON, made once for all streams, and what differs between two such sets.

use std::sync::{Arc, Mutex, PoisonError};

use axum::response::sse::Event;
use drover_app::backend::Snapshot;
use drover_app::rights::{Right, Rights};
use serde::Serialize;
use serde_json::json;

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Id {
    kind: &'static str,
    namespace: String,
    name: String,
}

#[derive(PartialEq, Eq)]
pub struct Object {
    id: Id,
    json: String,
}

/// What one reader has been told. The objects are shared, and in order of id.
pub struct Told {
    objects: Arc<[Arc<Object>]>,
    rights: Rights,
}

/// It becomes text only when its reader is ready for it.
pub enum Change {
    Set(Arc<Object>),
    Removed(Arc<Object>),
    Synced,
}

#[derive(Default)]
pub struct Feed(Mutex<Option<Edition>>);

struct Edition {
    snapshot: Arc<Snapshot>,
    /// For each kind, in the order of the snapshot's list.
    lists: [Vec<Arc<Object>>; 3],
    sorted: Arc<[Arc<Object>]>,
}

impl Feed {
    pub fn tell(&self, snapshot: Arc<Snapshot>, rights: Rights) -> Told {
        let mut latest = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let stale = latest.take_if(|edition| !Arc::ptr_eq(&edition.snapshot, &snapshot));
        Told { objects: latest.get_or_insert_with(|| Edition::new(snapshot, stale)).sorted.clone(), rights }
    }
}

impl Edition {
    fn new(snapshot: Arc<Snapshot>, before: Option<Self>) -> Self {
        let id =
            |kind, namespace: &str, name: &str| Id { kind, namespace: namespace.into(), name: name.into() };
        let earlier =
            |index: usize| before.as_ref().map(|before| (&*before.snapshot, &before.lists[index][..]));
        let lists = [
            serialize(&snapshot, earlier(0), Snapshot::nodes, |node| id("node", "", &node.name)),
            serialize(&snapshot, earlier(1), Snapshot::workloads, |each| {
                id("workload", &each.namespace, &each.workload.to_string())
            }),
            serialize(&snapshot, earlier(2), Snapshot::migrations, |each| {
                id("migration", &each.migration.meta.namespace, &each.migration.meta.name)
            }),
        ];
        let mut sorted = lists.concat();
        sorted.sort_by(|a, b| a.id.cmp(&b.id));
        Self { snapshot, lists, sorted: sorted.into() }
    }
}

/// An item that has kept its place and its value keeps its object.
fn serialize<T: PartialEq + Serialize>(
    snapshot: &Snapshot,
    earlier: Option<(&Snapshot, &[Arc<Object>])>,
    list: fn(&Snapshot) -> &[T],
    id: impl Fn(&T) -> Id,
) -> Vec<Arc<Object>> {
    let mut earlier = earlier.into_iter().flat_map(|(snapshot, objects)| list(snapshot).iter().zip(objects));
    let object = |item: &T| match earlier.next().filter(|(old, _)| *old == item) {
        Some((_, object)) => object.clone(),
        None => Arc::new(Object { id: id(item), json: serde_json::to_string(item).unwrap_or_default() }),
    };
    list(snapshot).iter().map(object).collect()
}

impl Told {
    pub fn changes_since(&self, before: Option<&Self>) -> Vec<Change> {
        // Both sides are in order, so one walk finds every difference.
        let mut old = before.into_iter().flat_map(Self::visible).peekable();
        let mut changes = Vec::new();
        for object in self.visible() {
            if old.next_if(|old| Arc::ptr_eq(old, object)).is_some() {
                continue;
            }
            while let Some(gone) = old.next_if(|old| old.id < object.id) {
                changes.push(Change::Removed(gone.clone()));
            }
            if old.next_if(|old| old.id == object.id) != Some(object) {
                changes.push(Change::Set(object.clone()));
            }
        }
        changes.extend(old.cloned().map(Change::Removed));
        changes.extend(before.is_none().then_some(Change::Synced));
        changes
    }

    fn visible(&self) -> impl Iterator<Item = &Arc<Object>> {
        let right = |id: &Id| if id.namespace.is_empty() { Right::SeeNodes } else { Right::See };
        let sees_all = self.rights.has(Right::See, "") && self.rights.has(Right::SeeNodes, "");
        self.objects
            .iter()
            .filter(move |object| sees_all || self.rights.has(right(&object.id), &object.id.namespace))
    }
}

impl From<Change> for Event {
    fn from(change: Change) -> Self {
        match change {
            Change::Set(object) => Self::default().event(object.id.kind).data(&object.json),
            Change::Removed(object) => Self::default().event("removed").data(json!(object.id).to_string()),
            Change::Synced => Self::default().event("synced").data("{}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn told(objects: &[(&str, &str)], namespace: &str) -> Told {
        let object = |(namespace, json): &(&str, &str)| {
            Arc::new(Object {
                id: Id { kind: "workload", namespace: (*namespace).into(), name: "db".into() },
                json: (*json).into(),
            })
        };
        Told {
            objects: objects.iter().map(object).collect(),
            rights: Rights(vec![(Right::See, [namespace.into()].into())]),
        }
    }

    fn changes(before: &Told, now: &Told) -> Vec<String> {
        let describe = |change| match change {
            Change::Set(object) => format!("+{}", object.id.namespace),
            Change::Removed(object) => format!("-{}", object.id.namespace),
            Change::Synced => "synced".into(),
        };
        now.changes_since(Some(before)).into_iter().map(describe).collect()
    }

    #[test]
    fn only_what_differs_is_told() {
        let before = told(&[("a", "1"), ("b", "1"), ("c", "1"), ("e", "1")], "");
        assert_eq!(
            changes(&before, &told(&[("b", "1"), ("c", "2"), ("d", "1")], "")),
            ["-a", "+c", "+d", "-e"]
        );
    }

    #[test]
    fn what_a_reader_may_no_longer_see_is_removed() {
        let objects = [("a", "1"), ("b", "1")];
        assert_eq!(changes(&told(&objects, ""), &told(&objects, "b")), ["-a"]);
    }
}
