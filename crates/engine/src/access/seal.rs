//! Encrypts a member's token under their sign-in's key, which only their browser keeps.

use ring::{
    aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce},
    hkdf::{HKDF_SHA256, Salt},
};

/// Encrypts `token`. The nonce is fixed, so each key must encrypt only one token.
pub(super) fn seal(key: &str, token: &str) -> Vec<u8> {
    let mut sealed = token.as_bytes().to_vec();
    cipher(key)
        .seal_in_place_append_tag(nonce(), Aad::empty(), &mut sealed)
        .expect("a token is short enough");
    sealed
}

pub(super) fn unseal(key: &str, mut sealed: Vec<u8>) -> Option<String> {
    let token = cipher(key).open_in_place(nonce(), Aad::empty(), &mut sealed).ok()?;
    String::from_utf8(token.to_vec()).ok()
}

fn cipher(key: &str) -> LessSafeKey {
    let secret = Salt::new(HKDF_SHA256, b"drover sign-in").extract(key.as_bytes());
    LessSafeKey::new(secret.expand(&[], &CHACHA20_POLY1305).expect("one key is short enough").into())
}

fn nonce() -> Nonce {
    Nonce::assume_unique_for_key([0; NONCE_LEN])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_its_own_key_opens_a_token() {
        let sealed = seal("key", "the token");
        assert!(!String::from_utf8_lossy(&sealed).contains("token"));
        assert_eq!(unseal("key", sealed.clone()).as_deref(), Some("the token"));
        assert_eq!(unseal("another", sealed), None);
    }
}
