//! A part of an answer, and the components that follow one.

use std::any::Any;
use std::marker::PhantomData;
use std::sync::Arc;

use leptos::prelude::*;

use crate::ui::{Deferred, Erase, reactive, while_shown};

type Erased = Arc<dyn Any + Send + Sync>;
type Compute = Box<dyn Fn(Option<&Erased>) -> Option<Erased> + Send + Sync>;

pub(crate) trait Value: Clone + PartialEq + Send + Sync + 'static {}
impl<T: Clone + PartialEq + Send + Sync + 'static> Value for T {}

/// A `Memo<T>` whose code all types share. It wakes its readers only when its value differs.
pub(crate) struct Data<T>(Memo<Erased>, PhantomData<T>);

impl<T> Clone for Data<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Data<T> {}

impl<T: Value> Data<T> {
    /// `compute` is given the previous value.
    pub(crate) fn new(compute: impl Fn(Option<&T>) -> T + Send + Sync + 'static) -> Self {
        Self::updating(move |before| Some(compute(before)))
    }

    pub(crate) fn fixed(value: T) -> Self {
        Self::new(move |_| value.clone())
    }

    /// `find` must succeed at first. If it fails later, the last value stays until its readers are removed.
    pub(crate) fn lasting(find: impl Fn() -> Option<T> + Send + Sync + 'static) -> Self {
        let data = Self::updating(move |_| find());
        data.0.with_untracked(|_| ());
        data
    }

    fn updating(compute: impl Fn(Option<&T>) -> Option<T> + Send + Sync + 'static) -> Self {
        let changed = move |before: Option<&Erased>| {
            let before = before.and_then(|before| before.downcast_ref());
            compute(before).filter(|now| before != Some(now)).map(|now| Arc::new(now) as Erased)
        };
        Self(memo(Box::new(changed)), PhantomData)
    }

    pub(crate) fn get(self) -> Arc<T> {
        self.0.get().downcast().expect("the memo was made with this type")
    }

    /// The present value, for a part of a view that never changes.
    pub(crate) fn once(self) -> Arc<T> {
        untrack(|| self.get())
    }

    pub(crate) fn map<U: Value>(self, part: impl Fn(&T) -> U + Send + Sync + 'static) -> Data<U> {
        Data::new(move |_| part(&self.get()))
    }
}

impl<T: Value> Data<Vec<T>> {
    pub(crate) fn has_any(self) -> Data<bool> {
        self.map(|rows| !rows.is_empty())
    }
}

/// `changed` returns `None` to keep the previous value.
fn memo(changed: Compute) -> Memo<Erased> {
    Memo::new_owning(move |before| match changed(before.as_ref()) {
        Some(now) => (now, true),
        None => (before.expect("there is a first value"), false),
    })
}

/// Shows `data`, and patches what it shows whenever that changes.
#[component]
pub(crate) fn With<T, Show, V>(data: Data<T>, children: Show) -> AnyView
where
    T: Value,
    Show: Fn(&T) -> V + Send + Sync + 'static,
    V: Erase,
{
    reactive(move || children(&data.get()))
}

/// Shows its children while `test` holds. They are made once each time that it begins to.
#[component]
pub(crate) fn When(
    test: Data<bool>,
    #[prop(optional, into)] otherwise: Deferred,
    children: Deferred,
) -> AnyView {
    let is_shown = while_shown();
    view! { <Show when=move || is_shown() && *test.get() fallback=move || is_shown().then(|| otherwise.view()).erase()>{children.view()}</Show> }
        .into_any()
}

/// A row that keeps its identity while its content and its place change.
pub(crate) trait Keyed {
    fn key(&self) -> String;
}

/// Makes its children once for each key.
#[component]
pub(crate) fn List<T, Show, V>(rows: Data<Vec<T>>, children: Show) -> AnyView
where
    T: Keyed + Value,
    Show: Fn(Data<T>) -> V + Send + Sync + 'static,
    V: Erase,
{
    let keys = rows.map(|rows| Vec::from_iter(rows.iter().map(T::key)));
    let row = move |key: String| {
        let find = move || Some(rows.get()[keys.get().iter().position(|it| *it == key)?].clone());
        children(Data::lasting(find)).erase()
    };
    keyed(keys, Arc::new(row))
}

fn keyed(keys: Data<Vec<String>>, row: Arc<dyn Fn(String) -> AnyView + Send + Sync>) -> AnyView {
    let is_shown = while_shown();
    let each = move || if is_shown() { keys.get().to_vec() } else { Vec::new() };
    view! { <For each key=String::clone children=move |key| row(key) /> }.into_any()
}

/// A keyed list in which only a row that has changed is drawn again.
#[component]
pub(crate) fn Each<T, Show, V>(rows: Data<Vec<T>>, children: Show) -> AnyView
where
    T: Keyed + Value,
    Show: Fn(&T) -> V + Send + Sync + 'static,
    V: Erase,
{
    let show = Arc::new(children);
    let row = move |row: Data<T>| {
        let show = show.clone();
        reactive(move || show(&row.get()))
    };
    view! { <List rows children=row /> }.erase()
}
