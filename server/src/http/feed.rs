//! The API's events: every object as JSON, made once for all streams, and what differs between two such sets.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use axum::response::sse::Event;
use drover_model::rights::{Right, Rights};
use drover_service::Snapshot;
use serde::Serialize;
use serde_json::json;

#[derive(PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
struct Id {
    kind: &'static str,
    namespace: String,
    name: String,
}

#[derive(PartialEq, Eq)]
pub struct Object {
    id: Id,
    json: Box<str>,
}

/// What one reader has been sent. The objects are shared between readers, and sorted by id.
pub(super) struct Told {
    objects: Arc<[Arc<Object>]>,
    rights: Rights,
}

/// One event. It is serialized only when its reader is ready to take it.
pub enum Change {
    Set(Arc<Object>),
    Removed(Arc<Object>),
    Synced,
}

#[derive(Default)]
pub(super) struct Feed(Mutex<Option<Edition>>);

struct Edition {
    snapshot: Arc<Snapshot>,
    /// The objects of each kind, in the same order as the snapshot's list.
    lists: [Vec<Arc<Object>>; 3],
    sorted: Arc<[Arc<Object>]>,
}

impl Feed {
    pub(super) fn tell(&self, snapshot: Arc<Snapshot>, rights: Rights) -> Told {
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

fn serialize<T: PartialEq + Serialize>(
    snapshot: &Snapshot,
    earlier: Option<(&Snapshot, &[Arc<Object>])>,
    list: fn(&Snapshot) -> &[T],
    id: impl Fn(&T) -> Id,
) -> Vec<Arc<Object>> {
    let (items, objects) = earlier.map(|(snapshot, objects)| (list(snapshot), objects)).unwrap_or_default();
    reuse(list(snapshot), items, objects, id)
}

/// Serializes `items`. An unchanged item reuses its old object, even if its position in the list has changed.
fn reuse<T: PartialEq + Serialize>(
    items: &[T],
    old_items: &[T],
    old_objects: &[Arc<Object>],
    id: impl Fn(&T) -> Id,
) -> Vec<Arc<Object>> {
    let places = LazyCell::new(|| HashMap::<_, _>::from_iter(old_objects.iter().map(|old| &old.id).zip(0..)));
    let mut expected = 0;
    let object = |item: &T| {
        let is_at = |place: &usize| old_items.get(*place) == Some(item);
        match Some(expected).filter(is_at).or_else(|| places.get(&id(item)).copied().filter(is_at)) {
            Some(place) => {
                expected = place + 1;
                old_objects[place].clone()
            }
            None => Arc::new(Object {
                id: id(item),
                json: serde_json::to_string(item).unwrap_or_default().into(),
            }),
        }
    };
    items.iter().map(object).collect()
}

impl Told {
    pub(super) fn changes_since(&self, before: Option<&Self>) -> Vec<Change> {
        let Some(before) = before else {
            let seen = self.objects.iter().filter(|object| self.sees(object));
            return seen.cloned().map(Change::Set).chain([Change::Synced]).collect();
        };
        // Both lists are sorted, so one walk finds every difference. Objects that both share are not
        // compared.
        let (mut old, mut new) = (before.objects.iter().peekable(), self.objects.iter().peekable());
        let (has_same_rights, mut changes) = (self.rights == before.rights, Vec::new());
        loop {
            let (was, is) = match (old.peek(), new.peek()) {
                (None, None) => return changes,
                (Some(was), Some(is)) if has_same_rights && Arc::ptr_eq(was, is) => {
                    _ = (old.next(), new.next());
                    continue;
                }
                (Some(was), Some(is)) if was.id == is.id => (old.next(), new.next()),
                (Some(was), is) if is.is_none_or(|is| was.id < is.id) => (old.next(), None),
                _ => (None, new.next()),
            };
            match (was.filter(|was| before.sees(was)), is.filter(|is| self.sees(is))) {
                (was, Some(is)) if was != Some(is) => changes.push(Change::Set(is.clone())),
                (Some(was), None) => changes.push(Change::Removed(was.clone())),
                _ => {}
            }
        }
    }

    fn sees(&self, Object { id, .. }: &Object) -> bool {
        self.rights.has(if id.namespace.is_empty() { Right::SeeNodes } else { Right::See }, &id.namespace)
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
    fn an_item_that_only_shifts_is_not_made_again() {
        let id = |(name, _): &(&str, u8)| Id { kind: "node", namespace: String::new(), name: (*name).into() };
        let before = [("b", 1), ("c", 1), ("d", 1), ("e", 1)];
        let old = reuse(&before, &[], &[], id);
        let new = reuse(&[("a", 1), ("b", 1), ("c", 2), ("e", 1)], &before, &old, id);
        let is_reused = |object| old.iter().any(|old| Arc::ptr_eq(old, object));
        assert_eq!(Vec::from_iter(new.iter().map(is_reused)), [false, true, false, true]);
        assert_eq!([&*new[2].json, &*new[3].json], [r#"["c",2]"#, r#"["e",1]"#]);
    }

    #[test]
    fn what_a_reader_may_no_longer_see_is_removed() {
        let objects = [("a", "1"), ("b", "1")];
        assert_eq!(changes(&told(&objects, ""), &told(&objects, "b")), ["-a"]);
    }
}
