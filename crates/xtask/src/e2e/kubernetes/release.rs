//! The chart, installed as `consul` in a namespace of its own.

use std::fs;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::thread;

use tempfile::TempDir;
use tribune_testkit::{Dns, Doctor, Finding, Output, Value};

use crate::kube::Kube;

pub struct Release<'a> {
    pub kube: &'a Kube,
    pub namespace: &'a str,
    /// Arguments of `helm install`.
    values: String,
    files: TempDir,
    /// Arguments of curl, which end in the URL of the servers' API.
    api: String,
}

impl<'a> Release<'a> {
    /// `files` are in `e2e/chart`. The namespace admits only what `standard` allows.
    pub fn install(kube: &'a Kube, namespace: &'a str, standard: &str, files: &[&str]) -> Self {
        let values = files.iter().map(|name| format!(" --values=e2e/chart/{name}.yaml")).collect();
        let files = tempfile::tempdir().expect("a temporary directory");
        let mut release = Self { kube, namespace, values, files, api: String::new() };
        kube.run(&format!("kubectl create namespace {namespace}"));
        kube.run(&format!(
            "kubectl label namespace {namespace} pod-security.kubernetes.io/enforce={standard}"
        ));
        release.upgrade("--install");
        let ip = release.cluster_ip("consul-ui");
        release.api = match release.secret("consul-ca-cert", "tls.crt") {
            Some(ca) => {
                fs::write(release.ca_file(), ca).expect("a writable directory");
                let token = release.management_token();
                format!(
                    "--cacert {} --oauth2-bearer {token} --connect-to ::{ip}: https://server.dc1.consul",
                    release.ca_file().display()
                )
            }
            None => format!("http://{ip}"),
        };
        release
    }

    #[track_caller]
    pub fn upgrade(&self, arguments: &str) {
        let Self { namespace, values, .. } = self;
        self.kube.run(&format!(
            "helm upgrade consul charts/tribune --namespace={namespace} --wait --timeout=4m{values} {arguments}"
        ));
    }

    #[track_caller]
    pub fn kubectl(&self, line: &str) -> String {
        self.kube.run(&format!("kubectl --namespace={} {line}", self.namespace))
    }

    pub fn object(&self, name: &str) -> Value {
        self.kube.get(&format!("--namespace={} {name}", self.namespace))
    }

    pub fn secret(&self, name: &str, key: &str) -> Option<String> {
        let template = format!("{{{{index .data {key:?} | base64decode}}}}");
        let line = format!("kubectl --namespace={} get secret {name} --template", self.namespace);
        let output = Output::of(self.kube.on_node(&line).arg(template));
        output.status.success().then_some(output.stdout)
    }

    pub fn management_token(&self) -> String {
        self.secret("consul-bootstrap-acl-token", "token").expect("a bootstrap token")
    }

    pub fn ca_file(&self) -> PathBuf {
        self.path("ca.pem")
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.files.path().join(name)
    }

    fn cluster_ip(&self, service: &str) -> String {
        self.kubectl(&format!("get service {service} --output=jsonpath={{.spec.clusterIP}}"))
    }

    /// With the cluster, and with the servers unless they take only TLS.
    pub fn doctor(&self) -> Doctor {
        let doctor = Doctor::new(&self.kube.tribune, self.path(""));
        let doctor = doctor.env("KUBECONFIG", self.kube.kubeconfig().display());
        match self.api.strip_prefix("http://") {
            Some(ip) => doctor.env("CONSUL_HTTP_ADDR", format!("{ip}:80")).args(&["-skip=nomad"]),
            None => doctor.args(&["-skip=agent,nomad"]),
        }
    }

    /// Runs the fix's commands where `kubectl` is.
    #[track_caller]
    pub fn apply(&self, finding: &Finding) {
        Output::of(self.kube.on_node("sh -ec").arg(finding.code().join("\n"))).ok();
    }

    pub fn dns(&self) -> Dns {
        Dns::new(SocketAddr::new(self.cluster_ip("consul-dns").parse().expect("an address"), 53))
    }

    /// Through the servers' Service. `arguments` are curl's.
    pub fn curl(&self, path: &str, arguments: &[&str]) -> Output {
        let line = format!(
            "curl --silent --show-error --fail-with-body --noproxy * --max-time 10 {}/v1/{path}",
            self.api
        );
        Output::of(self.kube.on_node(&line).args(arguments))
    }

    /// `Null` if it fails.
    pub fn get(&self, path: &str) -> Value {
        serde_json::from_str(&self.curl(path, &[]).stdout).unwrap_or_default()
    }

    pub fn show(&self) {
        for line in [
            "kubectl get pods,events --output=wide",
            "kubectl logs --selector=app=consul --all-containers --prefix --tail=60 --ignore-errors",
        ] {
            eprintln!("---- {line} ----\n{}", self.attempt(line));
        }
    }

    fn attempt(&self, line: &str) -> String {
        let output = self.kube.on_node(&format!("{line} --namespace={}", self.namespace)).output();
        output.map(|it| String::from_utf8_lossy(&it.stdout).into_owned()).unwrap_or_default()
    }

    pub fn put(&self, path: &str, body: &str) -> Output {
        self.curl(path, &["--request", "PUT", "--data-binary", body])
    }
}

impl Drop for Release<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.show();
        }
        // The next release needs the node's ports, and its cores.
        for line in ["helm uninstall consul --wait", "kubectl delete deployments,pods --all --now"]
        {
            self.attempt(line);
        }
    }
}
