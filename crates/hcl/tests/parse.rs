use expect_test::{Expect, expect};
use tribune_hcl::{Entry, Error, MAX_BYTES, MAX_DEPTH, Value, parse, parse_json};

fn show(value: &Value) -> String {
    let join = |parts: Vec<String>| parts.join(" ");
    match value {
        Value::Null => "null".to_owned(),
        Value::Bool(value) => value.to_string(),
        Value::Int(value) => value.to_string(),
        Value::Float(value) => format!("{value:?}"),
        Value::String(value) => format!("{value:?}"),
        Value::List(items) => {
            format!("[{}]", join(items.iter().map(|item| show(&item.value)).collect()))
        }
        Value::Object(entries) => {
            format!(
                "{{{}}}",
                join(
                    entries.iter().map(|e| format!("{}={}", e.key, show(&e.node.value))).collect()
                )
            )
        }
    }
}

fn outcome(parsed: Result<Vec<Entry>, Error>) -> String {
    parsed.map_or_else(|error| error.to_string(), |entries| show(&Value::Object(entries)))
}

fn check(parser: fn(&str) -> Result<Vec<Entry>, Error>, texts: &[&str], expected: Expect) {
    expected.assert_eq(&texts.iter().map(|text| outcome(parser(text)) + "\n").collect::<String>());
}

const SHAPES: &[&str] = &[
    "",
    "# a\n// b\n/* c\n */ a = 1 # d",
    r#"service "web" { policy = "write" intentions = "read" }"#,
    "connect { sidecar_service {} }",
    "a = { b { c = 1 }, }, a = { \"d.e\" = true, f.g-h = false }",
    "a =\n[{ b = 1 },\n [2], \"c\",]",
    "a = [0x1F, 0755, -1, 0, 1.5, 1e3, .5]",
    r#"a = "${PORT:-80} $${x} %{http_code} ${f("\d")}""#,
    r#"a = "\t\"\\\u00e9\xc3\xa9\101é""#,
    "a = <<EOF\n one ${x}\n\ntwo\nEOF\nb = 1",
    "a = <<-EOF\n    one\n      two\n    EOF\n",
    "a = <<-EOF\n  one\n    EOF\n",
    r#" {"a": [1, null,], "b": {"c": "\ud83d\ude00\/"},}"#,
];

#[test]
fn what_real_files_contain() {
    check(
        parse,
        SHAPES,
        expect![[r#"
        {}
        {a=1}
        {service={web={policy="write" intentions="read"}}}
        {connect={sidecar_service={}}}
        {a={b={c=1}} a={d.e=true f.g-h=false}}
        {a=[{b=1} [2] "c"]}
        {a=[31 493 -1 0 1.5 1000.0 0.5]}
        {a="${PORT:-80} $${x} %{http_code} ${f(\"\\d\")}"}
        {a="\t\"\\ééAé"}
        {a=" one ${x}\n\ntwo\n" b=1}
        {a="one\n  two\n"}
        {a="  one\n"}
        {a=[1 null] b={c="😀/"}}
    "#]],
    );
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    for text in SHAPES {
        assert_eq!(
            outcome(parse(&format!("\u{feff}{}", text.replace('\n', "\r\n")))),
            outcome(parse(text))
        );
    }
}

#[test]
fn hcl_mistakes_are_named_with_their_line_and_fix() {
    let texts = [
        "ttl {\n  * = \"60s\"\n}",
        "policy = read",
        "a = 10s",
        "a = 10.0.0.1",
        "token = e95b599e-166e-7d80-08ad-aee76e7ddf19",
        "a = True",
        "a = 08500",
        "a = 'b'",
        "a = “b”",
        "a =",
        "a: 1",
        "a \"b\"\nc = 1",
        "a {\n b = 1\n",
        "a = 1\n}",
        "a = [\"b\"\n \"c\"]",
        "a = [\"b\"\nc = 1",
        "a = \"b\nc = \"d\"",
        r#"a = "C:\data""#,
        "a = \"${b\"",
        "a = <<EOF\nb\n",
        "a = 1 /* b",
        "a\0 = 1",
        "\u{200b}a = 1",
    ];
    check(
        parse,
        &texts,
        expect![[r#"
        line 2: expected a key, found `*`; a key that is not a plain word needs quotes: "*"
        line 1: expected a value, found `read`; a string needs quotes: "read"
        line 1: expected a value, found `10s`; a string needs quotes: "10s"
        line 1: expected a value, found `10.0.0.1`; a string needs quotes: "10.0.0.1"
        line 1: expected a value; a string needs quotes
        line 1: expected a value, found `True`; write `true`
        line 1: this is not a valid number; keep it within 64 bits, and drop any leading zero, which makes it octal
        line 1: expected a value, found the quotation mark '; use straight double quotes: "
        line 1: expected a value, found the quotation mark “; use straight double quotes: "
        line 1: expected a value, found the end of the text; write the value after a single `=`
        line 1: expected `=` or `{` after `a`; HCL has `=` where JSON and YAML have `:`
        line 1: expected `=` or `{` after `a`; write `a = value` or `a { … }`
        line 1: this `{` is never closed; add the matching `}`
        line 2: expected a key, found `}`; remove it, or add the `{` that it should close
        line 1: a comma is missing after this value; add a `,` here
        line 2: expected `,` or `]`, found `c`; close the list with `]` before this
        line 1: this string is never closed; end it with `"` on the same line, or use a heredoc (<<EOF) for several lines
        line 1: this is not a valid escape; write a backslash as two: `\\`
        line 1: this `{` is never closed; add the matching `}`
        line 1: this heredoc is never closed; end it with `EOF` on a line of its own
        line 1: this comment is never closed; end it with `*/`
        line 1: expected `=` or `{` after `a`; write `a = value` or `a { … }`
        line 1: expected a key, found the invisible character U+200B; delete it, and save the file as UTF-8
    "#]],
    );
}

#[test]
fn json_is_strict_and_keeps_repeated_keys() {
    let texts = [
        " \n",
        r#"{"a": 1, "a": -2.5e0, "b": [true, {}]}"#,
        "{\"a\": {}\n \"b\": 2}",
        "{\"a\": 1,\n}",
        "{\n// why\n\"a\": 1}",
        "{a: 1}",
        r#"{"a" = 1}"#,
        r#"{"a": True}"#,
        r#"{"a": "C:\data"}"#,
        r#"{"a": [1}"#,
        r#"{"a": 1} {"b": 2}"#,
        "a = 1",
    ];
    check(
        parse_json,
        &texts,
        expect![[r#"
        {}
        {a=1 a=-2.5 b=[true {}]}
        line 1: a comma is missing after this value; add a `,` here
        line 1: JSON allows no comma after the last item; remove it
        line 2: JSON has no comments; remove the comment, or write the file in HCL
        line 1: expected a key, found `a:`; JSON keys go in double quotes, with one comma between members
        line 1: expected `:`, found `=`; write "key": value
        line 1: expected a value, found `True`; put a string in double quotes; write true, false and null in lower case
        line 1: this string has an invalid escape or a control character; write a backslash as `\\` and a tab as `\t`
        line 1: this `[` is never closed; add the matching `]`
        line 1: expected the end of the text, found `{`; keep everything inside the outer `{ … }`
        line 1: expected `{`, found `a`; wrap the settings in `{ … }`; if this is HCL, name the file .hcl
    "#]],
    );
}

#[test]
fn spans_cover_what_was_written() {
    let text = "\u{feff}é = 1\nservice \"web\" { port = 80 }";
    let service = &parse(text).unwrap()[1];
    assert_eq!(&text[service.key_span.clone()], "service");
    assert_eq!(&text[service.node.span.clone()], "\"web\" { port = 80 }");
}

#[test]
fn size_and_nesting_are_bounded() {
    let lists = |depth: usize| format!("a = {}{}", "[".repeat(depth), "]".repeat(depth));
    assert!(parse(&lists(MAX_DEPTH)).is_ok());
    for text in [
        lists(MAX_DEPTH + 1),
        "a {".repeat(100_000),
        "a ".repeat(100_000),
        "{\"a\":".repeat(100_000),
    ] {
        assert_eq!(parse(&text).unwrap_err().message, "values are nested more than 64 deep");
    }
    assert_eq!(
        parse(&" ".repeat(MAX_BYTES + 1)).unwrap_err().message,
        "the text is longer than 16 MiB"
    );
}

#[test]
fn every_truncation_gives_a_tree_or_an_error_inside_the_text() {
    for text in SHAPES {
        for (end, _) in text.char_indices() {
            if let Err(error) = parse(&text[..end]) {
                assert!(
                    text[..end].get(error.span.clone()).is_some(),
                    "{error} in {:?}",
                    &text[..end]
                );
            }
        }
    }
}
