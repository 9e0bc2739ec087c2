//! What this machine can do at all: programs that have nothing to look up, on the server's core.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use tribune_testkit::{Http, Port, Process, eventually};

use super::dataset::{self, Exchange};
use super::figures::Figure;
use super::load::{Load, Target};
use super::machine::Cores;
use super::{data_dir, per_cpu_second};
use crate::tools;

pub struct Ceilings {
    pub health_reads: Figure,
    pub kv_reads: Figure,
    pub dns_a: Figure,
    pub dns_srv: Figure,
    pub writes: Figure,
}

/// `health` and `keys` are the bytes that a server gave.
pub fn measure(
    health: &[Exchange],
    keys: &[Exchange],
    cores: &Cores,
    load: &Load,
) -> Result<Ceilings> {
    eprintln!("Measuring nginx, NSD and etcd");
    let directory = data_dir()?;
    let start = |program: &Path, arguments: &str| {
        let mut command = Command::new("taskset");
        command.args(["--cpu-list", &cores.server.to_string()]).arg(program);
        Process::spawn(command.args(arguments.split(' ')).current_dir(directory.path()))
    };
    let write = |name: &str, contents: &[u8]| {
        let path = directory.path().join(name);
        fs::create_dir_all(path.parent().unwrap_or(&path)).and_then(|()| fs::write(&path, contents))
    };
    let [web, dns, client, peer] = [(); 4].map(|()| Port::reserve());
    let answers = |port: &Port| Http::new(port.addr()).request("GET", "/health").try_send().is_ok();

    for (path, body) in health.iter().chain(keys) {
        write(&format!("www{}", path.split('?').next().unwrap_or(path)), body)?;
    }
    write("nginx.conf", nginx_config(&web).as_bytes())?;
    let nginx = start(&tools::debian("nginx", "nginx-light")?, "-p . -c nginx.conf -e stderr");
    eventually(|| answers(&web));
    let target = Target { address: web.addr(), header: None };
    let health_reads = per_cpu_second(&[nginx.pid()], || load.http_reads(&target, health))?;
    let kv_reads = per_cpu_second(&[nginx.pid()], || load.http_reads(&target, keys))?;

    write("consul.zone", dataset::zone().as_bytes())?;
    write("nsd.conf", nsd_config(&dns).as_bytes())?;
    let nsd = start(&tools::debian("nsd", "nsd")?, "-d -c nsd.conf");
    eventually(|| nsd.log().contains("nsd started"));
    let family = super::machine::with_descendants(nsd.pid());
    let dns_a = per_cpu_second(&family, || load.dns(dns.addr(), "A"))?;
    let dns_srv = per_cpu_second(&family, || load.dns(dns.addr(), "SRV"))?;
    // Killed, it would leave its children running.
    nsd.signal(tribune_testkit::Signal::SIGTERM);
    { nsd }.wait();

    let [client_url, peer_url] = [&client, &peer].map(|port| format!("http://{}", port.addr()));
    let urls = format!(
        "--listen-client-urls={client_url} --advertise-client-urls={client_url} --listen-peer-urls={peer_url}"
    );
    let _etcd = start(&tools::conda_forge("etcd", ETCD_VERSION)?, &urls);
    eventually(|| answers(&client));
    let work = load.etcd_writes(&Target { address: client.addr(), header: None })?;
    Ok(Ceilings { health_reads, kv_reads, dns_a, dns_srv, writes: work.per(work.seconds) })
}

const ETCD_VERSION: &str = "3.4.16";

fn nginx_config(port: &Port) -> String {
    let address = port.addr();
    format!(
        "daemon off; master_process off; pid nginx.pid; worker_rlimit_nofile 4096; events {{}}
         http {{
           access_log off; keepalive_requests 1000000000; open_file_cache max=2000; log_not_found off;
           client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
           server {{ listen {address}; root www; }}
         }}"
    )
}

fn nsd_config(port: &Port) -> String {
    let files = ["pidfile", "database", "zonelistfile", "xfrdfile", "username"]
        .map(|key| format!("  {key}: \"\"\n"));
    format!(
        "server:\n  ip-address: 127.0.0.1@{port}\n  zonesdir: \".\"\n  xfrdir: \".\"\n  rrl-ratelimit: 0\n  minimal-responses: yes\n{}\
         remote-control:\n  control-enable: no\nzone:\n  name: consul.\n  zonefile: consul.zone\n",
        files.concat()
    )
}
