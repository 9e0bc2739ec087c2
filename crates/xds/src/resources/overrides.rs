//! Resources that users write themselves, in Envoy's JSON.

use std::sync::LazyLock;

use prost::Name;
use prost_reflect::{DescriptorPool, DynamicMessage};
use serde_json::Value;
use tribune_model::json_object;

/// It takes megabytes, so only an override pays for it.
static API: LazyLock<DescriptorPool> = LazyLock::new(|| {
    let descriptors = include_bytes!(concat!(env!("OUT_DIR"), "/envoy.bin"));
    DescriptorPool::decode(descriptors.as_slice()).expect("the build has decoded them")
});

/// `None` if `text` is blank.
pub fn read<T: Name + Default>(key: &str, text: &str) -> Result<Option<T>, String> {
    let Some(mut fields) = json_object(key, text)? else { return Ok(None) };
    // The key has said it.
    fields.remove("@type");
    let kind = T::full_name();
    let fault = |cause: String| format!("{key} is not an {kind}: {cause}");
    let descriptor = API.get_message_by_name(&kind).ok_or_else(|| fault("it is unknown".into()))?;
    let message = DynamicMessage::deserialize(descriptor, Value::Object(fields));
    let message = message.map_err(|error| fault(error.to_string()))?;
    message.transcode_to().map(Some).map_err(|error| fault(error.to_string()))
}

/// A message as JSON, for tests to read.
#[cfg(test)]
pub fn show(any: &envoy_types::pb::google::protobuf::Any) -> Value {
    let descriptor = API.get_message_by_name(any.type_url.rsplit('/').next().unwrap()).unwrap();
    serde_json::json!(DynamicMessage::decode(descriptor, &*any.value).unwrap())
}
