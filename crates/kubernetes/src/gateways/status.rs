//! What objects are told of how they stand.

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::CONTROLLER;

/// Why something is not done.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub reason: &'static str,
    pub message: String,
}

pub fn fault<T>(reason: &'static str, message: impl Into<String>) -> Result<T, Fault> {
    Err(Fault { reason, message: message.into() })
}

/// For `map_err`.
pub fn because(reason: &'static str) -> impl Fn(String) -> Fault {
    move |message| Fault { reason, message }
}

/// One that holds unless there is a fault.
pub fn condition(kind: &str, fault: Option<&Fault>) -> Value {
    match fault {
        None => json!({"type": kind, "status": "True", "reason": kind, "message": ""}),
        Some(Fault { reason, message }) => {
            json!({"type": kind, "status": "False", "reason": reason, "message": message})
        }
    }
}

/// One that holds because of a fault.
pub fn alarm(kind: &str, Fault { reason, message }: &Fault) -> Value {
    json!({"type": kind, "status": "True", "reason": reason, "message": message})
}

/// `wanted` as it is to be written over `old`, or `None` if that says it already. A condition keeps
/// its time unless it has flipped, and a route keeps what other controllers have said.
pub fn change(old: &Value, mut wanted: Value, generation: i64, now: Timestamp) -> Option<Value> {
    let stamp = |wanted: &mut Value, old: &Value| {
        for condition in
            wanted.get_mut("conditions").and_then(Value::as_array_mut).into_iter().flatten()
        {
            let earlier = items(&old["conditions"])
                .find(|it| ["type", "status"].iter().all(|key| it[key] == condition[key]));
            condition["lastTransitionTime"] =
                earlier.map_or(format!("{now:.0}").into(), |it| it["lastTransitionTime"].clone());
            condition["observedGeneration"] = generation.into();
        }
    };
    stamp(&mut wanted, old);
    for (list, key) in [("listeners", "name"), ("parents", "parentRef")] {
        for item in wanted.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            let earlier = items(&old[list])
                .find(|it| it[key] == item[key] && it["controllerName"] == item["controllerName"]);
            stamp(item, earlier.unwrap_or(&Value::Null));
        }
    }
    let mut is_same = wanted.as_object()?.iter().all(|(key, value)| {
        old[key] == *value || items(value).chain(items(&old[key])).count() == 0
    });
    if let Some(own) = wanted.get_mut("parents").and_then(Value::as_array_mut) {
        let (old_own, others): (Vec<_>, Vec<_>) =
            items(&old["parents"]).cloned().partition(|it| it["controllerName"] == CONTROLLER);
        is_same = old_own == *own;
        own.extend(others);
    }
    (!is_same).then_some(wanted)
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
