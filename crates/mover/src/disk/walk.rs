//! Lists and examines a tree on all cores.

use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, Condvar, Mutex};

use rustix::fs::{OFlags, RawDir};

use super::{Root, Stat, join, open_for_reading, vanished};
use crate::error::{Context, Result};
use crate::threads::{self, lock};

/// About a thousand names.
const LISTING_BYTES: usize = 32 << 10;

pub struct Found<T> {
    pub name: Box<[u8]>,
    pub stat: Stat,
    /// Set by the visitor to have this folder walked, under that tag.
    pub descend: Option<T>,
}

pub struct Folder<T> {
    pub tag: T,
    pub path: Vec<u8>,
    fd: OwnedFd,
}

impl<T> Folder<T> {
    pub fn fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

enum Task<T> {
    Enter {
        parent: Arc<Folder<T>>,
        name: Box<[u8]>,
        tag: T,
    },
    /// Takes the next names from an open folder, so that threads can share a huge one.
    Continue(Arc<Folder<T>>),
}

struct Queue<T> {
    /// Last in, first out: open descriptors grow with the tree's depth, not its width.
    tasks: Vec<Task<T>>,
    busy: usize,
    failed: bool,
}

struct Walk<T, V> {
    queue: Mutex<Queue<T>>,
    changed: Condvar,
    visit: V,
}

/// Calls `visit` from many threads with some of a folder's entries at a time, parents before children.
/// What vanishes meanwhile is left out, and a name that is renamed meanwhile may come twice.
pub fn walk<T, V>(root: &Root, tag: T, visit: V) -> Result<()>
where
    T: Send + Sync,
    V: Fn(&Folder<T>, &mut [Found<T>]) -> Result<()> + Sync,
{
    let fd = open_for_reading(&root.fd, b".", OFlags::DIRECTORY).on("list", b"")?;
    let tasks = vec![Task::Continue(Arc::new(Folder { tag, path: Vec::new(), fd }))];
    let walk =
        Walk { queue: Mutex::new(Queue { tasks, busy: 0, failed: false }), changed: Condvar::new(), visit };
    threads::run(threads::count(), || {
        let mut buffer = vec![MaybeUninit::uninit(); LISTING_BYTES];
        while let Some(task) = walk.take() {
            let result = walk.perform(task, &mut buffer);
            let mut queue = lock(&walk.queue);
            queue.busy -= 1;
            queue.failed |= result.is_err();
            if queue.busy == 0 || queue.failed {
                walk.changed.notify_all();
            }
            result?;
        }
        Ok(())
    })
}

impl<T, V: Fn(&Folder<T>, &mut [Found<T>]) -> Result<()>> Walk<T, V> {
    fn take(&self) -> Option<Task<T>> {
        let waiting = |queue: &mut Queue<T>| queue.tasks.is_empty() && queue.busy > 0 && !queue.failed;
        let mut queue = self.changed.wait_while(lock(&self.queue), waiting).ok()?;
        let task = queue.tasks.pop().filter(|_| !queue.failed)?;
        queue.busy += 1;
        Some(task)
    }

    fn add(&self, tasks: impl IntoIterator<Item = Task<T>>) {
        let mut queue = lock(&self.queue);
        queue.tasks.extend(tasks);
        if !queue.tasks.is_empty() {
            self.changed.notify_all();
        }
    }

    fn perform(&self, task: Task<T>, buffer: &mut [MaybeUninit<u8>]) -> Result<()> {
        let folder = match task {
            Task::Continue(folder) => folder,
            Task::Enter { parent, name, tag } => {
                let path = join(&parent.path, &name);
                match vanished(open_for_reading(&parent.fd, &name, OFlags::DIRECTORY)).on("list", &path)? {
                    Some(fd) => Arc::new(Folder { tag, path, fd }),
                    None => return Ok(()),
                }
            }
        };
        let Some(names) = next_names(&folder, buffer)? else { return Ok(()) };
        self.add([Task::Continue(folder.clone())]);

        let mut found = Vec::with_capacity(names.len());
        for (_, name) in names {
            match vanished(Stat::at(&folder.fd, &name)) {
                Ok(stat) => found.extend(stat.map(|stat| Found { name, stat, descend: None })),
                Err(cause) => return Err(cause).on("examine", &join(&folder.path, &name)),
            }
        }
        (self.visit)(&folder, &mut found)?;
        self.add(found.into_iter().filter_map(|Found { name, descend, .. }| {
            descend.map(|tag| Task::Enter { parent: folder.clone(), name, tag })
        }));
        Ok(())
    }
}

type Names = Vec<(u64, Box<[u8]>)>;

/// One system call's worth of names in inode order, which is kind to a cold disk. `None` at the end.
fn next_names<T>(folder: &Folder<T>, buffer: &mut [MaybeUninit<u8>]) -> Result<Option<Names>> {
    let mut listing = RawDir::new(&folder.fd, buffer);
    let mut names = Names::new();
    loop {
        let Some(entry) = listing.next() else { return Ok(None) };
        let Some(entry) = vanished(entry).on("list", &folder.path)? else { return Ok(None) };
        let name = entry.file_name().to_bytes();
        if name != b"." && name != b".." {
            names.push((entry.ino(), name.into()));
        }
        if listing.is_buffer_empty() {
            names.sort_unstable_by_key(|(inode, _)| *inode);
            return Ok(Some(names));
        }
    }
}
