//! A client agent on the machine beside the cluster.

use std::fs;
use std::net::SocketAddr;
use std::process::Command;

use tribune_testkit::{Http, Process, Signal, eventually_eq, json};

use super::release::Release;
use crate::kube::{Kube, VM_IP};

pub struct OutsideAgent {
    process: Process,
    pub http: Http,
    token: String,
}

impl OutsideAgent {
    pub fn start(release: &Release, is_secure: bool, name: &str, join: &str) -> Self {
        let (home, mut config) = (release.path(name), json!({"node_name": name}));
        let mut http = Http::new(SocketAddr::new(VM_IP.parse().expect("an address"), 8500));
        let mut secret = String::new();
        if is_secure {
            let token = json!({
                "NodeIdentities": [{"NodeName": name, "Datacenter": "dc1"}],
                "ServiceIdentities": [{"ServiceName": "db"}],
            });
            let token =
                release.put("acl/token", &token.to_string()).ok().json()["SecretID"].clone();
            secret = token.as_str().unwrap_or_default().into();
            http = http.with_token(&secret);
            config["acl"] =
                json!({"enabled": true, "default_policy": "deny", "tokens": {"agent": token}});
            config["encrypt"] = json!(release.secret("consul-gossip-encryption-key", "key"));
            config["auto_encrypt"] = json!({"tls": true});
            config["tls"] = json!({
                "defaults": {"ca_file": release.ca_file()},
                "internal_rpc": {"verify_server_hostname": true},
            });
        }
        fs::create_dir_all(home.join(".kube")).expect("a writable directory");
        fs::copy(release.kube.kubeconfig(), home.join(".kube/config")).expect("a kubeconfig");
        fs::write(home.join("agent.json"), config.to_string()).expect("a writable directory");

        let mut command = release.kube.on_vm("env --unset=KUBECONFIG");
        command.arg(format!("HOME={}", home.display())).arg(&release.kube.tribune).arg("agent");
        command
            .arg("-config-file")
            .arg(home.join("agent.json"))
            .arg("-data-dir")
            .arg(home.join("data"));
        command.args(["-bind", VM_IP, "-client", VM_IP, "-retry-join", join]);
        let process = Process::spawn(&mut command);
        eventually_eq(
            || release.get(&format!("health/node/{name}"))[0]["Status"].clone(),
            "passing",
        );
        Self { process, http, token: secret }
    }

    /// `tribune` on the machine, set to talk to this agent.
    pub fn command(&self, kube: &Kube) -> Command {
        let mut command = kube.on_vm("env");
        command
            .env("CONSUL_HTTP_ADDR", format!("{VM_IP}:8500"))
            .env("CONSUL_HTTP_TOKEN", &self.token);
        command.arg(&kube.tribune);
        command
    }

    pub fn leave(mut self) {
        self.process.signal(Signal::SIGINT);
        self.process.wait().ok();
    }
}
