//! New private keys.

use aws_lc_rs::encoding::{AsDer, EcPrivateKeyRfc5915Der};
use aws_lc_rs::signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair};
use pem::{EncodeConfig, LineEnding, Pem};
use rcgen::{Error, KeyPair};

/// A P-256 key, and its PEM. That is SEC 1 and not rcgen's PKCS #8, which Consul's clients do not
/// expect, and with which its older versions cannot sign.
pub fn new_key() -> Result<(KeyPair, String), Error> {
    let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
    let parsed = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_ASN1_SIGNING, key.serialized_der())
        .map_err(|_| Error::CouldNotParseKeyPair)?;
    let sec1: EcPrivateKeyRfc5915Der<'_> =
        parsed.private_key().as_der().map_err(|_| Error::CouldNotParseKeyPair)?;
    let block = Pem::new("EC PRIVATE KEY", sec1.as_ref());
    Ok((key, pem::encode_config(&block, EncodeConfig::new().set_line_ending(LineEnding::LF))))
}
