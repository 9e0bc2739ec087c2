//! What a `sidecar_service` takes from its service.

use std::time::Duration;

use tribune_gostyle::GoDuration;

use crate::{
    CheckDefinition, CheckKind, Invalid, Probe, Service, ServiceDefinition, ServiceKind,
    ServiceSpec,
};

const CHECK_INTERVAL: Duration = Duration::from_secs(10);
const LOOPBACK: &str = "127.0.0.1";

pub fn sidecar_id(service_id: &str) -> String {
    format!("{service_id}-sidecar-proxy")
}

impl ServiceDefinition {
    /// `service` is what this definition resolved to.
    pub(super) fn sidecar_of(&self, service: &Service) -> Result<Option<Self>, Invalid> {
        let Some(mut sidecar) = self.connect.sidecar_service.as_deref().cloned() else {
            return Ok(None);
        };
        let refuse = |message: &str| Err(Invalid::new("connect", message));
        if self.connect.native || self.kind != ServiceKind::Typical {
            return refuse("only a plain service, which is not native, takes a SidecarService");
        } else if !sidecar.id.is_empty() {
            return refuse("A SidecarService cannot specify an ID: it gets one from its service");
        } else if sidecar.connect.sidecar_service.is_some() {
            return refuse("A SidecarService cannot have a nested SidecarService");
        }
        sidecar.id = sidecar_id(&service.id);
        inherit(&mut sidecar.kind, &ServiceKind::ConnectProxy);
        inherit(&mut sidecar.name, &sidecar_id(&service.name));
        inherit(&mut sidecar.address, &service.address);
        inherit(&mut sidecar.tags, &self.tags);
        inherit(&mut sidecar.meta, &self.meta);
        inherit(&mut sidecar.locality, &self.locality);
        inherit(&mut sidecar.token, &self.token);

        let proxy = &mut sidecar.proxy;
        inherit(&mut proxy.destination_service_name, &service.name);
        inherit(&mut proxy.destination_service_id, &service.id);
        if proxy.local_service_port == 0 {
            inherit(&mut proxy.local_service_socket_path, &service.socket_path);
        }
        if proxy.local_service_socket_path.is_empty() {
            inherit(&mut proxy.local_service_address, &LOOPBACK.into());
            inherit(&mut proxy.local_service_port, &service.port);
        }
        if sidecar.own_checks().all(CheckDefinition::is_blank) {
            sidecar.checks = sidecar.default_checks(&service.id).into();
        }
        Ok(Some(sidecar))
    }

    fn default_checks(&self, service_id: &str) -> [CheckDefinition; 2] {
        let own = [&self.address, &self.proxy.local_service_address];
        let host = own.into_iter().find(|host| !host.is_empty()).map_or(LOOPBACK, String::as_str);
        let host = if host.contains(':') { format!("[{host}]") } else { host.into() };
        let listening = CheckDefinition {
            name: "Connect Sidecar Listening".into(),
            tcp: format!("{host}:{}", self.port),
            interval: GoDuration(CHECK_INTERVAL),
            ..CheckDefinition::default()
        };
        let aliasing = CheckDefinition {
            name: format!("Connect Sidecar Aliasing {service_id}"),
            alias_service: service_id.into(),
            ..CheckDefinition::default()
        };
        [listening, aliasing]
    }
}

impl ServiceSpec {
    /// For a sidecar whose port was left at 0, as it was in its addresses and its own check.
    pub fn assign_port(&mut self, port: u16) {
        self.service.port = port;
        let tagged = self.service.tagged_addresses.values_mut();
        tagged.filter(|address| address.port == 0).for_each(|address| address.port = port);
        for check in &mut self.checks {
            if let CheckKind::Probe { probe: Probe::Tcp { address, .. }, .. } = &mut check.kind
                && let Some(host) = address.strip_suffix(":0")
            {
                *address = format!("{host}:{port}");
            }
        }
    }
}

fn inherit<T: Clone + Default + PartialEq>(own: &mut T, from: &T) {
    if *own == T::default() {
        own.clone_from(from);
    }
}
