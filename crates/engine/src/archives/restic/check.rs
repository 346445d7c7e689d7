//! Checks that a repository has all of an archive.

use std::sync::Mutex;

use drover_model::archive::Receipt;

use super::{Repository, files::id_of, index::Index, reader::Reader};
use crate::{Result, access::lock};

const READERS: usize = 3;

pub(in crate::archives) enum Depth {
    /// Every blob is in the index, in a pack of the right size. A pack that was damaged before is read again.
    Present,
    /// Besides, each pack is read and hashed, unless this earlier archive has it too.
    NewSince(Option<Box<Receipt>>),
    /// Every pack is read, and each of its blobs is decrypted and hashed.
    Whole,
}

impl Repository {
    /// It blocks. `on_read` is given the length of each pack.
    pub(in crate::archives) fn check(
        &self,
        receipt: &Receipt,
        depth: &Depth,
        on_read: impl Fn(u64) + Sync,
    ) -> Result<()> {
        let index = Index::load(self)?;
        let reader = Reader::new(self, &index, receipt);
        let mut to_read = reader.needed_packs()?;
        let known = match depth {
            Depth::Present => to_read.clone(),
            Depth::NewSince(Some(earlier)) => {
                Reader::new(self, &index, earlier).needed_packs().unwrap_or_default()
            }
            Depth::NewSince(None) | Depth::Whole => Vec::new(),
        };
        for (pack, is_known) in known.into_iter().enumerate() {
            to_read[pack] &= !is_known || index.is_suspect[pack];
        }
        let mut blobs = vec![Vec::new(); index.packs.len()];
        if let Depth::Whole = depth {
            index.blobs.iter().for_each(|blob| blobs[blob.pack as usize].push(blob));
        }
        let packs = Mutex::new((0..index.packs.len()).filter(|pack| to_read[*pack]));
        let next = || lock(&packs).next();
        let read_packs = || {
            while let Some(pack) = next() {
                let id = &index.packs[pack];
                let bytes = self.files.read_back(id)?.filter(|bytes| id_of(bytes) == *id);
                if bytes.is_none() != index.is_suspect[pack] {
                    self.set_suspect(id, bytes.is_none());
                }
                let bytes = bytes.ok_or_else(|| reader.lost(pack as u32))?;
                blobs[pack].iter().try_for_each(|blob| reader.open(blob, &bytes, 0).map(drop))?;
                on_read(bytes.len() as u64);
            }
            Ok(())
        };
        let read_or_stop_all = || read_packs().inspect_err(|_| lock(&packs).by_ref().for_each(drop));
        std::thread::scope(|scope| {
            let readers = [(); READERS].map(|()| scope.spawn(read_or_stop_all));
            readers.into_iter().try_for_each(|each| each.join().expect("a reader panicked"))
        })
    }
}
