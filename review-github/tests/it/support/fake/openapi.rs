//! Checks an exchange against a published API description, which is not kept in this repository.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock, Mutex},
};

use jsonschema::Validator;
use serde_json::{Map, Value, json};

/// GitHub's, if `GITHUB_OPENAPI` names a copy, as `.ci/run` has it do.
pub(super) static GITHUB: LazyLock<Option<Description>> = LazyLock::new(|| {
    let path = std::env::var_os("GITHUB_OPENAPI")?;
    let mut root: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    // The description says that these are never null. They are, once a fork has been deleted, and
    // for a label without a description.
    for field in [
        "pull-request/properties/head/properties/repo",
        "pull-request-simple/properties/head/properties/repo",
        "pull-request-simple/properties/labels/items/properties/description",
    ] {
        root.pointer_mut(&format!("/components/schemas/{field}")).unwrap()["nullable"] =
            true.into();
    }
    Some(Description::new(root))
});

pub struct Description {
    root: Value,
    validators: Mutex<HashMap<String, Arc<Validator>>>,
    /// Whether a reply, like a request, may have only the fields that are described.
    pub has_closed_replies: bool,
}

impl Description {
    pub fn new(mut root: Value) -> Self {
        allow_nulls(&mut root);
        Self { root, validators: Mutex::default(), has_closed_replies: false }
    }

    /// What is wrong with the exchange; `None` if its operation is not described.
    pub fn check(
        &self,
        (method, path): (&str, &str),
        query: &HashMap<String, String>,
        request: &Value,
        (status, reply): (u16, Option<&Value>),
    ) -> Option<Vec<String>> {
        let mut items = self.root["paths"].as_object()?.iter();
        let (_, item) = items.find(|(template, _)| fits(template, path))?;
        let operation = item.get(method.to_lowercase())?;
        let parameters = operation["parameters"].as_array().into_iter().flatten();
        let parameters = Vec::from_iter(parameters.map(|parameter| self.resolve(parameter)));
        let unknown = query.keys().filter(|name| {
            !parameters.iter().any(|known| known["in"] == "query" && known["name"] == **name)
        });
        let mut faults: Vec<_> = unknown.map(|name| format!("unknown parameter {name}")).collect();

        let schema = |holder| self.resolve(holder).pointer("/content/application~1json/schema");
        if let Some(schema) = schema(&operation["requestBody"]) {
            faults.extend(self.validate(schema, request));
            faults.extend(self.unknown_fields(schema, request));
        }
        let response = operation["responses"].get(status.to_string());
        if let Some((schema, reply)) = response.and_then(schema).zip(reply) {
            faults.extend(self.validate(schema, reply));
            if self.has_closed_replies {
                faults.extend(self.unknown_fields(schema, reply));
            }
        } else if response.is_none() && status < 300 {
            faults.push(format!("status {status} is not described"));
        }
        Some(faults.into_iter().map(|fault| format!("{method} {path}: {fault}")).collect())
    }

    fn resolve<'a>(&'a self, value: &'a Value) -> &'a Value {
        match (value["$ref"].as_str(), &value["anyOf"]) {
            (Some(reference), _) => self.resolve(self.root.pointer(&reference[1..]).unwrap()),
            (None, either) if either[1]["type"] == "null" => self.resolve(&either[0]),
            _ => value,
        }
    }

    fn validate(&self, schema: &Value, instance: &Value) -> Vec<String> {
        let compile = || {
            // Compiling reads every schema that it is given, and the description has about a thousand.
            let mut schemas = Map::new();
            self.collect_referenced(schema, &mut schemas);
            let root = json!({ "allOf": [schema], "components": { "schemas": schemas } });
            Arc::new(
                jsonschema::draft4::options().should_validate_formats(false).build(&root).unwrap(),
            )
        };
        let validator = Arc::clone(
            self.validators.lock().unwrap().entry(schema.to_string()).or_insert_with(compile),
        );
        validator
            .iter_errors(instance)
            .map(|error| format!("{}: {}", error.instance_path(), error.masked()))
            .collect()
    }

    /// Adds each named schema that `value` refers to, directly or through another schema.
    fn collect_referenced(&self, value: &Value, found: &mut Map<String, Value>) {
        let name = value["$ref"].as_str().and_then(|it| it.strip_prefix("#/components/schemas/"));
        if let Some(name) = name.filter(|name| !found.contains_key(*name)) {
            let schema = &self.root["components"]["schemas"][name];
            found.insert(name.into(), schema.clone());
            self.collect_referenced(schema, found);
        }
        let fields = value.as_object().into_iter().flat_map(Map::values);
        for child in fields.chain(value.as_array().into_iter().flatten()) {
            self.collect_referenced(child, found);
        }
    }

    /// A description allows fields that it does not name, which would let a misspelt one through.
    fn unknown_fields(&self, schema: &Value, instance: &Value) -> Vec<String> {
        let schema = self.resolve(schema);
        let check_field = |(name, value): (&String, &Value)| match schema["properties"].get(name) {
            Some(schema) => self.unknown_fields(schema, value),
            None => vec![format!("unknown field {name}")],
        };
        match instance {
            Value::Object(_) if schema["type"] == "object" && schema["properties"].is_null() => {
                Vec::new()
            }
            Value::Object(fields) => fields.iter().flat_map(check_field).collect(),
            Value::Array(items) => {
                items.iter().flat_map(|item| self.unknown_fields(&schema["items"], item)).collect()
            }
            _ => Vec::new(),
        }
    }
}

fn fits(template: &str, path: &str) -> bool {
    // This spares most of the thousand templates from being split, for every request.
    let last = &template[template.rfind('}').map_or(0, |at| at + 1)..];
    if !path.ends_with(last) {
        return false;
    }
    // A ref's name may hold slashes.
    let count = if template.ends_with("{ref}") { template.split('/').count() } else { usize::MAX };
    let (wanted, given): (Vec<_>, Vec<_>) =
        (template.split('/').collect(), path.splitn(count, '/').collect());
    wanted.len() == given.len()
        && wanted.iter().zip(given).all(|(name, given)| name.starts_with('{') || *name == given)
}

/// Rewrites OpenAPI's `nullable` as JSON Schema.
fn allow_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(allow_nulls),
        Value::Object(fields) => fields.values_mut().for_each(allow_nulls),
        _ => {}
    }
    if value["nullable"] == true {
        *value = json!({ "anyOf": [value.take(), { "type": "null" }] });
    }
}
