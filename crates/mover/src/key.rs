//! The secret that the two ends of one move share.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use ring::rand::{SecureRandom, SystemRandom};

use crate::error::{Context, Error, Result};

const MIN_CHARACTERS: usize = 32;
const MAX_FILE_BYTES: u64 = 4096;

#[derive(Clone)]
pub struct Key(Vec<u8>);

impl Key {
    /// The text of a new key.
    pub fn generate() -> Result<String> {
        Ok(random::<32>()?.iter().map(|byte| format!("{byte:02x}")).collect())
    }

    pub fn read(path: &Path) -> Result<Self> {
        let mut text = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut text))
            .doing(|| format!("read the key file {path:?}"))?;
        Self::parse(&text).ok_or_else(|| {
            Error::other(format!("{path:?} holds no key; make one with `drover-mover keygen`"))
        })
    }

    pub fn parse(text: &[u8]) -> Option<Self> {
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        Some(text.trim_ascii()).filter(|text| text.len() >= MIN_CHARACTERS).map(|text| Self(text.to_vec()))
    }

    /// Another key for each epoch of a standby, so that an earlier epoch's sender is a stranger.
    pub fn for_epoch(&self, epoch: u32) -> Self {
        Self([&self.0[..], b"/", &epoch.to_be_bytes()].concat())
    }

    /// An independent secret for each purpose.
    pub(crate) fn derive(&self, purpose: &str) -> [u8; 32] {
        blake3::derive_key(purpose, &self.0)
    }
}

pub(crate) fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    SystemRandom::new()
        .fill(&mut bytes)
        .map_err(|_| Error::other("cannot get random bytes from the kernel"))?;
    Ok(bytes)
}
