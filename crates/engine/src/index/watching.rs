//! A list and the watch that follows it, in a way that survives a restore of the datastore.
//!
//! After a restore, resource versions go on from the snapshot's. The API server accepts a watch from a version
//! that it has yet to reach, and stays silent until then. So a watch is renewed only if it has run its whole
//! time, which shows that its server never went away. Any other end calls for a new list.

use std::{
    fmt::Debug,
    pin::pin,
    time::{Duration, SystemTime},
};

use futures::TryStreamExt;
use kube::{
    Api, Resource, ResourceExt,
    api::{ListParams, WatchEvent, WatchParams},
    runtime::watcher::{Error, Event},
};
use serde::de::DeserializeOwned;

use super::{FIRST_PAUSE, LONGEST_PAUSE, REFUSED_PAUSE};

/// A whole object takes many times the memory of its facts, and a page of each kind is held at once.
const PAGE_SIZE: u32 = 200;
const WATCH_SECONDS: u32 = 290;
/// A restore of the datastore always takes longer than this.
const LEEWAY: Duration = Duration::from_secs(3);

/// Shows `visit` the objects that `selection` picks, and then each change, until some change may have been missed.
pub(super) async fn list_and_watch<K: Resource + Clone + DeserializeOwned + Debug>(
    api: &Api<K>,
    selection: &ListParams,
    mut visit: impl FnMut(Event<K>),
) -> Result<(), Error> {
    visit(Event::Init);
    let mut page = selection.clone().limit(PAGE_SIZE);
    let mut version = loop {
        let list = api.list(&page).await.map_err(Error::InitialListFailed)?;
        list.items.into_iter().map(Event::InitApply).for_each(&mut visit);
        page.continue_token = list.metadata.continue_.filter(|token| !token.is_empty());
        if page.continue_token.is_none() {
            break list.metadata.resource_version.ok_or(Error::NoResourceVersion)?;
        }
    };
    visit(Event::InitDone);

    let ListParams { label_selector, field_selector, .. } = page;
    let params =
        WatchParams { label_selector, field_selector, ..WatchParams::default() }.timeout(WATCH_SECONDS);
    let whole_time = Duration::from_secs(WATCH_SECONDS.into());
    loop {
        // The wall clock is used, because the monotonic one stops while the machine sleeps.
        let began = SystemTime::now();
        let watched = watch(api, &params, &mut version, &mut visit);
        let Ok(ended) = tokio::time::timeout(whole_time + LEEWAY, watched).await else { return Ok(()) };
        ended?;
        if !began.elapsed().is_ok_and(|lasted| lasted.abs_diff(whole_time) < LEEWAY) {
            return Ok(());
        }
    }
}

/// Follows the objects for good, listing them again whenever a change may have been missed.
pub(crate) async fn follow<K: Resource + Clone + DeserializeOwned + Debug>(
    api: Api<K>,
    selection: ListParams,
    mut visit: impl FnMut(Event<K>),
) {
    let mut pause = FIRST_PAUSE;
    loop {
        let ended = list_and_watch(&api, &selection, &mut visit).await;
        tracing::debug!(url = api.resource_url(), ?ended, "the watch ended");
        pause = match ended {
            Err(
                Error::InitialListFailed(kube::Error::Api(_)) | Error::WatchStartFailed(kube::Error::Api(_)),
            ) => (pause * 2).min(REFUSED_PAUSE),
            Err(_) => (pause * 2).min(LONGEST_PAUSE),
            Ok(()) => FIRST_PAUSE,
        };
        tokio::time::sleep(pause).await;
    }
}

/// Makes one watch request, and keeps `version` at the latest that it has heard of.
async fn watch<K: Resource + Clone + DeserializeOwned + Debug>(
    api: &Api<K>,
    params: &WatchParams,
    version: &mut String,
    visit: &mut impl FnMut(Event<K>),
) -> Result<(), Error> {
    let mut events = pin!(api.watch(params, version).await.map_err(Error::WatchStartFailed)?);
    while let Some(event) = events.try_next().await.map_err(Error::WatchFailed)? {
        if let WatchEvent::Added(object) | WatchEvent::Modified(object) | WatchEvent::Deleted(object) = &event
        {
            *version = object.resource_version().ok_or(Error::NoResourceVersion)?;
        }
        match event {
            WatchEvent::Added(object) | WatchEvent::Modified(object) => visit(Event::Apply(object)),
            WatchEvent::Deleted(object) => visit(Event::Delete(object)),
            WatchEvent::Bookmark(bookmark) => *version = bookmark.metadata.resource_version,
            WatchEvent::Error(status) => return Err(Error::WatchError(status.boxed())),
        }
    }
    Ok(())
}
