//! One sender's connection: frames in, to this thread or to a pool, and replies out.

use std::net::Shutdown;
use std::sync::{Arc, Condvar, Mutex, OnceLock, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use super::Target;
use super::link_rate::LinkRate;
use super::run::{Next, Runner};
use crate::error::{Error, Result};
use crate::net::{Link, LinkReader};
use crate::threads::{self, lock};
use crate::wire::{Frame, Header, Reply};

/// Time for the sender to read the last reply. Closing on unread input would discard it.
const FAREWELL: Duration = Duration::from_secs(2);

pub enum Ending {
    Closed,
    Sealed,
}

struct Session<'a> {
    target: &'a Target,
    link: &'a Link,
    close_port: &'a (dyn Fn() -> Result<()> + Sync),
    failure: OnceLock<Error>,
    /// Frames that no worker holds. Their fixed number bounds memory, and holds the sender back.
    spare: Mutex<Vec<Frame>>,
    returned: Condvar,
    frames: usize,
}

/// Nothing more is written once this returns.
pub fn serve(
    target: &Target,
    link: &Arc<Link>,
    close_port: &(dyn Fn() -> Result<()> + Sync),
) -> Result<Ending> {
    let workers = threads::count();
    let frames = workers + 2;
    let spare = Mutex::new((0..frames).map(|_| Frame::default()).collect());
    let session = Session {
        target,
        link,
        close_port,
        failure: OnceLock::new(),
        spare,
        returned: Condvar::new(),
        frames,
    };
    let mut input = link.reader();
    let (queue, queued) = mpsc::channel();
    let queued = Mutex::new(queued);
    let ending = thread::scope(|scope| {
        for _ in 0..workers {
            scope.spawn(|| session.work(&queued));
        }
        session.read(&mut input, queue).map_err(|error| session.fail(error))
    });
    if !matches!(ending, Ok(Ending::Closed)) || session.failure.get().is_some() {
        link.shut_down(Shutdown::Write);
        let started = Instant::now();
        let mut unwanted = vec![0; 64 << 10];
        while started.elapsed() < FAREWELL
            && std::io::Read::read(&mut input, &mut unwanted).is_ok_and(|len| len > 0)
        {}
    }
    match (ending, session.failure.into_inner()) {
        (Ok(Ending::Sealed), _) => Ok(Ending::Sealed),
        (_, Some(error)) => Err(error),
        _ => Ok(Ending::Closed),
    }
}

impl Session<'_> {
    fn read(&self, input: &mut LinkReader, queue: mpsc::Sender<Frame>) -> Result<Ending> {
        let answer = |reply: &Reply| self.reply(reply);
        let mut runner = Runner::new(self.target, &answer);
        let mut link_rate = LinkRate::default();
        while let Some(header) = Header::read(input)? {
            let mut frame = self.wait_for_spare(1)?.pop().expect("waited for one");
            let started = Instant::now();
            frame.fill(header, input)?;
            frame.files = input.take_files(header.files.into())?;
            if let Some(rate) = link_rate.note(header.len, started.elapsed()) {
                self.reply(&Reply::LinkRate(rate))?;
            }
            if header.concurrent {
                queue.send(frame).expect("the workers outlive the queue");
                continue;
            }
            drop(self.wait_for_spare(self.frames - 1)?);
            if runner.run(&mut frame)? == Next::Seal {
                (self.close_port)()?;
                // The seal holds whether or not the sender hears of it.
                let _ = self.reply(&Reply::Sealed);
                return Ok(Ending::Sealed);
            }
            lock(&self.spare).push(frame);
        }
        Ok(Ending::Closed)
    }

    fn wait_for_spare(&self, count: usize) -> Result<std::sync::MutexGuard<'_, Vec<Frame>>> {
        let spare = self.returned.wait_while(lock(&self.spare), |spare| spare.len() < count);
        self.failure.get().cloned().map_or(Ok(spare.expect("a worker panicked")), Err)
    }

    fn work(&self, queued: &Mutex<mpsc::Receiver<Frame>>) {
        let answer = |reply: &Reply| self.reply(reply);
        let mut runner = Runner::new(self.target, &answer);
        let next = || lock(queued).recv();
        while let Ok(mut frame) = next() {
            if self.failure.get().is_none()
                && let Err(error) = runner.run(&mut frame)
            {
                self.fail(error);
            }
            lock(&self.spare).push(frame);
            self.returned.notify_one();
        }
    }

    fn reply(&self, reply: &Reply) -> Result<()> {
        let payload = reply.encode();
        self.link.send(Header { len: payload.len(), ..Header::default() }, &payload)
    }

    /// Tells the sender of the first failure, if it is still there to hear.
    fn fail(&self, error: Error) {
        if self.failure.set(error.clone()).is_ok() {
            if error.kind == crate::events::FailureKind::ConnectionLost {
                return self.link.shut_down(Shutdown::Both);
            }
            let _ = self.reply(&Reply::Failed { kind: error.kind, message: error.message });
            self.link.shut_down(Shutdown::Write);
        }
    }
}
