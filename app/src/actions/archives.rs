//! Taking, verifying and deleting archives. An `archive` is `NAMESPACE/ID`.

use drover_model::archive::Store;
use leptos::prelude::*;
#[cfg(feature = "ssr")]
use {
    crate::address::Address,
    crate::backend::{Visit, perform},
    crate::data::parse_key,
    drover_engine::copies::LastCopy,
    drover_model::archive::{ArchiveOptions, ArchiveSpec, Consistency},
    drover_model::{Key, migration::Control},
    drover_service::archives,
};

use super::Outcome;
use super::field::{Field, explain, kubernetes_name, optional};
use crate::refusal::Refusal;

pub(crate) static STORE: Field<String> = Field { name: "store", parse: store_url };
pub(crate) static SECRET: Field<String> = Field { name: "secret", parse: optional_name };
pub(crate) static NAMESPACE: Field<String> = Field { name: "namespace", parse: optional_name };
pub(crate) static EXCLUDE: Field<String> = Field::any("exclude");

fn store_url(text: &str) -> Result<String, String> {
    Store::new(text, None).map(|store| store.label().into()).map_err(explain)
}

pub(super) fn optional_store(text: &str) -> Result<String, String> {
    optional(text, store_url).map(Option::unwrap_or_default)
}

pub(super) fn optional_name(text: &str) -> Result<String, String> {
    optional(text, kubernetes_name).map(Option::unwrap_or_default)
}

#[cfg(feature = "ssr")]
pub(super) fn read_store(url: &str, secret: &str) -> Result<Store, Refusal> {
    Ok(Store::new(&STORE.read(url)?, Some(&SECRET.read(secret)?))?)
}

#[cfg(feature = "ssr")]
pub(super) fn store_if_given(url: &str, secret: &str) -> Result<Option<Store>, Refusal> {
    Ok((!url.is_empty()).then(|| Store::new(url, Some(secret))).transpose()?)
}

/// Sets the options that a dialog has fields for, and keeps the others.
#[cfg(feature = "ssr")]
pub(super) fn read_options(mut options: ArchiveOptions, live: bool, exclude: &str) -> ArchiveOptions {
    let others = options.consistency.filter(|it| *it != Consistency::Live);
    options.consistency = live.then_some(Consistency::Live).or(others);
    if exclude != options.exclude.join(", ") {
        options.exclude =
            exclude.split(',').map(str::trim).filter(|it| !it.is_empty()).map(Into::into).collect();
    }
    options
}

#[server(prefix = "/fn", endpoint = "archive")]
pub async fn take_archive(
    workload: String,
    store: String,
    secret: String,
    #[server(default)] stop: bool,
    #[server(default)] live: bool,
    #[server(default)] exclude: String,
) -> Result<Outcome, Refusal> {
    perform(|caller| async move {
        let Key { namespace, name } = parse_key(&workload);
        let spec = ArchiveSpec::new(name.parse()?, read_store(&store, &secret)?, stop);
        let spec = ArchiveSpec { options: read_options(spec.options, live, &exclude), ..spec };
        let done = archives::take(&caller, &namespace, spec).await?;
        let page = format!("/archives/{}", done.value.meta.key());
        Ok(Outcome::from(done).leading_to(&page))
    })
    .await
}

#[server(prefix = "/fn", endpoint = "retry-archive")]
pub async fn retry_archive(archive: String) -> Result<Outcome, Refusal> {
    perform(|caller| async move {
        Ok(archives::control(&caller, &parse_key(&archive), Control::Retry).await?.into())
    })
    .await
}

#[server(prefix = "/fn", endpoint = "cancel-archive")]
pub async fn cancel_archive(archive: String) -> Result<Outcome, Refusal> {
    perform(|caller| async move {
        Ok(archives::control(&caller, &parse_key(&archive), Control::Cancel).await?.into())
    })
    .await
}

/// `store` is empty unless the cluster has no record of the archive.
#[server(prefix = "/fn", endpoint = "verify-archive")]
pub async fn verify_archive(archive: String, store: String, secret: String) -> Result<Outcome, Refusal> {
    perform(|caller| async move {
        let store = store_if_given(&store, &secret)?;
        Ok(archives::verify(&caller, &parse_key(&archive), store.as_ref()).await?.into())
    })
    .await
}

/// With `forget`, only the cluster's record goes.
#[server(prefix = "/fn", endpoint = "delete-archive")]
pub async fn delete_archive(
    archive: String,
    store: String,
    secret: String,
    #[server(default)] forget: bool,
    #[server(default)] last_copy: bool,
) -> Result<Outcome, Refusal> {
    let is_on_its_page = matches!(expect_context::<Visit>().from.segments()[..], ["archives", _, _]);
    perform(|caller| async move {
        let (key, store) = (parse_key(&archive), store_if_given(&store, &secret)?);
        let outcome: Outcome = match forget {
            true => archives::forget(&caller, &key).await?.into(),
            false => {
                archives::delete(&caller, &key, store.as_ref(), LastCopy::confirmed(last_copy)).await?.into()
            }
        };
        Ok(if is_on_its_page { outcome.leading_to("/archives") } else { outcome })
    })
    .await
}

/// Puts the store into the address of the Archives page, which then lists it.
#[server(prefix = "/fn", endpoint = "look")]
pub async fn look_in_store(store: String, secret: String, namespace: String) -> Result<Outcome, Refusal> {
    perform(|_| async move {
        let store = read_store(&store, &secret)?;
        let (url, secret) = (store.label(), store.secret.as_deref().unwrap_or_default());
        let next = Address::parse("/archives").with("store", url).with("secret", secret);
        let next = Some(next.with("namespace", &NAMESPACE.read(&namespace)?));
        Ok(Outcome { next, ..Outcome::saying(format!("Looking in {url}.")) })
    })
    .await
}
