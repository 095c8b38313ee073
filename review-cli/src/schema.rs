//! Writes JSON Schemas with their properties in order.

use serde::{Serialize, Serializer, ser::SerializeMap as _};
use serde_json::Value;

/// Serializes `value`, with each schema's `properties` in the order of its `required` list.
///
/// A model fills in properties in the order in which they appear. In alphabetical order, it would have to
/// give its judgement before its analysis. `serde_json`'s `preserve_order` feature is not used, because it
/// would change every JSON map in the program that embeds this crate.
pub(crate) fn to_json(value: &Value) -> String {
    serde_json::to_string(&Ordered { value, order: &[], is_lenient: false }).unwrap_or_default()
}

/// Like [`to_json`], but properties that have a default are removed from `required`. This is for reviewer
/// programs that validate the model's finished answer against the schema. With the full `required` list, they
/// would discard an answer that merely omits a `null`.
#[cfg(feature = "process")]
pub(crate) fn to_lenient_json(value: &Value) -> String {
    serde_json::to_string(&Ordered { value, order: &[], is_lenient: true }).unwrap_or_default()
}

/// A JSON value that serializes its keys in a given order.
#[derive(Clone, Copy)]
struct Ordered<'a> {
    value: &'a Value,
    /// The keys that come first, in this order, if `value` is an object.
    order: &'a [Value],
    /// Whether properties that have a default are left out of `required`.
    is_lenient: bool,
}

impl Serialize for Ordered<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let inner = |value, order| Ordered { value, order, ..*self };
        match self.value {
            Value::Array(items) => serializer.collect_seq(items.iter().map(|it| inner(it, &[]))),
            Value::Object(fields) => {
                let required = self.value["required"].as_array().map_or(&[][..], Vec::as_slice);
                let mut fields = Vec::from_iter(fields);
                fields.sort_by_key(|(name, _)| {
                    self.order.iter().position(|first| first == *name).unwrap_or(usize::MAX)
                });
                let mut map = serializer.serialize_map(None)?;
                for (name, value) in fields {
                    match &**name {
                        "properties" => map.serialize_entry(name, &inner(value, required)),
                        "required" if self.is_lenient => {
                            let names = required.iter().filter_map(Value::as_str);
                            let needed =
                                names.filter(|it| !has_default(it, &self.value["properties"][it]));
                            map.serialize_entry(name, &Vec::from_iter(needed))
                        }
                        _ => map.serialize_entry(name, &inner(value, &[])),
                    }?;
                }
                map.end()
            }
            value => value.serialize(serializer),
        }
    }
}

/// Returns whether the property may be omitted from an answer. A nullable property defaults to `null`, a list
/// of strings defaults to empty, and the property named `side` defaults to the new side of the diff.
fn has_default(name: &str, schema: &Value) -> bool {
    let is_nullable = schema["type"][1] == "null" || schema["anyOf"][1]["type"] == "null";
    is_nullable || schema["items"]["type"] == "string" || name == "side"
}
