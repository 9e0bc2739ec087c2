//! Version 1 of the messages.

use std::collections::HashSet;
use std::mem::discriminant;

use expect_test::expect_file;
use serde::de::value::{self, StrDeserializer};
use tribune_model::{
    AclKind, AclQuery, CaConfig, CheckScope, EntryKind, IntentionKey, KvOp, KvVerb, MeshQuery,
    NodeName, Opaque, Secret, ServerRef, ServiceName, SessionScope, Status, Subject,
};

use super::*;

type Sample = (Vec<Envelope<'static>>, Vec<Result<Returned>>, Answer);

fn sample() -> Sample {
    let id = WriteId { origin: 1, sequence: 3, oldest_open: 2 };
    let (wait, fingerprint) = (Duration::from_secs(5), Fingerprint(u128::MAX));
    let query = Cow::Owned(Query::Tree("a/".into()));
    let operations = [
        Operation::Read { query, block: Some((9, wait)), held: Some(fingerprint) },
        Operation::Write(id, Cow::Owned(Request::Kv(KvOp::new(KvVerb::Set, "a")))),
        Operation::Call(Cow::Owned(Call::RenewSession("s".into()))),
    ];
    let envelope = |operation| Envelope { from: Sender::Client, caller: Cow::default(), operation };
    let results = vec![
        Ok(Returned::Reply {
            index: 9,
            filtered: false,
            known_leader: true,
            last_contact: wait,
            fingerprint,
        }),
        Ok(Returned::Outcome(Outcome::Declined)),
        Ok(Returned::Response(Response::Session(None))),
        Err(Error::NoLeader),
    ];
    (operations.map(envelope).into(), results, Answer::Keys(vec!["a/b".into()]))
}

type Variants = (Vec<Query>, Vec<MeshQuery>, Vec<AclQuery>, Vec<Answer>, Vec<Call>, Vec<Error>);

fn any<T: Default>() -> T {
    T::default()
}

/// The records inside these are in the store's fixtures in full, or else among the replies below.
fn variants() -> Variants {
    let (node, service) = (|| NodeName::new("n"), || ServiceName::new("s"));
    let queries = vec![
        Query::Nodes(any()),
        Query::Node(node()),
        Query::NodeServices { node: node(), filter: any(), central_defaults: true },
        Query::Services(any()),
        Query::Summaries,
        Query::Placements { service: service(), tags: any(), selection: any() },
        Query::Instances {
            service: service(),
            tags: any(),
            worst: Status::Warning,
            selection: any(),
        },
        Query::Checks(CheckScope::Node(node()), any()),
        Query::AddressOwner([10, 0, 0, 1].into()),
        Query::Key(any()),
        Query::Tree(any()),
        Query::Keys { prefix: any(), separator: any() },
        Query::Sessions(SessionScope::All),
        Query::PreparedQueries(None),
        Query::Explain(any()),
        Query::Execute { name: any(), source: any() },
        Query::Coordinates(None),
        Query::CaRoots,
        Query::Acl(AclQuery::GrantsOfAccessor(any())),
        Query::Mesh(MeshQuery::CaConfig),
    ];
    let of_mesh = vec![
        MeshQuery::Entry(EntryKind::Mesh, service()),
        MeshQuery::Entries { kind: EntryKind::Mesh, filter: any() },
        MeshQuery::Defaults(any()),
        MeshQuery::Chains(any()),
        MeshQuery::Gateway(EntryKind::ApiGateway, service()),
        MeshQuery::GatewayServices(service()),
        MeshQuery::Intentions { filter: any() },
        MeshQuery::Intention(IntentionKey::Id(any())),
        MeshQuery::Inbound(any()),
        MeshQuery::Outbound(any()),
        MeshQuery::Allowed { source: service(), destination: service() },
        MeshQuery::Destinations(service()),
        MeshQuery::VirtualIp(service()),
        MeshQuery::CaConfig,
    ];
    let of_acls = vec![
        AclQuery::GrantsOfSecret(Secret("secret".into())),
        AclQuery::GrantsOfAccessor(any()),
        AclQuery::Record(AclKind::Token, any()),
        AclQuery::Named(AclKind::Policy, any()),
        AclQuery::List(AclKind::Role, any()),
    ];
    let answers = vec![
        Answer::Nodes(vec![any()]),
        Answer::NodeServices(None),
        Answer::ServiceTags(any()),
        Answer::Summaries(any()),
        Answer::Placements(any()),
        Answer::Instances(any()),
        Answer::Checks(vec![any()]),
        Answer::AddressOwner(None),
        Answer::Entries(any()),
        Answer::Keys(any()),
        Answer::Sessions(any()),
        Answer::PreparedQueries(any()),
        Answer::QueryResult(None),
        Answer::Coordinates(any()),
        Answer::CaRoots(any()),
        Answer::Grants(None),
        Answer::Acl(any()),
        Answer::ConfigEntries(any()),
        Answer::Intentions(any()),
        Answer::Allowed(true),
        Answer::CaConfig(CaConfig::built_in(Opaque::new()).into()),
        Answer::Destinations(any()),
        Answer::VirtualIp(Some([240, 0, 0, 1].into())),
        Answer::GatewayServices(any()),
    ];
    let calls = vec![
        Call::RenewSession(any()),
        Call::ReadTxn(any()),
        Call::Status,
        Call::RaftConfiguration,
        Call::RemoveServer(ServerRef::Id(any())),
        Call::TransferLeadership(None),
        Call::AutopilotConfig,
        Call::ClusterHealth,
        Call::Usage,
        Call::Standing,
        Call::Sign { subject: Subject::Service(service()), request: any() },
    ];
    let with_text = [
        Error::Invalid,
        Error::Forbidden,
        Error::NotFound,
        Error::Rejected,
        Error::TooLarge,
        Error::Unsupported,
        Error::UnknownDatacenter,
        Error::Interrupted,
        Error::Failed,
    ];
    let errors = with_text
        .map(|error| error("why".into()))
        .into_iter()
        .chain([Error::AclDisabled, Error::NoLeader]);
    (queries, of_mesh, of_acls, answers, calls, errors.collect())
}

#[derive(Serialize, Deserialize)]
enum Reply {
    Answer(Answer),
    Response(Response),
}

/// Serde lists an enum's variants when it is given an unknown one.
fn assert_complete<T: DeserializeOwned>(values: &[T]) {
    let listed =
        T::deserialize(StrDeserializer::<value::Error>::new("?")).err().unwrap().to_string();
    let present: HashSet<_> = values.iter().map(discriminant).collect();
    assert_eq!(present.len(), listed.matches(',').count(), "{listed}");
}

#[test]
fn every_variant_of_version_1_stays_readable() {
    let fixture = include_bytes!("../../fixtures/variants-1.bin");
    assert_eq!(decode::<Variants>(&mut &fixture[..]).unwrap(), variants());
    let (queries, of_mesh, of_acls, answers, calls, errors) = variants();
    assert_complete(&queries);
    assert_complete(&of_mesh);
    assert_complete(&of_acls);
    assert_complete(&answers);
    assert_complete(&calls);
    assert_complete(&errors);
}

#[test]
fn messages_of_version_1_stay_readable() {
    let fixture = include_bytes!("../../fixtures/messages-1.bin");
    assert_eq!(decode::<Sample>(&mut &fixture[..]).unwrap(), sample());
    assert_eq!(decode::<Sample>(&mut &encode(&sample()).unwrap()[..]).unwrap(), sample());
}

/// The records that only replies have, with a value in every field. They are shown as JSON, where
/// a field that is no longer read goes missing.
#[test]
fn every_reply_of_version_1_stays_readable() {
    let fixture = include_bytes!("../../fixtures/replies-1.bin");
    let replies = decode::<Vec<Reply>>(&mut &fixture[..]).unwrap();
    let lines = replies.iter().map(|it| serde_json::to_string(it).unwrap() + "\n");
    expect_file!["../../fixtures/replies.jsonl"].assert_eq(&String::from_iter(lines));
    let responses = replies.into_iter().filter_map(|reply| match reply {
        Reply::Response(response) => Some(response),
        Reply::Answer(_) => None,
    });
    assert_complete(&Vec::from_iter(responses));
}

#[test]
#[ignore = "writes fixtures/*-new.bin: run it when the version changes"]
fn write_fixture() {
    std::fs::write("fixtures/messages-new.bin", encode(&sample()).unwrap()).unwrap();
    std::fs::write("fixtures/variants-new.bin", encode(&variants()).unwrap()).unwrap();
    let lines = include_str!("../../fixtures/replies.jsonl").lines();
    let replies = Vec::from_iter(lines.map(|it| serde_json::from_str::<Reply>(it).unwrap()));
    std::fs::write("fixtures/replies-new.bin", encode(&replies).unwrap()).unwrap();
}
