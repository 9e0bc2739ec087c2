use expect_test::{Expect, expect};

use super::{Flags, Interface, render};

fn host() -> Vec<Interface> {
    let interface = |name: &str, network: &str| Interface {
        name: name.to_owned(),
        network: network.parse().unwrap(),
        flags: Flags { up: name != "eth2", loopback: name == "lo", ..Flags::default() },
        default_route: name == "eth0",
    };
    vec![
        interface("lo", "127.0.0.1/8"),
        interface("lo", "::1/128"),
        interface("docker0", "172.17.0.1/16"),
        interface("eth0", "fe80::7/64"),
        interface("eth0", "fd00::7/64"),
        interface("eth0", "10.1.2.7/24"),
        interface("eth1", "93.184.216.34/28"),
        interface("eth2", "192.168.0.9/24"),
    ]
}

fn check(templates: &[&str], expected: Expect) {
    let line = |text: &&str| match render(text, &host()) {
        Ok(rendered) => format!("{rendered:?}\n"),
        Err(error) => format!("error: {error}\n"),
    };
    expected.assert_eq(&templates.iter().map(line).collect::<String>());
}

#[test]
fn shortcuts_prefer_the_default_route_then_ipv4() {
    let templates = [
        " 10.0.0.1 ",
        "{{ GetPrivateIP }}",
        "{{GetPrivateIPs}}",
        "{{ GetPublicIP }}",
        r#"{{ GetInterfaceIP "eth0" }} ::1"#,
        r#"{{ GetInterfaceIPs "eth0" }}"#,
        r#"{{ GetInterfaceIP "wlan0" }}"#,
    ];
    check(
        &templates,
        expect![[r#"
        "10.0.0.1"
        "10.1.2.7"
        "10.1.2.7 fd00::7 172.17.0.1"
        "93.184.216.34"
        "10.1.2.7 ::1"
        "10.1.2.7 fe80::7 fd00::7"
        ""
    "#]],
    );
}

#[test]
fn pipelines() {
    let templates = [
        r#"{{ GetAllInterfaces | include "network" "10.0.0.0/8|127.0.0.0/8" | join "address" " " }}"#,
        "{{ GetAllInterfaces\r\n | include `name` `^eth\\d$` | exclude `type` `IPv6` | join `name` `,` }}",
        r#"{{ GetAllInterfaces | include "flags" "forwardable|loopback|up" | sort "-type,-address" | join "address" " " }}"#,
        r#"{{ . | include "rfc" "1918" | offset -2 | limit 1 | attr "string" }}"#,
        r#"{{ GetDefaultInterfaces | unique "name" | math "network" "-2" | attr "address" }}"#,
        r#"{{ GetPrivateInterfaces | math "address" "+256" | attr "address" }}"#,
        r#"{{ GetPrivateInterfaces | math "mask" "16" | attr "string" }}"#,
        r#"{{- range $i := GetPublicInterfaces -}} {{ $i.Name }}={{ Attr "last_usable" $i }} {{- end -}}"#,
    ];
    check(
        &templates,
        expect![[r#"
            "10.1.2.7 127.0.0.1"
            "eth0,eth1,eth2"
            "fd00::7 ::1 192.168.0.9 172.17.0.1 127.0.0.1 93.184.216.34 10.1.2.7"
            "10.1.2.7/24"
            "10.1.2.254"
            "10.1.3.7"
            "10.1.0.0/16"
            "eth1=93.184.216.46"
        "#]],
    );
}

#[test]
fn mistakes_are_errors_even_where_nothing_matches() {
    let templates = [
        "{{ GetPrivateIp }}",
        "{{ GetPrivateIP",
        "{{ GetInterfaceIP “eth0” }}",
        "{{ GetInterfaceIP }}",
        r#"{{ GetAllInterfaces | include "name" "none" | attr "adress" }}"#,
        r#"{{ GetAllInterfaces | include "name" "none" | include "network" "10.0.0/8" }}"#,
        r#"{{ GetPrivateIP | attr "address" }}"#,
        r#"{{ template "address" }}"#,
    ];
    check(
        &templates,
        expect![[r#"
        error: function GetPrivateIp not defined; did you mean `GetPrivateIP`?
        error: unclosed action; write it like {{ GetInterfaceIP `eth0` }}
        error: `“` is not ASCII; quote with \" or with backticks
        error: wrong arguments; write it like `GetInterfaceIP "eth0"`
        error: attribute "adress" is not known; try address, name, network or mask_bits
        error: "10.0.0/8" is not a network, such as "10.0.0.0/8"
        error: wrong arguments; write it like `GetAllInterfaces | attr "address"`
        error: `define`, `template` and `block` are not supported; write the pipeline in place
    "#]],
    );
}

#[test]
fn a_template_cut_short_anywhere_is_an_error() {
    let template = r#"{{ range $i := (GetAllInterfaces | limit 1) }}{{ Attr `name` $i | printf "%s" }}{{ .Name }}{{ end }}"#;
    assert_eq!(render(template, &host()).unwrap(), "lolo");
    for end in 2..template.len() {
        assert!(render(&template[..end], &host()).is_err(), "{}", &template[..end]);
    }
}
