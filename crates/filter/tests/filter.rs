use std::collections::BTreeMap;
use std::sync::Arc;

use expect_test::expect;
use tribune_filter::{Filter, MAX_DEPTH, MAX_LENGTH, MAX_PATTERNS, selectable, selectable_as_text};

#[derive(Default)]
struct Entry {
    service: Arc<Service>,
    checks: Vec<Check>,
}
selectable!(Entry { "Service" => service, "Checks" => checks, "Name" => service.id });

#[derive(Default)]
struct Service {
    id: String,
    port: u16,
    load: f64,
    tags: Vec<String>,
    meta: BTreeMap<String, String>,
    addresses: BTreeMap<String, Address>,
    native: bool,
    sidecar: Option<Box<Service>>,
}
selectable!(Service {
    "ID" => id, "Port" => port, "Load" => load, "Tags" => tags, "Meta" => meta,
    "Addresses" => addresses, "Native" => native, "Sidecar" => sidecar,
});

struct Address {
    port: u16,
}
selectable!(Address { "Port" => port });

struct Check {
    status: Status,
    tags: Vec<String>,
}
selectable!(Check { "Status" => status, "Tags" => tags });

struct Status(&'static str);
selectable_as_text!(Status);

impl Status {
    fn as_str(&self) -> &str {
        self.0
    }
}

fn rows() -> [Entry; 3] {
    let check = |status, tags: &[&str]| Check {
        status: Status(status),
        tags: tags.iter().map(|&t| t.into()).collect(),
    };
    let meta = [("k", "v"), ("e", ""), ("a/b.c", "web-1"), ("text", "é<1>\n")];
    let a = Service {
        id: "a".into(),
        port: 80,
        load: 0.5,
        tags: vec!["x".into(), "yy".into()],
        meta: meta.map(|(key, value)| (key.into(), value.into())).into(),
        addresses: [("lan".into(), Address { port: 1 })].into(),
        ..Service::default()
    };
    let sidecar = Some(Box::new(Service { port: 21000, ..Service::default() }));
    let b = Service { id: "b".into(), port: 16, native: true, sidecar, ..Service::default() };
    [
        Entry { service: a.into(), checks: vec![check("passing", &["x"]), check("warning", &[])] },
        Entry { service: b.into(), checks: vec![check("passing", &[])] },
        Entry { service: Service { id: "c".into(), ..Service::default() }.into(), checks: vec![] },
    ]
}

#[track_caller]
fn check(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        let filter = Filter::compile(text).unwrap_or_else(|error| panic!("{text}: {error}"));
        let found: String =
            rows().iter().filter(|row| filter.matches(row)).map(|row| &*row.service.id).collect();
        assert_eq!(found, *expected, "{text}");
    }
}

fn error(text: &str) -> String {
    Filter::<Entry>::compile(text).expect_err(text).to_string()
}

#[test]
fn a_selector_through_a_list_asks_each_element() {
    check(&[
        ("Checks.Status == passing", "ab"),
        ("Checks.Status != passing", "a"),
        ("not Checks.Status == passing", "c"),
        ("Checks.Status not matches pass", "a"),
        ("pass not in Checks.Status", "a"),
        ("x in Checks.Tags", "a"),
        ("x not in Checks.Tags", "ab"),
        ("Checks is empty", "c"),
        ("Checks is not empty", "ab"),
    ]);
}

#[test]
fn what_is_absent_passes_only_negations() {
    check(&[
        ("Service.Meta.k == v", "a"),
        ("Service.Meta.k != v", "bc"),
        (r#"Service.Meta.e == """#, "a"),
        ("Service.Meta.k is empty", "bc"),
        ("Service.Meta.k matches `.*`", "a"),
        ("Service.Meta.k not matches z", "abc"),
        ("z not in Service.Meta.k", "abc"),
        ("Service.Addresses.lan.Port != 1", "bc"),
        ("Service.Addresses.lan.Port == 0", ""),
        ("Service.Sidecar.Port == 21000", "b"),
        ("Service.Sidecar.Port != 21000", "ac"),
    ]);
}

#[test]
fn in_means_substring_key_or_element() {
    check(&[
        ("arn in Checks.Status", "a"),
        ("k in Service.Meta", "a"),
        ("v in Service.Meta", ""),
        ("Service.Meta not contains k", "bc"),
        ("Service.Meta is empty", "bc"),
        ("Service.Tags contains yy", "a"),
        ("y in Service.Tags", ""),
    ]);
}

#[test]
fn values_take_the_type_of_their_selector() {
    check(&[
        (r#"Service.Port == "80""#, "a"),
        (r#"Service.Port == "0x10""#, "b"),
        ("Service.Port == -1", ""),
        ("Service.Load == 0.50", "a"),
        ("Service.Native == true", "b"),
        ("Service.Native == 0", "ac"),
        (r#"Name == "\x61" or Name == "\142" or Name == "\u0063""#, "abc"),
        (r#"Service.Meta.text == "\xc3\xa9<1>\n""#, "a"),
    ]);
}

#[test]
fn selectors_have_three_spellings() {
    check(&[
        (r#"Service.Meta["a/b.c"] == web-1"#, "a"),
        (r#""/Service/Meta/a~1b.c" == web-1"#, "a"),
        (r#"x in "/Service/Tags""#, "a"),
        ("Service[`Addresses`][ `lan` ].Port == 1", "a"),
    ]);
}

#[test]
fn logic_has_the_usual_precedence() {
    check(&[
        (" \r\n", "abc"),
        ("Name == a or Name == b and Service.Port == 16", "ab"),
        ("(Name == a or Name == b) and Service.Port == 16", "b"),
        ("not Name == a and not not Name != b", "c"),
        ("\u{feff}NOT(Name==a)AND\r\n(Name!=b)", "c"),
    ]);
}

#[test]
fn patterns_mean_what_they_do_in_go() {
    check(&[
        (r"Service.Meta.text matches `^\w`", ""),
        (r"Service.Meta.text matches `^.\<[\d_]\>\s$`", "a"),
        (r"Checks.Status matches `^\w{7,200}\b`", "ab"),
        (r"Name matches `\Q.\E`", ""),
        ("Name matches `(?i)^[AB]$`", "ab"),
    ]);
}

#[test]
fn mistakes_are_located_and_explained() {
    let mistakes = [
        "Nonsense == 1",
        "Name == a and\n  Service.Prot == 1",
        "service.ID == a",
        "Service.Tags.0 == x",
        "Service.Tags == x",
        "x in Checks",
        "Service.Port matches 8",
        "Service.Port == 80.0",
        "Service.Native == yes",
        "Name = a",
        "Name == 'a'",
        "Name == \"a",
        r#"Name matches "\d""#,
        "Name matches `(`",
        "Name matches `(.{999}){999}`",
        r#""Name" == a"#,
        "Service..ID == a",
        "Service.Meta[k] == a",
        "(Name == a",
        "Name == a b",
        "Name ==",
        "Name",
    ];
    expect![[r#"
        1:1: Selector "Nonsense" is not valid: choose from Service, Checks, Name
        2:11: Selector "Service.Prot" is not valid: did you mean "Port"?
        1:1: Selector "service" is not valid: did you mean "Service"?
        1:14: Selector "Service.Tags.0" is not valid: "Service.Tags" has no fields; it is a list, which takes `in`, `contains` and `is empty`
        1:1: Invalid match operator for selector "Service.Tags": it is a list, which takes `in`, `contains` and `is empty`
        1:6: Invalid match operator for selector "Checks": use `is empty`, or select a field of its elements: Status, Tags
        1:1: Invalid match operator for selector "Service.Port": it is a number, which takes `==` and `!=`
        1:17: Failed to coerce value "80.0" for selector "Service.Port": it must be a whole number
        1:19: Failed to coerce value "yes" for selector "Service.Native": it must be true or false
        1:6: unexpected '='; compare with `==` or `matches`
        1:9: unexpected '\''; write strings in straight double quotes or backticks
        1:9: this string has no closing quote
        1:14: this string has an invalid escape; double the backslash, or use backticks for a raw string
        1:14: "(" is not a regular expression: unclosed group
        1:14: this regular expression compiles to more than 262144 bytes; use smaller repetition counts
        1:1: expected a selector, found the string "Name"; selectors take no quotes
        1:9: this part of the selector is empty
        1:14: expected a quoted key, found `k`
        1:11: expected `and`, `or` or `)`, found the end of the filter
        1:11: expected `and`, `or` or the end of the filter, found `b`
        1:8: expected a value, found the end of the filter
        1:5: expected `==`, `!=`, `is empty`, `in`, `contains` or `matches`, found the end of the filter
    "#]].assert_eq(&mistakes.map(|text| error(text) + "\n").concat());
}

#[test]
fn limits_are_exact() {
    let nested = |depth| format!("{}Name == a{}", "(".repeat(depth), ")".repeat(depth));
    let patterns = |count| vec!["Name matches a"; count].join(" or ");
    let long = |length| format!("{:length$}", ["Name == a"; 2000].join(" or "));
    check(&[(&nested(MAX_DEPTH), "a"), (&patterns(MAX_PATTERNS), "a"), (&long(MAX_LENGTH), "a")]);
    assert!(error(&nested(MAX_DEPTH + 1)).contains("more than 64 levels"));
    assert!(error(&"not ".repeat(8000)).contains("more than 64 levels"));
    assert!(error(&patterns(MAX_PATTERNS + 1)).contains("at most 64"));
    assert!(error(&long(MAX_LENGTH + 1)).contains("the limit is 32768"));
}

#[test]
fn a_filter_cut_short_is_refused_within_its_text() {
    let text = r#"not ("é\u00e9\x61" in Service["Meta"].é or "/Name" not matches `\Qé\d`)"#;
    for (column, (end, _)) in text.char_indices().enumerate().skip(1) {
        assert!(Filter::<Entry>::compile(&text[..end]).unwrap_err().column <= column + 1);
    }
}
