use tribune_model::Status::{Critical, Passing, Warning};
use tribune_model::{HttpProbe, Probe};

use crate::servers::{self, serve};
use crate::{BRIEF, PATIENT, assert_critical, get, outcome, prober, run};

const ACCEPT: &str = "accept=text/plain, text/*, */*";
const AGENT: &str = "user-agent=Consul Health Check";

fn post(url: String, headers: &[(&str, &[&str])]) -> Probe {
    let headers = headers
        .iter()
        .map(|&(name, values)| (name.into(), values.iter().map(|&v| v.into()).collect()));
    Probe::Http(HttpProbe {
        method: "POST".into(),
        headers: headers.collect(),
        body: "ping".into(),
        ..get(url)
    })
}

async fn echo(probe: Probe) -> String {
    let outcome = run(probe).await;
    assert_eq!(outcome.status, Passing, "{}", outcome.output);
    outcome.output.split_once(" Output: ").unwrap().1.to_owned()
}

#[tokio::test]
async fn the_status_code_decides() {
    let address = serve(servers::http1).await;
    let cases = [
        ("200 OK", Passing),
        ("202 Accepted", Passing),
        ("302 Found", Critical),
        ("429 Too Many Requests", Warning),
        ("500 Internal Server Error", Critical),
    ];
    for (line, status) in cases {
        let url = format!("http://{address}/{}", &line[..3]);
        let output = format!(
            "HTTP GET {url}: {line} Output: GET|{ACCEPT}|connection=close|host={address}|{AGENT}|"
        );
        assert_eq!(run(Probe::Http(get(url))).await, outcome(status, output));
    }
}

#[tokio::test]
async fn sends_the_method_headers_and_body() {
    let url = format!("http://:{}/200", serve(servers::http1).await.port());
    let headers: [(_, &[_]); 5] = [
        ("Host", &["web"]),
        ("X-A", &["1", "2"]),
        ("accept", &["a"]),
        ("User-Agent", &["u"]),
        ("Content-Length", &["1"]),
    ];
    assert_eq!(
        echo(post(url.clone(), &headers)).await,
        "POST|accept=a|connection=close|content-length=4|host=web|user-agent=u|x-a=1|x-a=2|ping"
    );
    assert_critical(
        run(post(url, &[("X-A", &["1\r\nX-B: 2"])])).await,
        "the header \"X-A\" has a value",
    );
}

#[tokio::test]
async fn a_password_in_the_url_is_sent_but_not_shown() {
    let address = serve(servers::http1).await;
    let output = run(Probe::Http(get(format!("http://me:p%40ss@{address}/200")))).await.output;
    assert!(
        output.starts_with(&format!("HTTP GET http://me:***@{address}/200: 200 OK")),
        "{output}"
    );
    assert!(
        output.contains(&format!(
            "|authorization=Basic bWU6cEBzcw==|connection=close|host={address}|"
        ))
    );
}

#[tokio::test]
async fn redirects_keep_credentials_within_one_server() {
    let (here, there) = (serve(servers::http1).await, serve(servers::http1).await);
    let probe = |path: &str| {
        post(format!("http://a:b@{here}/{path}"), &[("Host", &["web"]), ("X-Key", &["secret"])])
    };
    assert_eq!(
        echo(probe("302?/200")).await,
        format!(
            "GET|{ACCEPT}|authorization=Basic YTpi|connection=close|host=web|{AGENT}|x-key=secret|"
        )
    );
    assert_eq!(
        echo(probe(&format!("307?http://{there}/200"))).await,
        format!("POST|{ACCEPT}|connection=close|content-length=4|host={there}|{AGENT}|ping")
    );
}

#[tokio::test]
async fn redirects_are_bounded_and_can_be_turned_off() {
    let address = serve(servers::http1).await;
    let chain = |length| get(format!("http://{address}{}/200", "/301?".repeat(length)));
    assert_eq!(run(Probe::Http(chain(10))).await.status, Passing);
    assert_critical(run(Probe::Http(chain(11))).await, "stopped after 10 redirects");
    assert_critical(
        run(Probe::Http(HttpProbe { disable_redirects: true, ..chain(1) })).await,
        "301 Moved Permanently",
    );
    let elsewhere = get(format!("http://{address}/302?ftp://{address}/"));
    assert_critical(run(Probe::Http(elsewhere)).await, "unsupported protocol scheme \"ftp\"");
}

#[tokio::test]
async fn keeps_the_end_of_a_body_and_leaves_an_endless_one() {
    let cases: [(_, &[u8], _); 3] = [
        ("HTTP/1.0 200 Fine\r\n\r\nstart to end", b"", "200 Fine Output: o end"),
        ("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\ntorn", b"", "200 OK Output: torn"),
        ("HTTP/1.1 200 OK\r\n\r\n", &[b'x'; 65_536], "200 OK Output: xxxxx"),
    ];
    for (start, forever, expected) in cases {
        let url = format!("http://{}", servers::raw(start, forever).await);
        let (prober, probe) = (prober().with_output_max_size(5), Probe::Http(get(&url)));
        let found = tokio::time::timeout(PATIENT, prober.run(&probe, std::time::Duration::MAX))
            .await
            .unwrap();
        assert_eq!(found, outcome(Passing, format!("HTTP GET {url}: {expected}")));
    }
}

#[tokio::test]
async fn failures_name_their_cause() {
    let (_reserved, closed) = servers::closed_port();
    assert_eq!(
        run(Probe::Http(get(format!("http://{closed}/h")))).await,
        outcome(
            Critical,
            format!("Get \"http://{closed}/h\": dial tcp {closed}: connect: connection refused")
        )
    );
    assert_critical(
        run(Probe::Http(get(format!("{closed}/h")))).await,
        "start the URL with http://",
    );
    let garbled = Probe::Http(get(format!("http://{}", servers::raw("SSH-2.0\r\n", b"").await)));
    assert_critical(run(garbled).await, "invalid HTTP version");
    let silent = Probe::Http(get(format!("http://{}", servers::silent().await)));
    assert_critical(prober().run(&silent, BRIEF).await, "i/o timeout after 50ms");
}
