//! Determines which family of sub-agent tools a host has, using only the tool definitions.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::flow::Error;

/// A set of sub-agent tools that the gate supports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Family {
    /// `spawn_agent(agent_type, message)`, `wait_agent(targets)` and `close_agent(agent_id)`.
    V1,
    /// `spawn_agent(task_name, message, …)`, `wait_agent()`, `list_agents()` and
    /// `interrupt_agent(target)`.
    V2,
}

/// The arguments that one tool must have in a family.
struct Signature {
    tool: &'static str,
    /// The arguments that the tool's schema must mark as required.
    required: &'static [&'static str],
    /// The arguments that the gate sends in addition to `required`. The tool must accept them.
    sent: &'static [&'static str],
    /// The [`CONTROL_ARGUMENTS`] that the tool may accept although the gate never sends them.
    tolerated: &'static [&'static str],
}

/// The tools that a host of the V1 family must have, with their arguments.
const V1: &[Signature] = &[
    Signature {
        tool: "spawn_agent",
        required: &["agent_type", "message"],
        sent: &[],
        tolerated: &[],
    },
    Signature {
        tool: "wait_agent",
        required: &[],
        sent: &["targets", "timeout_ms"],
        tolerated: &[],
    },
    Signature { tool: "close_agent", required: &[], sent: &["agent_id"], tolerated: &[] },
];

/// The tools that a host of the V2 family must have, with their arguments.
const V2: &[Signature] = &[
    Signature {
        tool: "spawn_agent",
        required: &["task_name", "message"],
        sent: &["agent_type", "fork_turns"],
        tolerated: &[],
    },
    Signature { tool: "wait_agent", required: &[], sent: &["timeout_ms"], tolerated: &[] },
    Signature { tool: "list_agents", required: &[], sent: &[], tolerated: &["path_prefix"] },
    Signature { tool: "interrupt_agent", required: &[], sent: &["target"], tolerated: &[] },
];

/// Arguments that select an agent, or that change how waiting and stopping work. If a tool accepts one of
/// these arguments and its `Signature` does not list it, the tool may behave differently than expected, and
/// is rejected.
const CONTROL_ARGUMENTS: &str = "task_name fork_turns agent_id agent_ids id ids target targets path_prefix \
    detach detached background wait_all wait_for mode recursive cascade force cursor";

/// Tool definitions by name.
type Tools<'a> = BTreeMap<&'a str, &'a Value>;

impl Family {
    /// Returns the family that the tool `definitions` match. Fails with [`Error::Host`] if tools are missing,
    /// have unexpected arguments, or come from both families.
    ///
    /// A definition has a `name`, and a JSON Schema under `parameters`, `input_schema` or `inputSchema`. It
    /// may be wrapped in a `function` object, or be listed in the `tools` array of a namespace.
    pub fn admit(definitions: &[Value]) -> Result<Self, Error> {
        let mut tools = Tools::new();
        collect(definitions, &mut tools)?;
        match (problems(Self::V1, &tools), problems(Self::V2, &tools)) {
            (none, _) if none.is_empty() => Ok(Self::V1),
            (_, none) if none.is_empty() => Ok(Self::V2),
            (v1, v2) => {
                Err(refusal(&format!("as V1, {}; as V2, {}", v1.join(", "), v2.join(", "))))
            }
        }
    }

    fn signatures(self) -> &'static [Signature] {
        match self {
            Self::V1 => V1,
            Self::V2 => V2,
        }
    }
}

/// Adds to `tools` each definition whose name belongs to either family. Other tools are ignored.
fn collect<'a>(definitions: &'a [Value], tools: &mut Tools<'a>) -> Result<(), Error> {
    for definition in definitions {
        let definition = definition.get("function").unwrap_or(definition);
        if let Some(members) = definition["tools"].as_array() {
            collect(members, tools)?;
        } else if let Some(name) = definition["name"].as_str()
            && V1.iter().chain(V2).any(|signature| signature.tool == name)
            && tools.insert(name, definition).is_some_and(|other| other != definition)
        {
            return Err(refusal(&format!("there are two different {name} tools")));
        }
    }
    Ok(())
}

/// Returns the ways in which `tools` differ from `family`. The list is empty if they match.
fn problems(family: Family, tools: &Tools<'_>) -> Vec<String> {
    let mut problems = Vec::new();
    for signature in family.signatures() {
        let found = match tools.get(signature.tool) {
            Some(definition) => signature.problems(definition),
            None => vec!["is missing".into()],
        };
        problems.extend(found.iter().map(|problem| format!("{} {problem}", signature.tool)));
    }
    let is_foreign = |name: &&&str| family.signatures().iter().all(|own| own.tool != **name);
    let foreign = tools.keys().filter(is_foreign);
    problems.extend(foreign.map(|name| format!("{name} belongs to the other family")));

    let result = tools
        .get("spawn_agent")
        .and_then(|spawn| schema_under(spawn, &["output_schema", "outputSchema"]));
    if family == Family::V1
        && result.is_some_and(|result| !result["properties"]["agent_id"].is_object())
    {
        problems.push("spawn_agent returns no agent_id".into());
    }
    problems
}

impl Signature {
    /// Returns the ways in which a tool's `definition` differs from this signature.
    fn problems(&self, definition: &Value) -> Vec<String> {
        let Some(schema) = schema_under(definition, &["parameters", "input_schema", "inputSchema"])
        else {
            return vec!["has no resolved schema".into()];
        };
        let accepted = schema["properties"].as_object().into_iter().flat_map(|all| all.keys());
        let accepted: Vec<_> = accepted.map(String::as_str).collect();
        let required = schema["required"].as_array().into_iter().flatten();
        let required: Vec<_> = required.filter_map(Value::as_str).collect();
        let used = [self.required, self.sent].concat();

        let mut problems = Vec::new();
        for name in &used {
            if !accepted.contains(name) {
                problems.push(format!("does not accept {name}"));
            } else if self.required.contains(name) && !required.contains(name) {
                problems.push(format!("does not require {name}"));
            }
        }
        for name in CONTROL_ARGUMENTS.split_whitespace() {
            if accepted.contains(&name) && !used.contains(&name) && !self.tolerated.contains(&name)
            {
                problems.push(format!("accepts {name}"));
            }
        }
        let unsent = required.iter().filter(|name| !used.contains(name));
        problems.extend(unsent.map(|name| format!("requires {name:?}")));
        problems
    }
}

/// Returns the first JSON object that `definition` has under one of `keys`.
fn schema_under<'a>(definition: &'a Value, keys: &[&str]) -> Option<&'a Value> {
    keys.iter().map(|&key| &definition[key]).find(|schema| schema.is_object())
}

/// Returns the error for a host whose tools match neither family.
fn refusal(problem: &str) -> Error {
    Error::Host(format!("its sub-agent tools are not exactly one supported family ({problem})"))
}
