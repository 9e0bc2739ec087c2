//! Reading PEM files. Every error names the setting, the file and the fix.

use std::fmt::Display;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::ParsedCertificate;
use rustls::sign::CertifiedKey;

use crate::failure::is_version_1;
use crate::{PROVIDER, Roots};

/// Many times the bundle of all public CAs.
const MAX_FILE_BYTES: u64 = 16 << 20;

#[derive(Debug, thiserror::Error)]
#[error("cannot use {setting} {path:?}: {cause}")]
pub struct FileError {
    setting: &'static str,
    path: PathBuf,
    cause: String,
}

/// A file, and the setting or flag that named it.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a>(pub &'static str, pub &'a Path);

/// The CAs of `ca_file` or, failing that, of all files under `ca_path`. `None` if neither is set.
pub fn roots(
    ca_file: Option<&Path>,
    ca_path: Option<&Path>,
) -> Result<Option<Arc<Roots>>, FileError> {
    let (source, certificates) = match (ca_file, ca_path) {
        (Some(file), _) => (Source("ca_file", file), Source("ca_file", file).certificates()?),
        (None, Some(path)) => (Source("ca_path", path), Source("ca_path", path).walk()?),
        (None, None) => return Ok(None),
    };
    let empty =
        || source.error("it holds no PEM certificate of a CA; give it the CA's certificate");
    Roots::new(certificates).map(Some).ok_or_else(empty)
}

/// A certificate chain with its key. `None` if neither is set.
pub fn identity(
    cert_file: Option<&Path>,
    key_file: Option<&Path>,
) -> Result<Option<Arc<CertifiedKey>>, FileError> {
    let (certificate, key) = match (cert_file, key_file) {
        (Some(cert), Some(key)) => (Source("cert_file", cert), Source("key_file", key)),
        (Some(path), None) => Err(Source("cert_file", path).error("key_file must be set too"))?,
        (None, Some(path)) => Err(Source("key_file", path).error("cert_file must be set too"))?,
        (None, None) => return Ok(None),
    };
    let chain = certificate.certificates()?;
    ParsedCertificate::try_from(&chain[0]).map_err(|error| {
        certificate.error(if is_version_1(&error) {
            "it is an X.509 version 1 certificate; sign it again with a subjectAltName extension"
                .to_owned()
        } else {
            format!("it is not a usable certificate ({error}); issue a new one")
        })
    })?;
    let identity = CertifiedKey::from_der(chain, key.private_key()?, &PROVIDER);
    identity.map(|identity| Some(Arc::new(identity))).map_err(|error| match error {
        rustls::Error::InconsistentKeys(_) => key.error(format!(
            "it is not the key of the first certificate in cert_file {:?}; use the key that was made with it, and put any CAs after it",
            certificate.1
        )),
        _ => key.unsupported_key(),
    })
}

/// As [`identity`], for PEM that is in no file.
pub fn check_pair(chain: &str, key: &str) -> Result<(), String> {
    let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(chain.as_bytes()).collect();
    let chain = chain.ok().filter(|it| !it.is_empty()).ok_or("the certificate is not PEM")?;
    let key =
        PrivateKeyDer::from_pem_slice(key.as_bytes()).or(Err("the key is not unencrypted PEM"))?;
    let key = PROVIDER.key_provider.load_private_key(key);
    let key =
        key.or(Err("the key is damaged, or is neither RSA of 2048 bits or more nor ECDSA"))?;
    // Envoy serves X.509 version 1 too, which rustls would not read.
    let (_, leaf) =
        x509_parser::parse_x509_certificate(&chain[0]).or(Err("the certificate is damaged"))?;
    match key.public_key().is_some_and(|own| *own == *leaf.public_key().raw) {
        true => Ok(()),
        false => Err("the key is not that of the first certificate".into()),
    }
}

impl Source<'_> {
    pub(crate) fn error(self, cause: impl Display) -> FileError {
        FileError { setting: self.0, path: self.1.to_owned(), cause: cause.to_string() }
    }

    pub(crate) fn unsupported_key(self) -> FileError {
        self.error(
            "the key is damaged or of an unsupported kind; use RSA of 2048 bits or more, ECDSA on P-256, P-384 or P-521, or Ed25519",
        )
    }

    /// At least one.
    pub(crate) fn certificates(self) -> Result<Vec<CertificateDer<'static>>, FileError> {
        let found = self.certificates_if_any()?;
        if found.is_empty() {
            return Err(self.error(
                "it holds no PEM certificate; name a file with a BEGIN CERTIFICATE line, converting DER or PKCS #12 with openssl",
            ));
        }
        Ok(found)
    }

    pub(crate) fn private_key(self) -> Result<PrivateKeyDer<'static>, FileError> {
        let text = self.read()?;
        PrivateKeyDer::from_pem_slice(&text).map_err(|_| {
            // Both PKCS #8's label and the older Proc-Type header have this word.
            self.error(if String::from_utf8_lossy(&text).contains("ENCRYPTED") {
                "the key is encrypted; decrypt it with `openssl pkey -in KEY -out NEW_KEY`"
            } else {
                "it holds no PEM private key; name a file with a BEGIN PRIVATE KEY, RSA PRIVATE KEY or EC PRIVATE KEY line"
            })
        })
    }

    fn certificates_if_any(self) -> Result<Vec<CertificateDer<'static>>, FileError> {
        CertificateDer::pem_slice_iter(&self.read()?)
            .collect::<Result<_, _>>()
            .map_err(|_| self.error("its PEM is cut short or damaged; copy the file again"))
    }

    /// Follows links to files, as a Kubernetes secret needs, but not to directories, which may loop.
    pub(crate) fn walk(self) -> Result<Vec<CertificateDer<'static>>, FileError> {
        let mut found = Vec::new();
        for entry in fs::read_dir(self.1).map_err(|error| self.unreadable(&error))? {
            let path = entry.map_err(|error| self.unreadable(&error))?.path();
            if path.is_file() {
                found.extend(Source(self.0, &path).certificates_if_any()?);
            } else if path.is_dir() && !path.is_symlink() {
                found.extend(Source(self.0, &path).walk()?);
            }
        }
        Ok(found)
    }

    fn read(self) -> Result<Vec<u8>, FileError> {
        let mut bytes = Vec::new();
        fs::File::open(self.1)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| self.unreadable(&error))?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(self.error("it is larger than 16 MiB; name a PEM file"));
        }
        Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec())
    }

    fn unreadable(self, error: &io::Error) -> FileError {
        self.error(match error.kind() {
            io::ErrorKind::NotFound if self.1.is_relative() => {
                "it does not exist; correct the path, which is relative to the working directory"
            }
            io::ErrorKind::NotFound => "it does not exist; correct the path",
            io::ErrorKind::PermissionDenied => "permission denied; let this user read it",
            io::ErrorKind::IsADirectory => "it is a directory; name a file",
            io::ErrorKind::NotADirectory if self.0 == "ca_path" => {
                "it is not a directory; name a single file with ca_file"
            }
            _ => return self.error(error),
        })
    }
}
