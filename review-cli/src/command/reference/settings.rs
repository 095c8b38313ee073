//! Generates the page on the keys of the configuration file, of a policy and of a skill's frontmatter.

use std::path::PathBuf;

use clap::{Arg, ArgAction, ValueEnum};
use review_core::{
    finding::{FailOn, Severity},
    guidance::{Policy, Skill},
    reviewer::Price,
    triage::{SeverityRule, SeverityRules},
};
use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::Value;

use super::markdown::{
    Description, arguments_of, by_heading, choices, code, code_list, fill, is_of_type, sentences,
    table,
};
use crate::{
    Effort,
    app::{Options, RegistryKey, ReviewerOptions, SandboxSection, Section, role_names},
    process::CommandLine,
};

const HEADER: [&str; 4] = ["Key", "Type", "Default", "Meaning"];

pub(super) fn page() -> String {
    let sections = Section::value_variants().iter().map(|&it| section(it));
    fill(
        include_str!("settings.md"),
        &[
            ("options", by_heading(&arguments_of::<Options>(), option_table)),
            ("sections", Vec::from_iter(sections).join("\n\n")),
            ("policy", field_table::<Policy>()),
            ("skill", field_table::<Skill>()),
        ],
    )
}

fn row(key: &str, kind: String, description: Description) -> [String; 4] {
    let default = description.default_cell().unwrap_or("not set".into());
    [code(key), kind, default, description.meaning]
}

/// Returns the name and the comment of a variant.
fn key_of(variant: &impl ValueEnum) -> (String, String) {
    let value = variant.to_possible_value().unwrap();
    (value.get_name().into(), value.get_help().unwrap().to_string())
}

fn section(section: Section) -> String {
    let keys = match section {
        Section::Roles => format!(
            "The roles are {}.\n\nA role can set {}.",
            code_list(role_names().unwrap(), "and"),
            code_list(arguments_of::<ReviewerOptions>().iter().map(Arg::get_id), "and"),
        ),
        Section::Prices => field_table::<Price>(),
        Section::Registries => {
            let keys = RegistryKey::value_variants().iter().map(key_of);
            let rows = keys
                .map(|(key, comment)| row(&key, "text".into(), Description::of_comment(&comment)));
            table(HEADER, &Vec::from_iter(rows))
        }
        Section::Sandbox => field_table::<SandboxSection>(),
        Section::SeverityRules => format!(
            "{}\n\nEach rule in `critical` and `important` has these keys:\n\n{}",
            field_table::<SeverityRules>(),
            field_table::<SeverityRule>(),
        ),
    };
    let (name, comment) = key_of(&section);
    format!("### {}\n\n{}\n\n{keys}", code(&name), sentences(&comment))
}

/// Formats the settings that are also flags.
fn option_table(arguments: &[Arg]) -> String {
    let row = |it: &Arg| row(it.get_id().as_str(), option_type(it), Description::of_argument(it));
    table(HEADER, &Vec::from_iter(arguments.iter().map(row)))
}

fn option_type(argument: &Arg) -> String {
    let value_name = argument.get_value_names().unwrap_or_default().join(" ");
    if is_of_type::<(String, String)>(argument) {
        return "map from name to list of text".into();
    }
    let types = [
        (value_name == "SECONDS", "seconds"),
        (is_of_type::<bool>(argument), "boolean"),
        (is_of_type::<u64>(argument) || is_of_type::<usize>(argument), "integer"),
        (is_of_type::<f64>(argument), "number"),
        (is_of_type::<PathBuf>(argument), "path"),
        (is_of_type::<CommandLine>(argument), "command line"),
        (is_of_type::<Severity>(argument), "severity"),
        (is_of_type::<FailOn>(argument), "severity or `none`"),
        (is_of_type::<String>(argument) || is_of_type::<Effort>(argument), "text"),
    ];
    let item = choices(argument)
        .or_else(|| value_name.contains('|').then(|| code_list(value_name.split('|'), "or")))
        .or_else(|| types.into_iter().find_map(|(matches, name)| matches.then(|| name.into())))
        .unwrap_or_else(|| panic!("the manual has no name for the type of {}", argument.get_id()));
    if matches!(argument.get_action(), ArgAction::Append) {
        format!("list of {item}")
    } else {
        item
    }
}

/// Formats the fields of `T`, from its JSON Schema.
fn field_table<T: JsonSchema>() -> String {
    let settings = SchemaSettings::draft2020_12().with(|it| it.inline_subschemas = true);
    let schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    let row = |(key, field): (&String, &Value)| {
        let comment =
            field["description"].as_str().unwrap_or_else(|| panic!("{key} has no comment"));
        let mut description = Description::of_comment(comment);
        description.default = description.default.or_else(|| default_value(&field["default"]));
        let mut row = row(key, field_type(field), description);
        if items(&schema["required"]).contains(&key.as_str().into()) {
            row[2] = "required".into();
        }
        row
    };
    table(HEADER, &Vec::from_iter(schema["properties"].as_object().unwrap().iter().map(row)))
}

/// Returns the items of a JSON array, or nothing for any other value.
fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn field_type(schema: &Value) -> String {
    // An optional field is either its own type or null.
    if let [own, _] = items(&schema["anyOf"]) {
        return field_type(own);
    }
    let variants = items(&schema["oneOf"]).iter().map(|variant| &variant["const"]);
    let words = Vec::from_iter(variants.chain(items(&schema["enum"])).filter_map(Value::as_str));
    match (&words[..], schema["type"].as_str().or(schema["type"][0].as_str())) {
        (["low", "medium", "high", "critical"], _) => "severity".into(),
        ([_, ..], _) => code_list(words, "or"),
        (_, Some("string")) => "text".into(),
        (_, Some("array")) => format!("list of {}", field_type(&schema["items"])),
        (_, Some("object")) if schema["properties"].is_object() => "map".into(),
        (_, Some("object")) => {
            format!("map from name to {}", field_type(&schema["additionalProperties"]))
        }
        (_, Some(name)) => name.into(),
        (_, None) => panic!("the manual has no name for the type {schema}"),
    }
}

/// Formats a default as YAML, unless it is null or empty.
fn default_value(value: &Value) -> Option<String> {
    let yaml = flow_yaml(value);
    match value {
        Value::String(_) | Value::Number(_) | Value::Bool(_) => Some(yaml),
        _ => (!["null", "[]", "{}"].contains(&&*yaml)).then(|| code(&yaml)),
    }
}

/// Formats `value` as YAML on one line, without the keys whose value is null.
fn flow_yaml(value: &Value) -> String {
    match value {
        Value::String(word) => word.clone(),
        Value::Array(items) => {
            format!("[{}]", Vec::from_iter(items.iter().map(flow_yaml)).join(", "))
        }
        Value::Object(fields) => {
            let fields = fields.iter().filter(|(_, value)| !value.is_null());
            let fields = fields.map(|(key, value)| format!("{key}: {}", flow_yaml(value)));
            format!("{{{}}}", Vec::from_iter(fields).join(", "))
        }
        _ => value.to_string(),
    }
}
