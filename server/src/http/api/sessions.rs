//! Routes about who is signed in.

use drover_app::refusal::{Code, Refusal};
use drover_model::view::session::SessionView;
use drover_service::sessions::{self, Which};
use schemars::JsonSchema;
use serde::Deserialize;

use super::replies::Done;
use super::table::Method::{Delete, Get};
use super::table::{Call, Nothing, Table};

pub(super) fn routes(table: Table) -> Table {
    table
        .add(Get, "/sessions", "List the sign-ins to the panel, newest first", list)
        .add(Delete, "/sessions", "End a user's sessions, or everyone's", end_several)
        .add(Delete, "/sessions/{id}", "End one session", end_one)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Whose {
    user: Option<String>,
    /// End everyone's, in place of one user's.
    #[serde(default)]
    all: bool,
}

async fn list(call: Call, _: Nothing) -> Result<Vec<SessionView>, Refusal> {
    Ok(sessions::list(&call.caller).await?)
}

async fn end_one(call: Call, _: Nothing) -> Result<Done, Refusal> {
    Ok(Done::message(sessions::end(&call.caller, &Which::Id(call.name(0))).await?))
}

async fn end_several(call: Call, Whose { user, all }: Whose) -> Result<Done, Refusal> {
    let which = match (user, all) {
        (Some(user), false) => Which::User(user),
        (None, true) => Which::All,
        _ => return Err(Refusal::new(Code::Invalid, "Give either a `user`, or `all`.")),
    };
    Ok(Done::message(sessions::end(&call.caller, &which).await?))
}
