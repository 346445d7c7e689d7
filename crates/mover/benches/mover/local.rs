//! Two movers on one machine beside `cp -a`, on a new file system for each row.

use std::fs;
use std::path::Path;

use crate::compare::assert_equal;
use crate::data::Set;
use crate::process::{Process, mover, sh};
use crate::rows::{Bench, median, seconds, verdict};

const GOAL: f64 = 0.9;

impl Bench {
    /// Source and target share a file system on a loop device, so XFS can reflink.
    pub fn local(&self, kind: &str, set: Set) -> String {
        let disk = self.site.mount_disk(kind);
        let source = disk.join("source");
        fs::create_dir(&source).unwrap();
        set.create(&source);
        let mut times = [Vec::new(), Vec::new()];
        for run in 0..self.runs {
            for (tool, times) in times.iter_mut().enumerate() {
                let target = disk.join(format!("target-{run}-{tool}"));
                fs::create_dir(&target).unwrap();
                sh(&disk, "sync -f .");
                times.push(match tool {
                    0 => self.movers_on_a_socket(&source, &target),
                    _ => seconds(|| sh(&target, "cp -a ../source/. .; sync -f .")),
                });
                assert_equal(&source, &target);
                sh(&target, "find . -type f -size +100k -delete");
            }
        }
        sh(&self.site.dir, "umount disk; rmdir disk");
        let [drover, cp] = times.map(median);
        format!(
            "drover {drover:.3} s; cp -a {cp:.3} s, {:.2}x ({} {GOAL}x)",
            cp / drover,
            verdict(cp / drover >= GOAL)
        )
    }

    fn movers_on_a_socket(&self, source: &Path, target: &Path) -> f64 {
        let command = |words: &[&str], dir: &Path| {
            let mut command = mover(&[]);
            command
                .args(words)
                .args(["unix:socket", "--key-file", "key", "--dir"])
                .arg(dir)
                .current_dir(&self.site.dir);
            command
        };
        let mut receiver = Process::start(&mut command(&["receive", "--listen"], target));
        receiver.listening();
        seconds(|| assert!(command(&["send", "--to"], source).output().unwrap().status.success()))
    }
}
