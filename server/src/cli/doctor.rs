//! `drover doctor`

use drover_engine::{Finding, Result};
use drover_model::{Problem, Reason};

use super::{
    output::{self, Table},
    session::Session,
};

pub async fn run(session: &Session) -> Result<()> {
    let findings = session.engine.diagnose().await;
    session.show(&output::list(&findings), |_| {
        let mut table = Table::new(&["CHECK", "RESULT", "DETAIL"]);
        for Finding { check, passed, detail, remedy } in &findings {
            let detail =
                remedy.as_ref().map_or_else(|| detail.clone(), |remedy| format!("{detail} {remedy}"));
            table.row(&[check, &if *passed { "ok" } else { "FAILED" }, &detail]);
        }
        output::print(table);
    });
    match findings.iter().filter(|finding| !finding.passed).count() {
        0 => Ok(()),
        failed => {
            let message = format!("{failed} of {} checks failed.", findings.len());
            Err(Problem::new(Reason::Other, message, "Mend them as shown, and run this again."))
        }
    }
}
