//! The panel over 500 nodes, 5,000 workloads and 1,000 finished moves, and over a tenth of that.

mod crowd;
mod declared;
mod limits;
mod panel;
mod stream;

use std::net::TcpStream;
use std::time::{Duration, Instant};

use self::crowd::Crowd;
use self::panel::Panel;
use self::stream::Stream;
use crate::kit::*;

/// Each with what to ask kubectl for.
const PAGES: [(&str, &str); 8] = [
    ("/", "nodes"),
    ("/nodes", "nodes"),
    ("/nodes/node-000", "node node-000"),
    ("/kept-copies", "pv"),
    ("/workloads", "pvc -A"),
    ("/workloads?q=db1&sort=-node", "pvc -A"),
    ("/migrations", "migrations -A"),
    ("/migrations/team-00/db0-0", "migration db0-0 -n team-00"),
];
/// Each shows the first node.
const STREAMS: [&str; 4] = [
    OVERVIEW,
    "/live?watch=[{%22Frame%22:null},{%22Nodes%22:{}}]",
    "/live?watch=[{%22Frame%22:null},{%22Node%22:%22node-000%22}]",
    "/api/v1/events",
];
const OVERVIEW: &str = "/live?watch=[{%22Frame%22:null},{%22Overview%22:null}]";
const ROUNDS: usize = 40;
const PAGE_ROUNDS: usize = 100;
/// Enough to fill a socket's buffers with Overviews.
const CHANGES_TO_STALL: usize = 120;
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
        let began = Instant::now();
        let panel = Panel::start();
        println!("start: {:.1?}, with {} MiB", began.elapsed(), panel.memory("VmRSS"));
        pages(&lab, &crowd, &panel);
        println!("memory after the pages: {} MiB", panel.memory("VmRSS"));
        let stalled = stall(&crowd, &panel);
        let readers = streams(&crowd, &panel);
        idle(&panel);
        drop(readers);
        wake(&crowd, stalled);
        println!("memory at its peak: {} MiB (target 150)", panel.memory("VmHWM"));
        for coding in ["zstd", "gzip"] {
            println!("bundle in {coding}: {} KiB (target 600)", panel.bundle_bytes(coding) / 1024);
        }
    }
}

/// Each request follows a change, so none finds its lists ready made.
fn pages(lab: &Lab, crowd: &Crowd, panel: &Panel) {
    // The first visit asks every kubelet for its disk, which keeps the API server busy for a moment.
    println!("first page: {:.0} ms", timed(|| panel.get("/")));
    pause(3.0);
    for (path, list) in PAGES {
        let after = |change: &dyn Fn(usize)| {
            let round = |turn| {
                change(turn);
                pause(0.05);
                let before = panel.waited_for_a_core();
                (timed(|| panel.get(path)), panel.waited_for_a_core() - before)
            };
            let rounds = Vec::from_iter((0..PAGE_ROUNDS).map(round));
            let (took, waited) = rounds.iter().max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
            let p95 = p95(rounds.iter().map(|(took, _)| *took).collect());
            format!("{p95:4.1} ms at p95, slowest {took:3.0} (threads waited {waited:3.0} for a core)")
        };
        let own = after(&|turn| crowd.change_any(turn));
        let worst = after(&|_| crowd.relabel_node());
        let peer = (0..2).map(|_| timed(|| lab.kubectl(&format!("get {list}")))).fold(f64::MAX, f64::min);
        println!(
            "page {path:<28} {own}; after a node is relabelled, {worst}; target 50; kubectl get {list}: {peer:.0} ms"
        );
    }
}

/// Opens streams that nobody reads, and shows what they cost once their sockets are full.
fn stall(crowd: &Crowd, panel: &Panel) -> Vec<TcpStream> {
    let paths = [OVERVIEW, "/api/v1/events"].into_iter().cycle();
    let stalled = paths.take(20).map(|path| panel.request(path)).collect();
    let [filled, later] = [(); 2].map(|()| {
        for _ in 0..CHANGES_TO_STALL {
            crowd.change();
            pause(0.09);
        }
        panel.memory("VmRSS")
    });
    println!(
        "memory with 20 stalled streams: {filled} MiB, and {later} MiB {CHANGES_TO_STALL} changes later"
    );
    stalled
}

fn streams(crowd: &Crowd, panel: &Panel) -> Vec<Stream> {
    let began = Instant::now();
    let readers: Vec<_> =
        STREAMS.iter().cycle().take(200).map(|path| Stream::read(panel.request(path))).collect();
    eventually("every stream begin", || readers.iter().all(|reader| reader.count() > 0));
    println!("200 streams have their first state: {:.1?}", began.elapsed());

    let mut delays = Vec::new();
    for _ in 0..ROUNDS {
        readers.iter().for_each(Stream::forget);
        let asked = Instant::now();
        let mark = crowd.change();
        pause(0.3);
        for reader in &readers {
            let heard = await_some("a change arrive", || reader.heard(&mark));
            delays.push((heard - asked).as_secs_f64() * 1000.0);
        }
    }
    println!("a change reaching them, beside the stalled ones: {:.0} ms at p95 (target 250)", p95(delays));
    readers
}

fn idle(panel: &Panel) {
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

/// A stalled reader that reads again must arrive at the present.
fn wake(crowd: &Crowd, stalled: Vec<TcpStream>) {
    let mark = crowd.change();
    let counts = stalled.into_iter().take(2).map(Stream::read).map(|reader| {
        await_some("a stalled stream catch up", || reader.heard(&mark));
        reader.count()
    });
    let changes = 2 * CHANGES_TO_STALL + ROUNDS + 1;
    println!("of {changes} changes, a stalled page and event stream were sent {:?}", Vec::from_iter(counts));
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
