use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tribune_gossip::{Discover, RetryJoin, RetryJoinError, StartError, Status, Tags};
use tribune_model::{Member, UserEvent};

use crate::*;

#[tokio::test]
async fn members_join_change_tags_leave_and_fail() {
    let [a, b, c] = cluster(["a", "b", "c"].map(options)).await;
    let tags = Tags::from([("role".into(), "consul".into())]);
    b.set_tags(tags.clone()).unwrap();
    until(&c, |all| all["b"].tags == tags).await;

    b.leave().await;
    b.shutdown().await;
    sees(&a, "b", Status::Left).await;
    c.shutdown().await;
    sees(&a, "c", Status::Failed).await;
    assert_eq!(a.members().borrow()["c"].to_member().status, Member::FAILED);
    let stats = a.stats();
    assert_eq!(["members", "failed", "left"].map(|name| &stats[name]), ["3", "1", "1"]);

    a.force_leave("c", true).unwrap();
    assert!(!a.members().borrow().contains_key("c"));
    assert!(a.force_leave("c", false).is_err());
}

#[tokio::test]
async fn events_and_coordinates_travel() {
    let [a, b] = cluster(["a", "b"].map(options)).await;
    let readers = [a.events(), b.events()];
    let mut event =
        UserEvent { payload: vec![7; 506].into(), name: "deploy".into(), ..<_>::default() };
    event.lamport_time = a.fire(event.clone()).unwrap();
    for mut reader in readers {
        assert_eq!(tokio::time::timeout(PATIENCE, reader.recv()).await.unwrap().unwrap(), event);
    }
    event.name.push('!');
    assert_eq!(a.fire(event).unwrap_err().0, 513);

    let measured = async {
        while a.coordinate_of("b").is_none() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(PATIENCE, measured).await.unwrap();
}

#[tokio::test]
async fn a_restarted_member_rejoins_by_itself_on_a_new_address() {
    let directory = tempfile::tempdir().unwrap();
    let b = || Options { directory: Some(directory.path().into()), ..options("b") };
    let [a, old] = cluster([options("a"), b()]).await;
    old.shutdown().await;
    let new = start(b()).await;
    let local = new.local();
    until(&a, |all| *all["b"] == local).await;
}

#[tokio::test]
async fn a_member_that_left_rejoins_only_if_told_to() {
    let directory = tempfile::tempdir().unwrap();
    let b = || Options { directory: Some(directory.path().into()), ..options("b") };
    let [a, old] = cluster([options("a"), b()]).await;
    old.leave().await;
    assert_eq!(refusal(&old, a.local().address).await, Refusal::Left);
    old.shutdown().await;
    let file = std::fs::read_to_string(directory.path().join("members.json")).unwrap();
    let members = format!(r#"[{{"name":"a","address":"{}"}}]"#, a.local().address);
    assert_eq!(file, format!(r#"{{"version":1,"left":true,"members":{members}}}"#));

    let new = start(Options { rejoin_after_leave: true, ..b() }).await;
    sees(&new, "a", Status::Alive).await;
    sees(&a, "b", Status::Alive).await;
}

#[tokio::test]
async fn a_newer_members_file_is_refused() {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("members.json"), r#"{"version":2}"#).unwrap();
    let options = Options { directory: Some(directory.path().into()), ..options("a") };
    let error = Gossip::start(options).await.err().unwrap();
    assert!(error.to_string().contains("format 2 is from a newer tribune"), "{error}");
}

/// The advertised port is forwarded for TCP only, so nothing sent there by UDP arrives.
#[tokio::test]
async fn the_advertised_address_may_differ_from_the_bound_one() {
    let front = TcpListener::bind(loopback()).await.unwrap();
    let advertised = front.local_addr().unwrap();
    let b = start(Options { advertise: Some(advertised), ..options("b") }).await;
    let bound = b.bound_address();
    let (forwarded, mut connections) = tokio::sync::watch::channel(0);
    tokio::spawn(async move {
        while let Ok((mut outside, _)) = front.accept().await {
            let mut inside = TcpStream::connect(bound).await.unwrap();
            let _ = tokio::io::copy_bidirectional(&mut outside, &mut inside).await;
            forwarded.send_modify(|count| *count += 1);
        }
    });
    let a = start(options("a")).await;
    b.join(a.local().address).await.unwrap();
    tokio::time::timeout(PATIENCE, connections.wait_for(|n| *n >= 8)).await.unwrap().unwrap();
    let listed = a.members().borrow()["b"].clone();
    assert_eq!((listed.address, listed.status), (advertised, Status::Alive));
}

#[tokio::test]
async fn hosts_are_taken_in_every_form() {
    for (ip, forms) in [
        ("127.0.0.1", ["127.0.0.1", " 127.0.0.1:PORT ", "localhost", "localhost:PORT"]),
        ("::1", ["::1", "[::1]", "[::1]:PORT", "0:0:0:0:0:0:0:1"]),
    ] {
        let on_ip = |name| Options {
            bind: (ip.parse::<std::net::IpAddr>().unwrap(), 0).into(),
            ..options(name)
        };
        let a = match Gossip::start(on_ip("a")).await {
            Err(StartError::Bind { .. }) if ip == "::1" => return eprintln!("no IPv6 here"),
            started => started.unwrap(),
        };
        let (b, port) = (start(on_ip("b")).await, a.local().address.port());
        for form in forms {
            let default_port = if form.contains("PORT") { 1 } else { port };
            let host = form.replace("PORT", &port.to_string());
            assert_eq!(b.join_host(&host, default_port).await.unwrap(), 1, "{host}");
        }
        assert_eq!(b.members().borrow()["a"].to_member().addr, ip);
        assert!(matches!(b.join_host("localhost:http?", 1).await, Err(JoinError::Resolve { .. })));
    }
}

struct Fixed(SocketAddr);

#[async_trait::async_trait]
impl Discover for Fixed {
    fn provider(&self) -> &str {
        "fixed"
    }

    async fn discover(&self, _entry: &str) -> Result<Vec<String>, String> {
        Ok(vec![self.0.to_string()])
    }
}

#[tokio::test]
async fn retry_join_waits_for_a_peer_or_gives_up() {
    let (a, b) = (start(options("a")).await, start(options("b")).await);
    let address = a.local().address;
    a.shutdown().await;
    let mut plan = RetryJoin {
        // Reaching itself is not enough.
        targets: vec![b.local().address.to_string(), "tag=x provider=fixed".into()],
        default_port: 1,
        interval: Duration::from_millis(10),
        max_attempts: 3,
        providers: Vec::new(),
    };
    assert!(matches!(plan.check(), Err(RetryJoinError::UnknownProvider(name)) if name == "fixed"));
    plan.providers.push(Arc::new(Fixed(address)));
    assert!(matches!(b.retry_join(&plan).await, Err(RetryJoinError::GaveUp { attempts: 3, .. })));

    plan.max_attempts = 0;
    let (joined, _a) =
        tokio::join!(b.retry_join(&plan), start(Options { bind: address, ..options("a") }));
    joined.unwrap();
    assert!(b.members().borrow().contains_key("a"));
}
