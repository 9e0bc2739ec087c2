//! Why a handshake failed, in one line that names the likely cause and its fix.

use std::io;
use std::time::Duration;

use rustls::pki_types::UnixTime;
use rustls::{AlertDescription as Alert, CertificateError, Error};

/// A peer chooses the names in its certificate, and must not fill the log with them.
const MAX_NAMES: usize = 5;

/// The caller adds the peer's address.
#[derive(Debug, thiserror::Error)]
pub enum HandshakeError {
    #[error("{0}")]
    Refused(String),
    /// Port scans and TCP health checks end this way too, so a listener should log it quietly.
    #[error(
        "the peer closed the connection during the TLS handshake; check that it has TLS set up, and see its log"
    )]
    Closed,
    #[error(
        "the TLS handshake did not finish within {0:?}; check that the peer speaks TLS on this port and is not overloaded"
    )]
    TimedOut(Duration),
    #[error(
        "the peer asked for TLS, but this agent has no certificate; set cert_file and key_file in tls.{0} or tls.defaults"
    )]
    NoIdentity(&'static str),
    #[error(
        "the peer does not use TLS, which verify_incoming demands; give it a certificate and set verify_outgoing there"
    )]
    PlaintextRpc,
    #[error("auto_encrypt has yet to get this agent a certificate")]
    AwaitingCertificate,
    #[error("TLS is off for outgoing RPC; set verify_outgoing")]
    OutgoingOff,
    #[error("the connection failed during the TLS handshake: {0}")]
    Io(io::Error),
}

impl From<io::Error> for HandshakeError {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
        match (tls_cause(&error), error.kind()) {
            (Some(cause), _) => Self::Refused(explain(cause)),
            (None, UnexpectedEof | ConnectionReset | BrokenPipe) => Self::Closed,
            (None, _) => Self::Io(error),
        }
    }
}

impl From<HandshakeError> for io::Error {
    fn from(error: HandshakeError) -> Self {
        Self::other(error)
    }
}

/// Under TLS 1.3 a client learns that its certificate was refused only when it first reads.
pub(crate) fn explain_late_refusal(error: io::Error) -> io::Error {
    match tls_cause(&error) {
        Some(Error::AlertReceived(_)) => HandshakeError::from(error).into(),
        _ => error,
    }
}

fn tls_cause(error: &io::Error) -> Option<&Error> {
    error.get_ref()?.downcast_ref()
}

fn explain(error: &Error) -> String {
    match error {
        Error::InvalidCertificate(cause) => {
            format!("the peer's certificate {}", explain_certificate(cause))
        }
        Error::AlertReceived(alert) => explain_alert(*alert),
        Error::NoCertificatesPresented => "the peer sent no client certificate, which verify_incoming demands; give it a certificate and key from this CA".into(),
        Error::InvalidMessage(_) | Error::PeerSentOversizedRecord => "the peer does not speak TLS; check the port, and use https:// or turn TLS on at both ends".into(),
        Error::PeerIncompatible(cause) => format!(
            "the peer shares no TLS version or cipher suite with this agent ({cause:?}); compare tls_min_version and tls_cipher_suites at both ends"
        ),
        Error::NoApplicationProtocol => "the peer offers neither HTTP/2 nor HTTP/1.1; check that it means to use this port".into(),
        _ => format!("the TLS handshake failed: {error}"),
    }
}

/// Completes a sentence whose subject is the certificate.
pub(crate) fn explain_certificate(error: &CertificateError) -> String {
    use CertificateError as Cause;
    match error {
        Cause::UnknownIssuer => "is not signed by a CA in ca_file or ca_path; use one CA at both ends, and put any intermediate after the certificate in cert_file".into(),
        Cause::BadSignature => "is signed by another CA than the one of that name in ca_file or ca_path; use one CA at both ends".into(),
        Cause::ExpiredContext { not_after, .. } => {
            format!("expired at {}; renew it, or check this machine's clock", date(*not_after))
        }
        Cause::NotValidYetContext { not_before, .. } => {
            format!("is not valid until {}; check the clocks of both machines", date(*not_before))
        }
        Cause::NotValidForNameContext { expected, presented } => format!(
            "names {}, but verify_server_hostname demands {}; check datacenter and domain at both ends, or give the server a certificate from `tls cert create -server`",
            list(presented.iter().filter_map(|name| name.split('"').nth(1))),
            expected.to_str()
        ),
        Cause::InvalidPurpose | Cause::InvalidPurposeContext { .. } => "is not allowed this use; issue it with both the serverAuth and clientAuth extended key usages".into(),
        Cause::UnsupportedSignatureAlgorithmContext { .. } => "is signed with an unsupported algorithm, such as SHA-1; issue it again with SHA-256".into(),
        Cause::Other(cause) => match cause.0.downcast_ref() {
            Some(webpki::Error::UnsupportedCertVersion) => "is of X.509 version 1; sign it again with a subjectAltName extension".into(),
            Some(webpki::Error::NameConstraintViolation) => "has a name that the CA's name constraints forbid; leave the name out, or use another CA".into(),
            _ => format!("is invalid ({cause}); issue a new one"),
        },
        _ => format!("is invalid ({error}); issue a new one"),
    }
}

fn explain_alert(alert: Alert) -> String {
    let explanation = match alert {
        Alert::UnknownCA | Alert::DecryptError => {
            "does not trust the CA of this agent's certificate; use one CA at both ends, and put any intermediate after the certificate in cert_file"
        }
        Alert::CertificateRequired => {
            "demands a client certificate (verify_incoming); set cert_file and key_file"
        }
        Alert::CertificateExpired => {
            "finds this agent's certificate expired or not yet valid; renew it, or check the clocks of both machines"
        }
        Alert::BadCertificate | Alert::CertificateUnknown => {
            "refused this agent's certificate, most likely for its name or CA; check that it has the name that the peer expects, and that datacenter and domain agree"
        }
        Alert::UnsupportedCertificate => {
            "refused this agent's certificate for this use; issue it with both the serverAuth and clientAuth extended key usages"
        }
        Alert::ProtocolVersion | Alert::HandshakeFailure | Alert::InsufficientSecurity => {
            "shares no TLS version or cipher suite with this agent; compare tls_min_version and tls_cipher_suites at both ends"
        }
        _ => return format!("the peer ended TLS with the alert {alert:?}; see its log"),
    };
    format!("the peer {explanation}")
}

pub(crate) fn webpki_cause(error: &Error) -> Option<&webpki::Error> {
    let Error::InvalidCertificate(CertificateError::Other(cause)) = error else { return None };
    cause.0.downcast_ref()
}

pub(crate) fn is_version_1(error: &Error) -> bool {
    webpki_cause(error) == Some(&webpki::Error::UnsupportedCertVersion)
}

pub(crate) fn date(time: UnixTime) -> jiff::Timestamp {
    let seconds = i64::try_from(time.as_secs()).unwrap_or(i64::MAX);
    jiff::Timestamp::from_second(seconds).unwrap_or(jiff::Timestamp::MAX)
}

pub(crate) fn list<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let names: Vec<_> = names.take(MAX_NAMES).map(|name| name.escape_debug().to_string()).collect();
    if names.is_empty() { "nothing in its subjectAltName".into() } else { names.join(", ") }
}
