use serde_json::{Value, json};

use super::{NoticeKind::*, *};
use crate::{
    Cluster, Key, Phase,
    archive::tests::{Fate, scheduled},
    cluster::Taint,
    fixtures::*,
    names,
};

fn kinds(cluster: &Cluster, second: i64) -> Vec<NoticeKind> {
    present(cluster, at(0), at(second)).iter().map(|notice| notice.kind).collect()
}

fn with_failed_move(second: i64, attempt: u32) -> Cluster {
    let (mut cluster, mut failed) = (cluster(), migration("move"));
    failed.status.attempt = attempt;
    failed.status.enter(Phase::Failed, at(second), "The disk is full.");
    cluster.migrations.0.insert(failed.meta.key(), failed);
    cluster
}

fn notice(number: usize, text: &str) -> Notice {
    Notice { id: number.to_string(), kind: MigrationFailed, text: text.into(), ..Notice::test("kim", at(0)) }
}

#[test]
fn each_failed_attempt_since_the_webhook_was_set_is_news() {
    assert_eq!((kinds(&cluster(), 9), kinds(&with_failed_move(-1, 1), 9)), (vec![], vec![]));
    let [first, second] =
        [1, 2].map(|attempt| present(&with_failed_move(1, attempt), at(0), at(9)).remove(0));
    assert_ne!(first.id, second.id);
    assert_eq!(
        first.text,
        "The move of statefulset/db in shop to b failed. The disk is full. \
         See `drover migrations show -n shop move`."
    );
}

#[test]
fn a_schedule_is_news_once_for_each_run_of_failures() {
    let ids = |fates: &[Fate]| {
        Vec::from_iter(present(&scheduled(fates, 2), at(-900), at(0)).into_iter().map(|notice| notice.id))
    };
    let failing = ids(&[Fate::Good, Fate::Failed]);
    assert_eq!(failing.len(), 1);
    assert_eq!(ids(&[Fate::Good, Fate::Failed, Fate::Running]), failing);
    assert_eq!(ids(&[Fate::Good, Fate::Failed, Fate::Failed]), failing);
    assert_ne!(ids(&[Fate::Good, Fate::Good, Fate::Failed]), failing);
    assert_eq!(kinds(&scheduled(&[Fate::Good], 2), 100), []);
    assert_eq!(kinds(&scheduled(&[Fate::Good], 2), 9000), [ArchiveMissed]);
    assert_eq!(kinds(&scheduled(&[Fate::Damaged, Fate::Good], 2), 0), [ArchiveDamaged]);
}

#[test]
fn a_node_is_news_when_it_waits_or_stays_offline_but_not_when_it_is_revoked() {
    let (mut cluster, key) = (cluster(), Key::new("", "b"));
    let taint =
        Taint { key: names::QUARANTINE_TAINT.into(), effect: "NoSchedule".into(), ..Taint::default() };
    cluster.nodes.0.get_mut(&key).unwrap().taints.push(taint);
    assert_eq!(kinds(&cluster, 0), [NodeWaiting]);
    let node = cluster.nodes.0.get_mut(&key).unwrap();
    node.meta.labels.insert(names::IDENTITY_LABEL.into(), "b".into());
    (node.ready, node.offline_since) = (false, Some(at(0)));
    assert_eq!((kinds(&cluster, 299), kinds(&cluster, 300)), (vec![], vec![NodeOffline]));
}

#[test]
fn a_trouble_is_sent_once_by_one_engine_and_again_only_after_a_long_absence() {
    let (mut ledger, trouble) = (Ledger::default(), [notice(1, "")]);
    ledger.take_in(&trouble, at(0));
    assert_eq!(ledger.claim("v1", at(0)), trouble);
    assert_eq!(ledger.claim("v1", at(29)), []);
    assert_eq!(ledger.clone().claim("v1", at(30)), trouble, "an engine that died has kept its claim");
    ledger.record_delivery(&trouble, at(1));

    let mut ledger: Ledger = serde_json::from_value(json!(ledger)).unwrap();
    for (present, second) in [(&trouble[..], 2), (&[], 3), (&trouble, 500), (&[], 501), (&[], 1101)] {
        ledger.take_in(present, at(second));
        assert_eq!(ledger.claim("v1", at(second)), []);
    }
    ledger.take_in(&trouble, at(1102));
    assert_eq!(ledger.claim("v1", at(1102)), trouble);
}

#[test]
fn a_failed_delivery_is_tried_again_after_a_growing_pause_or_a_change_of_the_webhook() {
    let mut ledger = Ledger::default();
    ledger.take_in(&[notice(1, "")], at(0));
    for (asked, pause) in [(None, 2), (None, 4), (Some(60.0), 60), (None, 16), (Some(1e30), 600)] {
        ledger.record_failure("v1", "It answered 503.", asked, at(0));
        assert_eq!([pause - 1, pause].map(|it| ledger.clone().claim("v1", at(it)).len()), [0, 1]);
    }
    assert_eq!(ledger.claim("v2", at(0)).len(), 1);
}

#[test]
fn a_flood_is_queued_in_parts_and_none_of_it_is_lost() {
    let (mut ledger, flood) = (Ledger::default(), Vec::from_iter((0..450).map(|it| notice(it, ""))));
    let sizes = [0; 4].map(|_| {
        ledger.take_in(&flood, at(0));
        let sent = ledger.claim("v1", at(0));
        ledger.record_delivery(&sent, at(0));
        sent.len()
    });
    assert_eq!(sizes, [200, 200, 50, 0]);
}

#[test]
fn text_from_the_cluster_stays_text_in_each_format() {
    let notices = [notice(1, "<!channel> @everyone [a](b) & *c*")];
    let body =
        |format: Format| serde_json::from_str::<Value>(&format.message("家", &notices, at(0)).body).unwrap();
    assert_eq!(
        body(Format::Slack),
        json!({ "text": "Drover on 家\n&lt;!channel&gt; @everyone [a](b) &amp; *c*", "mrkdwn": false })
    );
    assert_eq!(
        body(Format::Discord),
        json!({
            "content": "Drover on 家\n\\<!channel\\> @everyone \\[a](b) & \\*c\\*",
            "allowed_mentions": { "parse": [] },
        })
    );
    assert_eq!(body(Format::Json)["notices"][0]["kind"], "MigrationFailed");
    assert!(Format::Ntfy.message("家", &notices, at(600)).body.starts_with("At 2027-01-15T08:00:00Z: <!"));
}

#[test]
fn the_longest_message_fits_discord_and_counts_what_it_leaves_out() {
    let long = Notice::test(&"*".repeat(5000), at(0));
    let message = Format::Discord.message(&"_".repeat(5000), &vec![long; 200], at(600));
    let body: Value = serde_json::from_str(&message.body).unwrap();
    let content = body["content"].as_str().unwrap();
    assert!(content.chars().count() <= 2000 && content.ends_with("And 199 more. The panel lists them."));
}

#[test]
fn a_format_is_known_from_its_host_or_its_name() {
    let hosts = ["hooks.slack.com", "discord.com", "ntfy.sh", "ntfy.home.example", "notslack.com"];
    let (slack, discord, ntfy) = (Some(Format::Slack), Some(Format::Discord), Some(Format::Ntfy));
    assert_eq!(hosts.map(Format::of_host), [slack, discord, ntfy, ntfy, None]);
    assert_eq!(" Slack\n".parse(), Ok(Format::Slack));
}
