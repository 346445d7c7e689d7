//! restic's sealed form of a blob or a file: a nonce, the encrypted bytes, and their tag.

use aes256ctr_poly1305aes::{
    Aes256CtrPoly1305Aes, Key,
    aead::{Aead, AeadInPlace},
};
use ring::rand::SystemRandom;
use rustic_core::repofile::MasterKey;
use serde::{Serialize, de::DeserializeOwned};

const NONCE_BYTES: usize = 16;
/// A file that begins with this byte goes on as zstd. Any other is plain JSON.
const COMPRESSED: u8 = 2;

pub(super) struct Cipher(Aes256CtrPoly1305Aes);

impl Cipher {
    pub(super) fn new(MasterKey { encrypt, mac }: &MasterKey) -> Self {
        Self(Aes256CtrPoly1305Aes::new(Key::from_slice(&[&encrypt[..], &mac.k, &mac.r].concat())))
    }

    pub(super) fn seal(&self, plain: &[u8]) -> Vec<u8> {
        let nonce = ring::rand::generate::<[u8; NONCE_BYTES]>(&SystemRandom::new());
        let nonce = nonce.expect("the system has a source of randomness").expose();
        let mut sealed = Vec::with_capacity(plain.len() + 2 * NONCE_BYTES);
        sealed.extend(nonce);
        sealed.extend_from_slice(plain);
        let tag = self.0.encrypt_in_place_detached(&nonce.into(), &[], &mut sealed[NONCE_BYTES..]);
        sealed.extend(tag.expect("any length can be encrypted"));
        sealed
    }

    /// Gives nothing if any byte has been changed.
    pub(super) fn open(&self, sealed: &[u8]) -> Option<Vec<u8>> {
        let (nonce, rest) = sealed.split_first_chunk::<NONCE_BYTES>()?;
        self.0.decrypt(nonce.into(), rest).ok()
    }

    pub(super) fn seal_json(&self, value: &impl Serialize) -> Vec<u8> {
        let text = serde_json::to_vec(value).expect("plain data can be encoded");
        self.seal(&[vec![COMPRESSED], compress(&text)].concat())
    }

    pub(super) fn open_json<T: DeserializeOwned>(&self, sealed: &[u8]) -> Option<T> {
        match &self.open(sealed)?[..] {
            [COMPRESSED, rest @ ..] => serde_json::from_slice(&zstd::decode_all(rest).ok()?).ok(),
            text => serde_json::from_slice(text).ok(),
        }
    }
}

pub(super) fn compress(plain: &[u8]) -> Vec<u8> {
    zstd::bulk::compress(plain, zstd::DEFAULT_COMPRESSION_LEVEL).expect("memory can be compressed")
}
