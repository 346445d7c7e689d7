//! Pauses pods through the cgroup freezer, for no longer than a budget.
//!
//! Two processes, in two pods, each hold a socket to the other. Whichever is left thaws.

mod drain;
mod freezer;
mod guard;
mod write_check;

use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use rustix::io::Errno;

pub(crate) use self::freezer::Freezer;
use self::guard::Charge;
pub use self::guard::guard;
pub(crate) use self::write_check::WriteCheck;
use crate::control::print;
use crate::error::{Context, Error, Result};
use crate::events::{Event, Thawed};

const GUARD_PATIENCE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_micros(500);

#[derive(PartialEq)]
enum Signal {
    Line,
    HungUp,
    GuardGone,
}

/// Freezes at the first line on stdin, and thaws at the second.
pub fn pause(cgroups: &Path, pods: &[String], guard: &Path, budget: Duration) -> Result<()> {
    let freezers = Freezer::of_pods(cgroups, pods)?;
    let guard = reach(guard)?;
    let (signal, signals) = mpsc::channel();
    let of_input = signal.clone();
    thread::spawn(move || {
        let lines = io::stdin().lines().map_while(io::Result::ok).map(|_| Signal::Line);
        lines.chain([Signal::HungUp]).try_for_each(|each| of_input.send(each))
    });
    print(&Event::Attached);
    if signals.recv() != Ok(Signal::Line) {
        return Ok(());
    }
    let thawed = freeze(&freezers, guard, budget, (signal, signals), || print(&Event::Frozen))?;
    print(&Event::Thawed(thawed));
    Ok(())
}

/// Runs `work` while the pods are frozen. They thaw on time whatever it does, and `overrun` then tells it to stop.
/// It does not run if they cannot be frozen.
pub(crate) fn during<T: Send>(
    freezers: &[Freezer],
    guard: &Path,
    budget: Duration,
    work: impl FnOnce() -> T + Send,
    overrun: impl FnOnce(),
) -> Result<(Thawed, Option<T>)> {
    let (signal, signals) = mpsc::channel();
    let (done, guard) = (signal.clone(), reach(guard)?);
    thread::scope(|scope| {
        let mut working = None;
        let start = || working = Some(scope.spawn(move || (work(), done.send(Signal::Line)).0));
        let thawed = freeze(freezers, guard, budget, (signal, signals), start)?;
        if thawed.fault.is_some() {
            overrun();
        }
        Ok((thawed, working.map(|working| working.join().expect("the work panicked"))))
    })
}

/// Freezes, calls `on_frozen`, and thaws at the next signal or at the deadline.
fn freeze(
    freezers: &[Freezer],
    mut guard: UnixStream,
    budget: Duration,
    (signal, signals): (Sender<Signal>, Receiver<Signal>),
    on_frozen: impl FnOnce(),
) -> Result<Thawed> {
    let _turns = freezers.iter().map(Freezer::await_turn).collect::<Result<Vec<_>>>()?;
    if !freezers.iter().all(Freezer::is_thawed) {
        return Err(Error::other("a pod has gone, or something else has frozen it"));
    }
    let mut heard =
        charge(&guard, &Charge { freezers: freezers.into(), budget }).doing(|| "arm the guard".into())?;
    thread::spawn(move || drop((heard.read(&mut [0]), signal.send(Signal::GuardGone))));
    // Closing it takes the kernel tens of milliseconds, so it outlasts the pause.
    let writes = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).doing(watching);
    let began = Instant::now();
    let held = writes
        .as_ref()
        .map_err(Clone::clone)
        .and_then(|it| hold(freezers, it, &signals, began + budget, on_frozen));
    freezers.iter().for_each(Freezer::thaw);
    let seconds = began.elapsed().as_secs_f64();
    let _ = guard.write_all(b"\n");
    Ok(Thawed { seconds, fault: held.err().map(|error| error.message) })
}

/// The guard's pod may still be starting.
fn reach(socket: &Path) -> Result<UnixStream> {
    let began = Instant::now();
    loop {
        match UnixStream::connect(socket) {
            Err(_) if began.elapsed() < GUARD_PATIENCE => sleep(Duration::from_millis(20)),
            connected => return connected.doing(|| "reach the pod that guards the pause".into()),
        }
    }
}

/// Returns, once the guard has agreed, a handle on which its end can be heard.
fn charge(mut guard: &UnixStream, charge: &Charge) -> io::Result<UnixStream> {
    guard.write_all(format!("{}\n", serde_json::json!(charge)).as_bytes())?;
    guard.set_read_timeout(Some(charge.budget))?;
    guard.read_exact(&mut [0])?;
    guard.set_read_timeout(None)?;
    guard.try_clone()
}

/// Freezes, and succeeds if all stay frozen until the next line comes in time.
fn hold(
    freezers: &[Freezer],
    writes: &OwnedFd,
    signals: &Receiver<Signal>,
    deadline: Instant,
    on_frozen: impl FnOnce(),
) -> Result<()> {
    let next = |longest: Duration| {
        signals.recv_timeout(deadline.saturating_duration_since(Instant::now()).min(longest))
    };
    // Version 1 can miss a process that forks meanwhile, and catches it when it is told again.
    while !freezers.iter().all(Freezer::is_frozen) {
        freezers.iter().try_for_each(Freezer::freeze)?;
        if next(POLL) != Err(RecvTimeoutError::Timeout) || Instant::now() >= deadline {
            return Err(Error::other("a process was still in a system call when the time was up"));
        }
    }
    // The descriptor becomes readable once anyone writes to a freezer.
    for freezer in freezers {
        inotify::add_watch(writes, freezer.control(), WatchFlags::MODIFY).doing(watching)?;
    }
    let is_frozen = || freezers.iter().all(Freezer::is_frozen);
    let was_frozen = is_frozen();
    on_frozen();
    let fault = match next(Duration::MAX) {
        Ok(Signal::Line) if Instant::now() < deadline => {
            let is_untouched = rustix::io::read(writes, &mut [0; 1024]) == Err(Errno::AGAIN);
            if was_frozen && is_untouched && is_frozen() {
                return Ok(());
            }
            "something else thawed a pod meanwhile"
        }
        Ok(Signal::GuardGone) => "the pod that guards the pause has ended",
        Ok(Signal::HungUp) => "the engine has hung up",
        Ok(Signal::Line) | Err(_) => "the time was up before all changes had been read",
    };
    Err(Error::other(fault))
}

fn watching() -> String {
    "watch the freezer".into()
}
