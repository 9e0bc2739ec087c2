use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};
use tribune_access::{AgentGuard, MAX_FOLLOWED, MAX_LOOKUPS, MAX_WAITING};
use tribune_model::{
    Access, DefaultPolicy, DownPolicy, Enforcement, Error, Resource, Secret, Timestamp,
};
use tribune_seam::{Guard, Token};

use crate::servers::Servers;
use crate::{settings, token};

const WEB: &str = r#"service "web" { policy = "write" }"#;
const SECOND: Duration = Duration::from_secs(1);

fn start(adjust: impl FnOnce(&mut Enforcement)) -> (Arc<AgentGuard>, Arc<Servers>) {
    let servers = Arc::new(Servers::default());
    servers.grant("web", WEB);
    servers.grant("anonymous", "");
    let settings = settings(|enforcement, tokens| {
        tokens.agent_recovery = Some(Secret("rescue".into()));
        adjust(enforcement);
    });
    (Arc::new(AgentGuard::new(&settings, "here", None, servers.clone()).unwrap()), servers)
}

/// Whether the token may write `web`, or the first words of why there is no telling.
async fn decision(guard: &AgentGuard, secret: &str) -> String {
    match guard.identify(&token(secret)).await {
        Ok(it) => {
            it.unwrap().authorizer.allows(Resource::Service, Access::Write, "web").to_string()
        }
        Err(error) => error.to_string().split(':').next().unwrap().into(),
    }
}

#[tokio::test(start_paused = true)]
async fn steady_use_costs_one_watch_which_ends_when_the_use_does() {
    let (guard, servers) = start(|_| {});
    for _ in 0..200 {
        assert_eq!(decision(&guard, "web").await, "true");
        sleep(SECOND * 31).await;
    }
    assert_eq!((servers.reads(), servers.open_watches()), (1, 1));
    sleep(SECOND * 3700).await;
    assert_eq!(servers.open_watches(), 0);
}

#[tokio::test(start_paused = true)]
async fn changes_reach_open_requests_and_nothing_else_wakes_them() {
    let (guard, servers) = start(|_| {});
    let web = token("web");
    let known = guard.identify(&web).await.unwrap().unwrap();
    servers.grant("other", "");
    assert!(timeout(SECOND * 7200, guard.outdated(&web, &known)).await.is_err());
    servers.grant("web", "");
    timeout(SECOND, guard.outdated(&web, &known)).await.unwrap();
    assert_eq!(decision(&guard, "web").await, "false");

    let known = guard.identify(&web).await.unwrap().unwrap();
    servers.change(|state| state.tokens.clear());
    timeout(SECOND, guard.outdated(&web, &known)).await.unwrap();
    assert_eq!(decision(&guard, "web").await, "ACL not found");
    servers.grant("web", WEB);
    assert_eq!(decision(&guard, "web").await, "true");
}

#[tokio::test(start_paused = true)]
async fn expiry_needs_no_server() {
    let (guard, servers) = start(|it| it.down_policy = DownPolicy::Allow);
    servers.change(|state| state.expiry = Some(Timestamp::now() + SECOND * 1000));
    let (web, started) = (token("web"), Instant::now());
    guard.outdated(&web, &guard.identify(&web).await.unwrap().unwrap()).await;
    assert!((900..=1000).contains(&started.elapsed().as_secs()));

    servers.change(|state| state.expiry = Some(Timestamp::UNIX_EPOCH));
    sleep(SECOND).await;
    servers.change(|state| state.failure = Some((0, Error::NoLeader)));
    sleep(SECOND).await;
    assert_eq!(decision(&guard, "web").await, "ACL not found");
}

#[tokio::test(start_paused = true)]
async fn the_down_policy_decides_promptly_and_only_while_no_server_answers() {
    const DENIED: &str = "Permission denied";
    for (policy, expected) in [
        (DownPolicy::Allow, ["true", "true", "true"]),
        (DownPolicy::Deny, [DENIED, DENIED, DENIED]),
        (DownPolicy::ExtendCache, ["true", "false", DENIED]),
    ] {
        let (guard, servers) = start(|it| it.down_policy = policy);
        let decisions = async || {
            [
                decision(&guard, "web").await,
                decision(&guard, "").await,
                decision(&guard, "new").await,
            ]
        };
        assert_eq!(decisions().await, ["true", "false", "ACL not found"]);
        servers.change(|state| state.failure = Some((7, Error::NoLeader)));
        sleep(SECOND * 7200).await;
        let started = Instant::now();
        assert_eq!(decisions().await, expected, "{policy:?}");
        assert!(started.elapsed() < SECOND);

        servers.change(|state| (state.failure, _) = (None, state.tokens.remove("web")));
        sleep(SECOND * 10).await;
        assert_eq!(decisions().await, ["ACL not found", "false", "ACL not found"]);
    }
}

#[tokio::test(start_paused = true)]
async fn the_stricter_default_holds() {
    use DefaultPolicy::{Allow, Deny};
    for (own, theirs, expected) in [(Allow, Allow, Allow), (Allow, Deny, Deny), (Deny, Allow, Deny)]
    {
        let (guard, servers) = start(|it| it.default_policy = own);
        servers.change(|state| state.allow_by_default = theirs == Allow);
        let anonymous = guard.identify(&Token(None)).await.unwrap().unwrap();
        assert_eq!(anonymous.authorizer.default_policy(), expected);
        guard.note_servers_default(theirs);
        assert_eq!(guard.default_policy(), Some(expected));
    }
}

#[tokio::test(start_paused = true)]
async fn servers_without_acls_let_in_only_the_recovery_token() {
    let (guard, servers) =
        start(|it| (it.default_policy, it.down_policy) = (DefaultPolicy::Allow, DownPolicy::Allow));
    servers.change(|state| state.failure = Some((0, Error::AclDisabled)));
    let refusal = guard.identify(&token("rescu")).await.unwrap_err();
    assert!(matches!(&refusal, Error::Forbidden(why) if why.contains("acl.enabled")), "{refusal}");

    let rescuer = guard.identify(&token("rescue")).await.unwrap().unwrap();
    let may_write = |resource, name| rescuer.authorizer.allows(resource, Access::Write, name);
    assert!(may_write(Resource::Agent, "here"));
    assert!(!may_write(Resource::Agent, "there") && !may_write(Resource::Service, "web"));
    assert_eq!(servers.reads(), 1);

    assert!(timeout(SECOND * 100, guard.outdated(&token("rescue"), &rescuer)).await.is_err());
    guard.reload(&Default::default());
    timeout(SECOND, guard.outdated(&token("rescue"), &rescuer)).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_flood_of_unknown_tokens_is_bounded_and_lets_none_in() {
    let (guard, servers) = start(|it| it.down_policy = DownPolicy::Allow);
    assert_eq!(decision(&guard, "web").await, "true");
    sleep(SECOND / 10).await;
    servers.stall(10, Error::unknown_token());
    let mut flood = JoinSet::new();
    for number in 0..MAX_WAITING + 5 {
        let guard = guard.clone();
        flood.spawn(async move { decision(&guard, &number.to_string()).await });
    }
    sleep(SECOND).await;
    assert_eq!(servers.reads(), 1 + MAX_LOOKUPS);
    assert_eq!(decision(&guard, "web").await, "true");
    let decisions = flood.join_all().await;
    let count = |wanted| decisions.iter().filter(|it| *it == wanted).count();
    assert_eq!((count("ACL not found"), count("Too many new ACL tokens")), (MAX_WAITING, 5));
}

#[tokio::test(start_paused = true)]
async fn the_least_recently_used_token_makes_room_and_all_end_with_the_guard() {
    let (guard, servers) = start(|_| {});
    servers.change(|state| {
        state.tokens.extend((0..MAX_FOLLOWED).map(|it| (it.to_string(), String::new())))
    });
    decision(&guard, "web").await;
    sleep(SECOND).await;
    for number in 0..MAX_FOLLOWED {
        decision(&guard, &number.to_string()).await;
    }
    sleep(SECOND).await;
    assert_eq!(servers.open_watches(), MAX_FOLLOWED);
    decision(&guard, "0").await;
    assert_eq!(servers.reads(), MAX_FOLLOWED + 1);
    drop(guard);
    sleep(SECOND).await;
    assert_eq!(servers.open_watches(), 0);
}
