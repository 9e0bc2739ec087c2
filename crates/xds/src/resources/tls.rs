//! TLS, in the mesh and at its edges. Certificates and the roots are secrets of their own, so that replacing them
//! changes no listener or cluster, and closes no connection.

use std::net::IpAddr;

use envoy_types::pb::envoy::config::core::v3::{DataSource, TransportSocket, transport_socket};
use envoy_types::pb::envoy::extensions::transport_sockets::tls::v3::common_tls_context::{
    CombinedCertificateValidationContext, ValidationContextType,
};
use envoy_types::pb::envoy::extensions::transport_sockets::tls::v3::subject_alt_name_matcher::SanType;
use envoy_types::pb::envoy::extensions::transport_sockets::tls::v3::tls_parameters::TlsProtocol;
use envoy_types::pb::envoy::extensions::transport_sockets::tls::v3::{
    CertificateValidationContext, CommonTlsContext, DownstreamTlsContext, SdsSecretConfig, Secret,
    SubjectAltNameMatcher, TlsCertificate, TlsParameters, UpstreamTlsContext, secret,
};
use envoy_types::pb::envoy::r#type::matcher::v3::string_matcher::MatchPattern;
use envoy_types::util::pack_any;
use prost::Name;
use tribune_mesh::{Certificate, Door, Setting};
use tribune_model::{
    CaRoots, Leaf, LinkedService, MESH_CIPHER_SUITES, MeshTlsVersion, Protocol, SYSTEM_ROOTS,
    ServiceName, TlsLimits, TrustedCa,
};

use super::parts::{boolean, file, from_cluster, inline, matcher, same_stream, variable};

const ROOTS: &str = "roots";
/// No certificate has this ID.
const NOBODY: &str = "spiffe://";

pub fn roots(roots: &CaRoots) -> Secret {
    let context = CertificateValidationContext {
        trusted_ca: Some(inline(roots.bundle())),
        ..Default::default()
    };
    Secret { name: ROOTS.into(), r#type: Some(secret::Type::ValidationContext(context)) }
}

pub fn leaf(leaf: &Leaf) -> Secret {
    secret(leaf_name(&leaf.service), pair(inline, &leaf.chain, &leaf.private_key.0))
}

/// `None` for one that comes from elsewhere.
pub fn stored(certificate: &Certificate) -> Option<Secret> {
    let (name, source, given): (_, fn(String) -> DataSource, _) = match certificate {
        Certificate::Inline(name, given) => (format!("inline-certificate:{name}"), inline, given),
        Certificate::Files(name, given) => (format!("file-system-certificate:{name}"), file, given),
        Certificate::Leaf | Certificate::External(_) => return None,
    };
    Some(secret(name, pair(source, &given.certificate, &given.private_key.0)))
}

fn secret(name: String, certificate: TlsCertificate) -> Secret {
    Secret { name, r#type: Some(secret::Type::TlsCertificate(certificate)) }
}

fn pair(source: fn(String) -> DataSource, chain: &str, key: &str) -> TlsCertificate {
    TlsCertificate {
        certificate_chain: Some(source(chain.into())),
        private_key: Some(source(key.into())),
        ..Default::default()
    }
}

fn leaf_name(service: &str) -> String {
    format!("leaf:{service}")
}

pub fn inbound(
    setting: &Setting,
    service: &ServiceName,
    protocol: Protocol,
    peers: Vec<MatchPattern>,
) -> TransportSocket {
    let common = CommonTlsContext {
        alpn_protocols: spoken(protocol),
        ..mutual(service, &setting.mesh.tls.incoming, peers)
    };
    socket(DownstreamTlsContext {
        common_tls_context: Some(common),
        require_client_certificate: boolean(true),
        ..Default::default()
    })
}

pub fn outbound(setting: &Setting, sni: &str, expected: Option<&ServiceName>) -> TransportSocket {
    let peer = expected.map(|service| MatchPattern::Exact(setting.realm.service_uri(service)));
    socket(UpstreamTlsContext {
        common_tls_context: Some(mutual(
            &setting.service,
            &setting.mesh.tls.outgoing,
            Vec::from_iter(peer),
        )),
        sni: sni.into(),
        ..Default::default()
    })
}

/// For callers outside the mesh. `None` is plaintext, here and in the next.
pub fn at_door(setting: &Setting, door: &Door, protocol: Protocol) -> Option<TransportSocket> {
    let source = |certificate: &Certificate| match certificate {
        Certificate::Leaf => Some(by_name(leaf_name(setting.service.as_str()))),
        Certificate::External(at) => Some(SdsSecretConfig {
            name: at.cert_resource.clone(),
            sds_config: Some(from_cluster(&at.cluster_name)),
        }),
        _ => stored(certificate).map(|secret| by_name(secret.name)),
    };
    let common = CommonTlsContext {
        tls_params: Some(parameters(&door.limits)),
        tls_certificate_sds_secret_configs: door.certificates.iter().filter_map(source).collect(),
        alpn_protocols: spoken(if protocol.is_http() { Protocol::Http2 } else { protocol }),
        ..Default::default()
    };
    let context = DownstreamTlsContext { common_tls_context: Some(common), ..Default::default() };
    (!door.certificates.is_empty()).then(|| socket(context))
}

/// From a terminating gateway to a service outside the mesh.
pub fn to_linked(link: &LinkedService, protocol: Protocol) -> Option<TransportSocket> {
    let name = (!link.sni.is_empty())
        .then(|| alternative_name(SanType::Dns, MatchPattern::Exact(link.sni.clone())));
    let validation = CertificateValidationContext {
        trusted_ca: Some(file(link.ca_file.clone())),
        match_typed_subject_alt_names: Vec::from_iter(name),
        ..Default::default()
    };
    let own = (!link.cert_file.is_empty()).then(|| pair(file, &link.cert_file, &link.key_file));
    let common = CommonTlsContext {
        tls_params: Some(parameters(&TlsLimits::default())),
        tls_certificates: Vec::from_iter(own),
        validation_context_type: Some(ValidationContextType::ValidationContext(validation)),
        alpn_protocols: spoken(protocol).into_iter().take(1).collect(),
        ..Default::default()
    };
    let context = UpstreamTlsContext {
        common_tls_context: Some(common),
        sni: link.sni.clone(),
        ..Default::default()
    };
    (!link.ca_file.is_empty()).then(|| socket(context))
}

/// Whoever could pose as it could issue tokens, so it is always verified.
pub fn to_key_server(host: &str, ca: &TrustedCa) -> TransportSocket {
    let trusted = match ca.inline().unwrap_or_default() {
        pem if !pem.is_empty() => inline(pem),
        _ if !ca.filename.is_empty() => file(ca.filename.clone()),
        _ if !ca.environment_variable.is_empty() => variable(ca.environment_variable.clone()),
        _ => file(SYSTEM_ROOTS.into()),
    };
    let is_name = host.parse::<IpAddr>().is_err();
    let kind = if is_name { SanType::Dns } else { SanType::IpAddress };
    let validation = CertificateValidationContext {
        trusted_ca: Some(trusted),
        match_typed_subject_alt_names: vec![alternative_name(
            kind,
            MatchPattern::Exact(host.into()),
        )],
        ..Default::default()
    };
    let common = CommonTlsContext {
        tls_params: Some(parameters(&TlsLimits::default())),
        validation_context_type: Some(ValidationContextType::ValidationContext(validation)),
        ..Default::default()
    };
    let sni = if is_name { host.into() } else { String::new() };
    socket(UpstreamTlsContext { common_tls_context: Some(common), sni, ..Default::default() })
}

/// The best first.
fn spoken(protocol: Protocol) -> Vec<String> {
    let all = [("h2", protocol.is_http2()), ("http/1.1", protocol.is_http())];
    all.into_iter().filter(|it| it.1).map(|it| it.0.into()).collect()
}

fn mutual(own: &ServiceName, limits: &TlsLimits, mut peers: Vec<MatchPattern>) -> CommonTlsContext {
    // To Envoy, an empty list allows everyone.
    if peers.is_empty() {
        peers.push(MatchPattern::Exact(NOBODY.into()));
    }
    let names = peers.into_iter().map(|pattern| alternative_name(SanType::Uri, pattern));
    let validation = CombinedCertificateValidationContext {
        default_validation_context: Some(CertificateValidationContext {
            match_typed_subject_alt_names: names.collect(),
            ..Default::default()
        }),
        validation_context_sds_secret_config: Some(by_name(ROOTS.into())),
        ..Default::default()
    };
    CommonTlsContext {
        tls_params: Some(parameters(limits)),
        tls_certificate_sds_secret_configs: vec![by_name(leaf_name(own.as_str()))],
        validation_context_type: Some(ValidationContextType::CombinedValidationContext(validation)),
        ..Default::default()
    }
}

fn alternative_name(kind: SanType, pattern: MatchPattern) -> SubjectAltNameMatcher {
    SubjectAltNameMatcher {
        san_type: kind.into(),
        matcher: Some(matcher(pattern)),
        ..Default::default()
    }
}

fn parameters(limits: &TlsLimits) -> TlsParameters {
    let versions = limits.versions();
    let suites = limits.cipher_suites.iter().filter_map(|wanted| {
        MESH_CIPHER_SUITES.iter().find(|(name, _)| name == wanted).map(|(_, own)| own.to_string())
    });
    TlsParameters {
        tls_minimum_protocol_version: version(*versions.start()).into(),
        tls_maximum_protocol_version: version(*versions.end()).into(),
        cipher_suites: suites.collect(),
        ..Default::default()
    }
}

fn version(version: MeshTlsVersion) -> TlsProtocol {
    match version {
        MeshTlsVersion::Unset | MeshTlsVersion::Auto => TlsProtocol::TlsAuto,
        MeshTlsVersion::Tls10 => TlsProtocol::TlSv10,
        MeshTlsVersion::Tls11 => TlsProtocol::TlSv11,
        MeshTlsVersion::Tls12 => TlsProtocol::TlSv12,
        MeshTlsVersion::Tls13 => TlsProtocol::TlSv13,
    }
}

fn by_name(name: String) -> SdsSecretConfig {
    SdsSecretConfig { name, sds_config: same_stream() }
}

fn socket(context: impl Name) -> TransportSocket {
    let config_type = Some(transport_socket::ConfigType::TypedConfig(pack_any(context)));
    TransportSocket { name: "tls".into(), config_type }
}
