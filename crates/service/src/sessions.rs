//! Seeing who is signed in to the panel, and signing them out.

use drover_engine::access;
pub use drover_engine::access::Which;
use drover_model::rights::Right;
use drover_model::view::session::SessionView;

use crate::{Caller, Done, Result};

/// The open sessions, newest first.
pub async fn list(caller: &Caller) -> Result<Vec<SessionView>> {
    caller.require(Right::SeeSessions, "").await?;
    Ok(marked(caller, access::list_sessions(&caller.engine).await?))
}

/// Signs browsers out. Their users can sign in again for as long as their token or their provider lets them.
pub async fn end(caller: &Caller, which: &Which) -> Result<Done<Vec<SessionView>>> {
    caller.require(Right::EndSessions, "").await?;
    let value = marked(caller, access::end_sessions(&caller.engine, which, &caller.name().await).await?);
    let message = match &value[..] {
        [] => "Nobody was signed in.".into(),
        [one] => format!("A session of {} has ended.", one.user),
        several => format!("{} sessions have ended.", several.len()),
    };
    Ok(Done { value, message })
}

fn marked(caller: &Caller, mut sessions: Vec<SessionView>) -> Vec<SessionView> {
    sessions.iter_mut().for_each(|session| session.current = caller.session.as_ref() == Some(&session.id));
    sessions
}
