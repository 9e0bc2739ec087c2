//! Decides, from the answers seen so far, whether the latest is news.

use serde_json::Value;
use tribune_client::Indexed;
use tribune_model::{Index, WatchTarget};

/// What a handler is told.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub index: Index,
    pub value: Value,
}

#[derive(Default)]
pub(crate) struct History {
    last: Option<Value>,
}

impl History {
    /// Only content counts: an index also moves for other reasons, and after a restore or a
    /// restart it can repeat with other content.
    pub fn observe(&mut self, target: &WatchTarget, answer: Indexed<Value>) -> Option<Change> {
        if self.last.as_ref() == Some(&answer.value) {
            return None;
        }
        let previous = self.last.replace(answer.value.clone());
        let value = match (target, previous) {
            (WatchTarget::Event(_), Some(previous)) => new_events(&previous, answer.value)?,
            (WatchTarget::Key(_), _) => answer.value.get(0).cloned().map_or(Value::Null, entry),
            (WatchTarget::KeyPrefix(_), _) => match answer.value {
                Value::Array(entries) => entries.into_iter().map(entry).collect(),
                nothing => nothing,
            },
            _ => answer.value,
        };
        Some(Change { index: answer.index, value })
    }
}

fn new_events(previous: &Value, current: Value) -> Option<Value> {
    let Value::Array(mut events) = current else { return None };
    let newest_seen = previous.as_array().and_then(|events| events.last()?.get("ID"));
    if let Some(seen) = events.iter().rposition(|event| event.get("ID") == newest_seen) {
        events.drain(..=seen);
    }
    (!events.is_empty()).then_some(Value::Array(events))
}

/// The API leaves out an empty `Session`, but Consul's handlers are always given one.
fn entry(mut entry: Value) -> Value {
    if let Some(fields) = entry.as_object_mut() {
        fields.entry("Session").or_insert("".into());
    }
    entry
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn told(target: WatchTarget, answers: &[(Index, Value)]) -> Vec<(Index, Value)> {
        let mut history = History::default();
        let answers = answers.iter().cloned();
        let answers = answers.map(|(index, value)| Indexed { value, index, hash: None });
        let changes = answers.filter_map(|answer| history.observe(&target, answer));
        changes.map(|change| (change.index, change.value)).collect()
    }

    #[test]
    fn only_the_first_result_and_real_changes_are_told() {
        let key = |value: &str| json!([{"Key": "k", "Value": value}]);
        let handed = |value: &str| json!({"Key": "k", "Value": value, "Session": ""});
        let answers =
            [(1, json!(null)), (5, key("a")), (6, key("a")), (6, key("b")), (2, key("c"))];
        assert_eq!(
            told(WatchTarget::Key("k".into()), &answers),
            [(1, json!(null)), (5, handed("a")), (6, handed("b")), (2, handed("c"))]
        );
    }

    #[test]
    fn each_event_is_told_once() {
        let events = |ids: &str| ids.chars().map(|id| json!({"ID": id})).collect::<Value>();
        let answers = ["", "a", "abc", "bc", "", "d"].map(|ids| (1, events(ids)));
        let expected = ["", "a", "bc", "d"].map(|ids| (1, events(ids)));
        assert_eq!(told(WatchTarget::Event(None), &answers), expected);
    }
}
