//! Publishes Kubernetes Events about Drover's own resources.

use std::time::Duration;

use drover_model::{Headline, cluster::Meta, names};
use k8s_openapi::api::core::v1::ObjectReference;
use kube::runtime::events::{Event, EventType, Recorder};

use crate::{Engine, error};

/// The API server refuses a longer note.
const NOTE_BYTES: usize = 1024;

/// Publishes an Event. A failure is only logged, because the resource's status is the real record.
pub(crate) async fn publish(
    engine: &Engine,
    kind: &str,
    object: &Meta,
    action: &str,
    headline: Headline<'_>,
) {
    let about = ObjectReference {
        api_version: Some(names::API_VERSION.into()),
        kind: Some(kind.into()),
        namespace: Some(object.namespace.clone()),
        name: Some(object.name.clone()),
        uid: Some(object.uid.clone()),
        ..ObjectReference::default()
    };
    let Headline { reason, message, is_warning } = headline;
    let event = Event {
        type_: if is_warning { EventType::Warning } else { EventType::Normal },
        reason: reason.into(),
        note: Some(message[..message.floor_char_boundary(NOTE_BYTES)].into()),
        action: action.into(),
        secondary: None,
    };
    let recorder = Recorder::new(engine.client(), "drover".into());
    if let Err(problem) =
        error::within(Duration::from_secs(3), "publish an Event", recorder.publish(&event, &about)).await
    {
        tracing::debug!("{problem}");
    }
}
