//! Generates JSON Schemas in the simplified form that model servers accept.

use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::Value;

/// Returns the schema of the answer type `T`, for a provider's strict mode. Strict modes need every property
/// to be required, so optional properties are nullable instead.
pub(super) fn strict<T: JsonSchema>() -> Value {
    generate::<T>(SchemaSettings::draft2020_12().for_serialize(), |schema| {
        schema.remove("description");
        if schema.get("properties").is_some() {
            schema.insert("additionalProperties".into(), false.into());
        }
    })
}

/// Returns the schema of a tool's arguments `T`. An optional argument may be omitted, but is not nullable.
pub(super) fn arguments<T: JsonSchema>() -> Value {
    generate::<T>(SchemaSettings::draft2020_12(), |schema| {
        if let Some(kind) = schema.get("type").and_then(|kinds| kinds.get(0)).cloned() {
            schema.insert("type".into(), kind);
        }
    })
}

/// Generates the schema of `T` without references or unneeded keywords, and applies `adjust` to every
/// subschema.
fn generate<T: JsonSchema>(mut settings: SchemaSettings, adjust: fn(&mut Schema)) -> Value {
    (settings.inline_subschemas, settings.meta_schema) = (true, None);
    let plain = RecursiveTransform(move |schema: &mut Schema| {
        for keyword in ["title", "format", "minimum", "default"] {
            schema.remove(keyword);
        }
        adjust(schema);
    });
    settings.with_transform(plain).into_generator().into_root_schema_for::<T>().to_value()
}
