//! What the last pass costs with very many files, and what tracking writes costs the writer.

use std::fs::File;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use drover_mover::events::Event;
use rustix::fs::OFlags;

use crate::data::{self, GIB, Set};
use crate::process::{Process, ask_about, sh};
use crate::random::Random;
use crate::rows::{Bench, REST, median, seconds, verdict};

const PAGE: usize = 8192;
const WRITING: Duration = Duration::from_secs(1);

impl Bench {
    pub fn million_files(&self) -> String {
        let (source, target) = (self.site.folder("many"), self.site.folder("target"));
        (0..1_000_000).for_each(|index| _ = File::create(data::numbered(&source, index)).unwrap());
        self.site.sync();
        sleep(REST);
        let (_receiver, mut sender) = self.follow(&source, &target);
        sender.pass();
        let Event::Measured(measured) = ask_about(&[], "measure --size-only", &source) else {
            panic!("no size")
        };
        let stat_all = "ls | xargs -P $(nproc) -n 500 sh -c 'find \"$@\" -size +1' sh";
        let find = median((0..self.runs).map(|_| seconds(|| sh(&source, stat_all))));
        let pass = median((0..self.runs).map(|_| seconds(|| sender.pass())));
        let seal = seconds(|| assert!(sender.ask(r#"{"seal":true}"#).unwrap().sealed));
        format!(
            "1,000,000 quiet files: a pass {pass:.2} s, the seal {seal:.2} s ({} 1 s); one parallel find {find:.2} s; a plan's walk {:.2} s",
            verdict(seal < 1.0),
            measured.walk_seconds
        )
    }

    /// Direct writes are the worst case, since each is an event of its own.
    pub fn tracker_cost(&self) -> String {
        let (disk, target) = (self.site.mount_disk("ext4"), self.site.folder("target"));
        let [source, quiet] = ["busy", "quiet"].map(|name| disk.join(name));
        sh(&disk, "mkdir busy quiet; touch quiet/file");
        Set::Pages.create(&source);
        sh(&disk, "sync -f .");
        let shares = (0..5 * self.runs).map(|_| {
            let (_receiver, mut send) = self.site.movers(&quiet, &target);
            let mut sender = Process::start(send.args(["--follow", "--track-writes"]));
            assert_eq!(sender.pass().untracked, None);
            let tracked = writes_a_second(&source);
            assert_eq!(sender.pass().untracked, None);
            drop(sender);
            (tracked, writes_a_second(&source))
        });
        let (tracked, free): (Vec<_>, Vec<_>) = shares.unzip();
        sh(&self.site.dir, "umount disk; rmdir disk");
        let (tracked, free) = (median(tracked), median(free));
        let share = 100.0 * tracked / free;
        format!(
            "{tracked:.0} direct writes a second with it, {free:.0} without: {share:.1}% ({} 95%)",
            verdict(share >= 95.0)
        )
    }
}

fn writes_a_second(dir: &Path) -> f64 {
    let direct = OFlags::DIRECT.bits() as i32;
    let file = File::options().write(true).custom_flags(direct).open(dir.join("table")).unwrap();
    let (mut random, buffer) = (Random(5), Random(6).bytes(2 * PAGE));
    let page = &buffer[buffer.as_ptr().align_offset(PAGE)..][..PAGE];
    let (began, mut count) = (Instant::now(), 0.0);
    while began.elapsed() < WRITING {
        file.write_all_at(page, (random.below(GIB / PAGE) * PAGE) as u64).unwrap();
        count += 1.0;
    }
    count / began.elapsed().as_secs_f64()
}
