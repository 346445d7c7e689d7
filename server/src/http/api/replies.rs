//! The JSON bodies with which the routes that change something answer.

use drover_engine::archives::Recovered;
use drover_model::Migration;
use drover_model::admission::Invite;
use drover_model::archive::Archive;
use drover_service as service;
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Default, Serialize, JsonSchema)]
pub(super) struct Done {
    /// What happened, and nothing that is only hoped for.
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    migration: Option<Migration>,
    /// It has the token, which is never shown again.
    #[serde(skip_serializing_if = "Option::is_none")]
    invite: Option<Invite>,
}

impl Done {
    pub(super) fn message<T>(done: service::Done<T>) -> Self {
        Self { message: done.message, ..Self::default() }
    }

    pub(super) fn migration(done: service::Done<Migration>) -> Self {
        Self { message: done.message, migration: Some(done.value), invite: None }
    }

    pub(super) fn invite(done: service::Done<Invite>) -> Self {
        Self { message: done.message, migration: None, invite: Some(done.value) }
    }
}

#[derive(Default, Serialize, JsonSchema)]
pub(super) struct ArchiveDone {
    /// What happened, and nothing that is only hoped for.
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    archive: Option<Archive>,
    #[serde(skip_serializing_if = "Option::is_none")]
    migration: Option<Migration>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    recovered: Vec<Recovered>,
}

impl ArchiveDone {
    pub(super) fn message<T>(done: service::Done<T>) -> Self {
        Self { message: done.message, ..Self::default() }
    }

    pub(super) fn archive(done: service::Done<Migration>) -> Self {
        Self { message: done.message, archive: Some(done.value.into()), ..Self::default() }
    }

    pub(super) fn restore(done: service::Done<impl Into<Option<Migration>>>) -> Self {
        Self { message: done.message, migration: done.value.into(), ..Self::default() }
    }

    pub(super) fn recovery(done: service::Done<Vec<Recovered>>) -> Self {
        Self { message: done.message, recovered: done.value, ..Self::default() }
    }
}
