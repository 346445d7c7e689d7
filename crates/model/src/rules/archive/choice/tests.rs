use super::*;
use crate::{
    Kind,
    archive::{ArchivedVolume, Stage, Taken},
    fixtures::*,
};

/// `archives` are oldest first. Each is its cluster's id, with `?` if its receipt has only that name, `+` if this
/// cluster has a record of it, `!` if that says it is damaged, and `-` if the store has lost it. They are given
/// the ids `a0`, `a1` and so on. This cluster is `here`, and its volume was made at `volume_made`.
fn choose(archives: &[&str], volume_made: i64) -> Result<Choice, Problem> {
    let (mut cluster, workload) = (cluster(), Subject::new(Kind::StatefulSet, "db"));
    cluster.id = Some("here".into());
    cluster.volume_mut("old").meta.creation_timestamp = at(volume_made);
    let (mut listed, mut records) = (Vec::new(), Vec::new());
    for (index, text) in archives.iter().enumerate() {
        let (id, name) = (format!("a{index}"), text.trim_end_matches(['?', '+', '!', '-']));
        let mut record = migration(&id);
        let receipt = Receipt {
            id: id.clone(),
            cluster: name.into(),
            cluster_id: (!text.contains('?')).then(|| name.into()),
            volumes: vec![ArchivedVolume { claim: CLAIM.into(), ..ArchivedVolume::default() }],
            ..Receipt::new(id.clone(), "shop", workload.clone(), "", at(index as i64))
        };
        record.status.archive = Some(Taken { stage: Stage::Stored, receipt: receipt.clone() });
        record.meta.annotations.extend(text.contains('!').then(|| (names::DAMAGE.into(), "Rot.".into())));
        records.extend(text.contains('+').then_some(record));
        listed.extend((!text.contains('-')).then_some((id, Ok(receipt))));
    }
    let (store, namespace) = (&Store::default(), "shop");
    Question { cluster: &cluster, namespace, workload: &workload, store, listed: &listed, records: &records }
        .newest()
}

const EARLY: i64 = -100;
const LATE: i64 = 100;

#[track_caller]
fn assert_refused(archives: &[&str], volume_made: i64, words: &[&str]) {
    let said = choose(archives, volume_made).unwrap_err().to_string();
    assert!(words.iter().all(|word| said.contains(word)), "{said}");
}

#[test]
fn clusters_that_share_a_store_do_not_get_each_others_archives_unasked() {
    assert_eq!(choose(&["there", "here"], EARLY).unwrap().id, "a1");
    for archives in [["here", "there"], ["here?+", "there"], ["here+", "there?"]] {
        assert_refused(&archives, LATE, &["another cluster, \"there\"", "--archive a0"]);
    }
    assert_refused(&["there"], EARLY, &["already had data", "--archive a0"]);
    assert_refused(&["yonder", "there"], LATE, &["a0 is from a third"]);
}

#[test]
fn a_rebuilt_cluster_gets_its_forerunners_newest() {
    for archives in [["there", "there"], ["laptop?", "there"], ["laptop?", "pod?"], ["here+", "here?"]] {
        assert_eq!(choose(&archives, LATE).unwrap().id, "a1", "{archives:?}");
    }
}

#[test]
fn a_newest_archive_that_is_damaged_or_lost_is_never_passed_over_in_silence() {
    let words = ["a3, is known to be damaged. Rot.", "--archive a0", "verify a3 -n shop"];
    assert_refused(&["here+", "there", "here+!", "here+!"], EARLY, &words);
    assert_eq!(choose(&["here+!"], EARLY).unwrap().id, "a0");
    let lost = choose(&["here+", "here+-"], EARLY).unwrap();
    assert!(lost.id == "a1" && lost.way_out.unwrap().contains("--archive a0"));
}
