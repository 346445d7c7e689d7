//! Which faults landed, and which branches of the decision code were reached.

use std::{collections::BTreeMap, fmt};

use drover_model::{
    OperationKind,
    effects::{Effect, MoverCommand, Query, StandbyCommand, StoreCommand, Write},
    migration::MigrationStatus,
};

use crate::faults::Fault;

#[derive(Default)]
pub struct Coverage {
    faults: BTreeMap<Fault, u64>,
    effects: BTreeMap<&'static str, u64>,
    /// By operation and phase.
    phases: BTreeMap<(u8, drover_model::Phase), u64>,
    failures: BTreeMap<String, u64>,
    others: BTreeMap<&'static str, u64>,
}

const OPERATIONS: [OperationKind; 5] = {
    use OperationKind::*;
    [Move, LiveArchive, StoppedArchive, Restore, Recovery]
};

/// Lists every effect, so that a new one in the model does not compile until it is named here.
macro_rules! effects {
    ($($outer:ident($inner:ident): $($name:ident)*;)*) => {
        const EFFECTS: &[&str] = &[$($(stringify!($name),)*)*];

        pub fn effect_name(effect: &Effect) -> &'static str {
            match effect {
                $($(Effect::$outer($inner::$name { .. }) => stringify!($name),)*)*
            }
        }
    };
}
effects! {
    Write(Write): SetRecordFinalizer DeleteMigration Lock Unlock Annotate SetNodeAffinity Fence Unfence CreateTwinVolume
        Describe TakeVolume FreeVolume
        Reserve Park ParkAgain KeepBound DiscardTarget ScheduleDiscard EndRetention Reclaim DeleteVolume GuardStaleFolders
        CreateStagingClaim CreateClaim CopyClaimMetadata NudgeClaim DeleteClaim DeleteUnchangedClaim RemoveClaimFinalizers
        AddPodFinalizer RemovePodFinalizer Evict DeletePod RemoveStoppedPod ReplacePod Bind CreateWipePod NudgeController
        DeleteStatefulSet PatchManaged TakeOutOfService EndDrain SetStandbyFinalizer TakeKeptCopy AnnotatePod;
    Query(Query): Check MeasureFolders LatestWarning ListWriters AskKubelet ReadClaims ReadMoverLog CheckStore Inspect;
    Mover(MoverCommand): Create Launch StartPass RenameFolder PullImages;
    Store(StoreCommand): WriteReceipt RemovePartialArchive;
    Standby(StandbyCommand): CreateMover LaunchMover Seal;
}

/// An effect's name, and the first object that it names.
pub fn describe(effect: &Effect) -> String {
    let (name, text) = (effect_name(effect), format!("{effect:?}"));
    let fields = [" name: \"", " task: ", " kind: "];
    let object = fields.iter().find_map(|field| text.split_once(field)?.1.split(['"', ',', ' ']).next());
    object.map_or(name.into(), |object| format!("{name} {object}"))
}

impl Coverage {
    pub fn note_fault(&mut self, fault: Fault) {
        *self.faults.entry(fault).or_default() += 1;
    }

    pub fn note_effect(&mut self, effect: &Effect) {
        *self.effects.entry(effect_name(effect)).or_default() += 1;
    }

    /// Notes a status that begins a phase or a rollback.
    pub fn note_course(&mut self, operation: OperationKind, status: &MigrationStatus) {
        if status.ending.is_none() {
            *self.phases.entry((operation as u8, status.phase)).or_default() += 1;
        }
        if let Some(failure) = status.failure.as_ref().filter(|_| status.phase == drover_model::Phase::Failed)
        {
            *self.failures.entry(format!("{:?}", failure.problem.reason)).or_default() += 1;
        }
    }

    pub fn note(&mut self, branch: &'static str) {
        *self.others.entry(branch).or_default() += 1;
    }

    pub fn add(&mut self, other: Self) {
        fn add<K: Ord>(all: &mut BTreeMap<K, u64>, more: BTreeMap<K, u64>) {
            more.into_iter().for_each(|(key, count)| *all.entry(key).or_default() += count);
        }
        add(&mut self.faults, other.faults);
        add(&mut self.effects, other.effects);
        add(&mut self.phases, other.phases);
        add(&mut self.failures, other.failures);
        add(&mut self.others, other.others);
    }

    pub fn fault_count(&self) -> u64 {
        self.faults.values().sum()
    }

    /// The names of the faults and the effects that never came about.
    pub fn unreached(&self) -> Vec<String> {
        let faults = Fault::ALL.iter().filter(|it| !self.faults.contains_key(it)).map(|it| format!("{it:?}"));
        faults
            .chain(EFFECTS.iter().filter(|it| !self.effects.contains_key(*it)).map(|it| it.to_string()))
            .collect()
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn counts<K: fmt::Debug>(all: impl IntoIterator<Item = (K, impl fmt::Display)>) -> Vec<String> {
            all.into_iter().map(|(key, count)| format!("{key:?} {count}").replace('"', "")).collect()
        }
        paragraph(f, "Faults", counts(&self.faults))?;
        paragraph(f, "Effects", counts(&self.effects))?;
        for operation in OPERATIONS {
            let own = self.phases.iter().filter(|((kind, _), _)| *kind == operation as u8);
            paragraph(
                f,
                &format!("Phases of {operation:?}"),
                counts(own.map(|((_, phase), count)| (phase, count))),
            )?;
        }
        paragraph(f, "Failures", counts(&self.failures))?;
        paragraph(f, "Other branches", counts(&self.others))?;
        paragraph(f, "Not reached", self.unreached())
    }
}

fn paragraph(f: &mut fmt::Formatter<'_>, title: &str, items: Vec<String>) -> fmt::Result {
    let mut line = format!("{title}:{}", if items.is_empty() { " none" } else { "" });
    for item in items {
        if line.len() + item.len() > 116 {
            writeln!(f, "{}", std::mem::replace(&mut line, " ".into()))?;
        }
        line += &format!(" {item},");
    }
    writeln!(f, "{}", line.trim_end_matches(','))
}
