//! `validate`

use std::fs;

use tempfile::TempDir;
use tribune_testkit::Output;

use super::offline;

const SERVER: &str =
    "server = true\nbootstrap_expect = 1\ndata_dir = \"data\"\nbind_addr = \"127.0.0.1\"\n";

/// Validates a directory that holds a sound server's file, and after it `extra`.
fn validate(flags: &[&str], extra: &str) -> Output {
    let home = TempDir::new().expect("a directory");
    for (name, text) in [("1.hcl", SERVER), ("2.hcl", extra)] {
        fs::write(home.path().join(name), text).expect("a writable directory");
    }
    let output = Output::of(offline(home.path(), &["validate"]).args(flags).arg("."));
    assert!(!home.path().join("data").exists());
    output
}

#[test]
fn sound_files_are_valid_however_they_were_saved() {
    let saved_on_windows = "\u{feff}service {\r\n\tName = \"web\"\r\n}";
    assert_eq!(validate(&[], saved_on_windows).ok().text(), "Configuration is valid!\n");
    assert_eq!(validate(&["-quiet"], "disable_remote_exec = false").ok().text(), "");
}

#[test]
fn whatever_would_stop_the_agent_is_refused_with_its_line() {
    for (mistake, phrase) in [
        ("log_levle = \"info\"", "did you mean `log_level`"),
        (r#"check { name = "c", ttl = "1s", interval = "1s" }"#, "nterval"),
        (r#"check { name = "c", args = ["true"], interval = "1s" }"#, "enable_local_script_checks"),
        (r#"watches = [{ type = "key", args = ["true"] }]"#, "key"),
        (r#"http_config { response_headers { "a b" = "c" } }"#, "a b"),
        (r#"http_config { allow_write_http_from = ["here"] }"#, "here"),
        ("ports { http = 70000 }", "70000"),
    ] {
        validate(&["-quiet"], &format!("\n{mistake}")).fails_with(phrase).mentions("2.hcl:2:");
    }
}

#[test]
fn what_this_machine_lacks_is_a_warning_unless_strict() {
    let elsewhere = r#"bind_addr = "{{ GetInterfaceIP `absent0` }}""#;
    validate(&[], elsewhere).prints("Configuration is valid!\n").mentions("warning");
    validate(&["-strict"], elsewhere).fails_with("absent0");
}
