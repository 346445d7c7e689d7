//! The REST API under `/api/v1`: everything that the panel does.

mod archived_files;
mod archives;
mod declared;
mod maintenance;
mod moves;
mod nodes;
mod replies;
mod schedules;
mod sessions;
mod standbys;
mod table;
mod upkeep;
mod webhook;

use axum::Router;
use drover_app::refusal::Refusal;
use drover_model::activity::Entry;

use self::table::{Call, Method, Nothing, Table};
use super::Site;

pub(super) fn router() -> Router<Site> {
    let table = moves::routes(nodes::routes(archives::routes(Table::new())));
    let table = maintenance::routes(upkeep::routes(declared::routes(table)));
    let table = schedules::routes(archived_files::routes(table));
    let table = sessions::routes(webhook::routes(standbys::routes(table)));
    table.add(Method::Get, "/activity", "Who did what, newest first", activity).finish()
}

async fn activity(Call { caller, service, .. }: Call, _: Nothing) -> Result<Vec<Entry>, Refusal> {
    Ok(service.activity(&caller.rights(&service.snapshot()).await?))
}
