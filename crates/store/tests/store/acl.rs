//! What requests need of a token, what readers see, and the stored form of ACL records.

use std::fs;
use std::sync::Arc;

use bytes::Bytes;
use expect_test::{Expect, expect};
use serde_json::{from_value, json};
use tribune_acl::Rules;
use tribune_model::{
    AclKind, AclQuery, AclRecord, Answer, Authorizer, DefaultPolicy, Error, Query, Secret,
    Timestamp,
};
use tribune_store::{AclChange, Change, Command, Review, State, Viewer, builtin_records};

use crate::formats::fixture;
use crate::{admitted, language, show, snapshot, write};

fn catalog() -> State {
    let mut state = State::default();
    for line in [
        "node a id=1",
        "node hidden",
        "service a w",
        "service a d name=db",
        "service hidden w2",
        "check a on-db of=d",
        "check a on-node",
        "session s a",
        "set app/1",
        "set app/secret/1",
    ] {
        write(&mut state, line).outcome.unwrap();
    }
    state
}

fn reviewed(state: &State, line: &str) -> (Command, String) {
    let mut command = admitted(language::command(line)).unwrap();
    let Change::Request(request) = &mut command.change else { unreachable!() };
    let Review { needs, facts, .. } = Review::of_request(state, request);
    let needs: Vec<_> =
        needs.iter().map(|(_, need)| need.to_string().replace("permission ", "")).collect();
    (
        Command { facts, ..command },
        if needs.is_empty() { "nothing".into() } else { needs.join(" + ") },
    )
}

fn check_lines(lines: &[&str], result: impl Fn(&str) -> String, expected: Expect) {
    expected
        .assert_eq(&lines.iter().map(|it| format!("{it} => {}\n", result(it))).collect::<String>());
}

#[test]
fn a_write_needs_rights_to_what_it_replaces_too() {
    let state = catalog();
    let lines = [
        "service a new",
        "service a d",
        "service nowhere new",
        "node thief id=1",
        "check a new of=w",
        "check a on-db of=w",
        "check a on-node of=w",
        "check a new of=nothing",
        "-service a d",
        "-service a nothing",
        "-check a on-node",
        "-session s",
        "-session nothing",
        "delete-tree app/",
        "txn service:set a new; check:set a c of=new; service:get a d; get-tree app/",
    ];
    check_lines(
        &lines,
        |line| reviewed(&state, line).1,
        expect![[r#"
        service a new => 'service:write' on "web"
        service a d => 'service:write' on "web" + 'service:write' on "db"
        service nowhere new => 'node:write' on "nowhere" + 'service:write' on "web"
        node thief id=1 => 'node:write' on "a" + 'node:write' on "thief"
        check a new of=w => 'service:write' on "web"
        check a on-db of=w => 'service:write' on "web" + 'service:write' on "db"
        check a on-node of=w => 'service:write' on "web" + 'node:write' on "a"
        check a new of=nothing => 'node:write' on "a"
        -service a d => 'service:write' on "db", and 'node:write' on "a" would do as well
        -service a nothing => 'node:write' on "a"
        -check a on-node => 'node:write' on "a"
        -session s => 'session:write' on "a"
        -session nothing => nothing
        delete-tree app/ => 'key:write' on "app/" or on something under it
        txn service:set a new; check:set a c of=new; service:get a d; get-tree app/ => 'service:write' on "web" + 'service:read' on "db"
    "#]],
    );
}

#[test]
fn a_write_is_refused_if_what_it_was_judged_by_has_changed() {
    let mut state = catalog();
    let (command, _) = reviewed(&state, "-service a w");
    write(&mut state, "service a w name=db").outcome.unwrap();
    let before = state.clone();
    assert!(matches!(state.apply(command).outcome, Err(Error::Interrupted(_))));
    assert_eq!(state, before);
}

#[test]
fn hidden_rows_are_left_out_and_no_filter_can_probe_them() {
    let rules = r#"node "a" { policy = "read" }
        service "web" { policy = "read" }
        key "app/1" { policy = "read" }"#;
    let sources = [(String::new(), Arc::new(Rules::parse(rules).unwrap()))];
    let (state, authorizer) = (catalog(), Authorizer::new(DefaultPolicy::Deny, sources));
    let viewer = Viewer {
        authorizer: Some(&authorizer),
        default_policy: DefaultPolicy::Deny,
        datacenter: "dc1",
    };
    let seen = |line: &str| {
        let reading = state.read_as(Some(viewer), &language::query(line)).unwrap();
        format!(
            "{}{}",
            show::answer(&reading.answer),
            if reading.filtered { ", filtered" } else { "" }
        )
    };
    let lines = [
        "nodes",
        "nodes filter=Node==hidden",
        "nodes filter=Node==nothing",
        "node-services a",
        "node-services hidden",
        "services",
        "health web",
        "health db",
        "checks",
        "sessions",
        "tree app/",
        "keys app/ /",
    ];
    check_lines(
        &lines,
        seen,
        expect![[r#"
        nodes => [a@2-2], filtered
        nodes filter=Node==hidden => [], filtered
        nodes filter=Node==nothing => [], filtered
        node-services a => a@2-2 [w@4-4], filtered
        node-services hidden => none, filtered
        services => {"web": []}, filtered
        health web => [a/w+on-node], filtered
        health db => [], filtered
        checks => [a/on-node critical], filtered
        sessions => [], filtered
        tree app/ => [app/1@10-10], filtered
        keys app/ / => [app/1], filtered
    "#]],
    );
}

/// Every kind of change, and every kind of record.
fn history() -> Vec<Command> {
    let token = |id: &str, more: serde_json::Value| {
        let mut token = json!({"AccessorID": id, "SecretID": format!("secret-{id}")});
        token.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        Arc::new(from_value(token).unwrap())
    };
    let policy = |name| json!({"ID": "p", "Name": name, "Rules": "operator = \"read\""});
    let method = json!({"Name": "m", "Type": "jwt", "MaxTokenTTL": "1h", "Config": {"BoundAudiences": ["a"]}});
    let rule = json!({"ID": "b", "AuthMethod": "M", "BindType": "role", "BindName": "r"});
    let role = json!({"ID": "r", "Name": "r", "Policies": [{"Name": "FIRST"}], "ServiceIdentities": [{"ServiceName": "web"}]});
    let identities = json!({
        "ServiceIdentities": [{"ServiceName": "db", "Datacenters": ["dc1"]}],
        "NodeIdentities": [{"NodeName": "a", "Datacenter": "dc1"}],
        "TemplatedPolicies": [{"TemplateName": "builtin/service", "TemplateVariables": {"Name": "api"}, "Datacenters": ["dc1"]}],
    });
    let records = [
        AclRecord::Policy(from_value(policy("first")).unwrap()),
        AclRecord::Role(from_value(role).unwrap()),
        AclRecord::AuthMethod(from_value(method).unwrap()),
        AclRecord::BindingRule(from_value(rule).unwrap()),
        AclRecord::Token(token("login", json!({"AuthMethod": "m", "Roles": [{"ID": "r"}]}))),
        AclRecord::Token(token("brief", json!({"ExpirationTime": "1970-01-01T00:00:01Z"}))),
        AclRecord::Token(token("doomed", json!({}))),
    ];
    let changes = records.into_iter().map(AclChange::Create).chain([
        AclChange::Bootstrap {
            token: Box::new(Arc::unwrap_or_clone(token("root", identities))),
            reset: None,
        },
        AclChange::Update(AclRecord::Policy(from_value(policy("renamed")).unwrap())),
        AclChange::Delete(AclKind::Token, "doomed".into()),
        AclChange::Expire,
    ]);
    let mut history: Vec<_> =
        changes.map(|change| Command::new(1000, Change::Acl(change))).collect();
    history[0].facts = from_value(json!([[{"Node": "absent"}, null]])).unwrap();
    history
}

fn replay(commands: impl IntoIterator<Item = Command>) -> State {
    let mut state = State::default();
    commands.into_iter().for_each(|command| drop(state.apply(command).outcome.unwrap()));
    state
}

fn read(state: &State, query: AclQuery) -> Answer {
    let viewer =
        Viewer { authorizer: None, default_policy: DefaultPolicy::Deny, datacenter: "dc1" };
    state.read_as(Some(viewer), &Query::Acl(query)).unwrap().answer
}

#[test]
fn records_of_format_1_stay_readable() {
    let stored = fs::read(fixture("acl-1.bin")).unwrap();
    let (log, snapshot): (Vec<Bytes>, Bytes) = rmp_serde::from_slice(&stored).unwrap();
    let log: Vec<_> = log.iter().map(|command| Command::decode(command).unwrap()).collect();
    assert_eq!(log, history());
    let state = replay(log);
    assert_eq!(State::read_snapshot(&mut &snapshot[..]).unwrap(), state);
    let tokens = read(&state, AclQuery::List(AclKind::Token, Default::default()));
    assert_eq!(show::answer(&tokens), "[login, root]");
    let grants = read(&state, AclQuery::GrantsOfSecret(Secret("secret-login".into())));
    assert_eq!(show::answer(&grants), "[renamed]");
    assert!(
        state.may_bootstrap(None).is_err() && state.may_bootstrap(state.bootstrapped_at()).is_ok()
    );
}

#[test]
fn deleting_an_auth_method_takes_its_tokens_and_rules_and_builtins_stay() {
    let change = |change| Command::new(0, Change::Acl(change));
    let builtins = builtin_records(Timestamp::UNIX_EPOCH);
    let creations = builtins.clone().map(AclChange::Create).map(change);
    let deletion = change(AclChange::Delete(AclKind::AuthMethod, "M".into()));
    let mut state = replay(history().into_iter().chain(creations).chain([deletion]));
    assert_eq!(state.acl_record(AclKind::Token, "login"), None);
    assert_eq!(state.acl_record(AclKind::BindingRule, "b"), None);
    for (kind, id) in builtins.iter().map(AclRecord::key) {
        let outcome = state.apply(change(AclChange::Delete(kind, id.into()))).outcome;
        assert!(outcome.unwrap_err().to_string().contains("not permitted"));
    }
}

#[test]
#[ignore = "writes tests/fixtures/acl-new.bin: run it when the format changes, and rename the result"]
fn write_fixture() {
    let log: Vec<_> = history().iter().map(|command| command.encode().unwrap()).collect();
    let stored = (log, Bytes::from(snapshot(&replay(history()))));
    fs::write(fixture("acl-new.bin"), rmp_serde::to_vec(&stored).unwrap()).unwrap();
}
