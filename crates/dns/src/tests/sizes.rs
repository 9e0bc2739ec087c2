//! How many records a reply carries, and which.

use std::collections::BTreeSet;

use expect_test::expect;
use hickory_proto::rr::RData;

use super::{answers, ask, check, configured, server};

/// Instances of `web`, each on its own node. All the names have one length.
fn fleet(size: u32) -> String {
    let node =
        |n| format!("node n{n:04} 10.0.{}.{} meta.rack=r1\nservice web 80\n", n / 256, n % 256);
    (0..size).map(node).collect()
}

#[tokio::test]
async fn replies_fill_what_the_client_can_take() {
    let dns = server(&fleet(100));
    let transcript = expect![[r#"
        > web.service.consul A +count
        NoError aa, 3 answer
        > web.service.consul SRV +count
        NoError aa, 3 answer, 3 extra
        > web.service.consul A +edns=100 +count
        NoError aa, 3 answer
        > web.service.consul A +edns=1232 +count
        NoError aa, 74 answer
        > web.service.consul SRV +edns=1232 +count
        NoError aa, 20 answer, 20 extra
        > web.service.consul A +edns=4096 +count
        NoError aa, 100 answer
        > web.service.consul A +tcp +count
        NoError aa, 100 answer
        > web.service.consul SRV +tcp +count
        NoError aa, 100 answer, 200 extra
    "#]];
    check(&dns, transcript).await;
}

#[tokio::test]
async fn truncation_is_flagged_when_enabled() {
    let dns = configured(&fleet(5), |settings| settings.enable_truncate = true);
    let transcript = expect![[r#"
        > web.service.consul A +count
        NoError aa tc, 3 answer
        > web.service.consul A +edns=1232 +count
        NoError aa, 5 answer
        > web.service.consul A +tcp +count
        NoError aa, 5 answer
    "#]];
    check(&dns, transcript).await;
}

#[tokio::test]
async fn limits_are_honoured() {
    let dns = configured(&fleet(40), |settings| {
        settings.udp_answer_limit = 10;
        settings.a_record_limit = 20;
    });
    let transcript = expect![[r#"
        > web.service.consul A +count
        NoError aa, 10 answer
        > web.service.consul A +tcp +count
        NoError aa, 20 answer
        > web.service.consul SRV +tcp +count
        NoError aa, 40 answer, 80 extra
    "#]];
    check(&dns, transcript).await;
}

#[tokio::test]
async fn uncompressed_replies_hold_fewer_records() {
    let dns = configured(&fleet(100), |settings| settings.disable_compression = true);
    let transcript = expect![[r#"
        > web.service.consul A +edns=1232 +count
        NoError aa, 34 answer
    "#]];
    check(&dns, transcript).await;
}

#[tokio::test]
async fn a_target_with_many_addresses_leaves_room_for_the_others() {
    let front = |port| format!("service front {port} address=web.service.consul\n");
    let dns = server(&(fleet(100) + &front(1) + &front(2) + &front(3)));
    let transcript = expect![[r#"
        > front.service.consul SRV +count
        NoError aa, 3 answer, 5 extra
    "#]];
    check(&dns, transcript).await;
}

#[tokio::test]
async fn an_answer_that_cannot_fit_sends_the_client_to_tcp() {
    let dns = server(&format!("node n1 10.0.0.1 meta.long={}", "x".repeat(512)));
    let transcript = expect![[r#"
        > n1.node.consul TXT +count
        NoError aa tc
        > n1.node.consul TXT +tcp +count
        NoError aa, 1 answer
        > n1.node.consul A +count
        NoError aa, 1 answer
    "#]];
    check(&dns, transcript).await;
}

#[tokio::test]
async fn every_srv_record_has_its_address_even_beyond_the_reach_of_pointers() {
    let reply = ask(&server(&fleet(1500)), "web.service.consul SRV +tcp").await;
    assert!((800..1500).contains(&reply.answers.len()), "{} answers", reply.answers.len());
    assert_eq!(reply.answers.len(), reply.additionals.len());
    for (answer, glue) in reply.answers.iter().zip(&reply.additionals) {
        let RData::SRV(srv) = &answer.data else { panic!("{answer}") };
        assert_eq!(srv.target, glue.name);
        let n: u32 = srv.target.to_string()[1..5].parse().unwrap();
        assert_eq!(glue.data.to_string(), format!("10.0.{}.{}", n / 256, n % 256));
    }
}

#[tokio::test]
async fn every_instance_gets_its_turn_to_come_first() {
    let (dns, mut first) = (server(&fleet(10)), BTreeSet::new());
    // A fair shuffle misses one less than once in 10^21 runs.
    for _ in 0..500 {
        first.insert(answers(&ask(&dns, "web.service.consul A").await).remove(0));
    }
    assert_eq!(first.len(), 10);
}
