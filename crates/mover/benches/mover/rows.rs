//! Each row of the table. Tools take turns within a row, and every copy is compared with its source.

use std::fs;
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::compare::assert_equal;
use crate::data::{self, GIB, MIB, Set};
use crate::process::{Process, sh};
use crate::random::Random;
use crate::site::Site;

/// Bytes a second.
const LINK: f64 = 125e6;
/// After this, no file of up to 12 MiB counts as just written.
pub const REST: Duration = Duration::from_secs(4);

pub struct Bench {
    pub site: Site,
    pub runs: usize,
}

#[derive(Clone, Copy)]
enum Tool {
    Drover(&'static [&'static str]),
    Rsync(&'static str),
    /// On all cores, with no network, no encryption and no check.
    LocalCopy,
    /// It crosses the network, with no encryption and no check.
    BarePipe,
}

impl Bench {
    pub fn machine(&self) -> String {
        let write = "dd if=/dev/zero of=probe bs=16M count=64 oflag=direct conv=fsync status=none";
        let disk = median((0..self.runs).map(|_| {
            let took = seconds(|| sh(&self.site.dir, write));
            sh(&self.site.dir, "rm probe; sync -f .");
            took
        }));
        let block = Random(0).bytes(32 << 10);
        let hash =
            seconds(|| (0..GIB / block.len()).for_each(|_| _ = black_box(blake3::hash(black_box(&block)))));
        let cores = std::thread::available_parallelism().unwrap();
        format!("{cores} cores; 1 GiB takes the disk {disk:.2} s to write, and one core {hash:.2} s to hash")
    }

    pub fn first(&self, set: Set) -> String {
        let tools =
            [Tool::Drover(&[]), Tool::Rsync("-az"), Tool::Rsync("-a"), Tool::LocalCopy, Tool::BarePipe];
        let [drover, packed, plain, local, pipe] = self.first_passes(set, tools);
        let (packed, plain) = (versus("-az", packed, drover, 3.0), versus("-a", plain, drover, 4.0));
        format!(
            "drover {drover:.2} s; {packed}; {plain}; local cp -a {local:.2} s; bare tar pipe {pipe:.2} s"
        )
    }

    pub fn shaped(&self, set: Set) -> String {
        self.site.shape(true);
        let [drover, packed] = self.first_passes(set, [Tool::Drover(&[]), Tool::Rsync("-az")]);
        self.site.shape(false);
        if set != Set::Media {
            return format!("drover {drover:.2} s; {}", versus("-az", packed, drover, 1.0));
        }
        let share = 100.0 * GIB as f64 / drover / LINK;
        format!(
            "drover {drover:.2} s, {share:.1}% of the link ({} 90%); rsync -az {packed:.2} s",
            verdict(share >= 90.0)
        )
    }

    pub fn limit(&self) -> String {
        let [took] = self.first_passes(Set::Media, [Tool::Drover(&["--limit", "128MiB"])]);
        let rate = (GIB / MIB) as f64 / took;
        format!("{rate:.1} MiB/s under --limit 128MiB ({} 10%)", verdict((rate / 128.0 - 1.0).abs() <= 0.1))
    }

    pub fn next(&self, set: Set, flags: &str, goal: f64) -> String {
        let (source, ours, theirs) = (self.source(set), self.site.folder("ours"), self.site.folder("theirs"));
        self.site.rsync("-a", &source, &theirs);
        sleep(REST);
        let (_receiver, mut sender) = self.follow(&source, &ours);
        sender.pass();
        let mut random = Random(3);
        let (drover, rsync): (Vec<_>, Vec<_>) = (0..self.runs)
            .map(|_| {
                // rsync misses a change within the second of the last one.
                sleep(Duration::from_secs(1));
                set.change(&source, &mut random);
                self.site.sync();
                let times = (seconds(|| sender.pass()), seconds(|| self.site.rsync(flags, &source, &theirs)));
                [&ours, &theirs].into_iter().for_each(|target| assert_equal(&source, target));
                times
            })
            .unzip();
        let drover = median(drover);
        format!("drover {drover:.3} s; {}", versus(flags, median(rsync), drover, goal))
    }

    pub fn seal(&self) -> String {
        let (source, target) = (self.site.folder("mixed"), self.site.folder("target"));
        Set::Text.create(&source);
        data::media(&source, 2 * GIB - 400 * MIB);
        self.site.sync();
        sleep(REST);
        let mut random = Random(4);
        let [quiet, changed] = [false, true].map(|change| {
            median((0..self.runs).map(|_| {
                let (_receiver, mut sender) = self.follow(&source, &target);
                sender.pass();
                if change {
                    Set::Text.change(&source, &mut random);
                }
                let took = seconds(|| assert!(sender.ask(r#"{"seal":true}"#).unwrap().sealed));
                assert_equal(&source, &target);
                took
            }))
        });
        format!("2 GiB in 50,000 files: {quiet:.3} s if none has changed, {changed:.3} s if 100 have")
    }

    pub fn sparse(&self) -> String {
        let source = self.site.folder("sparse");
        sh(&source, "head -c 1M /dev/urandom >disk; truncate -s 100G disk");
        let [took] = self.copies(&source, [Tool::Drover(&[])]);
        format!("{took:.3} s for 100 GiB that hold 1 MiB ({} 1 s)", verdict(took < 1.0))
    }

    pub fn memory_for_files(&self) -> String {
        let source = self.site.folder("many");
        (0..500_000).for_each(|index| fs::write(data::numbered(&source, index), index.to_string()).unwrap());
        format!("500,000 files: {}", self.memory(source))
    }

    pub fn memory_for_bytes(&self) -> String {
        let source = self.site.folder("much");
        data::media(&source, 10 * GIB);
        format!("10 GiB: {}", self.memory(source))
    }

    /// The peak over a first pass, a read-back, and a pass by new processes over the old copy.
    fn memory(&self, source: PathBuf) -> String {
        self.site.sync();
        let target = self.site.folder("target");
        let (mut sent, mut received, mut allowed) = (0, 0, 0);
        for request in [r#"{"read_back":true}"#, ""] {
            let (receiver, mut sender) = self.follow(&source, &target);
            let done = sender.ask(request).unwrap();
            (sent, received) = (sender.peak_bytes().max(sent), receiver.peak_bytes().max(received));
            allowed = (64 << 20) + 200 * done.files_total + done.bytes_total / 1000;
        }
        assert_equal(&source, &target);
        let verdict = verdict(sent.max(received) <= allowed);
        format!(
            "sender {} MiB, receiver {} MiB ({verdict} {} MiB)",
            sent >> 20,
            received >> 20,
            allowed >> 20
        )
    }

    pub fn follow(&self, source: &Path, target: &Path) -> (Process, Process) {
        let (receiver, mut send) = self.site.movers(source, target);
        (receiver, Process::start(send.arg("--follow")))
    }

    fn source(&self, set: Set) -> PathBuf {
        let path = self.site.dir.path().join(set.name());
        if !path.exists() {
            set.create(&self.site.folder(set.name()));
        }
        path
    }

    fn first_passes<const N: usize>(&self, set: Set, tools: [Tool; N]) -> [f64; N] {
        self.copies(&self.source(set), tools)
    }

    fn copies<const N: usize>(&self, source: &Path, tools: [Tool; N]) -> [f64; N] {
        let mut times = tools.map(|_| Vec::new());
        for run in 0..self.runs {
            for (index, (tool, times)) in tools.iter().zip(&mut times).enumerate() {
                let target = self.site.folder(&format!("target-{run}-{index}"));
                self.site.sync();
                times.push(self.copy(*tool, source, &target));
                assert_equal(source, &target);
                // Small files stay for now: ext4 is slow to make files where many were just deleted.
                sh(&target, "find . -type f -size +100k -delete");
            }
        }
        times.map(median)
    }

    fn copy(&self, tool: Tool, source: &Path, target: &Path) -> f64 {
        match tool {
            Tool::Drover(flags) => {
                let (_receiver, mut send) = self.site.movers(source, target);
                seconds(|| assert!(send.args(flags).output().unwrap().status.success()))
            }
            Tool::Rsync(flags) => seconds(|| self.site.rsync(flags, source, target)),
            Tool::BarePipe => seconds(|| self.site.bare_pipe(source, target)),
            Tool::LocalCopy => {
                let target = target.display();
                let copy = format!("ls | xargs -P $(nproc) -n 8 cp -a --sparse=never -t {target}");
                seconds(|| sh(source, &format!("{copy}; touch -r . {target}; sync -f .")))
            }
        }
    }

    /// Removes what the last row made, except the data sets.
    pub fn tidy(&self) {
        sh(&self.site.dir, "rm -rf target* ours theirs mixed sparse many much; sync -f .");
        sleep(Duration::from_secs(6));
    }
}

pub fn seconds<T>(work: impl FnOnce() -> T) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64()
}

pub fn median(times: impl IntoIterator<Item = f64>) -> f64 {
    let mut times = Vec::from_iter(times);
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

fn versus(flags: &str, rsync: f64, drover: f64, goal: f64) -> String {
    let ratio = rsync / drover;
    format!("rsync {flags} {rsync:.2} s, {ratio:.1}x ({} {goal}x)", verdict(ratio >= goal))
}

pub fn verdict(met: bool) -> &'static str {
    if met { "meets" } else { "MISSES" }
}
