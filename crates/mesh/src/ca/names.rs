//! How a certificate names itself, for signing in its name.

use rcgen::{DistinguishedName, DnType, DnValue};
use x509_parser::asn1_rs::Tag;
use x509_parser::prelude::{ParsedExtension, X509Certificate};

pub fn key_id(certificate: &X509Certificate) -> Option<Vec<u8>> {
    certificate.iter_extensions().find_map(|it| match it.parsed_extension() {
        ParsedExtension::SubjectKeyIdentifier(id) => Some(id.0.to_vec()),
        _ => None,
    })
}

/// `None` if it could not be written back byte for byte, as a verifier needs.
pub fn subject(certificate: &X509Certificate) -> Option<DistinguishedName> {
    let mut name = DistinguishedName::new();
    for set in certificate.subject().iter() {
        let [attribute] = set.iter().collect::<Vec<_>>()[..] else { return None };
        let kind = DnType::from_oid(&attribute.attr_type().iter()?.collect::<Vec<_>>());
        let text = str::from_utf8(attribute.as_slice()).ok()?;
        let value = match attribute.attr_value().tag() {
            _ if name.get(&kind).is_some() => return None,
            Tag::Utf8String => DnValue::Utf8String(text.into()),
            Tag::PrintableString => DnValue::PrintableString(text.try_into().ok()?),
            Tag::Ia5String => DnValue::Ia5String(text.try_into().ok()?),
            Tag::TeletexString => DnValue::TeletexString(text.try_into().ok()?),
            _ => return None,
        };
        name.push(kind, value);
    }
    Some(name)
}
