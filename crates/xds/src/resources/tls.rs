//! Mutual TLS. The certificate and the roots are secrets of their own, so that replacing them
//! changes no listener or cluster, and closes no connection.

use envoy_types::pb::envoy::config::core::v3::{
    DataSource, TransportSocket, data_source, transport_socket,
};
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
use tribune_mesh::ProxyPlan;
use tribune_model::{CaRoots, Leaf, MESH_CIPHER_SUITES, MeshTlsVersion, ServiceName, TlsLimits};

use super::parts::{boolean, matcher, same_stream};
use super::rbac;

pub const ROOTS: &str = "roots";
/// No certificate has this ID.
const NOBODY: &str = "spiffe://";

pub fn roots(roots: &CaRoots) -> Secret {
    let context =
        CertificateValidationContext { trusted_ca: inline(roots.bundle()), ..Default::default() };
    Secret { name: ROOTS.into(), r#type: Some(secret::Type::ValidationContext(context)) }
}

pub fn leaf(service: &ServiceName, leaf: &Leaf) -> Secret {
    let certificate = TlsCertificate {
        certificate_chain: inline(leaf.chain.clone()),
        private_key: inline(leaf.private_key.0.clone()),
        ..Default::default()
    };
    Secret { name: leaf_name(service), r#type: Some(secret::Type::TlsCertificate(certificate)) }
}

fn leaf_name(service: &ServiceName) -> String {
    format!("leaf:{service}")
}

pub fn inbound(plan: &ProxyPlan) -> TransportSocket {
    let protocol = plan.inbound.protocol;
    let spoken = [("h2", protocol.is_http2()), ("http/1.1", protocol.is_http())];
    let common = CommonTlsContext {
        alpn_protocols: spoken.into_iter().filter(|it| it.1).map(|it| it.0.into()).collect(),
        ..common(plan, &plan.mesh.tls.incoming, rbac::handshake(plan))
    };
    socket(DownstreamTlsContext {
        common_tls_context: Some(common),
        require_client_certificate: boolean(true),
        ..Default::default()
    })
}

pub fn outbound(plan: &ProxyPlan, sni: &str, expected: Option<&ServiceName>) -> TransportSocket {
    let peer = expected.map(|service| MatchPattern::Exact(plan.realm.service_uri(service)));
    socket(UpstreamTlsContext {
        common_tls_context: Some(common(plan, &plan.mesh.tls.outgoing, Vec::from_iter(peer))),
        sni: sni.into(),
        ..Default::default()
    })
}

fn common(plan: &ProxyPlan, limits: &TlsLimits, mut peers: Vec<MatchPattern>) -> CommonTlsContext {
    // To Envoy, an empty list allows everyone.
    if peers.is_empty() {
        peers.push(MatchPattern::Exact(NOBODY.into()));
    }
    let names = peers.into_iter().map(|pattern| SubjectAltNameMatcher {
        san_type: SanType::Uri.into(),
        matcher: Some(matcher(pattern)),
        ..Default::default()
    });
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
        tls_certificate_sds_secret_configs: vec![by_name(leaf_name(&plan.service))],
        validation_context_type: Some(ValidationContextType::CombinedValidationContext(validation)),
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

fn inline(text: String) -> Option<DataSource> {
    let specifier = Some(data_source::Specifier::InlineString(text));
    Some(DataSource { specifier, ..Default::default() })
}
