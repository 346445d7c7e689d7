//! The panel over 500 nodes, 5,000 workloads and 1,000 finished moves, and over a tenth of that.

mod crowd;
mod panel;

use std::time::{Duration, Instant};

use self::crowd::{Crowd, FIRST_NODE};
use self::panel::{Panel, Stream};
use crate::kit::*;

const PAGES: [(&str, &str); 4] =
    [("/", "nodes"), ("/nodes", "nodes"), ("/workloads", "pvc -A"), ("/migrations", "migrations -A")];
/// Each shows the first node.
const STREAMS: [&str; 4] = ["/live?at=/", "/live?at=/nodes", "/live?at=/nodes/node-000", "/api/v1/events"];
const ROUNDS: usize = 20;
const IDLE: Duration = Duration::from_secs(15);

#[test]
#[ignore = "a benchmark that spoils its lab: `make bench-scale`"]
fn bench_scale() {
    let lab = Lab::alone();
    Engine::start().await_lease();
    lab.run("stop-controllers");
    let crowd = Crowd::new();
    for namespaces in [0..5, 5..50] {
        crowd.add(namespaces.clone());
        let size = namespaces.end;
        println!(
            "\n{} nodes, {} workloads, {} finished moves and kept copies",
            size * 10,
            size * 100,
            size * 20
        );
        let panel = Panel::start();
        pages(&lab, &crowd, &panel);
        println!("memory after the pages: {} MiB", panel.memory("VmRSS"));
        streams(&crowd, &panel);
        println!("memory at its peak: {} MiB (target 150)", panel.memory("VmHWM"));
        println!("bundle, compressed: {} KiB (target 500)", panel.bundle_bytes() / 1024);
    }
}

/// Each request follows a change, so none finds its lists ready made.
fn pages(lab: &Lab, crowd: &Crowd, panel: &Panel) {
    for (path, list) in PAGES {
        let after_a_change = |round| {
            crowd.cordon(FIRST_NODE, round % 2 == 0);
            pause(0.1);
            timed(|| panel.get(path))
        };
        let own = p95((0..ROUNDS).map(after_a_change).collect());
        let peer = (0..2).map(|_| timed(|| lab.kubectl(&format!("get {list}")))).fold(f64::MAX, f64::min);
        println!(
            "page {path:<12} {own:6.1} ms at p95 (target 50); kubectl get {list}: {peer:.0} ms, {:.0} times that",
            peer / own
        );
    }
}

fn streams(crowd: &Crowd, panel: &Panel) {
    let readers: Vec<_> = STREAMS.iter().cycle().take(200).map(|path| panel.stream(path)).collect();
    let _stalled = STREAMS.map(|path| panel.request(path));
    eventually("every stream begin", || readers.iter().all(Stream::has_settled));

    let mut delays = Vec::new();
    for _ in 0..ROUNDS {
        readers.iter().for_each(Stream::forget);
        let asked = Instant::now();
        crowd.cordon(FIRST_NODE, true);
        pause(0.5);
        for reader in &readers {
            let heard = await_some("a change arrive", || reader.heard("\"cordoned\":true"));
            delays.push((heard - asked).as_secs_f64() * 1000.0);
        }
        crowd.cordon(FIRST_NODE, false);
        pause(0.5);
    }
    println!(
        "a change reaching 200 streams, beside 4 stalled ones: {:.0} ms at p95 (target 250)",
        p95(delays)
    );

    let requests = panel.requests_during(IDLE);
    let (leases, others): (Vec<_>, Vec<_>) = requests.iter().partition(|line| line.contains("/leases/"));
    assert!(!leases.is_empty(), "no request was logged");
    assert!(others.iter().all(|line| line.contains("watch=true")), "{others:#?}");
    println!(
        "requests in {IDLE:?} of idle, with the streams open: {} for the Lease, {} watches",
        leases.len(),
        others.len()
    );
}

/// In milliseconds.
fn timed<T>(work: impl FnOnce() -> T) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64() * 1000.0
}

fn p95(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() * 95).div_ceil(100) - 1]
}
