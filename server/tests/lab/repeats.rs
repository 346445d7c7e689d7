//! Asking again for a move that is under way.

use serde_json::json;

use crate::kit::*;

#[test]
fn a_running_move_takes_a_hold_until_its_cutover_and_its_workload_stays_listed_at_the_switch() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let app = App::start(&space);
    app.add_ballast(12);
    let engine = Engine::freezing_at(&space, |step| step.name == "after step: DeleteClaim");
    engine.await_lease();

    let moving = space.migrate("sts/db --to worker-2 --limit 1MiB");
    moving.reaches("Copying");
    space.drover("migrate sts/db --to worker-2 --hold --limit 9MiB").refused("keeps the rate limit");
    assert_eq!(moving.find().unwrap()["spec"]["hold"], false);
    assert_eq!(space.migrate("sts/db --to worker-2 --hold --keep-source 1h").name, moving.name);
    moving.reaches("Synced");
    let spec = moving.find().unwrap()["spec"].take();
    assert_eq!([&spec["keepSourceSeconds"], &spec["bytesPerSecond"]], [3600, 1 << 20]);
    assert_eq!(app.witness().runs().len(), 1);

    moving.tell("cutover").ok();
    engine.frozen();
    eventually("the claim lose its volume", || {
        space
            .find("persistentvolumeclaims/data-db-0")
            .is_none_or(|claim| claim["spec"]["volumeName"].is_null())
    });
    let listed = items(&space.drover("workloads -o json").json()["items"]);
    let shown =
        Vec::from_iter(listed.iter().map(|it| json!([it["workload"]["name"], it["migration"]["phase"]])));
    assert_eq!(shown, [json!(["db", "Switching"])]);
    space.drover("migrate pvc/data-db-0 --to worker-2 --hold").refused("can no longer be held");
    engine.thaw();
    moving.reaches("Succeeded");
    moving.assert_tidy();
    app.assert_runs_on(TARGET);

    let copy = || space.drover("copies list -o json").json()["items"][0].take();
    assert!(copy()["migration"] == *moving.name && copy()["discardAt"].is_string(), "{}", copy());
    space.kubectl(&format!("delete migration {}", moving.name));
    assert_eq!(space.migrate("sts/db --to server-1 --hold").name, moving.name);
    assert_eq!([&copy()["migration"], &copy()["leftBy"]], ["", &moving.name]);
    moving.tell("cancel --wait").ok();
}
