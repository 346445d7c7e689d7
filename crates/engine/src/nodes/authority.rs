//! The hash by which a `K10` token pins the cluster's certificate authority. An agent computes the same
//! over what the server sends it, and refuses to join if the two differ.

use drover_model::{Problem, Reason, Timestamp};
use ring::digest::{SHA256, digest};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use x509_parser::{certificate::X509Certificate, extensions::ParsedExtension, time::ASN1Time};

use crate::Result;

const LONGEST_CHAIN: usize = 10;

/// Hashes a CA bundle as k3s does. If its first certificate chains to a root in the bundle, the hash covers
/// that root's DER; otherwise it covers the bundle's bytes.
pub(super) fn hash(bundle: &[u8], now: Timestamp) -> Result<String> {
    let unreadable = || {
        let message = "The ConfigMap kube-system/kube-root-ca.crt holds no readable certificate.";
        Problem::new(Reason::ApiError, message, "Make the token on a server, with `k3s token create`.")
    };
    let encoded =
        CertificateDer::pem_slice_iter(bundle).collect::<Result<Vec<_>, _>>().map_err(|_| unreadable())?;
    let parsed = encoded.iter().map(|der| x509_parser::parse_x509_certificate(der).map(|(_, it)| it));
    let certificates = parsed.collect::<Result<Vec<_>, _>>().map_err(|_| unreadable())?;
    let (first, others) = certificates.split_first().ok_or_else(unreadable)?;
    let now = ASN1Time::from_timestamp(now.as_second()).map_err(|_| unreadable())?;
    let covered = root_of(first, others, now, LONGEST_CHAIN).map_or(bundle, |root| &encoded[root + 1]);
    Ok(digest(&SHA256, covered).as_ref().iter().map(|byte| format!("{byte:02x}")).collect())
}

/// Returns the index in `others` of the root that `child` chains to. As in Go's verifier, a direct root is
/// preferred to a path through an intermediate.
fn root_of(
    child: &X509Certificate,
    others: &[X509Certificate],
    now: ASN1Time,
    steps: usize,
) -> Option<usize> {
    if steps == 0 || !child.validity().is_valid_at(now) {
        return None;
    }
    let has_signed = |parent: &X509Certificate| {
        let is_authority = parent.is_ca() && parent.validity().is_valid_at(now);
        is_authority
            && parent.subject() == child.issuer()
            && child.verify_signature(Some(parent.public_key())).is_ok()
    };
    others.iter().position(|parent| is_root(parent) && has_signed(parent)).or_else(|| {
        let mut parents = others.iter().filter(|parent| *parent != child && has_signed(parent));
        parents.find_map(|parent| root_of(parent, others, now, steps - 1))
    })
}

/// Whether a certificate is a root. Like k3s, this looks only at the key identifiers.
fn is_root(certificate: &X509Certificate) -> bool {
    let (mut own, mut signers) = (None, None);
    for extension in certificate.extensions() {
        match extension.parsed_extension() {
            ParsedExtension::SubjectKeyIdentifier(id) => own = Some(id),
            ParsedExtension::AuthorityKeyIdentifier(authority) => signers = authority.key_identifier.as_ref(),
            _ => {}
        }
    }
    signers.is_none() || signers == own
}

#[cfg(test)]
mod tests {
    use super::*;

    // `root` signed `intermediate`, which signed `server`. `namesake` has the root's name and another key.
    // The expected hashes are those of `sha256sum`, and of `openssl x509 -outform der | sha256sum`.
    const SERVER: &str = include_str!("../../testdata/server.crt");
    const INTERMEDIATE: &str = include_str!("../../testdata/intermediate.crt");
    const ROOT: &str = include_str!("../../testdata/root.crt");
    const NAMESAKE: &str = include_str!("../../testdata/namesake.crt");
    const ROOT_DER: &str = "b33990684b222717516b1909dbd186a84b7215496a16d829efebd9cb8b4ba63d";

    fn hash_in(year: u32, parts: &[&str]) -> String {
        hash(parts.concat().as_bytes(), format!("{year}-01-01T00:00:00Z").parse().unwrap()).unwrap()
    }

    #[test]
    fn one_certificate_is_hashed_as_its_very_bytes() {
        assert_eq!(
            hash_in(2030, &[ROOT]),
            "20bc6f09d4502d9ed554618bfde273353c5ff1d618fc70acc5c342af07210363"
        );
        assert_ne!(hash_in(2030, &[ROOT.trim_end()]), hash_in(2030, &[ROOT]));
    }

    #[test]
    fn a_chain_is_hashed_as_the_root_that_signed_it_wherever_that_stands() {
        assert_eq!(hash_in(2030, &[SERVER, INTERMEDIATE, ROOT]), ROOT_DER);
        assert_eq!(hash_in(2030, &[SERVER, NAMESAKE, ROOT, INTERMEDIATE]), ROOT_DER);
    }

    #[test]
    fn a_broken_or_expired_chain_falls_back_to_the_bytes() {
        assert_eq!(
            hash_in(2030, &[SERVER, INTERMEDIATE, NAMESAKE]),
            "b7b2675e869e6b1bf6bd240274b41c0aa6e62e52f31b14c962de2855d3441660"
        );
        assert_eq!(
            hash_in(2200, &[SERVER, INTERMEDIATE, ROOT]),
            "04bac49bad58b4e29a5a921058866e6ae71baf40c706ba865d02c9724045cc1d"
        );
    }

    #[test]
    fn a_bundle_without_a_certificate_pins_nothing() {
        assert!(hash(b"", Timestamp::UNIX_EPOCH).is_err());
    }
}
