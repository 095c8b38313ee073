use serde_json::{Value, json};

use super::*;
use crate::support::Repo;

const V1: &str =
    "spawn_agent(agent_type,message) wait_agent(targets,timeout_ms?) close_agent(agent_id)";
const V2: &str = "spawn_agent(task_name,message,agent_type?,fork_turns?,model?,reasoning_effort?) \
    wait_agent(timeout_ms?) list_agents(path_prefix?) interrupt_agent(target)";

pub(super) fn definitions(family: Family) -> Vec<Value> {
    tools(if family == Family::V1 { V1 } else { V2 })
}

/// Definitions from signatures such as `name(required,optional?)`.
fn tools(signatures: &str) -> Vec<Value> {
    let tool = |signature: &str| {
        let (name, arguments) = signature.trim_end_matches(')').split_once('(').unwrap();
        let typed = |name: &str| (name.replace('?', ""), json!({"type": "string"}));
        let properties = Value::from_iter(arguments.split(',').map(typed));
        let required: Vec<_> = arguments.split(',').filter(|name| !name.ends_with('?')).collect();
        json!({"name": name, "parameters": {"properties": properties, "required": required}})
    };
    signatures.split_whitespace().map(tool).collect()
}

#[test]
fn a_whole_family_is_admitted_beside_unrelated_tools_and_fields() {
    for (signatures, family) in [
        (V1.into(), Family::V1),
        (V2.into(), Family::V2),
        (V1.replace("message", "message,model?") + " shell(command) send_input(id)", Family::V1),
        (
            V2.replace("message", "message,colour?")
                + " send_message(target,message) followup_task(target,message)",
            Family::V2,
        ),
    ] {
        let plain = tools(&signatures);
        let forms: [fn(&Value) -> Value; 5] = [
            Value::clone,
            |tool| json!({"type": "function", "function": tool}),
            |tool| json!({"type": "namespace", "name": "multi_agent_v9", "tools": [tool]}),
            |tool| json!({"name": tool["name"], "input_schema": tool["parameters"]}),
            |tool| json!({"name": tool["name"], "inputSchema": tool["parameters"]}),
        ];
        for form in forms {
            assert_eq!(Family::admit(&plain.iter().map(form).collect::<Vec<_>>()), Ok(family));
        }
    }
}

#[test]
fn anything_else_is_refused_with_its_reason() {
    let mut deferred = tools(V2);
    deferred[1] = json!({"name": "wait_agent", "defer_loading": true});
    let mut other_result = tools(V1);
    other_result[0]["output_schema"] = json!({"properties": {"task_name": {}}});
    for (definitions, reason) in [
        (vec![json!(null), json!("x"), json!({"tools": 3})], "spawn_agent is missing"),
        (tools(&format!("{V1} {V2}")), "two different spawn_agent"),
        (tools(&format!("{V2} close_agent(agent_id)")), "close_agent belongs to the other"),
        (tools(&format!("{V1} list_agents(path_prefix?)")), "list_agents belongs to the other"),
        (tools(&V1.replace("close_agent", "other")), "close_agent is missing"),
        (tools(&V1.replace("agent_type", "agent_type?")), "does not require agent_type"),
        (tools(&V1.replace("message", "message,task_name?")), "accepts task_name"),
        (tools(&V1.replace("message", "message,fork_turns?")), "accepts fork_turns"),
        (tools(&V1.replace("agent_id", "target")), "close_agent does not accept agent_id"),
        (tools(&V2.replace("timeout_ms?", "timeout_ms?,targets?")), "wait_agent accepts targets"),
        (tools(&V2.replace("(target)", "(target,recursive?)")), "accepts recursive"),
        (tools(&V2.replace("agent_type?,", "")), "does not accept agent_type"),
        (tools(&V2.replace("fork_turns?,", "")), "does not accept fork_turns"),
        (tools(&V2.replace("model?", "model")), "requires \"model\""),
        (tools(&V2.replace("interrupt_agent", "other")), "interrupt_agent is missing"),
        (deferred, "wait_agent has no resolved schema"),
        (other_result, "returns no agent_id"),
    ] {
        let error = Family::admit(&definitions).unwrap_err().to_string();
        assert!(error.contains(reason), "{reason}: {error}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_host_is_refused_before_the_repository_is_looked_at() {
    let repo = Repo::sample().with(|_| panic!("the change was captured"));
    let edits: [fn(&mut Fake); 4] = [
        |host| host.tools.truncate(3),
        |host| host.strangers = vec![(0, "/root/earlier")],
        |host| host.strangers = vec![(0, "/root")],
        |host| host.strangers = vec![(0, "earlier")],
    ];
    for edit in edits {
        let mut host = Fake::new(Family::V2, Vec::new());
        edit(&mut host);
        let host = Arc::new(host);
        let result = checks(&repo).gate_on(Arc::clone(&host), &Gate::new()).await;
        assert!(matches!(result, Err(Error::Host(_))), "{result:?}");
        assert!(host.spawns().is_empty() && host.stops().is_empty());
    }
}
