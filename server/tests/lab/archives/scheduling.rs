//! Schedules with selectors, cron times and rehearsals.

use super::*;

fn schedules(space: &Space) -> Vec<Value> {
    items(&space.drover("archive schedules -o json").json()["items"])
}

#[test]
fn a_selector_archives_each_workload_into_the_default_store_and_a_rehearsal_checks_it() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let (repository, app, _engine) = (Repository::in_folder(&space), App::start(&space), Engine::start());
    space.apply(&[&Space::claim("other", SOURCE)]);
    app.in_volume("echo sound >mark");
    let schedule = |flags: &str| space.drover(&format!("archive schedule {flags}"));
    schedule("sts/db --live").refused("No store was named");
    schedule(&format!("sts/db --store file://{}/unmounted/store", space.folder())).refused("No such file");
    drover(&format!("stores set {} --default", space.name)).ok();
    schedule("sts/db --live --cron '30 3 30 2 *'").refused("cron time");
    schedule("sts/db --live --cron '30 3 1 1 *' --time-zone Europe/Berlin --keep-monthly 6").ok();
    let rehearsal = "--rehearse 'grep sound mark' --rehearse-every 10s";
    schedule(&format!("-l app=db --name often --live --every 10s --keep 1 {rehearsal}")).ok();

    let rehearsed = |passed: bool| {
        await_some("a rehearsal", || {
            schedules(&space)
                .iter()
                .map(|it| it["status"]["rehearsal"].clone())
                .find(|it| it["passed"] == passed)
        })
    };
    let passed = rehearsed(true);
    assert_eq!(schedules(&space).len(), 3);
    app.in_volume("echo rotten >mark");
    assert!(rehearsed(false)["lastPassedTime"].is_string());
    eventually("the first pruned", || listed(&space, "").iter().all(|it| it["id"] != passed["archive"]));
    assert!(listed(&space, "").iter().all(|it| it["workload"]["name"] == "db"));

    schedule("--name often --off").ok();
    eventually("one schedule left", || schedules(&space).len() == 1);
    schedule("sts/db --off").ok();
    eventually("the last archive end", || listed(&space, "").iter().all(|it| it["state"] == "Stored"));
    repository.assert_sound();
    app.assert_runs_on(SOURCE);
}
