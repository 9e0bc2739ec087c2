//! What signing needs from an existing CA's certificate (RFC 5280, section 4.1).

use std::time::SystemTime;

use rcgen::{CertificateParams, DistinguishedName, DnType, DnValue, KeyIdMethod};
use yasna::models::{ObjectIdentifier, TaggedDerValue};
use yasna::{ASN1Result, BERReader, Tag, tags};

const SUBJECT_KEY_IDENTIFIER: &[u64] = &[2, 5, 29, 14];
const BASIC_CONSTRAINTS: &[u64] = &[2, 5, 29, 19];

pub(super) struct Found {
    pub params: CertificateParams,
    pub public_key: Vec<u8>,
}

struct Fields {
    not_after: TaggedDerValue,
    subject: Vec<Vec<(ObjectIdentifier, TaggedDerValue)>>,
    public_key: Vec<u8>,
    extensions: Vec<(ObjectIdentifier, Vec<u8>)>,
}

pub(super) fn parse(certificate: &[u8]) -> Result<Found, &'static str> {
    let fields = yasna::parse_der(certificate, |reader| {
        reader.read_sequence(|parts| {
            let fields = read_fields(parts.next())?;
            let (_algorithm, _signature) = (parts.next().read_der()?, parts.next().read_der()?);
            Ok(fields)
        })
    })
    .map_err(|_| "it is not a valid certificate; name the CA's certificate")?;
    if !fields.is_ca() {
        return Err("it is not a CA; name the CA's certificate");
    }
    if fields.has_expired() {
        return Err("the CA has expired; make a new one with `tls ca create`");
    }
    let mut params = CertificateParams::default();
    params.distinguished_name = fields.name().ok_or(
        "its subject repeats an attribute or has an unusual encoding; sign with the tool that made it",
    )?;
    let identifier = fields.extension(SUBJECT_KEY_IDENTIFIER);
    if let Some(Ok(bytes)) = identifier.map(|der| yasna::parse_der(der, |id| id.read_bytes())) {
        params.key_identifier_method = KeyIdMethod::PreSpecified(bytes);
    }
    Ok(Found { params, public_key: fields.public_key })
}

fn read_fields(reader: BERReader<'_, '_>) -> ASN1Result<Fields> {
    reader.read_sequence(|fields| {
        fields.read_optional(|version| version.read_tagged(Tag::context(0), |n| n.read_u8()))?;
        for _ in ["serial number", "algorithm", "issuer"] {
            fields.next().read_der()?;
        }
        let not_after = fields.next().read_sequence(|validity| {
            validity.next().read_der()?;
            validity.next().read_tagged_der()
        })?;
        let subject = fields.next().collect_sequence_of(|set| {
            set.collect_set_of(|pair| {
                pair.read_sequence(|pair| {
                    Ok((pair.next().read_oid()?, pair.next().read_tagged_der()?))
                })
            })
        })?;
        let public_key = fields.next().read_der()?;
        let extensions = fields.read_optional(|list| {
            list.read_tagged(Tag::context(3), |list| list.collect_sequence_of(read_extension))
        })?;
        Ok(Fields { not_after, subject, public_key, extensions: extensions.unwrap_or_default() })
    })
}

fn read_extension(reader: BERReader<'_, '_>) -> ASN1Result<(ObjectIdentifier, Vec<u8>)> {
    reader.read_sequence(|extension| {
        let id = extension.next().read_oid()?;
        extension.read_optional(|critical| critical.read_bool())?;
        Ok((id, extension.next().read_bytes()?))
    })
}

impl Fields {
    fn extension(&self, id: &[u64]) -> Option<&[u8]> {
        let (_, value) = self.extensions.iter().find(|(found, _)| found.components() == id)?;
        Some(value)
    }

    /// A version 1 root has no extensions, and counts as a CA.
    fn is_ca(&self) -> bool {
        let Some(der) = self.extension(BASIC_CONSTRAINTS) else {
            return self.extensions.is_empty();
        };
        let flag = yasna::parse_der(der, |reader| {
            reader.read_sequence(|constraints| {
                let flag = constraints.read_optional(|flag| flag.read_bool())?;
                constraints.read_optional(|path_length| path_length.read_u64())?;
                Ok(flag)
            })
        });
        flag == Ok(Some(true))
    }

    /// Dates before 2050 are always UTCTime.
    fn has_expired(&self) -> bool {
        self.not_after.tag() == tags::TAG_UTCTIME
            && yasna::models::UTCTime::parse(self.not_after.value())
                .is_some_and(|time| *time.datetime() < SystemTime::now())
    }

    /// `None` if rcgen could not write the name back byte for byte, as a verifier needs.
    fn name(&self) -> Option<DistinguishedName> {
        let mut name = DistinguishedName::new();
        for attributes in &self.subject {
            let [(id, value)] = attributes.as_slice() else { return None };
            let (kind, text) =
                (DnType::from_oid(id.components()), str::from_utf8(value.value()).ok()?);
            let value = match value.tag() {
                _ if name.get(&kind).is_some() => return None,
                tags::TAG_UTF8STRING => DnValue::Utf8String(text.into()),
                tags::TAG_PRINTABLESTRING => DnValue::PrintableString(text.try_into().ok()?),
                tags::TAG_IA5STRING => DnValue::Ia5String(text.try_into().ok()?),
                tags::TAG_TELETEXSTRING => DnValue::TeletexString(text.try_into().ok()?),
                _ => return None,
            };
            name.push(kind, value);
        }
        Some(name)
    }
}
