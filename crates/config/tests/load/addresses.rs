//! Advertised addresses and listeners.

use expect_test::expect;

use crate::machine::{Machine, check, summary};

const SERVER: &[&str] = &["--server", "--bootstrap", "--data-dir=/data"];

#[test]
fn a_wildcard_advertises_the_only_suitable_address() {
    let mut machine = Machine::new();
    machine.networks.extend([
        ("eth1", "93.184.216.34/28"),
        ("eth1", "2606:2800::1/64"),
        ("eth1", "fe80::1/64"),
    ]);
    assert_eq!(machine.config(SERVER).node.address.to_string(), "10.0.0.7");
    let tagged = machine.config(&[SERVER, &["--bind=[::]"]].concat()).node.tagged_addresses;
    expect![[r#"{"lan": "2606:2800::1", "lan_ipv6": "2606:2800::1", "wan": "2606:2800::1", "wan_ipv6": "2606:2800::1"}"#]].assert_eq(&format!("{tagged:?}"));
}

#[test]
fn several_or_no_suitable_addresses_need_a_choice() {
    let mut machine = Machine::new();
    machine.networks.push(("docker0", "172.17.0.1/16"));
    expect![[r#"
        CannotStart this machine has several private IPv4 addresses to advertise: 10.0.0.7, 172.17.0.1; choose one with -bind or -advertise
    "#]].assert_eq(&summary(&machine.load(SERVER)));
    assert_eq!(
        machine
            .config(&[SERVER, &["--advertise={{ GetPrivateIP }}"]].concat())
            .node
            .address
            .to_string(),
        "10.0.0.7"
    );
    machine.networks.truncate(1);
    expect![[r#"
        CannotStart this machine has no private IPv4 address to advertise; choose one with -bind or -advertise
    "#]].assert_eq(&summary(&machine.load(SERVER)));
}

#[test]
fn client_addr_takes_templates_and_several_addresses() {
    let config =
        Machine::new().config(&["--dev", "--client={{ GetInterfaceIP `eth0` }}  ::1 10.0.0.7"]);
    expect!["[Tcp(10.0.0.7:8500), Tcp([::1]:8500)] [10.0.0.7:8600, [::1]:8600]"]
        .assert_eq(&format!("{:?} {:?}", config.listeners.http, config.listeners.dns));
}

#[test]
fn mistakes_are_errors_and_what_this_machine_lacks_is_not() {
    let texts = [
        r#"bind_addr = "{{ GetInterfaceIP `wlan0` }}""#,
        r#"bind_addr = "{{ GetAllInterfaces | join `address` ` ` }}""#,
        r#"bind_addr = "10.9.9.9""#,
        r#"bind_addr = "{{ GetPrivateIp }}""#,
        r#"bind_addr = "127.0.0.1 ::1""#,
        r#"client_addr = "localhost""#,
        r#"client_addr = "127.0.0.1:8500""#,
        r#"client_addr = "127.0.0.1,::1""#,
        r#"client_addr = "0.0.0.0 127.0.0.1""#,
        r#"client_addr = """#,
        r#"advertise_addr = "0.0.0.0""#,
        r#"advertise_addr_ipv6 = "10.0.0.7""#,
        r#"tagged_addresses { wan = "10.0.0.9" }"#,
        r#"addresses { dns = "unix:///run/dns" }"#,
        r#"addresses { http = "unix:///run/http" } unix_sockets { mode = "rw" }"#,
        r#"addresses { http = "unix:///run/http" } ports { http = -1 }"#,
        "ports { http = 8600 }",
    ];
    check(
        &texts,
        expect![[r#"
        CannotStart a.hcl:1: the template in `bind_addr` matches no address of this machine; change it to match one of: lo 127.0.0.1/8, eth0 10.0.0.7/24
        CannotStart a.hcl:1: `bind_addr` takes one address, but has 127.0.0.1, 10.0.0.7; end the template with `| attr "address"`
        Warning a.hcl:1: `bind_addr` has 10.9.9.9, which is not an address of this machine; if the agent is to run here, use one of: lo 127.0.0.1/8, eth0 10.0.0.7/24
        Error a.hcl:1: the template in `bind_addr` is invalid; function GetPrivateIp not defined; did you mean `GetPrivateIP`?
        Error a.hcl:1: `bind_addr` takes one address, but has 127.0.0.1, ::1; keep one of them
        Error a.hcl:1: `client_addr` has "localhost", which is not an IP address; give an IP address or an address template; host names are not looked up
        Error a.hcl:1: `client_addr` has "127.0.0.1:8500", which is not an IP address; give the address alone; ports go in the `ports` block
        Error a.hcl:1: `client_addr` has "127.0.0.1,::1", which is not an IP address; separate addresses with spaces
        Error a.hcl:1: HTTP on 0.0.0.0:8500 and HTTP on 127.0.0.1:8500 would take the same port; keep only the wildcard, which covers both
        Warning a.hcl:1: `client_addr` is empty, so only what `addresses` names will listen; remove it to listen on 127.0.0.1
        Error a.hcl:1: `advertise_addr` cannot be 0.0.0.0: nobody can connect to it; give one address of this machine
        Error a.hcl:1: `advertise_addr_ipv6` cannot advertise this address; give one ipv6 address of this machine
        Warning a.hcl:1: `tagged_addresses.wan` has no effect: the agent sets it to 127.0.0.1; set `advertise_addr_wan` instead
        Error a.hcl:1: `addresses.dns` has "unix:///run/dns", which is not an IP address; only `addresses.http` takes a unix socket
        Error a.hcl:1: `unix_sockets.mode` is not an octal file mode; write it like "0660"
        Warning a.hcl:1: `addresses.http` has no effect: `ports.http` turns that listener off; remove it to silence this
        Error a.hcl:1: HTTP on 127.0.0.1:8600 and DNS on 127.0.0.1:8600 would take the same port; give each its own port
    "#]],
    );
}
