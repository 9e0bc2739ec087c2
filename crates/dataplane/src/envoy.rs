//! Envoy, as a child of the sidecar.

use std::fs::{self, DirBuilder};
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use bytes::Bytes;
use http::Method;
use tokio::net::UnixListener;
use tokio::process::Command;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;
use tribune_client::{Endpoint, TlsSettings};
use tribune_kubernetes::pods::{ADMIN_PORT, Brief, MetricsTls, SHARED_DIRECTORY};
use tribune_proxy::Connections;
use tribune_xds::bootstrap::{AgentAddress, Bootstrap, PageTls, Pages};

use crate::pages::fetch;
use crate::proxy::Proxy;
use crate::relay::Relay;

const DRAIN_POLL: Duration = Duration::from_millis(100);

pub struct Admin {
    address: SocketAddr,
    endpoint: Endpoint,
}

impl Admin {
    pub fn of(brief: &Brief) -> Result<Self> {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, ADMIN_PORT + brief.position));
        Ok(Self {
            address,
            endpoint: Endpoint::parse(&address.to_string(), false, &TlsSettings::default())?.0,
        })
    }

    pub async fn get(&self, path: &str) -> Result<Bytes> {
        fetch(&self.endpoint, Method::GET, path).await
    }

    /// Those of its listener on `port`, if it has one.
    pub async fn connections(&self, port: u16) -> Connections {
        let path = format!("/stats?filter=_{port}.downstream_cx_");
        let page = self.get(&path).await.unwrap_or_default();
        let page = String::from_utf8_lossy(&page);
        let stat = |name: &str| {
            let lines = page.lines().filter(|line| line.starts_with("listener."));
            lines.filter_map(|line| line.split_once(name)?.1.parse::<u64>().ok()).sum()
        };
        Connections { accepted: stat("cx_total: "), open: stat("cx_active: ") }
    }

    /// Connections that are only kept for later do not count.
    async fn is_busy(&self) -> bool {
        let gauges =
            self.get("/stats?type=Gauges&filter=upstream_rq_active$").await.unwrap_or_default();
        let is_own = |line: &str| {
            line.starts_with("cluster.local_agent.") || line.starts_with("cluster.self_admin.")
        };
        String::from_utf8_lossy(&gauges).lines().any(|line| !is_own(line) && !line.ends_with(": 0"))
    }

    async fn drain(&self) {
        fetch(&self.endpoint, Method::POST, "/drain_listeners?inboundonly").await.ok();
        while self.is_busy().await {
            sleep(DRAIN_POLL).await;
        }
    }
}

pub async fn run(proxy: &Proxy<'_>, admin: &Admin, stop: impl Future<Output = ()>) -> Result<()> {
    let brief = &proxy.pod.brief;
    let directory = private_directory(brief).context("cannot use the pod's shared volume")?;
    let (socket, config) = (directory.join("xds.sock"), directory.join("bootstrap.json"));
    let relay =
        Relay { server: proxy.server.clone(), port: proxy.grpc_port, uplink: proxy.uplink.clone() };
    let _relay = AbortOnDropHandle::new(tokio::spawn(relay.serve(UnixListener::bind(&socket)?)));
    fs::write(&config, bootstrap(proxy, admin, &socket)?)?;

    let mut command = Command::new("envoy");
    command
        .arg("--config-path")
        .arg(config)
        .arg("--disable-hot-restart")
        .args(brief.envoy_arguments.iter().flatten());
    let mut child = (command.kill_on_drop(true).spawn()).context(
        "cannot run envoy: add it to the image, or set connectInject.sidecarProxy.type to builtin",
    )?;
    tokio::select! {
        status = child.wait() => bail!("Envoy has stopped: {}", status?),
        () = stop => {}
    }
    timeout(brief.drain_timeout, admin.drain()).await.ok();
    Ok(child.kill().await?)
}

/// Whoever can open the socket in it acts with the pod's token.
fn private_directory(brief: &Brief) -> std::io::Result<PathBuf> {
    let directory = Path::new(SHARED_DIRECTORY).join(format!("envoy-{}", brief.position));
    fs::remove_dir_all(&directory).ok();
    DirBuilder::new().mode(0o700).create(&directory).map(|()| directory)
}

fn bootstrap(proxy: &Proxy, admin: &Admin, socket: &Path) -> Result<String> {
    let metrics = proxy.pod.brief.metrics.as_ref();
    let pages = Pages {
        ready: None,
        gateway_ready: None,
        scrape_path: metrics.map(|it| it.path.clone()),
        scrape_backend: metrics.and_then(|it| Some(it.merged.as_ref()?.port)),
        scrape_tls: metrics.and_then(|it| it.tls.clone()).map(page_tls).transpose()?,
    };
    let bootstrap = Bootstrap {
        service: proxy.service.clone(),
        datacenter: proxy.pod.brief.datacenter.clone(),
        node_name: Some(proxy.pod.node.clone()),
        token: None,
        agent: AgentAddress::Unix(socket.display().to_string()),
        agent_ca: None,
        admin: admin.address,
        admin_log_path: None,
        pages,
        omit_deprecated_tags: false,
    };
    let rendered =
        bootstrap.render(|name| std::env::var(name).ok()).map_err(|fault| anyhow!(fault))?;
    rendered.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    Ok(rendered.document.to_string())
}

fn page_tls(
    MetricsTls { ca_file, ca_path, certificate_file, key_file }: MetricsTls,
) -> Result<PageTls> {
    let roots = tribune_tls::files::roots(
        ca_file.as_deref().map(Path::new),
        ca_path.as_deref().map(Path::new),
    )?;
    Ok(PageTls { ca: roots.map(|it| it.to_pem()).unwrap_or_default(), certificate_file, key_file })
}
