//! Thaws what a pause has frozen, if that dies or overstays its time. It runs in a pod of its own.

use std::fs::{self, Permissions};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::freezer::Freezer;
use crate::error::{Context, Result};
use crate::sys;
use crate::threads::lock;

/// The pause itself thaws on time, and the guard this much later.
const GRACE: Duration = Duration::from_millis(100);
/// A pause that has stalled may yet freeze, so the guard thaws this often until it has gone.
const REPEAT: Duration = Duration::from_millis(100);
const SOCKET_PREFIX: &str = "thaw-";

/// What a pause tells the guard, on one line, before it freezes. Any byte after that says that it has thawed.
#[derive(Serialize, Deserialize)]
pub struct Charge {
    pub freezers: Vec<Freezer>,
    pub budget: Duration,
}

pub fn guard(socket: &Path) -> Result<()> {
    remove_dead_sockets(socket.parent().unwrap_or(socket));
    let listening = || format!("listen on {socket:?}");
    let listener = UnixListener::bind(socket).doing(listening)?;
    fs::set_permissions(socket, Permissions::from_mode(0o600)).doing(listening)?;
    let pauses = Mutex::new(0);
    thread::scope(|scope| {
        for pause in listener.incoming().flatten() {
            scope.spawn(|| watch(pause, &pauses));
        }
    });
    Ok(())
}

fn watch(mut pause: UnixStream, pauses: &Mutex<usize>) -> io::Result<()> {
    let mut line = String::new();
    BufReader::new(&pause).read_line(&mut line)?;
    let Charge { freezers, budget } = serde_json::from_str(&line)?;
    count(pauses, 1);
    let _ = pause.write_all(b"\n");
    let mut patience = budget + GRACE;
    loop {
        let heard = pause.set_read_timeout(Some(patience)).and_then(|()| pause.read(&mut [0]));
        if !matches!(heard, Ok(1)) {
            freezers.iter().for_each(Freezer::thaw);
        }
        if !heard.is_err_and(|cause| is_timeout(&cause)) {
            break;
        }
        patience = REPEAT;
    }
    count(pauses, -1);
    Ok(())
}

fn is_timeout(cause: &io::Error) -> bool {
    matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted)
}

/// The guard outlasts SIGTERM while anything may be frozen, since both pods are deleted together.
fn count(pauses: &Mutex<usize>, change: isize) {
    let mut pauses = lock(pauses);
    *pauses = pauses.saturating_add_signed(change);
    if *pauses > 0 { sys::ignore_termination() } else { sys::prepare_process() }
}

/// A guard is ended by a signal, and leaves its socket on the node.
fn remove_dead_sockets(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let is_dead =
            || UnixStream::connect(entry.path()).is_err_and(|it| it.kind() == ErrorKind::ConnectionRefused);
        if entry.file_name().to_string_lossy().starts_with(SOCKET_PREFIX) && is_dead() {
            let _ = fs::remove_file(entry.path());
        }
    }
}
