//! Adding, changing and removing named stores, and the switch that lets archives pause workloads.

use drover_model::{
    Key, Problem, Reason,
    archive::{NamedStore, PASSWORD_KEY, Store, StoreSpec},
    cluster::Meta,
    names,
};
use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use super::{
    StoreResource, archive_definition, requests, scheduling::replacing, store_checks, store_client,
    store_definition,
};
use crate::{Engine, Result, access, api, error, index::Indexed, install};

/// Makes a store, once it has been tried, and gives the archives that it has a record. It fills in the spec's
/// `password_secret`. Returns the store with what the trial found.
pub async fn add_store(
    engine: &Engine,
    name: &str,
    mut spec: StoreSpec,
    password_file: &[u8],
    by: &str,
) -> Result<(NamedStore, String)> {
    let password = store_client::password_in(password_file).ok_or_else(|| {
        Problem::new(
            Reason::Invalid,
            "The password file is empty, or is not text.",
            "Write the password into it.",
        )
    })?;
    if !spec.url.contains("://") {
        return Err(Problem::new(
            Reason::Invalid,
            "That is not a URL.",
            "Write file:///FOLDER or s3://BUCKET/PREFIX.",
        ));
    }
    let place = Store::new(&spec.url, spec.secret.as_deref()).and_then(|it| it.location().map(|_| it))?;
    Store::named(name).check()?;
    spec.password_secret = format!("store-{}-password", names::shorten(name, 200));
    spec.url.clone_from(&place.url);
    install::install(engine).await?;
    for definition in [archive_definition(), store_definition()] {
        install::install_definition(engine, &definition).await?;
    }
    if let Ok(present) = store_client::find_store(engine, name).await {
        let message = format!("The store {name} exists, at {}.", present.spec.url);
        return Err(Problem::new(
            Reason::NameTaken,
            message,
            "Change it with `drover stores set`, or choose another name.",
        ));
    }
    check_password_is_kept(engine, &spec.password_secret, &password).await?;
    let planned = NamedStore::new(Meta { name: name.into(), ..Meta::default() }, spec);
    let client = match requests::is_used_by_another_engine(engine, &place).await? {
        true => None,
        false => Some(store_client::open_named(engine, &planned, password.clone()).await?),
    };
    let survey = match &client {
        Some(client) => Some(store_checks::survey(engine, client, &planned).await?),
        None => None,
    };
    let secret = json!({ "metadata": { "namespace": names::NAMESPACE, "name": planned.spec.password_secret }, "stringData": { PASSWORD_KEY: password } });
    let is_new_secret = match engine.create::<Secret>(&secret).await {
        Err(problem) if problem.reason == Reason::Conflict => false,
        created => created.map(|_| true)?,
    };
    let store = create(engine, json!({ "name": name }), &planned.spec).await?;
    let found = match survey {
        Some(survey) => store_checks::import(engine, &store, &survey).await.map(|()| survey.in_words()),
        None => store_checks::await_verdict(engine, &store).await,
    };
    let found = match found {
        Ok(found) => found,
        Err(problem) => {
            engine.delete::<StoreResource>(&store.meta.version(), Default::default()).await?;
            if is_new_secret {
                let request = api::requests::<Secret>(names::NAMESPACE)
                    .delete(&store.spec.password_secret, &Default::default());
                engine.send::<Value>("delete the store's Secret", request).await?;
            }
            return Err(problem);
        }
    };
    end_other_defaults(engine, &store).await?;
    access::record_activity(engine, by, "", format!("Added the store {name}, at {}.", store.spec.url)).await;
    Ok((store, found))
}

/// A removed store leaves its Secret, which may be the only copy of that password.
async fn check_password_is_kept(engine: &Engine, name: &str, password: &str) -> Result<()> {
    let present = match engine.get::<Secret>(&Key::new(names::NAMESPACE, name)).await {
        Err(problem) if problem.reason == Reason::NotFound => return Ok(()),
        found => found?.data.and_then(|data| store_client::password_in(&data.get(PASSWORD_KEY)?.0)),
    };
    (present.as_deref() == Some(password)).then_some(()).ok_or_else(|| {
        let message = format!("The Secret {name} has another password, from an earlier store of that name.");
        let remedy = format!(
            "Use that one, or keep it safe and run `kubectl -n {} delete secret {name}`.",
            names::NAMESPACE
        );
        Problem::new(Reason::NameTaken, message, remedy)
    })
}

pub(super) async fn create(engine: &Engine, metadata: Value, spec: &StoreSpec) -> Result<NamedStore> {
    let manifest =
        json!({ "apiVersion": names::API_VERSION, "kind": "Store", "metadata": metadata, "spec": spec });
    Ok(engine.create::<StoreResource>(&manifest).await?.fact())
}

pub async fn change_store(
    engine: &Engine,
    name: &str,
    change: impl FnOnce(&mut StoreSpec),
    by: &str,
) -> Result<NamedStore> {
    let present = store_client::find_store(engine, name).await?;
    let mut spec = present.spec.clone();
    change(&mut spec);
    let patch = json!({ "spec": replacing(&json!(present.spec), json!(spec)) });
    let store = engine.patch_any_version::<StoreResource>(&present.meta.version(), patch).await?.fact();
    end_other_defaults(engine, &store).await?;
    access::record_activity(engine, by, "", format!("Changed the store {name}.")).await;
    Ok(store)
}

async fn end_other_defaults(engine: &Engine, store: &NamedStore) -> Result<()> {
    let is_rival =
        |other: &&NamedStore| store.spec.default && other.spec.default && other.meta.uid != store.meta.uid;
    for other in engine
        .read(|cluster| Vec::from_iter(cluster.stores.all().filter(is_rival).map(|it| it.meta.version())))
    {
        let ended =
            engine.patch_any_version::<StoreResource>(&other, json!({ "spec": { "default": false } })).await;
        error::unless(Reason::NotFound, ended)?;
    }
    Ok(())
}

/// Its repositories and the Secret with its password stay.
pub async fn remove_store(engine: &Engine, name: &str, by: &str) -> Result<NamedStore> {
    let (store, named) = (store_client::find_store(engine, name).await?, Store::named(name));
    let user = engine.read(|cluster| {
        let schedules =
            cluster.schedules.all().filter(|it| it.spec.store == named).map(|it| ("schedule", it.meta.key()));
        let records = cluster.records().filter(|it| it.is_active() && it.spec.store() == Some(&named));
        schedules.chain(records.map(|it| (it.noun(), it.meta.key()))).next()
    });
    if let Some((noun, key)) = user {
        return Err(Problem::new(
            Reason::InUse,
            format!("The {noun} {key} uses the store {name}."),
            "End that first.",
        ));
    }
    engine.delete::<StoreResource>(&store.meta.version(), Default::default()).await?;
    access::record_activity(
        engine,
        by,
        "",
        format!("Removed the store {name}. Its archives stay in {}.", store.spec.url),
    )
    .await;
    Ok(store)
}

/// Returns the store that was given, or else the namespace's default.
pub fn choose_store(engine: &Engine, namespace: &str, given: Option<Store>) -> Result<Store> {
    let default = || engine.read(|cluster| Some(Store::named(&cluster.default_store(namespace)?.meta.name)));
    given.or_else(default).ok_or_else(|| {
        let remedy =
            "Add --store with a URL, or a name from `drover stores list`. An admin can give one --default.";
        Problem::new(Reason::Invalid, "No store was named.", remedy)
    })
}

pub async fn set_pausing(engine: &Engine, is_on: bool, by: &str) -> Result<()> {
    install::install_namespace(engine).await?;
    let own = engine.get::<Namespace>(&Key::new("", names::NAMESPACE)).await?;
    let wanted = is_on.then_some("true");
    if own.metadata.labels.unwrap_or_default().get(names::PAUSING_LABEL).map(String::as_str) == wanted {
        return Ok(());
    }
    let patch = Patch::Merge(json!({ "metadata": { "labels": { names::PAUSING_LABEL: wanted } } }));
    let request = api::requests::<Namespace>("").patch(names::NAMESPACE, &PatchParams::default(), &patch);
    engine.send::<Value>("label Drover's namespace", request).await?;
    access::record_activity(engine, by, "", format!("Turned pausing {}.", if is_on { "on" } else { "off" }))
        .await;
    Ok(())
}
