use std::sync::Arc;

use tribune_acl::{
    Access, Authorizer, DefaultPolicy, Resource, Rules, TEMPLATES, Template,
    check_node_identity_name, check_service_identity_name,
};

use crate::check;

fn only(rules: Rules) -> Authorizer {
    Authorizer::new(DefaultPolicy::Deny, [(String::new(), Arc::new(rules))])
}

#[test]
fn the_global_policies_cover_every_resource() {
    let (management, read_only) = (only(Rules::management()), only(Rules::read_only()));
    for resource in Resource::ALL {
        assert!(management.allows_all(resource, Access::Write, ""), "{resource}");
        assert!(read_only.allows_all(resource, Access::Read, ""), "{resource}");
        assert!(!read_only.allows_any(resource, Access::Write), "{resource}");
    }
}

#[test]
fn an_identity_writes_only_itself() {
    check(
        &only(Rules::service_identity("web")),
        "service:write web, service:write web-sidecar-proxy, service:read db, node:read a",
        "service:write web2, node:write a, intention:write web",
    );
    check(&only(Rules::node_identity("a")), "node:write a, service:read db", "node:read b");
    check(
        &only(Rules::agent_recovery("a.example")),
        "agent:write a.example, node:read b",
        "agent:read b, node:write a.example, service:read db",
    );
}

#[test]
fn templates_render_to_their_rules() {
    for template in &TEMPLATES {
        let text = template.render("web").unwrap();
        assert_eq!(Rules::parse(&text).ok(), template.rules("web").ok());
        assert_eq!(text.contains("\"web\""), template.takes_name(), "{}", template.name);
        assert_eq!(template.render("").is_err(), template.takes_name());
    }
    let unknown = Template::find("builtin/servce").unwrap_err();
    assert!(unknown.ends_with("did you mean `builtin/service`?"));
}

#[test]
fn no_name_adds_rules() {
    let sly = "a\" { policy = \"read\" }\nacl = \"write\"\nservice \"${b\\";
    for name in [sly, "", "Web", "-a", "a_", "a.b", "a\n", &"a".repeat(257)] {
        assert!(Template::find("builtin/service").unwrap().render(name).is_err(), "{name}");
        assert!(check_service_identity_name(name).is_err(), "{name}");
    }
    assert_eq!(check_node_identity_name("0a-b_c"), Ok(()));
    let rules = Rules::service_identity(sly);
    assert_eq!(Rules::parse(&rules.to_string()).unwrap(), rules);
    check(&only(rules), "", "acl:read");
}
