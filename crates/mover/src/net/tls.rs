//! Mutual TLS 1.3 with raw public keys. Both key pairs are derived from the shared key, so there are
//! no certificates, names or expiry dates, and a wrong clock does no harm.

use std::sync::Arc;

use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use rustls::client::AlwaysResolvesClientRawPublicKeys;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::CryptoProvider;
use rustls::crypto::ring::{cipher_suite, sign};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName, UnixTime};
use rustls::server::AlwaysResolvesServerRawPublicKeys;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::sign::CertifiedKey;
use rustls::{
    CertificateError, ClientConfig, ClientConnection, Connection, DigitallySignedStruct, DistinguishedName,
    Error, ServerConfig, ServerConnection, SignatureScheme,
};

use crate::Key;

const SENDER: &str = "drover-mover 1 sender identity";
const RECEIVER: &str = "drover-mover 1 receiver identity";
/// The DER that precedes an Ed25519 seed, and an Ed25519 public key (RFC 8410).
const PKCS8_PREFIX: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";
const SPKI_PREFIX: &[u8] = b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00";

pub fn client(key: &Key) -> Result<Connection, Error> {
    client_as(identity(key, SENDER)?, key)
}

fn client_as(identity: Arc<CertifiedKey>, key: &Key) -> Result<Connection, Error> {
    let mut config = ClientConfig::builder_with_provider(provider())
        .with_protocol_versions(&[&rustls::version::TLS13])?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Pinned::new(key, RECEIVER)))
        .with_client_cert_resolver(Arc::new(AlwaysResolvesClientRawPublicKeys::new(identity)));
    config.resumption = rustls::client::Resumption::disabled();
    let name = ServerName::try_from("drover-mover").expect("a valid name");
    Ok(ClientConnection::new(Arc::new(config), name)?.into())
}

#[derive(Clone)]
pub struct Acceptor(Arc<ServerConfig>);

impl Acceptor {
    pub fn new(key: &Key) -> Result<Self, Error> {
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_protocol_versions(&[&rustls::version::TLS13])?
            .with_client_cert_verifier(Arc::new(Pinned::new(key, SENDER)))
            .with_cert_resolver(Arc::new(AlwaysResolvesServerRawPublicKeys::new(identity(key, RECEIVER)?)));
        config.send_tls13_tickets = 0;
        Ok(Self(Arc::new(config)))
    }

    pub fn connection(&self) -> Result<Connection, Error> {
        Ok(ServerConnection::new(self.0.clone())?.into())
    }
}

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but keeps this binary small")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(CryptoProvider {
        cipher_suites: vec![cipher_suite::TLS13_AES_128_GCM_SHA256],
        ..rustls::crypto::ring::default_provider()
    })
}

fn identity(key: &Key, role: &str) -> Result<Arc<CertifiedKey>, Error> {
    let private = PrivatePkcs8KeyDer::from([PKCS8_PREFIX, &key.derive(role)].concat());
    let public = CertificateDer::from(Pinned::new(key, role).spki);
    Ok(Arc::new(CertifiedKey::new(vec![public], sign::any_eddsa_type(&private)?)))
}

/// Accepts exactly one public key.
#[derive(Debug)]
struct Pinned {
    spki: Vec<u8>,
}

impl Pinned {
    fn new(key: &Key, role: &str) -> Self {
        let pair = Ed25519KeyPair::from_seed_unchecked(&key.derive(role)).expect("any 32 bytes are a seed");
        Self { spki: [SPKI_PREFIX, pair.public_key().as_ref()].concat() }
    }

    fn check_key(&self, presented: &[u8]) -> Result<(), Error> {
        if presented == self.spki {
            Ok(())
        } else {
            Err(CertificateError::ApplicationVerificationFailure.into())
        }
    }

    fn check_signature(&self, message: &[u8], signed: &DigitallySignedStruct) -> Signed {
        UnparsedPublicKey::new(&ED25519, &self.spki[SPKI_PREFIX.len()..])
            .verify(message, signed.signature())
            .map(|()| HandshakeSignatureValid::assertion())
            .map_err(|_| CertificateError::BadSignature.into())
    }
}

type Signed = Result<HandshakeSignatureValid, Error>;

/// The methods that rustls's two verifier traits have in common.
macro_rules! verify_signatures {
    () => {
        fn verify_tls12_signature(&self, _: &[u8], _: &CertificateDer, _: &DigitallySignedStruct) -> Signed {
            Err(Error::General("TLS 1.2 is not offered".into()))
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            _: &CertificateDer,
            by: &DigitallySignedStruct,
        ) -> Signed {
            self.check_signature(message, by)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            vec![SignatureScheme::ED25519]
        }

        fn requires_raw_public_keys(&self) -> bool {
            true
        }
    };
}

impl ServerCertVerifier for Pinned {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.check_key(presented).map(|()| ServerCertVerified::assertion())
    }

    verify_signatures!();
}

impl ClientCertVerifier for Pinned {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        presented: &CertificateDer,
        _: &[CertificateDer],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        self.check_key(presented).map(|()| ClientCertVerified::assertion())
    }

    verify_signatures!();
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A real sender with another key gives up first, so only this reaches the receiver's own check.
    #[test]
    fn the_receiver_admits_only_the_holder_of_the_senders_key() {
        let [key, other] = [b'a', b'b'].map(|letter| Key::parse(&[letter; 64]).unwrap());
        let handshake = |identity| {
            let mut ends = [client_as(identity, &key)?, Acceptor::new(&key)?.connection()?];
            while ends.iter().any(|end| end.is_handshaking()) {
                let mut flight = Vec::new();
                ends[0].write_tls(&mut flight).unwrap();
                ends[1].read_tls(&mut &flight[..]).unwrap();
                ends[1].process_new_packets()?;
                ends.reverse();
            }
            Ok::<_, Error>(())
        };
        let (sender, stranger) = (identity(&key, SENDER).unwrap(), identity(&other, SENDER).unwrap());
        let borrowed = Arc::new(CertifiedKey::new(sender.cert.clone(), stranger.key.clone()));
        assert_eq!(handshake(sender), Ok(()));
        assert_eq!(handshake(borrowed), Err(CertificateError::BadSignature.into()));
        for wrong in [stranger, identity(&key, RECEIVER).unwrap()] {
            assert_eq!(handshake(wrong), Err(CertificateError::ApplicationVerificationFailure.into()));
        }
    }
}
