//! `acl token read -expanded`: a token, with the rules of everything that it links to.

use tribune_acl::Template;
use tribune_client::ExpandedToken;
use tribune_model::{
    AclPolicy, AclRole, AclToken, Link, NodeIdentity, ServiceIdentity, TemplatedPolicy,
};

use crate::cli::acl::links::{node_line, service_line, template_details};
use crate::cli::acl::records::Record;
use crate::cli::acl::sheet::Sheet;

pub fn page(expanded: &ExpandedToken, shows_meta: bool) -> String {
    let ExpandedToken { token, default_policy, down_policy, resolved_by_agent, .. } = expanded;
    let mut sheet = Sheet::new(AclToken::WIDTH, shows_meta);
    super::describe_fields(token, &mut sheet);
    let roles = expanded.expanded_roles.iter().flatten();
    [
        sheet.finish(),
        policies(expanded, &token.policies),
        identities(&token.service_identities, &token.node_identities, &token.templated_policies),
        section("Roles", roles.map(|it| role(expanded, it))),
        format!(
            "=== End of Authorizer Layer 0: Token ===\n\
             === Start of Authorizer Layer 2: Agent Configuration Defaults (Inherited) ===\n\
             Description: From the configuration of the agents that answered\n\
             Resolved By Agent: {resolved_by_agent:?}\n\n\
             Default Policy: {default_policy}\n\
             \tDescription: Decides whatever no rule above does\n\n\
             Down Policy: {down_policy}\n\
             \tDescription: Decides when no server can be asked about the token\n\n"
        ),
    ]
    .concat()
}

fn role(expanded: &ExpandedToken, role: &AclRole) -> String {
    let contents = [
        format!("ID: {}\nDescription: {}\n", role.id, role.description),
        policies(expanded, &role.policies),
        identities(&role.service_identities, &role.node_identities, &role.templated_policies),
    ];
    under(&format!("Role Name: {}", role.name), &contents.concat())
}

fn policies(expanded: &ExpandedToken, links: &[Link]) -> String {
    let find =
        |link: &Link| expanded.expanded_policies.iter().flatten().find(|it| it.id == link.id);
    let show = |AclPolicy { id, name, description, rules: text, .. }: &AclPolicy| {
        under(&format!("Policy Name: {name}"), &format!("ID: {id}\n{}", rules(description, text)))
    };
    section("Policies", links.iter().filter_map(find).map(show))
}

fn identities(
    services: &[ServiceIdentity],
    nodes: &[NodeIdentity],
    templates: &[TemplatedPolicy],
) -> String {
    let identity = |line: String, template, name: &str| {
        under(&format!("Name: {line}"), &synthetic(template, name))
    };
    let services =
        services.iter().map(|it| identity(service_line(it), "builtin/service", &it.service_name));
    let nodes = nodes.iter().map(|it| identity(node_line(it), "builtin/node", &it.node_name));
    let templates = templates.iter().map(|it| {
        let name = it.template_variables.as_ref().map_or("", |variables| &variables.name);
        let details: String = template_details(it).map(|line| line + "\n").collect();
        under(&it.template_name, &(details + &synthetic(&it.template_name, name)))
    });
    [
        section("Service Identities", services),
        section("Node Identities", nodes),
        section("Templated Policies", templates),
    ]
    .concat()
}

fn synthetic(template: &str, name: &str) -> String {
    let text = Template::find(template).and_then(|template| template.render(name));
    let text = text.unwrap_or_else(|fault| format!("# This version cannot show them: {fault}"));
    rules(&format!("synthetic policy generated from templated policy: {template}"), &text)
}

fn rules(description: &str, text: &str) -> String {
    format!("Description: {description}\n{}\n", under("Rules:", text.trim()))
}

fn section(label: &str, items: impl Iterator<Item = String>) -> String {
    let items: String = items.collect();
    if items.is_empty() { items } else { under(&format!("{label}:"), &items) }
}

/// `text`, indented by a tab, below a heading.
fn under(heading: &str, text: &str) -> String {
    let indent = |line: &str| if line.is_empty() { "\n".into() } else { format!("\t{line}\n") };
    format!("{heading}\n{}", text.lines().map(indent).collect::<String>())
}
