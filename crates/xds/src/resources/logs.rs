//! Access logs.

use envoy_types::pb::envoy::config::accesslog::v3::access_log::ConfigType;
use envoy_types::pb::envoy::config::accesslog::v3::access_log_filter::FilterSpecifier;
use envoy_types::pb::envoy::config::accesslog::v3::{
    AccessLog, AccessLogFilter, ResponseFlagFilter,
};
use envoy_types::pb::envoy::config::core::v3::SubstitutionFormatString;
use envoy_types::pb::envoy::config::core::v3::substitution_format_string::Format;
use envoy_types::pb::envoy::extensions::access_loggers::file::v3::{
    FileAccessLog, file_access_log,
};
use envoy_types::pb::envoy::extensions::access_loggers::stream::v3::{
    StderrAccessLog, StdoutAccessLog, stderr_access_log, stdout_access_log,
};
use envoy_types::pb::google::protobuf::{Any, ListValue, Struct, Value, value};
use envoy_types::util::pack_any;
use serde_json::Value as Json;
use tribune_model::{AccessLogs, LogSink, Opaque};

use super::parts::inline;

/// The fields that Consul's log parsers expect.
const DEFAULT_FIELDS: [(&str, &str); 23] = [
    ("authority", "%REQ(:AUTHORITY)%"),
    ("bytes_received", "%BYTES_RECEIVED%"),
    ("bytes_sent", "%BYTES_SENT%"),
    ("connection_termination_details", "%CONNECTION_TERMINATION_DETAILS%"),
    ("downstream_local_address", "%DOWNSTREAM_LOCAL_ADDRESS%"),
    ("downstream_remote_address", "%DOWNSTREAM_REMOTE_ADDRESS%"),
    ("duration", "%DURATION%"),
    ("method", "%REQ(:METHOD)%"),
    ("path", "%REQ(X-ENVOY-ORIGINAL-PATH?:PATH)%"),
    ("protocol", "%PROTOCOL%"),
    ("request_id", "%REQ(X-REQUEST-ID)%"),
    ("requested_server_name", "%REQUESTED_SERVER_NAME%"),
    ("response_code", "%RESPONSE_CODE%"),
    ("response_code_details", "%RESPONSE_CODE_DETAILS%"),
    ("response_flags", "%RESPONSE_FLAGS%"),
    ("route_name", "%ROUTE_NAME%"),
    ("start_time", "%START_TIME%"),
    ("upstream_cluster", "%UPSTREAM_CLUSTER%"),
    ("upstream_host", "%UPSTREAM_HOST%"),
    ("upstream_local_address", "%UPSTREAM_LOCAL_ADDRESS%"),
    ("upstream_service_time", "%RESP(X-ENVOY-UPSTREAM-SERVICE-TIME)%"),
    ("upstream_transport_failure_reason", "%UPSTREAM_TRANSPORT_FAILURE_REASON%"),
    ("user_agent", "%REQ(USER-AGENT)%"),
];

pub struct Logs {
    /// `None` if they are off.
    log: Option<AccessLog>,
    covers_listeners: bool,
}

impl Logs {
    pub fn of(wanted: &AccessLogs) -> Result<Self, String> {
        if !wanted.enabled {
            return Ok(Self { log: None, covers_listeners: false });
        }
        let default =
            || DEFAULT_FIELDS.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
        let formats = match wanted.text_format.trim_end_matches('\n') {
            "" => one_for_each_field(wanted.fields()?.unwrap_or_else(default)),
            text => vec![Format::TextFormatSource(inline(format!("{text}\n")))],
        };
        // Messages that follow each other are merged, which gives a map's entries a fixed order.
        let config =
            formats.into_iter().map(|format| sink(wanted, format)).reduce(|mut all, next| {
                all.value.extend(next.value);
                all
            });
        let log = config.map(|config| AccessLog {
            name: "access_log".into(),
            config_type: Some(ConfigType::TypedConfig(config)),
            filter: None,
        });
        Ok(Self { log, covers_listeners: !wanted.disable_listener_logs })
    }

    pub fn of_traffic(&self) -> Vec<AccessLog> {
        Vec::from_iter(self.log.clone())
    }

    /// Only for the connections that no chain takes, since the rest are logged there.
    pub fn of_listener(&self) -> Option<AccessLog> {
        let no_route =
            FilterSpecifier::ResponseFlagFilter(ResponseFlagFilter { flags: vec!["NR".into()] });
        let filter = Some(AccessLogFilter { filter_specifier: Some(no_route) });
        self.log.clone().filter(|_| self.covers_listeners).map(|log| AccessLog { filter, ..log })
    }
}

fn one_for_each_field(fields: Opaque) -> Vec<Format> {
    fields.into_iter().map(|field| Format::JsonFormat(structure([field]))).collect()
}

fn sink(wanted: &AccessLogs, format: Format) -> Any {
    let format = SubstitutionFormatString { format: Some(format), ..Default::default() };
    match wanted.sink {
        LogSink::Stdout => pack_any(StdoutAccessLog {
            access_log_format: Some(stdout_access_log::AccessLogFormat::LogFormat(format)),
        }),
        LogSink::Stderr => pack_any(StderrAccessLog {
            access_log_format: Some(stderr_access_log::AccessLogFormat::LogFormat(format)),
        }),
        LogSink::File => pack_any(FileAccessLog {
            path: wanted.path.clone(),
            access_log_format: Some(file_access_log::AccessLogFormat::LogFormat(format)),
        }),
    }
}

fn structure(fields: impl IntoIterator<Item = (String, Json)>) -> Struct {
    Struct { fields: fields.into_iter().map(|(key, json)| (key, value(json))).collect() }
}

fn value(json: Json) -> Value {
    let kind = match json {
        Json::Null => value::Kind::NullValue(0),
        Json::Bool(it) => value::Kind::BoolValue(it),
        Json::Number(it) => value::Kind::NumberValue(it.as_f64().unwrap_or_default()),
        Json::String(it) => value::Kind::StringValue(it),
        Json::Array(all) => {
            value::Kind::ListValue(ListValue { values: all.into_iter().map(value).collect() })
        }
        Json::Object(fields) => value::Kind::StructValue(structure(fields)),
    };
    Value { kind: Some(kind) }
}
