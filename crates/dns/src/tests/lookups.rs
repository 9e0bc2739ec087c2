//! What each form of name answers.

use std::time::Duration;

use expect_test::expect;
use tribune_model::{DnsSettings, Soa};

use super::{answers, ask, check, configured, server};

const WEB: &str = "
    node n1 10.0.0.1 meta.rack=r1
    service consul 8300
    service web 80 tags=v1,a.b,node
    service web 81 address=10.0.0.2 tags=V2 weights=9/3 status=warning
    service web 82 address=10.0.0.3 tags=v3 status=critical
    service down 1 status=critical
";

#[tokio::test]
async fn services_list_their_healthy_instances() {
    let dns = server(WEB);
    let transcript = expect![[r#"
        > web.service.consul A
        NoError aa
          answer web.service.consul. 0 A 10.0.0.1
          answer web.service.consul. 0 A 10.0.0.2
        > web.service.consul SRV
        NoError aa
          answer web.service.consul. 0 SRV 1 1 80 n1.node.dc1.consul.
          answer web.service.consul. 0 SRV 1 3 81 0a000002.addr.dc1.consul.
          extra 0a000002.addr.dc1.consul. 0 A 10.0.0.2
          extra n1.node.dc1.consul. 0 A 10.0.0.1
          extra n1.node.dc1.consul. 0 TXT rack=r1
        > WeB.SeRvIcE.CoNsUl ANY
        NoError aa
          answer WeB.SeRvIcE.CoNsUl. 0 A 10.0.0.1
          answer WeB.SeRvIcE.CoNsUl. 0 A 10.0.0.2
        > web.service.consul AAAA
        NoError aa
          auth consul. 0 SOA ns.consul. hostmaster.consul. 3600 600 86400 0
        > web.service.consul TXT +count
        NoError aa, 1 auth
        > down.service.consul A
        NXDomain aa
          auth consul. 0 SOA ns.consul. hostmaster.consul. 3600 600 86400 0
        > nobody.service.consul A +count
        NXDomain aa, 1 auth
    "#]];
    check(&dns, transcript).await;
}

#[tokio::test]
async fn tags_narrow_and_an_unknown_one_matches_nothing() {
    let dns = server(WEB);
    let transcript = expect![[r#"
        > v2.web.service.consul A
        NoError aa
          answer v2.web.service.consul. 0 A 10.0.0.2
        > a.b.web.service.consul A
        NoError aa
          answer a.b.web.service.consul. 0 A 10.0.0.1
        > node.web.service.consul A
        NoError aa
          answer node.web.service.consul. 0 A 10.0.0.1
        > v3.web.service.consul A +count
        NXDomain aa, 1 auth
        > v9.web.service.consul A +count
        NXDomain aa, 1 auth
        > v1.v2.web.service.consul A +count
        NXDomain aa, 1 auth
        > *.web.service.consul A +count
        NXDomain aa, 1 auth
    "#]];
    check(&dns, transcript).await;
}

#[tokio::test]
async fn rfc_2782_names_take_the_protocol_for_a_tag() {
    let dns = server(WEB);
    let transcript = expect![[r#"
        > _web._tcp.service.consul SRV +count
        NoError aa, 2 answer, 3 extra
        > _web._tcp.consul SRV +count
        NoError aa, 2 answer, 3 extra
        > _web._v2.dc1.consul SRV
        NoError aa
          answer _web._v2.dc1.consul. 0 SRV 1 3 81 0a000002.addr.dc1.consul.
          extra 0a000002.addr.dc1.consul. 0 A 10.0.0.2
          extra n1.node.dc1.consul. 0 TXT rack=r1
        > _web._v1.service.dc1.dc.consul A
        NoError aa
          answer _web._v1.service.dc1.dc.consul. 0 A 10.0.0.1
        > _web._udp.service.consul SRV +count
        NXDomain aa, 1 auth
        > _web._tcp.consul A +count
        NXDomain aa, 1 auth
        > _web.service.consul SRV +count
        NXDomain aa, 1 auth
    "#]];
    check(&dns, transcript).await;
}

#[tokio::test]
async fn labels_name_the_datacenter_and_tenant() {
    let dns = server(WEB);
    let transcript = expect![[r#"
        > web.service.dc1.consul A +count
        NoError aa, 2 answer
        > web.service.DC1.dc.consul A +count
        NoError aa, 2 answer
        > web.service.default.ns.default.ap.dc1.dc.consul A +count
        NoError aa, 2 answer
        > web.service.other.ns.consul A +count
        NXDomain aa, 1 auth
        > web.service.east.peer.consul A +count
        NXDomain aa, 1 auth
        > web.service.all.sg.consul A +count
        NXDomain aa, 1 auth
        > web.service.dc1.dc.dc2.dc.consul A +count
        NXDomain aa, 1 auth
        > web.service.dc2.consul A +edns=1232
        ServFail aa
          reason No path to datacenter "dc2": tribune does not federate, so name this one or none
        > n1.node.default.ap.dc1.dc.consul A +count
        NoError aa, 1 answer, 1 extra
        > web.connect.consul A +count +edns=1232
        NXDomain aa, 1 auth
        > web.virtual.consul A +count
        NXDomain aa, 1 auth
        > service.consul A +count
        NXDomain aa, 1 auth
        > consul A +count
        NXDomain aa, 1 auth
    "#]];
    check(&dns, transcript).await;
}

#[tokio::test]
async fn ports_are_chosen_by_name() {
    let catalog = "
        node n1 10.0.0.1
        service api 80 port.http=80 port.gRPC=90 port.query=91
        service api 81 address=10.0.0.2
    ";
    let dns = server(catalog);
    let transcript = expect![[r#"
        > api.service.consul SRV
        NoError aa
          answer api.service.consul. 0 SRV 1 1 80 n1.node.dc1.consul.
          answer api.service.consul. 0 SRV 1 1 81 0a000002.addr.dc1.consul.
          extra 0a000002.addr.dc1.consul. 0 A 10.0.0.2
          extra n1.node.dc1.consul. 0 A 10.0.0.1
        > api.service.grpc.port.consul SRV
        NoError aa
          answer api.service.grpc.port.consul. 0 SRV 1 1 90 n1.node.dc1.consul.
          extra n1.node.dc1.consul. 0 A 10.0.0.1
        > _api._tcp.service.grpc.port.dc1.dc.consul SRV +count
        NoError aa, 1 answer, 1 extra
        > api.service.query.port.consul SRV +count
        NoError aa, 1 answer, 1 extra
        > api.service.grpc.port.consul A
        NoError aa
          answer api.service.grpc.port.consul. 0 A 10.0.0.1
        > api.service.admin.port.consul SRV +count
        NXDomain aa, 1 auth
        > n1.node.grpc.port.consul A +count
        NXDomain aa, 1 auth
    "#]];
    check(&dns, transcript).await;
}

#[tokio::test]
async fn nodes_have_addresses_and_metadata() {
    let catalog = "
        node n1 10.0.0.1 meta.rack=r`1 meta.rfc1035-a=plain
        node DB.example.com 10.0.0.2
    ";
    let dns = server(catalog);
    let transcript = expect![[r#"
        > n1.node.consul A
        NoError aa
          answer n1.node.consul. 0 A 10.0.0.1
          extra n1.node.consul. 0 TXT plain
          extra n1.node.consul. 0 TXT rack=r``1
        > n1.node.dc1.consul TXT
        NoError aa
          answer n1.node.dc1.consul. 0 TXT plain
          answer n1.node.dc1.consul. 0 TXT rack=r``1
        > n1.node.consul ANY +count
        NoError aa, 3 answer
        > n1.node.consul SRV +count
        NoError aa, 1 auth
        > db.example.com.node.consul A
        NoError aa
          answer db.example.com.node.consul. 0 A 10.0.0.2
        > nobody.node.consul A +count
        NXDomain aa, 1 auth
    "#]];
    check(&dns, transcript).await;
}

#[tokio::test]
async fn metadata_can_be_kept_to_txt_questions() {
    let dns = configured(WEB, |settings| settings.enable_additional_node_meta_txt = false);
    let transcript = expect![[r#"
        > n1.node.consul ANY
        NoError aa
          answer n1.node.consul. 0 A 10.0.0.1
        > v1.web.service.consul SRV
        NoError aa
          answer v1.web.service.consul. 0 SRV 1 1 80 n1.node.dc1.consul.
          extra n1.node.dc1.consul. 0 A 10.0.0.1
        > n1.node.consul TXT
        NoError aa
          answer n1.node.consul. 0 TXT rack=r1
    "#]];
    check(&dns, transcript).await;
}

#[tokio::test]
async fn addresses_have_names_both_ways() {
    let dns = server(WEB);
    let transcript = expect![[r#"
        > 0a000002.addr.dc1.consul A
        NoError aa
          answer 0a000002.addr.dc1.consul. 0 A 10.0.0.2
        > 0a000002.addr.consul AAAA +count
        NoError aa, 1 auth
        > fd000000000000000000000000000001.addr.consul AAAA
        NoError aa
          answer fd000000000000000000000000000001.addr.consul. 0 AAAA fd00::1
        > 0a0000.addr.consul A +count
        NXDomain aa, 1 auth
        > 1.0.0.10.in-addr.arpa PTR
        NoError aa
          answer 1.0.0.10.in-addr.arpa. 0 PTR n1.node.dc1.consul.
        > 2.0.0.10.in-addr.arpa PTR
        NoError aa
          answer 2.0.0.10.in-addr.arpa. 0 PTR web.service.dc1.consul.
        > 9.0.0.10.in-addr.arpa PTR
        NXDomain aa
    "#]];
    check(&dns, transcript).await;
}

#[tokio::test]
async fn ipv6_is_served_beside_ipv4() {
    let catalog = "
        node n1 10.0.0.1 lan_ipv6=fd00::1
        service dual 80
        service six 6 address=fd00::2
    ";
    let dns = server(catalog);
    let transcript = expect![[r#"
        > six.service.consul AAAA
        NoError aa
          answer six.service.consul. 0 AAAA fd00::2
        > six.service.consul A +count
        NoError aa, 1 auth
        > dual.service.consul A
        NoError aa
          answer dual.service.consul. 0 A 10.0.0.1
        > dual.service.consul ANY +count
        NoError aa, 2 answer
        > dual.service.consul SRV
        NoError aa
          answer dual.service.consul. 0 SRV 1 1 80 fd000000000000000000000000000001.addr.dc1.consul.
          extra fd000000000000000000000000000001.addr.dc1.consul. 0 AAAA fd00::1
        > 2.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.d.f.ip6.arpa PTR
        NoError aa
          answer 2.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.d.f.ip6.arpa. 0 PTR six.service.dc1.consul.
    "#]];
    check(&dns, transcript).await;
}

#[tokio::test]
async fn host_names_become_aliases() {
    let catalog = "
        node far far.example.test
        node n1 10.0.0.1
        service ext 443 address=db.example.test
        service alias 80 address=own.service.consul.
        service own 80 address=own.service.consul
        service mixed 80 address=db.example.test
        service mixed 80
        service ping 1 address=pong.service.consul
        service pong 1 address=ping.service.consul
    ";
    let dns = server(catalog);
    let transcript = expect![[r#"
        > ext.service.consul A
        NoError aa
          answer ext.service.consul. 0 CNAME db.example.test.
        > ext.service.consul SRV
        NoError aa
          answer ext.service.consul. 0 SRV 1 1 443 db.example.test.
        > alias.service.consul A
        NoError aa
          answer alias.service.consul. 0 CNAME own.service.consul.
          answer own.service.consul. 0 A 10.0.0.1
        > alias.service.consul CNAME
        NoError aa
          answer alias.service.consul. 0 CNAME own.service.consul.
        > alias.service.consul SRV
        NoError aa
          answer alias.service.consul. 0 SRV 1 1 80 own.service.consul.
          extra own.service.consul. 0 A 10.0.0.1
        > mixed.service.consul A
        NoError aa
          answer mixed.service.consul. 0 A 10.0.0.1
        > own.service.consul A
        NoError aa
          answer own.service.consul. 0 A 10.0.0.1
        > ping.service.consul A
        NoError aa
          answer ping.service.consul. 0 CNAME pong.service.consul.
          answer pong.service.consul. 0 CNAME ping.service.consul.
        > far.node.consul A
        NoError aa
          answer far.node.consul. 0 CNAME far.example.test.
    "#]];
    check(&dns, transcript).await;
}

#[tokio::test]
async fn prepared_queries_answer_by_name() {
    let catalog = &(WEB.to_owned()
        + r#"
        query {"Name":"best","Service":{"Service":"web","OnlyPassing":true},"DNS":{"TTL":"9s"}}
        query {"Name":"any-","Template":{"Type":"name_prefix_match"},"Service":{"Service":"${name.suffix}"}}
    "#);
    let dns = server(catalog);
    let transcript = expect![[r#"
        > best.query.consul A
        NoError aa
          answer best.query.consul. 9 A 10.0.0.1
        > _best._tcp.query.dc1.consul SRV +count
        NoError aa, 1 answer, 2 extra
        > any-web.query.consul A +count
        NoError aa, 2 answer
        > any-down.query.consul A +count
        NXDomain aa, 1 auth
        > nothing.query.consul A +count
        NXDomain aa, 1 auth
        > best.query.consul A +subnet=10.1.0.0/16
        NoError aa
          answer best.query.consul. 9 A 10.0.0.1
          subnet 10.1.0.0/16/16
        > v1.web.service.consul A +subnet=10.1.0.0/16
        NoError aa
          answer v1.web.service.consul. 0 A 10.0.0.1
          subnet 10.1.0.0/16/0
    "#]];
    check(&dns, transcript).await;
}

#[tokio::test]
async fn the_zone_names_its_servers() {
    let dns = configured(WEB, |settings| {
        settings.soa = Soa { refresh: 1, retry: 2, expire: 3, min_ttl: 4 }
    });
    let transcript = expect![[r#"
        > consul SOA
        NoError aa
          answer consul. 4 SOA ns.consul. hostmaster.consul. 1 2 3 4
          auth consul. 0 NS n1.node.dc1.consul.
          extra n1.node.dc1.consul. 0 A 10.0.0.1
        > consul NS
        NoError aa
          answer consul. 0 NS n1.node.dc1.consul.
          extra n1.node.dc1.consul. 0 A 10.0.0.1
        > web.service.consul SOA +count
        NoError aa, 1 answer, 1 auth, 1 extra
        > nobody.node.consul A
        NXDomain aa
          auth consul. 4 SOA ns.consul. hostmaster.consul. 1 2 3 4
    "#]];
    check(&dns, transcript).await;
}

#[tokio::test]
async fn each_domain_answers_with_its_own_names() {
    let dns = configured(WEB, |settings| settings.alt_domain = Some("alt.consul".into()));
    let transcript = expect![[r#"
        > v1.web.service.consul SRV
        NoError aa
          answer v1.web.service.consul. 0 SRV 1 1 80 n1.node.dc1.consul.
          extra n1.node.dc1.consul. 0 A 10.0.0.1
          extra n1.node.dc1.consul. 0 TXT rack=r1
        > v1.web.service.alt.consul SRV
        NoError aa
          answer v1.web.service.alt.consul. 0 SRV 1 1 80 n1.node.dc1.alt.consul.
          extra n1.node.dc1.alt.consul. 0 A 10.0.0.1
          extra n1.node.dc1.alt.consul. 0 TXT rack=r1
        > nobody.node.alt.consul A
        NXDomain aa
          auth alt.consul. 0 SOA ns.alt.consul. hostmaster.alt.consul. 3600 600 86400 0
        > example.test A +edns=1232
        Refused
          reason Not in this agent's domain: set `recursors` to resolve other names
        > notconsul A
        Refused
    "#]];
    check(&dns, transcript).await;
}

#[tokio::test]
async fn the_longest_ttl_pattern_wins() {
    let catalog = r#"
        node n1 10.0.0.1
        service web 1
        service db-main 1
        service DB-read 1
        service db 1
        query {"Name":"q","Service":{"Service":"db"}}
    "#;
    let dns = configured(catalog, |settings| {
        let ttls = [("*", 1), ("db*", 2), ("db-r*", 3), ("db", 4)];
        settings.service_ttl =
            ttls.map(|(name, ttl)| (name.into(), Duration::from_secs(ttl))).into();
        settings.node_ttl = Duration::from_secs(5);
    });
    let transcript = expect![[r#"
        > web.service.consul A
        NoError aa
          answer web.service.consul. 1 A 10.0.0.1
        > db-main.service.consul A
        NoError aa
          answer db-main.service.consul. 2 A 10.0.0.1
        > db-read.service.consul A
        NoError aa
          answer db-read.service.consul. 3 A 10.0.0.1
        > db.service.consul A
        NoError aa
          answer db.service.consul. 4 A 10.0.0.1
        > q.query.consul A
        NoError aa
          answer q.query.consul. 4 A 10.0.0.1
        > n1.node.consul A
        NoError aa
          answer n1.node.consul. 5 A 10.0.0.1
        > 0a000001.addr.consul A
        NoError aa
          answer 0a000001.addr.consul. 5 A 10.0.0.1
    "#]];
    check(&dns, transcript).await;
}

#[tokio::test]
async fn without_a_leader_only_stale_reads_answer() {
    let dns = configured(WEB, |settings| settings.allow_stale = false);
    let transcript = expect![[r#"
        > web.service.consul A +edns=1232
        ServFail aa
          reason No cluster leader
        > 1.0.0.10.in-addr.arpa PTR
        ServFail aa
        > consul SOA +count
        NoError aa, 1 answer
    "#]];
    check(&dns, transcript).await;
}

#[tokio::test]
async fn other_classes_transfers_and_versions_are_turned_down() {
    let dns = server(WEB);
    let transcript = expect![[r#"
        > web.service.consul A +chaos
        Refused
        > consul AXFR +tcp
        NotImp
        > web.service.consul A +version=1
        BADVERS
    "#]];
    check(&dns, transcript).await;
}

#[tokio::test]
async fn a_reload_applies_to_answers_already_prepared() {
    let dns = server(WEB);
    assert_eq!(ask(&dns, "n1.node.consul A").await.answers[0].ttl, 0);
    assert_eq!(ask(&dns, "web.service.consul A").await.answers.len(), 2);
    let node_ttl = Duration::from_secs(30);
    dns.clone().reload(DnsSettings { only_passing: true, node_ttl, ..DnsSettings::default() });
    assert_eq!(ask(&dns, "n1.node.consul A").await.answers[0].ttl, 30);
    assert_eq!(answers(&ask(&dns, "web.service.consul A").await), ["10.0.0.1"]);
}

#[tokio::test]
async fn the_nearest_instance_comes_first() {
    let dns = server(
        r#"node n1 10.0.0.1
        service web 80
        node n2 10.0.0.2
        service web 80
        node n3 10.0.0.3
        service web 80
        query {"Name":"local","Service":{"Service":"web","Near":"_agent"}}
        query {"Name":"close","Service":{"Service":"web","Near":"_ip"}}"#,
    );
    for _ in 0..20 {
        assert_eq!(answers(&ask(&dns, "local.query.consul A").await)[0], "10.0.0.1");
        let reply = ask(&dns, "close.query.consul A +subnet=10.0.0.3/32").await;
        assert_eq!(answers(&reply)[0], "10.0.0.3");
    }
}
