//! The component that loads a query's answer.

use std::sync::Arc;

use leptos::prelude::*;

use super::{Data, Loaded};
use crate::queries::{AnyQuery, Query};
use crate::refusal::Refusal;
use crate::ui::{Deferred, Erase, reactive};

/// Shows its children once `query` has an answer, and `refused` while it has none to give.
///
/// The children are made once, and again only if the reader's rights change. One `Live` must not be inside
/// another: the server does not look for resources among the children.
#[component]
pub(crate) fn Live<Q, Ask, Show, V>(
    query: Ask,
    #[prop(default = crate::pages::refused)] refused: fn(&Refusal) -> AnyView,
    children: Show,
) -> AnyView
where
    Q: Query,
    Ask: Fn() -> Q + Send + Sync + 'static,
    Show: Fn(Data<Q::Answer>) -> V + Send + Sync + 'static,
    V: Erase,
{
    let loaded = load(Box::new(move || query().into()));
    let answer = move || loaded.try_with(|it| Q::pick(&it.as_ref()?.as_ref().ok()?.answer).cloned())?;
    show(loaded, refused, Deferred::from(move || children(Data::lasting(answer))))
}

fn load(query: Box<dyn Fn() -> AnyQuery + Send + Sync>) -> Resource<Loaded> {
    let query = Memo::new(move |_| query());
    let loaded = Resource::new(move || query.get(), fetch);
    #[cfg(feature = "hydrate")]
    crate::browser::stream::subscribe(query, loaded);
    loaded
}

fn show(loaded: Resource<Loaded>, refused: fn(&Refusal) -> AnyView, children: Deferred) -> AnyView {
    let content = move || {
        let rights = |loaded: &Loaded| loaded.as_ref().map(|it| it.rights.clone()).map_err(Clone::clone);
        let state = Memo::new(move |_| loaded.with(|loaded| loaded.as_ref().map(rights)));
        reactive(move || {
            state.get().map(|state| match state {
                Ok(rights) => {
                    provide_context(Arc::new(rights));
                    drawn_once(children.clone())
                }
                Err(refusal) => refused(&refusal),
            })
        })
    };
    view! { <Transition>{content()}</Transition> }.into_any()
}

/// Leptos draws a `Transition`'s children an extra time on the server, in search of more resources. These have none, and
/// it passes over a view that is not ready at once.
#[cfg(feature = "ssr")]
fn drawn_once(children: Deferred) -> AnyView {
    let later = async move {
        tokio::task::yield_now().await;
        untrack(|| children.view())
    };
    Suspend::new(later).into_any()
}

#[cfg(not(feature = "ssr"))]
fn drawn_once(children: Deferred) -> AnyView {
    untrack(|| children.view())
}

#[cfg(feature = "ssr")]
fn fetch(query: AnyQuery) -> impl Future<Output = Loaded> {
    let visit: crate::backend::Visit = expect_context();
    async move { visit.viewer.read_whole(&query).await }
}

#[cfg(not(feature = "ssr"))]
async fn fetch(query: AnyQuery) -> Loaded {
    use crate::refusal::Code;
    let unanswered = || Refusal::new(Code::Unavailable, "Drover does not answer. This page keeps trying.");
    let text = super::read(query).await.map_err(|_| unanswered())?;
    serde_json::from_str(&text).unwrap_or_else(|_| Err(unanswered()))
}
