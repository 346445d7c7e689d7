//! The cluster's one certificate authority, and the credentials that it signs.

use std::path::{Path, PathBuf};

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer,
    KeyPair, KeyUsagePurpose,
};
use serde_json::json;

use crate::state;

pub fn path(file: &str) -> PathBuf {
    state::path("pki").join(file)
}

pub fn create_authority() -> Result<()> {
    let key = KeyPair::generate()?;
    state::write(&path("ca.crt"), authority().self_signed(&key)?.pem())?;
    state::write(&path("ca.key"), key.serialize_pem())?;
    let tokens = KeyPair::generate()?;
    state::write(&path("service-account.pub"), tokens.public_key_pem())?;
    state::write(&path("service-account.key"), tokens.serialize_pem())
}

pub fn authority_pem() -> Result<String> {
    state::read_text(&path("ca.crt"))
}

fn authority() -> CertificateParams {
    let mut params = subject("drover-lab-ca", None);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::DigitalSignature];
    params
}

fn subject(name: &str, group: Option<&str>) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    if let Some(group) = group {
        params.distinguished_name.push(DnType::OrganizationName, group);
    }
    params
}

pub struct Credential {
    pub certificate: String,
    pub key: String,
}

impl Credential {
    pub fn client(user: &str, group: Option<&str>) -> Result<Self> {
        Self::sign(subject(user, group), ExtendedKeyUsagePurpose::ClientAuth)
    }

    pub fn server(names: &[&str]) -> Result<Self> {
        let mut params = subject(names[0], None);
        let names: Vec<_> = names.iter().map(ToString::to_string).collect();
        params.subject_alt_names = CertificateParams::new(names)?.subject_alt_names;
        Self::sign(params, ExtendedKeyUsagePurpose::ServerAuth)
    }

    fn sign(mut params: CertificateParams, purpose: ExtendedKeyUsagePurpose) -> Result<Self> {
        params.extended_key_usages = vec![purpose];
        params.use_authority_key_identifier_extension = true;
        let issuer = Issuer::new(authority(), KeyPair::from_pem(&state::read_text(&path("ca.key"))?)?);
        let key = KeyPair::generate()?;
        Ok(Self { certificate: params.signed_by(&key, &issuer)?.pem(), key: key.serialize_pem() })
    }

    /// Writes the certificate and its key as one file, which Kubernetes accepts for either.
    pub fn save(&self, file: &Path) -> Result<()> {
        state::write(file, format!("{}{}", self.certificate, self.key))
    }

    pub fn kubeconfig(&self, server: &str) -> Result<String> {
        let encode = |pem: &str| BASE64_STANDARD.encode(pem);
        let cluster = json!({"server": server, "certificate-authority-data": encode(&authority_pem()?)});
        let user = json!({"client-certificate-data": encode(&self.certificate), "client-key-data": encode(&self.key)});
        Ok(serde_json::to_string_pretty(&json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "drover-lab", "cluster": cluster}],
            "users": [{"name": "drover-lab", "user": user}],
            "contexts": [{"name": "drover-lab", "context": {"cluster": "drover-lab", "user": "drover-lab"}}],
            "current-context": "drover-lab",
        }))?)
    }
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn sha256(bytes: &[u8]) -> String {
    hex(ring::digest::digest(&ring::digest::SHA256, bytes).as_ref())
}
