//! The mover beside rsync over SSH. Arguments pick rows by part of their name. `BENCH_RUNS` sets the
//! runs for each median, and `BENCH_DIR` the disk. `docs/performance.md` gives the method.

#[path = "../../tests/mover/support/compare.rs"]
mod compare;
mod data;
mod last_pass;
mod local;
#[allow(dead_code, reason = "shared with the tests")]
#[path = "../../tests/mover/support/process.rs"]
mod process;
#[path = "../../tests/mover/support/random.rs"]
mod random;
mod rows;
mod site;

use std::env;
use std::os::unix::process::CommandExt;
use std::process::Command;

use data::Set;
use rows::Bench;

const ISOLATED: &str = "DROVER_BENCH_ISOLATED";

fn main() {
    assert!(rustix::process::geteuid().is_root(), "the benchmark makes namespaces, so it must run as root");
    if env::var_os(ISOLATED).is_none() {
        let mut unshare = Command::new("unshare");
        unshare.args(["--net", "--mount", "--pid", "--mount-proc", "--kill-child"]);
        let cause =
            unshare.arg(env::current_exe().unwrap()).args(env::args().skip(1)).env(ISOLATED, "1").exec();
        panic!("cannot run unshare: {cause}");
    }
    let filters: Vec<_> = env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let runs = env::var("BENCH_RUNS").map_or(3, |runs| runs.parse().expect("BENCH_RUNS should be a number"));
    let bench = Bench { site: site::Site::new(), runs };
    let mut names = Vec::new();
    let mut ran = false;
    let mut row = |name: String, run: &dyn Fn() -> String| {
        if filters.is_empty() || filters.iter().any(|filter| name.contains(filter)) {
            if ran {
                bench.tidy();
            }
            println!("{name:<18}{}", run());
            ran = true;
        }
        names.push(name);
    };
    row("machine".into(), &|| bench.machine());
    for set in Set::ALL {
        row(format!("first-{}", set.name()), &|| bench.first(set));
        row(format!("shaped-{}", set.name()), &|| bench.shaped(set));
    }
    for kind in ["ext4", "xfs"] {
        for set in [Set::Media, Set::Text] {
            row(format!("local-{kind}-{}", set.name()), &|| bench.local(kind, set));
        }
    }
    row("limit".into(), &|| bench.limit());
    row("next-pages".into(), &|| bench.next(Set::Pages, "-a --inplace", 5.0));
    row("next-text".into(), &|| bench.next(Set::Text, "-a", 2.0));
    row("seal".into(), &|| bench.seal());
    row("million".into(), &|| bench.million_files());
    row("tracker".into(), &|| bench.tracker_cost());
    row("sparse".into(), &|| bench.sparse());
    row("memory-files".into(), &|| bench.memory_for_files());
    row("memory-bytes".into(), &|| bench.memory_for_bytes());
    assert!(ran, "no row matches {filters:?}; the rows are {names:?}");
}
