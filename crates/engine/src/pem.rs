//! Certificates and keys as people save them. An error completes "The file ...", and never quotes it.

use rustls::pki_types::{
    CertificateDer, PrivateKeyDer,
    pem::{Error, PemObject},
};

pub fn certificates(file: &[u8]) -> Result<Vec<CertificateDer<'static>>, String> {
    let text = text(file);
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(text.as_bytes()).collect();
    match found.map_err(|error| fault(&error, &text, "certificate"))? {
        none if none.is_empty() => Err(fault(&Error::NoItemsFound, &text, "certificate")),
        all if all.iter().all(|der| x509_parser::parse_x509_certificate(der).is_ok()) => Ok(all),
        _ => Err("has a certificate that is damaged".into()),
    }
}

pub fn private_key(file: &[u8]) -> Result<PrivateKeyDer<'static>, String> {
    let text = text(file);
    if text.contains("ENCRYPTED") {
        return Err("is locked with a passphrase, which `openssl pkey` takes off".into());
    }
    PrivateKeyDer::from_pem_slice(text.as_bytes()).map_err(|error| fault(&error, &text, "private key"))
}

/// Decodes and tidies a PEM file. Concatenated files may each have a byte-order mark, and text pasted from
/// YAML is indented.
fn text(file: &[u8]) -> String {
    let text = encoding_rs::UTF_8.decode(file).0.replace('\u{feff}', "\n");
    text.lines().flat_map(|line| [line.trim(), "\n"]).collect()
}

fn fault(error: &Error, text: &str, wanted: &str) -> String {
    let label = text.lines().find_map(|line| line.strip_prefix("-----BEGIN ")?.split('-').next());
    match (error, label) {
        (Error::NoItemsFound, Some(label)) => format!("has no {wanted}, but a block of the type {label}"),
        (Error::NoItemsFound, None) if text.trim().is_empty() => "is empty".into(),
        (Error::NoItemsFound, None) => "is not PEM: no line starts with -----BEGIN".into(),
        (Error::MissingSectionEnd { .. }, _) => "is cut short: a block has no -----END line".into(),
        (Error::IllegalSectionStart { .. }, _) => {
            "has more on its -----BEGIN line, as if line breaks were lost".into()
        }
        _ => "has a block that is not base64".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROOT: &str = include_str!("../testdata/root.crt");
    const KEY: &str = "-----BEGIN PRIVATE KEY-----\nAAEC\n-----END PRIVATE KEY-----\n";

    #[test]
    fn a_file_is_read_however_it_was_saved() {
        let saved = |text: &str| {
            let marked = format!("\u{feff}{text}");
            let utf16 = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
            [marked.into_bytes(), utf16, text.replace('\n', " \r\n    ").into_bytes()]
        };
        let root = CertificateDer::from_pem_slice(ROOT.as_bytes()).unwrap();
        for file in saved(&format!("{ROOT}\u{feff}{ROOT}")) {
            assert_eq!(certificates(&file), Ok(vec![root.clone(); 2]));
        }
        for file in saved(KEY) {
            assert_eq!(private_key(&file).unwrap().secret_der(), [0, 1, 2]);
        }
    }

    #[test]
    fn a_refusal_names_what_the_file_is() {
        for (file, cause) in [
            (ROOT.into(), "type CERTIFICATE"),
            (KEY.replace("PRIVATE", "ENCRYPTED PRIVATE"), "passphrase"),
            (KEY.replace("PRIVATE", "OPENSSH PRIVATE"), "type OPENSSH PRIVATE KEY"),
            (KEY[..33].into(), "cut short"),
            ("AAEC".into(), "not PEM"),
            (String::new(), "empty"),
        ] {
            let said = private_key(file.as_bytes()).unwrap_err();
            assert!(said.contains(cause) && !said.contains("AAEC"), "{said}");
        }
        assert!(
            certificates(KEY.replace("PRIVATE KEY", "CERTIFICATE").as_bytes())
                .unwrap_err()
                .contains("damaged")
        );
    }
}
