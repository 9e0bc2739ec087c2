//! A namespace of applications, beside a release.

use std::path::Path;

use tribune_testkit::{Output, Process, Value, eventually, eventually_eq, json};

use super::super::release::Release;
use crate::kube::Kube;

pub const KINDS: [&str; 2] = ["envoy", "builtin"];

pub struct Shop<'a> {
    pub release: Release<'a>,
    /// The source of the Gateway API.
    pub gateway_api: &'a Path,
}

/// A pod that answers with its name on port 8080, and stops as soon as it is told to.
pub struct App {
    name: String,
    pub pod: Value,
}

impl App {
    pub fn outside_the_mesh(name: &str) -> Self {
        let script = format!(
            "echo {name} >/tmp/index.html; trap 'exit 0' TERM; httpd -f -p 8080 -h /tmp & wait"
        );
        let container = json!({
            "name": "app", "image": "busybox:1.37", "command": ["sh", "-c", script],
            "ports": [{"name": "http", "containerPort": 8080}],
        });
        let metadata = json!({"name": name, "labels": {"name": name}, "annotations": {}});
        let spec = json!({"serviceAccountName": name, "containers": [container]});
        Self {
            name: name.into(),
            pod: json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}),
        }
    }

    pub fn new(name: &str, kind: &str) -> Self {
        Self::outside_the_mesh(name).with("connect-inject", "true").with("sidecar-proxy-type", kind)
    }

    pub fn with(mut self, annotation: &str, value: &str) -> Self {
        self.pod["metadata"]["annotations"][format!("consul.hashicorp.com/{annotation}")] =
            value.into();
        self
    }

    pub fn container(&mut self) -> &mut Value {
        &mut self.pod["spec"]["containers"][0]
    }

    pub fn account(&self) -> Value {
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": self.name}})
    }

    /// At port 80.
    pub fn service(&self, name: &str, target: u16) -> Value {
        let spec =
            json!({"selector": {"name": self.name}, "ports": [{"port": 80, "targetPort": target}]});
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec})
    }

    pub fn deployment(&self) -> Value {
        let template = json!({"metadata": self.pod["metadata"], "spec": self.pod["spec"]});
        let spec = json!({"selector": {"matchLabels": {"name": self.name}}, "template": template});
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": self.name}, "spec": spec})
    }
}

pub fn resource(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "consul.hashicorp.com/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

impl<'a> Shop<'a> {
    /// `web-envoy` and `web-builtin` have no Service, and have `api-envoy` and `api-builtin` as
    /// upstreams at ports 9000 and 9001. `stranger` is outside the mesh.
    pub fn open(kube: &'a Kube, gateway_api: &'a Path) -> Self {
        let shop = Self {
            gateway_api,
            release: Release::install(kube, "mesh", "restricted", &["three", "secure", "mesh"]),
        };
        kube.run("kubectl create namespace shop");
        let stranger = App::outside_the_mesh("stranger");
        let mut objects =
            vec![stranger.account(), stranger.service("stranger", 8080), stranger.pod];
        for kind in KINDS {
            let web = App::new(&format!("web-{kind}"), kind)
                .with("connect-service-upstreams", "api-envoy:9000, api-builtin.svc:9001");
            let mut api = App::new(&format!("api-{kind}"), kind);
            api.container()["readinessProbe"] =
                json!({"httpGet": {"port": "http"}, "periodSeconds": 1, "timeoutSeconds": 5});
            objects.extend([
                web.account(),
                web.pod,
                api.account(),
                api.service(&api.name, 8080),
                api.deployment(),
            ]);
        }
        shop.apply(&objects);
        for kind in KINDS {
            shop.await_ready(&format!("web-{kind}"));
            shop.kubectl(&format!("rollout status deployment/api-{kind} --timeout=2m"));
        }
        shop
    }

    #[track_caller]
    pub fn kubectl(&self, line: &str) -> String {
        self.release.kube.run(&format!("kubectl --namespace=shop {line}"))
    }

    pub fn object(&self, name: &str) -> Value {
        self.release.kube.get(&format!("--namespace=shop {name}"))
    }

    pub fn try_apply(&self, objects: &[Value], flags: &str) -> Output {
        let mut command = self
            .release
            .kube
            .on_node(&format!("kubectl --namespace=shop apply --filename=- {flags}"));
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        Process::spawn_with_stdin(&mut command, list.to_string()).wait()
    }

    /// The webhook's Service takes a moment to follow its pods.
    #[track_caller]
    pub fn apply(&self, objects: &[Value]) {
        eventually(|| {
            let applied = self.try_apply(objects, "");
            !applied.text().contains("failed calling webhook") && applied.ok().status.success()
        });
    }

    #[track_caller]
    pub fn await_ready(&self, pod: &str) {
        self.kubectl(&format!("wait --for=condition=Ready --timeout=2m pod/{pod}"));
    }

    /// Of every source.
    #[track_caller]
    pub fn intend(&self, destination: &str, action: &str) {
        let spec = json!({"destination": {"name": destination}, "sources": [{"name": "*", "action": action}]});
        self.apply(&[resource("ServiceIntentions", destination, spec)]);
    }

    pub fn shell(&self, pod: &str, script: &str) -> String {
        let line = format!("kubectl --namespace=shop exec {pod} --container=app -- sh -c");
        Output::of(self.release.kube.on_node(&line).arg(script)).stdout
    }

    /// What each address answers the pod, or `-`.
    pub fn fetch(&self, pod: &str, addresses: &str) -> String {
        let script =
            format!("for at in {addresses}; do timeout 3 wget -q -O - http://$at || echo -; done");
        Vec::from_iter(self.shell(pod, &script).split_whitespace()).join(" ")
    }

    /// The same from the client with each kind of sidecar.
    #[track_caller]
    pub fn both_get(&self, addresses: &str, expected: &str) {
        for kind in KINDS {
            eventually_eq(
                || (kind, self.fetch(&format!("web-{kind}"), addresses)),
                (kind, expected.to_owned()),
            );
        }
    }

    /// The answer's text and status, at the machine beside the cluster. `arguments` are curl's.
    pub fn fetch_from_outside(&self, arguments: &str) -> String {
        let line = format!(
            "curl --silent --noproxy * --max-time 3 --write-out %{{http_code}} {arguments}"
        );
        let answer = Output::of(&mut self.release.kube.on_vm(&line)).stdout;
        Vec::from_iter(answer.split_whitespace()).join(" ")
    }

    pub fn pod_ip(&self, name: &str) -> String {
        self.kubectl(&format!(
            "get pods --selector=name={name} --output=jsonpath={{.items[0].status.podIP}}"
        ))
    }

    /// The names of the pods' entries in the catalog, and how many tokens they have.
    pub fn traces_of(&self, prefix: &str) -> (Vec<String>, usize) {
        let node = self.release.get("catalog/node-services/node-virtual");
        let services = node["Services"].as_array().expect("the node's services").iter();
        let own = services.filter(|it| it["ID"].as_str().is_some_and(|id| id.starts_with(prefix)));
        let tokens = self.release.curl("acl/tokens", &[]).ok().stdout;
        (
            own.filter_map(|it| Some(it["Service"].as_str()?.into())).collect(),
            tokens.matches(&format!("shop/{prefix}")).count(),
        )
    }

    pub fn show(&self) {
        self.release.show();
        for line in [
            "get pods,events --output=wide",
            "logs --selector=name --all-containers --prefix --tail=15 --ignore-errors --max-log-requests=50",
        ] {
            let shown = Output::of(
                &mut self.release.kube.on_node(&format!("kubectl --namespace=shop {line}")),
            );
            eprintln!("---- {line} ----\n{}", shown.text());
        }
    }
}

impl Drop for Shop<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.show();
        }
        // Before the injector, which removes finalizers.
        let line = "kubectl --namespace=shop delete deployments,jobs,pods,ingressgateways,terminatinggateways,servicerouters,servicesplitters,serviceresolvers,serviceintentions,servicedefaults,meshes --all --now --timeout=30s";
        self.release.kube.on_node(line).output().ok();
    }
}
