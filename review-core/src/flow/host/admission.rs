//! Tells from a host's tool definitions, and from nothing else, which family they are.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::flow::Error;

/// A set of sub-agent tools that the gate can drive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Family {
    /// `spawn_agent(agent_type, message)`, `wait_agent(targets)` and `close_agent(agent_id)`.
    V1,
    /// `spawn_agent(task_name, message, …)`, `wait_agent()`, `list_agents()` and
    /// `interrupt_agent(target)`.
    V2,
}

/// What a family asks of one tool.
struct Signature {
    tool: &'static str,
    required: &'static [&'static str],
    /// The other arguments that are sent, so the tool has to accept them.
    sent: &'static [&'static str],
    /// Control arguments that are never sent, and whose meaning is known.
    tolerated: &'static [&'static str],
}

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

/// Arguments that decide which agent is meant, or what waiting and stopping do. Where a family
/// does not have one, the tool is something else than it seems.
const CONTROL_ARGUMENTS: &str = "task_name fork_turns agent_id agent_ids id ids target targets path_prefix \
    detach detached background wait_all wait_for mode recursive cascade force cursor";

type Tools<'a> = BTreeMap<&'a str, &'a Value>;

impl Family {
    /// The one family that `definitions` hold whole. Missing, mixed, incomplete and unknown
    /// tools are an [`Error::Host`].
    ///
    /// A definition has a `name`, and a JSON Schema under `parameters`, `input_schema` or
    /// `inputSchema`. It may be wrapped in `function`, or lie among a namespace's `tools`.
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

/// Keeps the tools that either family names.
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

    let result =
        tools.get("spawn_agent").and_then(|spawn| under(spawn, &["output_schema", "outputSchema"]));
    if family == Family::V1
        && result.is_some_and(|result| !result["properties"]["agent_id"].is_object())
    {
        problems.push("spawn_agent returns no agent_id".into());
    }
    problems
}

impl Signature {
    fn problems(&self, definition: &Value) -> Vec<String> {
        let Some(schema) = under(definition, &["parameters", "input_schema", "inputSchema"]) else {
            return vec!["has no resolved schema".into()];
        };
        let accepted = schema["properties"].as_object().into_iter().flat_map(|all| all.keys());
        let accepted: Vec<_> = accepted.map(String::as_str).collect();
        let required = schema["required"].as_array().into_iter().flatten();
        let required: Vec<_> = required.filter_map(Value::as_str).collect();
        let ours = [self.required, self.sent].concat();

        let mut problems = Vec::new();
        for name in &ours {
            if !accepted.contains(name) {
                problems.push(format!("does not accept {name}"));
            } else if self.required.contains(name) && !required.contains(name) {
                problems.push(format!("does not require {name}"));
            }
        }
        for name in CONTROL_ARGUMENTS.split_whitespace() {
            if accepted.contains(&name) && !ours.contains(&name) && !self.tolerated.contains(&name)
            {
                problems.push(format!("accepts {name}"));
            }
        }
        let unsent = required.iter().filter(|name| !ours.contains(name));
        problems.extend(unsent.map(|name| format!("requires {name:?}")));
        problems
    }
}

fn under<'a>(definition: &'a Value, keys: &[&str]) -> Option<&'a Value> {
    keys.iter().map(|&key| &definition[key]).find(|schema| schema.is_object())
}

fn refusal(problem: &str) -> Error {
    Error::Host(format!("its sub-agent tools are not exactly one supported family ({problem})"))
}
