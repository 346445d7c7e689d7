//! The dialogs that take a workload back to a copy.

use drover_engine::archives::{self, Recovery};
use drover_engine::copies::{self, Adoption};
use drover_model::migration::Accept;
use drover_model::rights::Right;
use drover_model::view::archive::ArchiveState;
use drover_model::view::restore::{self, RestoreTarget, RestoreTargets};
use drover_model::view::{WorkloadState, WorkloadView};
use drover_model::{Key, MoveRequest, group, recovery};

use super::dialogs::facts;
use crate::actions::restores::BEST_FIT;
use crate::backend::Scene;
use crate::data::{CopyChoice, OpenStore, RecoverDialog, RestoreDialog};
use crate::format::{exact, relative};
use crate::refusal::{Code, Refusal};
use crate::ui::Choice;

impl Scene<'_> {
    fn usable_nodes(&self) -> Vec<Choice> {
        let usable = self.snapshot.nodes().iter().filter(|node| node.admitted && !node.cordoned);
        usable.map(|node| Choice::new(&node.name, &node.name)).collect()
    }

    pub(crate) fn restore_dialog(
        &self,
        (key, store): &(Key, Option<OpenStore>),
    ) -> Result<RestoreDialog, Refusal> {
        let archive = self.archive(key, store.as_ref())?;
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
        let arguments = [
            ("archive", key.to_string()),
            ("workload", subject.to_string()),
            ("store", archive.store.label().into()),
            ("secret", archive.store.secret.clone().unwrap_or_default()),
        ];
        let mut dialog = RestoreDialog {
            title: format!("Restore {} in {}?", subject.name, archive.namespace),
            about:
                "Drover fills a new volume and reads it back. Only then does it restart the workload on it."
                    .into(),
            facts: facts(&archive),
            arguments: arguments.map(|(name, value)| (name.into(), value)).into(),
            ..RestoreDialog::default()
        };
        let targets =
            self.read(|cluster| restore::archive_targets(cluster, &archive.namespace, &subject, self.now))?;
        offer(&mut dialog, targets);
        if archive.state == ArchiveState::Damaged {
            dialog.obstacle = Some(format!("{} If you have mended it, verify it again.", archive.message));
        }
        let origin = self.read(|cluster| receipt.stranger_in(cluster));
        dialog.facts.extend(origin.map(|it| ("Origin".into(), it.message)));
        if let Ok(present) = self.reader.workload(&format!("{}/{subject}", archive.namespace)) {
            self.add_consequences(&mut dialog, &present, &relative(receipt.taken_at, self.now));
        }
        Ok(dialog)
    }

    pub(crate) fn restore_copy_dialog(&self, volume: &str) -> Result<RestoreDialog, Refusal> {
        let copy = self.kept_copy(volume)?;
        self.rights.require(Right::Move, &copy.claim.namespace)?;
        let shows = if copy.incomplete { "No single moment: it may be torn" } else { "One moment" };
        let made = copy.kept_at.map_or("At an unknown time".into(), exact);
        let facts = [("Copy", format!("{volume} on {}", copy.node)), ("Made", made), ("Shows", shows.into())];
        let mut dialog = RestoreDialog {
            title: format!("Make this the true copy of {}?", copy.claim.name),
            facts: facts.map(|(label, value)| (label.into(), value)).into(),
            arguments: vec![("volume".into(), volume.into())],
            ..RestoreDialog::default()
        };
        let Adoption::Restore(request, _) = copies::adoption(self.engine(), copy, None)? else {
            dialog.about =
                "The claim is gone or has no volume, so it gets this very one. Nothing is copied.".into();
            dialog.arguments.push(("in_place".into(), "true".into()));
            return Ok(dialog);
        };
        let MoveRequest { namespace, workload, .. } = *request;
        let present = self.reader.workload(&format!("{namespace}/{workload}"))?;
        dialog.about =
            "Drover fills a new volume from it and reads that back. Only then does it restart the workload."
                .into();
        offer(&mut dialog, self.read(|cluster| restore::copy_targets(cluster, copy, self.now))?);
        let age = copy.kept_at.map_or("at an unknown time".into(), |at| relative(at, self.now));
        self.add_consequences(&mut dialog, &present, &age);
        Ok(dialog)
    }

    /// Adds what a restore does to the workload as it is now.
    fn add_consequences(&self, dialog: &mut RestoreDialog, present: &WorkloadView, age: &str) {
        let WorkloadView { namespace, workload, node, .. } = present;
        dialog.loss = Some((
            format!("{} goes back to how it was {age}.", workload.name),
            format!("What it has written since stays only in its old volume on {node}, which is kept."),
        ));
        // Only a look at the nodes can tell whether a host folder is in the way.
        if !present.host_folders.is_empty() {
            dialog.to_accept.push(Accept::LeftBehind);
        }
        if dialog.dead_node.is_some() {
            let fate = self.read(|cluster| {
                group::resolve(cluster, namespace, workload)
                    .map(|group| recovery::consequence(cluster, &group, node))
            });
            dialog.facts.extend(fate.ok().map(|fate| ("Its node".into(), fate)));
        }
    }

    pub(crate) fn recover_dialog(&self, node: &str) -> Result<RecoverDialog, Refusal> {
        self.rights.require(Right::ManageNodes, "")?;
        self.rights.require(Right::Move, "")?;
        if self.reader.workloads_on(node).all(|it| it.state != WorkloadState::Stranded) {
            return Err(Refusal::new(Code::Refused, format!("No workload is stranded on {node} now.")));
        }
        let plan =
            archives::recovery_plan(self.engine(), &Recovery { node: node.into(), ..Recovery::default() })?;
        let copies = plan.iter().filter(|it| it.copies.len() > usize::from(it.chosen.is_some())).map(|it| {
            let copies = it.copies.iter().map(|each| {
                Choice::new(&each.copy.id, format!("{}: {}", each.copy.quality(self.now), each.copy.title()))
            });
            let none = it.chosen.is_none().then(|| Choice::new("", "None: leave it down"));
            CopyChoice {
                workload: format!("{}/{}", it.namespace, it.workload),
                choices: none.into_iter().chain(copies).collect(),
                suggested: it.chosen.as_ref().map(|chosen| chosen.copy.id.clone()).unwrap_or_default(),
            }
        });
        // The admin may still name a copy that Drover would not choose.
        let can_start =
            |it: &drover_model::copies::Choice| it.restorable || it.chosen.is_none() && !it.copies.is_empty();
        Ok(RecoverDialog {
            about: format!("Once a copy is restored and verified, {}", recovery::taking_out_notice(node)),
            facts: plan.iter().map(|it| (it.workload.name.clone(), it.notes.join(" "))).collect(),
            obstacle: (!plan.iter().any(can_start))
                .then(|| "None of its workloads can be recovered as things are.".into()),
            copies: copies.collect(),
            targets: [vec![Choice::new(BEST_FIT, "The best fit for each")], self.usable_nodes()].concat(),
        })
    }
}

/// The nodes are in order of their names, since a browser may forget what was chosen if options change places.
fn offer(
    dialog: &mut RestoreDialog,
    RestoreTargets { dead_node, blockers, best, mut targets }: RestoreTargets,
) {
    targets.sort_by(|a, b| (a.control_plane, &a.node).cmp(&(b.control_plane, &b.node)));
    let choice = |RestoreTarget { node, blockers, to_accept, warnings, control_plane }: &RestoreTarget| {
        let remark = blockers.iter().chain(to_accept).chain(warnings).next().map(|it| it.message.as_str());
        let remark = remark.or(control_plane.then_some("the control plane"));
        let label = remark.map_or(node.clone(), |remark| format!("{node}: {remark}"));
        Choice { is_ruled_out: !blockers.is_empty(), ..Choice::new(node, label) }
    };
    let open = || targets.iter().filter(|target| target.blockers.is_empty());
    dialog.to_accept = open().flat_map(|target| &target.to_accept).filter_map(Accept::of).collect();
    dialog.obstacle = (blockers.first().map(ToString::to_string))
        .or(open().next().is_none().then(|| "No node can take it now. The list says why.".into()));
    dialog.targets =
        [Choice::new("", "Choose a node")].into_iter().chain(targets.iter().map(choice)).collect();
    (dialog.suggested, dialog.dead_node) = (best.unwrap_or_default(), dead_node);
}
