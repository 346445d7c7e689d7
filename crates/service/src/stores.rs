//! Named stores, and the switch that lets archives pause workloads.

use drover_engine::archives;
use drover_model::archive::{NamedStore, StoreSpec};
use drover_model::rights::Right;

use crate::{Caller, Done, Result};

pub async fn add(
    caller: &Caller,
    name: &str,
    spec: StoreSpec,
    password_file: &[u8],
) -> Result<Done<NamedStore>> {
    caller.require(Right::ManageStores, "").await?;
    let (value, found) =
        archives::add_store(&caller.engine, name, spec, password_file, &caller.name().await).await?;
    Ok(Done { value, message: format!("Added the store {name}. {found}") })
}

pub async fn change(
    caller: &Caller,
    name: &str,
    change: impl FnOnce(&mut StoreSpec),
) -> Result<Done<NamedStore>> {
    caller.require(Right::ManageStores, "").await?;
    let value = archives::change_store(&caller.engine, name, change, &caller.name().await).await?;
    Ok(Done { value, message: format!("Changed the store {name}.") })
}

pub async fn remove(caller: &Caller, name: &str) -> Result<Done<NamedStore>> {
    caller.require(Right::ManageStores, "").await?;
    let value = archives::remove_store(&caller.engine, name, &caller.name().await).await?;
    let StoreSpec { url, password_secret, .. } = &value.spec;
    let message = format!(
        "Removed the store {name}. Its archives stay in {url}, and its password in the Secret {password_secret}."
    );
    Ok(Done { value, message })
}

pub async fn set_pausing(caller: &Caller, is_on: bool) -> Result<()> {
    caller.require(Right::ManageStores, "").await?;
    Ok(archives::set_pausing(&caller.engine, is_on, &caller.name().await).await?)
}
