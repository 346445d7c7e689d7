//! `drover doctor`

use drover_engine::doctor::{self, Finding};
use drover_engine::{Engine, Result};
use drover_model::{Problem, Reason};

use super::output::{self, Format, Table};

pub(super) async fn run(engine: Result<Engine>, format: Option<Format>) -> Result<()> {
    let findings = match engine {
        Ok(engine) => doctor::diagnose(&engine).await,
        Err(problem) if problem.reason == Reason::Forbidden => {
            let remedy = "These checks read the whole cluster: use an admin's kubeconfig. A team's role is enough for moves and archives.";
            vec![Finding::new("Rights", Err(Problem { remedy: remedy.into(), ..problem }))]
        }
        Err(problem) => return Err(problem),
    };
    match format {
        Some(format) => format.print(&output::list(&findings)),
        None => _ = output::print(table(&findings)),
    }
    match findings.iter().filter(|finding| !finding.passed).count() {
        0 => Ok(()),
        failed => {
            let message = format!("{failed} of {} checks failed.", findings.len());
            Err(Problem::new(Reason::Other, message, "Mend them as shown, and run this again."))
        }
    }
}

fn table(findings: &[Finding]) -> Table {
    let mut table = Table::new(&["CHECK", "RESULT", "DETAIL"]);
    for Finding { check, passed, detail, remedy } in findings {
        let detail = remedy.as_ref().map_or_else(|| detail.clone(), |remedy| format!("{detail} {remedy}"));
        table.row(&[check, &if *passed { "ok" } else { "FAILED" }, &detail]);
    }
    table
}
