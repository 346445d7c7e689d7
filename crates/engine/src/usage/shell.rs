//! The two commands of a pod that measures. They need only busybox, so no program is sent, and they open no file.

use std::{path::Path, time::Duration};

use drover_model::{Problem, Reason, Timestamp, cluster::Disk};

use crate::{
    Engine, Result,
    pods::{self, DATA},
};

/// A walk is ended after this time, and none begins later than this after the first. So all end within a pod's life.
pub(super) const WALK_SECONDS: u64 = 120;
const LIST_LIMIT: Duration = Duration::from_secs(20);

/// Arguments: the mount, and folders in it. It prints a line on the file system, and then what they hold.
const LIST: &str = r#"cd "$1"; shift
echo "$(stat -c %d .) $(stat -f -c '%S %b %a %c %d' .)"
for folder; do find "$folder" -mindepth 1 -maxdepth 1 -print0 2>/dev/null || true; done | head -c 500000"#;

/// Arguments: the mount, the limit in seconds, and folders in the mount. It prints a line for each folder.
const WALK: &str = r#"cd "$1"; limit=$2 first=$(date +%s); shift 2
ionice -c 2 -n 7 -p $$ 2>/dev/null || true
for folder; do
  began=$(date +%s)
  if [ $((began - first)) -gt $limit ]; then echo later
  elif [ -L "$folder" ]; then echo link
  elif device=$(stat -c %d "$folder" 2>/dev/null); then
    size=$(timeout $limit du -skx "$folder" 2>/dev/null 9>&- | head -n 1 | cut -f 1)
    echo $device $(($(date +%s) - began)) $size
  else echo absent; fi
done"#;

/// A running pod, and the folder of its node that it has mounted.
pub(super) struct Shell<'a> {
    pub engine: &'a Engine,
    pub pod: &'a str,
    pub mount: &'a str,
}

#[derive(Debug)]
pub(super) struct Listing {
    pub device: u64,
    pub disk: Disk,
    pub folders: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Answer {
    Size {
        device: u64,
        seconds: u64,
        bytes: u64,
    },
    Unfinished {
        seconds: u64,
    },
    Absent,
    /// The folder is a link, which only the node can follow.
    Link,
    /// There was no time left for it.
    Later,
}

impl Shell<'_> {
    pub(super) async fn list(&self, folders: &[String]) -> Result<Listing> {
        let printed = self.run(LIST, &[DATA], folders, LIST_LIMIT).await?;
        listing(&printed, self.mount).ok_or_else(|| garbled(&printed))
    }

    /// Returns an answer for each folder.
    pub(super) async fn walk(&self, folders: &[String]) -> Result<Vec<Answer>> {
        if folders.is_empty() {
            return Ok(Vec::new());
        }
        let limit = Duration::from_secs(2 * WALK_SECONDS + 10);
        let printed = self.run(WALK, &[DATA, &WALK_SECONDS.to_string()], folders, limit).await?;
        answers(&printed).filter(|all| all.len() == folders.len()).ok_or_else(|| garbled(&printed))
    }

    async fn run(&self, script: &str, first: &[&str], folders: &[String], limit: Duration) -> Result<String> {
        let folders = Vec::from_iter(folders.iter().map(|folder| within(self.mount, folder)));
        let arguments = Vec::from_iter(first.iter().copied().chain(folders.iter().map(String::as_str)));
        pods::exec(self.engine, self.pod, script, &arguments, &[], limit).await
    }
}

/// The leading dot keeps a name from being taken for an option.
fn within(mount: &str, folder: &str) -> String {
    match Path::new(folder).strip_prefix(mount).ok().and_then(Path::to_str) {
        None | Some("") => ".".into(),
        Some(rest) => format!("./{rest}"),
    }
}

fn figures(line: &str) -> Option<Vec<u64>> {
    line.split_whitespace().map(|figure| figure.parse().ok()).collect()
}

fn listing(printed: &str, mount: &str) -> Option<Listing> {
    let (head, names) = printed.split_once('\n')?;
    let [device, block, blocks, free_blocks, inodes, free_inodes] = figures(head)?[..] else { return None };
    let disk = Disk {
        capacity_bytes: block * blocks,
        free_bytes: block * free_blocks,
        free_inodes: (inodes > 0).then_some(free_inodes),
        measured_at: Timestamp::now(),
        reserve: None,
    };
    let whole = names.split_inclusive('\0').filter_map(|name| name.strip_suffix('\0')?.strip_prefix("./"));
    let folders = whole.map(|name| format!("{}/{name}", mount.trim_end_matches('/'))).collect();
    Some(Listing { device, disk, folders })
}

fn answers(printed: &str) -> Option<Vec<Answer>> {
    let answer = |line| match line {
        "absent" => Some(Answer::Absent),
        "link" => Some(Answer::Link),
        "later" => Some(Answer::Later),
        _ => match figures(line)?[..] {
            [device, seconds, kibibytes] => Some(Answer::Size { device, seconds, bytes: kibibytes * 1024 }),
            [_, seconds] => Some(Answer::Unfinished { seconds }),
            _ => None,
        },
    };
    printed.lines().map(answer).collect()
}

fn garbled(printed: &str) -> Problem {
    let message =
        format!("The pod that measures printed {:?}.", &printed[..printed.floor_char_boundary(200)]);
    Problem::new(Reason::MoverFailed, message, "Check that --mover-image has busybox's tools.")
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    fn run(root: &Path, script: &str, arguments: &[&str]) -> String {
        let output =
            Command::new("sh").args(["-ec", script, "sh"]).arg(root).args(arguments).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    #[test]
    fn any_name_is_listed_and_walked_and_neither_holes_nor_links_count() {
        let root = tempfile::tempdir().unwrap();
        let make = r#"cd "$1"; mkdir -p -- '-rf' 'two
lines' 'shop/$(id)'; touch file; ln -s /usr outside
            head -c 1048576 /dev/urandom > ./-rf/data; ln ./-rf/data ./-rf/again; truncate -s 1G ./-rf/holes; sync ./-rf/data"#;
        run(root.path(), make, &[]);
        let mut found = listing(&run(root.path(), LIST, &[".", "./shop", "./gone"]), "/storage/").unwrap();
        found.folders.sort();
        assert_eq!(
            found.folders,
            [
                "/storage/-rf",
                "/storage/file",
                "/storage/outside",
                "/storage/shop",
                "/storage/shop/$(id)",
                "/storage/two\nlines"
            ]
        );
        assert!(found.disk.capacity_bytes > found.disk.free_bytes);

        let asked = ["/storage/-rf", "/storage/two\nlines", "/storage/outside", "/storage/gone"];
        let asked = asked.map(|folder| within("/storage", folder));
        let arguments = Vec::from_iter(["5"].into_iter().chain(asked.iter().map(String::as_str)));
        let walked = answers(&run(root.path(), WALK, &arguments)).unwrap();
        let [Answer::Size { bytes, device, .. }, Answer::Size { .. }, Answer::Link, Answer::Absent] =
            walked[..]
        else {
            panic!("{walked:?}");
        };
        assert_eq!((bytes >> 20, device), (1, found.device));
    }

    #[test]
    fn a_walk_that_was_ended_has_no_size() {
        assert_eq!(
            answers("64 120\nlater\n"),
            Some(vec![Answer::Unfinished { seconds: 120 }, Answer::Later])
        );
        assert_eq!(answers("sh: du: not found\n"), None);
    }
}
