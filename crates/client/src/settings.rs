//! How to reach an agent, from flags and from the `CONSUL_*` variables.

use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderValue;
use tribune_gostyle::flags::parse_bool;

use crate::{Client, Endpoint, Error, TlsSettings, non_empty};

const DEFAULT_ADDRESS: &str = "127.0.0.1:8500";

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Settings {
    /// `host:port`, or a URL that starts with `http://`, `https://` or `unix://`.
    pub address: Option<String>,
    /// Speak TLS whatever the address's scheme.
    pub use_tls: bool,
    pub tls: TlsSettings,
    pub token: Option<String>,
    /// Wins over `token`.
    pub token_file: Option<PathBuf>,
    /// `user` or `user:password`, for a proxy in front of the agent.
    pub basic_auth: Option<String>,
    pub namespace: Option<String>,
    pub partition: Option<String>,
}

impl Settings {
    /// Fills in whatever is not set from the process's environment.
    pub fn or_environment(self) -> Result<Self, Error> {
        self.or_variables(|name| std::env::var(name).ok())
    }

    fn or_variables(self, lookup: impl Fn(&str) -> Option<String>) -> Result<Self, Error> {
        // Environment files saved on Windows leave a carriage return on every value.
        let variable = |name| non_empty(lookup(name).map(|value| value.trim().to_owned()));
        let text = |given, name| non_empty(given).or_else(|| variable(name));
        let path = |given: Option<PathBuf>, name| {
            given.filter(|path| !path.as_os_str().is_empty()).or(variable(name).map(Into::into))
        };
        let switch = |name| {
            let value = variable(name).map(|value| parse_bool(&value)).transpose();
            value.map_err(|error| Error::Invalid(format!("{name}: {error}")))
        };
        let token_file = match non_empty(self.token.clone()) {
            Some(_) => self.token_file,
            None => path(self.token_file, "CONSUL_HTTP_TOKEN_FILE"),
        };
        Ok(Self {
            address: text(self.address, "CONSUL_HTTP_ADDR"),
            use_tls: self.use_tls || switch("CONSUL_HTTP_SSL")? == Some(true),
            tls: TlsSettings {
                ca_file: path(self.tls.ca_file, "CONSUL_CACERT"),
                ca_path: path(self.tls.ca_path, "CONSUL_CAPATH"),
                ca_certificates: self.tls.ca_certificates,
                cert_file: path(self.tls.cert_file, "CONSUL_CLIENT_CERT"),
                key_file: path(self.tls.key_file, "CONSUL_CLIENT_KEY"),
                server_name: text(self.tls.server_name, "CONSUL_TLS_SERVER_NAME"),
                skip_verify: self.tls.skip_verify
                    || switch("CONSUL_HTTP_SSL_VERIFY")? == Some(false),
            },
            token: text(self.token, "CONSUL_HTTP_TOKEN"),
            token_file,
            basic_auth: text(self.basic_auth, "CONSUL_HTTP_AUTH"),
            namespace: text(self.namespace, "CONSUL_NAMESPACE"),
            partition: text(self.partition, "CONSUL_PARTITION"),
        })
    }

    fn token(&self) -> Result<Option<String>, Error> {
        let Some(path) = &self.token_file else { return Ok(self.token.clone()) };
        let text = std::fs::read_to_string(path).map_err(|error| {
            Error::Invalid(format!("cannot read the token file {}: {error}", path.display()))
        })?;
        let token = text.trim_start_matches('\u{feff}').trim().to_owned();
        Ok(non_empty(Some(token)).or_else(|| self.token.clone()))
    }
}

impl Client {
    /// Reads the files that `settings` names. It does not connect yet.
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        let address = settings.address.as_deref().unwrap_or(DEFAULT_ADDRESS);
        let (endpoint, path) = Endpoint::parse(address, settings.use_tls, &settings.tls)?;
        Ok(Self {
            path_prefix: path.trim_end_matches('/').to_owned(),
            token: settings.token()?,
            basic_auth: settings.basic_auth.as_deref().map(basic_auth),
            namespace: settings.namespace.clone(),
            partition: settings.partition.clone(),
            ..Self::at(endpoint)
        })
    }
}

pub(crate) fn basic_auth(credentials: &str) -> HeaderValue {
    let colon = if credentials.contains(':') { "" } else { ":" };
    let header = format!("Basic {}", BASE64_STANDARD.encode(format!("{credentials}{colon}")));
    HeaderValue::try_from(header).expect("base64 is valid in a header")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve(given: Settings, variables: &[(&str, &str)]) -> Result<Settings, Error> {
        given.or_variables(|name| variables.iter().find(|v| v.0 == name).map(|v| v.1.into()))
    }

    #[test]
    fn a_token_flag_wins_over_both_variables() {
        let variables = [("CONSUL_HTTP_TOKEN", "variable"), ("CONSUL_HTTP_TOKEN_FILE", "/absent")];
        let given = Settings { token: Some("flag".into()), ..Settings::default() };
        assert_eq!(resolve(given, &variables).unwrap().token().unwrap().unwrap(), "flag");
        let error = resolve(Settings::default(), &variables).unwrap().token().unwrap_err();
        assert!(error.to_string().starts_with("cannot read the token file /absent"), "{error}");
    }

    #[test]
    fn variables_are_trimmed_and_empty_ones_are_unset() {
        let variables = [("CONSUL_HTTP_ADDR", "agent:1\r"), ("CONSUL_CACERT", "")];
        let settings = resolve(Settings::default(), &variables).unwrap();
        assert_eq!(settings.address.as_deref(), Some("agent:1"));
        assert_eq!(settings.tls.ca_file, None);
    }

    #[test]
    fn a_switch_that_is_neither_on_nor_off_is_refused() {
        let error = resolve(Settings::default(), &[("CONSUL_HTTP_SSL", "yes")]).err().unwrap();
        let expected = "CONSUL_HTTP_SSL: invalid boolean value \"yes\": use true or false";
        assert_eq!(error.to_string(), expected);
    }
}
