//! The dialogs that take a workload back to a copy.

use drover_engine::archives::{self, Recovery};
use drover_engine::copies::{self, Adoption};
use drover_model::copies::Choice;
use drover_model::migration::Accept;
use drover_model::rights::Right;
use drover_model::view::archive::ArchiveView;
use drover_model::view::{WorkloadState, WorkloadView};
use drover_model::{MoveRequest, group, plan, recovery};

use super::questions::{facts, input, question};
use crate::backend::scene::Scene;
use crate::command::Verb;
use crate::format::relative;
use crate::refusal::{Code, Refusal};
use crate::screen::{Input, Question};

impl Scene<'_> {
    fn usable_nodes(&self) -> Vec<(String, String)> {
        self.snapshot
            .nodes()
            .iter()
            .filter(|node| node.admitted && !node.cordoned)
            .map(|node| (node.name.clone(), node.name.clone()))
            .collect()
    }

    pub(super) fn restore(&self, archive: &ArchiveView) -> Result<Question, Refusal> {
        self.rights.require(Right::Move, &archive.namespace)?;
        let receipt =
            archive.receipt.as_ref().ok_or(Refusal::new(Code::Refused, "That archive was never stored."))?;
        let subject = self.read(|cluster| {
            group::groups(cluster, &archive.namespace)
                .iter()
                .find(|group| receipt.is_of(group))
                .map(|group| group.subject())
        });
        let subject = subject.unwrap_or(receipt.workload.clone());
        let present = self.reader.workload(&format!("{}/{subject}", archive.namespace)).ok();
        let home = present.as_ref().map_or("", |workload| &workload.node);
        let hidden = |name: &str, value: &str| input("", name, value, "");
        let mut inputs = vec![
            hidden("workload", &subject.to_string()),
            hidden("store", &archive.store.url),
            hidden("secret", archive.store.secret.as_deref().unwrap_or_default()),
            Input { choices: self.usable_nodes(), ..input("Node for the new volume", "to", home, "") },
        ];
        inputs.extend(
            present
                .as_ref()
                .filter(|it| it.state == WorkloadState::Stranded)
                .map(|it| confirmation(&it.node)),
        );
        inputs.extend(present.iter().flat_map(|it| self.acceptances(it)));
        let origin =
            self.read(|cluster| receipt.stranger_in(cluster)).map(|it| ("Origin".into(), it.message));
        let warning = present.as_ref().map(|it| {
            let loss =
                format!("{} goes back to how it was {}.", subject.name, relative(receipt.taken_at, self.now));
            (
                loss,
                format!(
                    "What it has written since stays only in its old volume on {}, which is kept.",
                    it.node
                ),
            )
        });
        Ok(Question {
            about:
                "Drover fills a new volume and reads it back. Only then does it restart the workload on it."
                    .into(),
            warning,
            facts: [
                facts(archive),
                Vec::from_iter(origin.into_iter().chain(present.and_then(|it| self.fate_of_node(&it)))),
            ]
            .concat(),
            inputs,
            is_grave: true,
            ..question(format!("Restore {}?", subject.name), Verb::Restore, "Restore this archive")
        })
    }

    /// Returns a checkbox for each obstacle that the restore may meet, which depends on the node that the
    /// user chooses.
    fn acceptances(&self, workload: &WorkloadView) -> Vec<Input> {
        let is_budgeted = self.read(|cluster| {
            let group = group::resolve(cluster, &workload.namespace, &workload.workload);
            group.is_ok_and(|group| plan::budget_problem(cluster, &group).is_some())
        });
        let offers = [
            (Accept::LeftBehind, !workload.host_folders.is_empty()),
            (Accept::DisruptionBudget, is_budgeted),
        ];
        let offered =
            offers.into_iter().filter(|(_, applies)| *applies && workload.state != WorkloadState::Stranded);
        offered.map(|(it, _)| Input { is_required: false, ..Input::accepting(it) }).collect()
    }

    /// Describes what restoring a stranded workload does to its node.
    fn fate_of_node(&self, workload: &WorkloadView) -> Option<(String, String)> {
        let fate = self.read(|cluster| {
            let group = group::resolve(cluster, &workload.namespace, &workload.workload).ok()?;
            Some(recovery::consequence(cluster, &group, &workload.node))
        });
        Some(("Its node".into(), fate.filter(|_| workload.state == WorkloadState::Stranded)?))
    }

    pub(super) fn restore_copy(&self, volume: &str) -> Result<Question, Refusal> {
        let copy = self.kept_copy(volume)?;
        self.rights.require(Right::Move, &copy.claim.namespace)?;
        let age = copy.kept_at.map_or("at an unknown time".into(), |at| relative(at, self.now));
        let shows = if copy.incomplete { "No single moment: it may be torn" } else { "One moment" };
        let facts =
            [("Copy", format!("{volume} on {}", copy.node)), ("Made", age.clone()), ("Shows", shows.into())];
        let mut asked = Question {
            facts: facts.map(|(label, value)| (label.into(), value)).into(),
            is_grave: true,
            ..question(
                format!("Make this the true copy of {}?", copy.claim.name),
                Verb::RestoreCopy,
                "Restore this copy",
            )
        };
        let Adoption::Restore(request, _) = copies::adoption(self.engine(), copy, None)? else {
            asked.about =
                "The claim is gone or has no volume, so it gets this very one. Nothing is copied.".into();
            return Ok(asked);
        };
        let MoveRequest { namespace, workload, .. } = *request;
        let present = self.reader.workload(&format!("{namespace}/{workload}"))?;
        asked.about =
            "Drover fills a new volume from it and reads that back. Only then does it restart the workload."
                .into();
        asked.warning = Some((
            format!("{} goes back to how it was {age}.", workload.name),
            format!(
                "What it has written since stays only in its old volume on {}, which is kept.",
                present.node
            ),
        ));
        asked.facts.extend(self.fate_of_node(&present));
        asked.inputs.push(Input {
            choices: self.usable_nodes(),
            ..input("Node for the new volume", "to", &copy.node, "")
        });
        asked.inputs.extend(self.acceptances(&present));
        asked.inputs.extend((present.state == WorkloadState::Stranded).then(|| confirmation(&present.node)));
        Ok(asked)
    }

    pub(super) fn recover(&self, node: &str) -> Result<Question, Refusal> {
        self.rights.require(Right::ManageNodes, "")?;
        self.rights.require(Right::Move, "")?;
        if self.reader.workloads_on(node).all(|it| it.state != WorkloadState::Stranded) {
            return Err(Refusal::new(Code::Refused, format!("No workload is stranded on {node} now.")));
        }
        let plan =
            archives::recovery_plan(self.engine(), &Recovery { node: node.into(), ..Recovery::default() })?;
        let has_choice = |it: &&Choice| it.copies.len() > usize::from(it.chosen.is_some());
        let pickers = plan.iter().filter(has_choice).enumerate().map(|(number, it)| {
            let copies = it.copies.iter().map(|each| {
                (each.copy.id.clone(), format!("{}: {}", each.copy.quality(self.now), each.copy.title()))
            });
            let none = it.chosen.is_none().then(|| (String::new(), "None: leave it down".into()));
            let chosen = it.chosen.as_ref().map_or("", |chosen| &chosen.copy.id);
            Input {
                choices: none.into_iter().chain(copies).collect(),
                ..input(&format!("Copy for {}", it.workload.name), &format!("copy-{number}"), chosen, "")
            }
        });
        let choices = [(String::new(), "The best fit for each".into())]
            .into_iter()
            .chain(self.usable_nodes())
            .collect();
        Ok(Question {
            about: format!("Once a copy is restored and verified, {}", recovery::taking_out_notice(node)),
            warning: Some((
                format!("Make sure that {node} is really off."),
                "If it is only cut off, it goes on taking writes that the restored copy never gets.".into(),
            )),
            facts: plan.iter().map(|it| (it.workload.name.clone(), it.notes.join(" "))).collect(),
            inputs: pickers
                .chain([Input { choices, ..input("Restore to", "to", "", "") }, confirmation(node)])
                .collect(),
            is_grave: true,
            ..question(format!("Recover the workloads of {node}?"), Verb::Recover, "Recover")
        })
    }
}

fn confirmation(node: &str) -> Input {
    Input { is_required: true, ..input(&format!("Type {node} to confirm that it is off"), "confirm", "", "") }
}
