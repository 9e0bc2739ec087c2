//! An agent's configuration, read as the agent would read it.

use std::net::SocketAddr;

use tribune_config::{AgentFlags, Host, Listener, Loaded};

use super::agent::Agent;

pub struct Files<'a> {
    pub flags: AgentFlags,
    pub host: &'a (dyn Host + Sync),
}

impl Files<'_> {
    /// Where they have the agent's API listen, as `-http-addr` takes it.
    pub fn api_address(&self) -> Option<String> {
        let mut flags = self.flags.clone();
        // Neither bears on the answer, and a flag may supply either.
        flags.hcl.push("data_dir = \"unused\"\nadvertise_addr = \"127.0.0.1\"".into());
        let listeners = tribune_config::load(&flags, self.host).config?.listeners;
        let local = |address: &SocketAddr| match address.ip().is_unspecified() {
            true => format!("localhost:{}", address.port()),
            false => address.to_string(),
        };
        match listeners.http.first() {
            Some(Listener::Tcp(address)) => Some(local(address)),
            Some(socket) => Some(socket.to_string()),
            None => Some(format!("https://{}", local(listeners.https.first()?))),
        }
    }

    /// What the files leave to flags is taken from the running agent.
    pub(crate) fn load(mut self, agent: Option<&Agent>) -> Loaded {
        let loaded = tribune_config::load(&self.flags, self.host);
        let Some(agent) = agent else { return loaded };
        self.flags.dev = agent.is_on("DevMode");
        let text = |text: &str| (!text.is_empty()).then(|| format!("{text:?}"));
        let usual_flags = [
            ("data_dir", text(agent.text("DataDir"))),
            ("advertise_addr", text(&agent.member.addr)),
            ("datacenter", text(&agent.identity.datacenter)),
            ("node_name", text(agent.name())),
            ("server", Some(agent.identity.server.to_string())),
            (
                "enable_script_checks",
                agent.is_on("EnableRemoteScriptChecks").then(|| "true".into()),
            ),
            (
                "enable_local_script_checks",
                agent.is_on("EnableLocalScriptChecks").then(|| "true".into()),
            ),
        ];
        for (key, value) in usual_flags.iter().filter(|(key, _)| !loaded.places.contains_key(key)) {
            self.flags.hcl.extend(value.as_ref().map(|value| format!("{key} = {value}")));
        }
        Loaded { places: loaded.places, ..tribune_config::load(&self.flags, self.host) }
    }
}
