//! One error type: a kind for programs, and a line for people.

use std::{fmt, io};

use crate::events::{Failure, FailureKind};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug)]
pub struct Error {
    pub kind: FailureKind,
    pub message: String,
}

impl Error {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub fn other(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Other, message)
    }

    pub(crate) fn protocol(fault: impl fmt::Display) -> Self {
        Self::other(format!("the peer broke the protocol: {fault}"))
    }

    pub(crate) fn preempted() -> Self {
        Self::new(FailureKind::Preempted, "the pass gave way to a seal or a hand-over")
    }

    pub fn into_failure(self, id: Option<String>) -> Failure {
        Failure { id, kind: self.kind, message: self.message }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

pub(crate) trait Context<T> {
    /// Names what was being done, as the words that follow "cannot".
    fn doing(self, action: impl FnOnce() -> String) -> Result<T>;

    /// The same for an action on a path inside the folder.
    fn on(self, action: &str, path: &[u8]) -> Result<T>
    where
        Self: Sized,
    {
        self.doing(|| format!("{action} {}", quote(path)))
    }
}

impl<T, E: Into<io::Error>> Context<T> for Result<T, E> {
    fn doing(self, action: impl FnOnce() -> String) -> Result<T> {
        self.map_err(|cause| {
            let cause = cause.into();
            let message = format!("cannot {}: {cause}", action());
            match cause.kind() {
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Error::new(
                    FailureKind::DiskFull,
                    format!("{message}; the disk is full, so free some space and try again"),
                ),
                _ => Error::other(message),
            }
        })
    }
}

/// Any path as one line of readable length.
pub(crate) fn quote(path: &[u8]) -> String {
    const END: usize = 150;
    let shown = match path.len() {
        0 => b".".to_vec(),
        len if len > 2 * END => [&path[..END], b"...", &path[len - END..]].concat(),
        _ => path.to_vec(),
    };
    format!("{:?}", <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(&shown))
}
