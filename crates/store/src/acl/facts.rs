//! What an authorized write assumes of the state. It goes into the log with the write.

use serde::{Deserialize, Serialize};
use tribune_model::{IntentionKey, NodeName, PreparedQuery};

use crate::State;

/// Something that a decision relied on. `apply` refuses the command if it has changed meanwhile.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fact(pub(crate) Subject, pub(crate) Option<String>);

/// A record whose permissions go by a name that the request does not give.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Subject {
    /// Goes by its own name.
    Node(NodeName),
    /// Goes by the name of the node with this ID.
    NodeId(String),
    Service(NodeName, String),
    /// Goes by its service's name, which is empty for a check of the node.
    Check(NodeName, String),
    /// Goes by its node's name.
    Session(String),
    /// Goes by its name, if it has one or is a template.
    QueryName(String),
    QueryService(String),
    /// Goes by its destination.
    Intention(String),
    /// Goes by the service that the mesh reaches at this instance.
    MeshName(NodeName, String),
}

impl State {
    /// `None` if there is no such record.
    pub(super) fn name_behind(&self, subject: &Subject) -> Option<String> {
        let name = match subject {
            Subject::Node(name) => &self.catalog.node(name)?.name,
            Subject::NodeId(id) => &self.catalog.node_by_id(id)?.name,
            Subject::Service(node, id) => &self.catalog.service(node, id)?.name,
            Subject::Check(node, id) => match self.catalog.check(node, id)? {
                check if check.service_id.is_empty() => return Some(String::new()),
                check => &check.service_name,
            },
            Subject::Session(id) => &self.sessions.get(id)?.node,
            Subject::QueryName(id) => &self.queries.get(id).filter(|query| is_named(query))?.name,
            Subject::QueryService(id) => &self.queries.get(id)?.service.service,
            Subject::Intention(id) => {
                let intention = self.entries.intention(&IntentionKey::Id(id.clone()));
                return intention.map(|intention| intention.destination_name);
            }
            Subject::MeshName(node, id) => {
                return self.catalog.service(node, id)?.mesh_name().map(String::from);
            }
        };
        Some(name.clone())
    }

    pub(crate) fn bears_out(&self, Fact(subject, name): &Fact) -> bool {
        self.name_behind(subject) == *name
    }
}

pub(crate) fn is_named(query: &PreparedQuery) -> bool {
    !query.name.is_empty() || query.is_template()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn facts_of_format_1_keep_their_names() {
        let (node, id) = (|| NodeName::new("n"), || "i".to_owned());
        for (subject, stored) in [
            (Subject::Node(node()), r#"{"Node":"n"}"#),
            (Subject::NodeId(id()), r#"{"NodeId":"i"}"#),
            (Subject::Service(node(), id()), r#"{"Service":["n","i"]}"#),
            (Subject::Check(node(), id()), r#"{"Check":["n","i"]}"#),
            (Subject::Session(id()), r#"{"Session":"i"}"#),
            (Subject::QueryName(id()), r#"{"QueryName":"i"}"#),
            (Subject::QueryService(id()), r#"{"QueryService":"i"}"#),
            (Subject::Intention(id()), r#"{"Intention":"i"}"#),
            (Subject::MeshName(node(), id()), r#"{"MeshName":["n","i"]}"#),
        ] {
            let read: Fact = serde_json::from_str(&format!(r#"[{stored},"web"]"#)).unwrap();
            assert_eq!(read, Fact(subject, Some("web".into())));
        }
    }
}
