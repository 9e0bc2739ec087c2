//! Compression, headers and unix sockets.

use std::fs;
use std::io::read_to_string;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;

use flate2::read::GzDecoder;
use tribune_testkit::{Setup, exchange_tcp, exchange_unix};

use crate::{dev, on_disk};

#[test]
fn large_replies_are_compressed_for_those_who_ask() {
    let agent = dev().start();
    agent.put("/v1/kv/large", "x".repeat(10_000)).ok();
    for path in ["/v1/kv/large", "/v1/kv/large?raw"] {
        let accepting = |codings| agent.request("GET", path).header("Accept-Encoding", codings);
        let (packed, plain) = (accepting("br, gzip").send(), accepting("gzip;q=0").send());
        assert_eq!(packed.header("Content-Encoding"), Some("gzip"));
        assert_eq!(packed.header("Vary"), Some("Accept-Encoding"));
        assert_eq!(plain.header("Content-Encoding"), None);
        assert_eq!(read_to_string(GzDecoder::new(&*packed.body)).unwrap(), plain.text());
    }
}

#[test]
fn json_is_compact_on_disk_unless_asked_otherwise() {
    let agent = on_disk().start();
    assert_eq!(agent.get("/v1/catalog/services").text(), r#"{"consul":[]}"#);
    assert_eq!(agent.get("/v1/catalog/services?pretty").text(), "{\n    \"consul\": []\n}\n");
}

#[test]
fn configured_headers_are_on_every_reply() {
    let agent = dev().hcl(r#"http_config { response_headers { "X-Team" = "core" } }"#).start();
    for path in ["/v1/catalog/nodes", "/v1/kv/absent", "/v1/kv/", "/nowhere"] {
        let reply = agent.get(path);
        assert_eq!(reply.header("X-Team"), Some("core"), "{path}");
        assert_eq!(reply.header("X-Consul-Default-ACL-Policy"), Some("allow"), "{path}");
    }
}

#[test]
fn a_stored_page_is_never_served_as_one() {
    let agent = dev().start();
    agent.put("/v1/kv/page", "<html><script></script></html>").ok();
    let raw = agent.get("/v1/kv/page?raw").ok();
    assert_eq!(raw.header("Content-Type"), Some("text/plain"));
    assert_eq!(raw.header("X-Content-Type-Options"), Some("nosniff"));
    assert_eq!(raw.header("Content-Security-Policy"), Some("sandbox"));
}

#[test]
fn chunked_pipelined_and_old_style_requests_are_served() {
    let agent = dev().start();
    let replies = exchange_tcp(
        agent.http_addr(),
        "PUT /v1/kv/a HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n\
         2\r\nbl\r\n2\r\nue\r\n0\r\n\r\n\
         GET /v1/kv/a?raw HTTP/1.0\r\n\r\n",
    );
    assert!(replies.contains("X-Consul-Index: ") && replies.ends_with("\r\n\r\nblue"), "{replies}");
}

fn on_socket() -> Setup {
    let setup = dev();
    let addresses = format!("127.0.0.1 unix://{}", setup.path("api.sock").display());
    setup.hcl(format!("addresses {{ http = {addresses:?} }}\nunix_sockets {{ mode = \"0640\" }}"))
}

#[test]
fn a_unix_socket_has_its_mode_and_replaces_a_stale_one() {
    let mut agent = on_socket().start();
    agent.restart();
    let socket = agent.path("api.sock");
    assert_eq!(fs::metadata(&socket).unwrap().permissions().mode() & 0o777, 0o640);
    let address = format!("-http-addr=unix://{}", socket.display());
    agent.cli(&["kv", "put", &address, "colour", "blue"]).ok();
    assert!(exchange_unix(&socket, "GET /v1/kv/colour?raw HTTP/1.0\r\n\r\n").ends_with("blue"));
}

#[test]
fn a_unix_socket_replaces_neither_a_file_nor_a_live_socket() {
    let setup = on_socket().file("api.sock", "precious");
    setup.start_fails().mentions("a file is already there");
    assert_eq!(fs::read_to_string(setup.path("api.sock")).unwrap(), "precious");

    let setup = on_socket();
    let _live = UnixListener::bind(setup.path("api.sock")).unwrap();
    setup.start_fails().mentions("another program is listening there");
}
