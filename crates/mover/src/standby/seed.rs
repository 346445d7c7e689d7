//! Fills a new standby's folder from an older copy on the same machine, so that only changes cross the network.

use std::path::Path;
use std::thread;

use crate::error::Result;
use crate::events::Request;
use crate::receive::{Guards, Receiver};
use crate::send::{Sender, Settings, Status};
use crate::{Key, Volume};

/// After a failure the folder may still be written to, so the process must end.
pub fn copy(seed: &Path, dir: &Path, socket: &Path, key: &Key) -> Result<()> {
    let to = format!("unix:{}", socket.display());
    let receiver = Receiver::bind(&Volume::Folder(dir.into()), &to, key, Guards::default())?;
    let receiving = thread::spawn(|| receiver.serve(drop));
    let (source, key) = (Volume::Folder(seed.into()), key.clone());
    let settings =
        Settings { source, to, key, limit: 0, allow_empty: true, mounted: false, track_writes: false };
    Sender::new(settings).serve(&Request { seal: true, ..Request::default() }, &Status::default())?;
    receiving.join().expect("the receiver panicked");
    Ok(())
}
