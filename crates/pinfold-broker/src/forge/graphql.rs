//! What a GraphQL request would change.

use graphql_parser::query::{self, Definition, OperationDefinition, Selection, VariableDefinition};
use serde_json::{Map, Value};

/// The forge takes no more ids in one question.
const MAX_IDS: usize = 100;
const MAX_MUTATIONS: usize = 100;
/// Each use of a variable copies its value, so a small request could fill the memory.
const MAX_FILLED: usize = 256 << 20;

/// One field of a mutation.
#[derive(Debug, PartialEq)]
pub(super) struct Mutation {
    pub(super) name: String,
    /// The ids that its arguments name.
    pub(super) ids: Vec<String>,
    /// `gh pr create` updates what it has made, but never like this.
    pub(super) closes_or_retargets: bool,
}

/// An argument with its variables filled in.
fn filled(
    value: &query::Value<'_, String>,
    given: &Value,
    declared: &[VariableDefinition<'_, String>],
) -> Value {
    let fill = |value| filled(value, given, declared);
    match value {
        query::Value::Variable(name) => {
            let default = declared
                .iter()
                .find(|each| each.name == *name)
                .and_then(|each| each.default_value.as_ref());
            given
                .get(name)
                .cloned()
                .or(default.map(|value| filled(value, &Value::Null, &[])))
                .unwrap_or_default()
        }
        query::Value::String(text) | query::Value::Enum(text) => text.as_str().into(),
        query::Value::Int(number) => number.as_i64().into(),
        query::Value::List(items) => items.iter().map(fill).collect(),
        query::Value::Object(fields) => fields
            .iter()
            .map(|(name, value)| (name.clone(), fill(value)))
            .collect::<Map<_, _>>()
            .into(),
        query::Value::Float(_) | query::Value::Boolean(_) | query::Value::Null => Value::Null,
    }
}

fn collect_ids(key: &str, value: &Value, ids: &mut Vec<String>) -> Result<(), String> {
    // A pull request's head is only read.
    let is_id = (["id", "ids"].contains(&key) || key.ends_with("Id") || key.ends_with("Ids"))
        && !["clientMutationId", "headRepositoryId"].contains(&key);
    match value {
        Value::Null => {}
        _ if ["ownerId", "repositoryNameWithOwner"].contains(&key) => {
            return Err(format!("`{key}` reaches beyond one repository"));
        }
        Value::Array(items) => items
            .iter()
            .try_for_each(|item| collect_ids(key, item, ids))?,
        Value::Object(fields) => fields
            .iter()
            .try_for_each(|(key, value)| collect_ids(key, value, ids))?,
        Value::String(id) if is_id => ids.push(id.clone()),
        other if is_id => ids.push(other.to_string()),
        _ => {}
    }
    Ok(())
}

/// The request as it was understood, and the mutations in any of its operations.
pub(super) fn read(body: &[u8]) -> Result<(Value, Vec<Mutation>), String> {
    let mut request: Map<String, Value> =
        serde_json::from_slice(body).map_err(|_| "it is no JSON object")?;
    request.retain(|key, _| ["query", "variables", "operationName"].contains(&key.as_str()));
    let request = Value::from(request);
    let (text, given) = (
        request["query"].as_str().ok_or("it has no query")?,
        &request["variables"],
    );
    if !given.is_null() && !given.is_object() {
        return Err("its variables are no object".into());
    }
    if text.matches('$').count() * body.len() > MAX_FILLED {
        return Err("it is too large, with its variables filled in".into());
    }
    let document = query::parse_query::<String>(text).map_err(|error| {
        error
            .to_string()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    })?;
    let mut mutations = Vec::new();
    for definition in &document.definitions {
        let operation = match definition {
            Definition::Operation(OperationDefinition::Mutation(operation)) => operation,
            Definition::Operation(OperationDefinition::Subscription(_)) => {
                return Err("it is a subscription".into());
            }
            Definition::Operation(_) | Definition::Fragment(_) => continue,
        };
        for selection in &operation.selection_set.items {
            let Selection::Field(field) = selection else {
                return Err("a mutation starts with a fragment".into());
            };
            let (mut ids, mut closes_or_retargets) = (Vec::new(), false);
            for (key, value) in &field.arguments {
                let input = filled(value, given, &operation.variable_definitions);
                collect_ids(key, &input, &mut ids)?;
                closes_or_retargets |= field.name.starts_with("update")
                    && ["state", "stateInput", "baseRefName"]
                        .iter()
                        .any(|key| !input[key].is_null());
            }
            if ids.len() > MAX_IDS || mutations.len() >= MAX_MUTATIONS {
                return Err("it has over 100 mutations, or one with over 100 ids".into());
            }
            mutations.push(Mutation {
                name: field.name.clone(),
                ids,
                closes_or_retargets,
            });
        }
    }
    drop(document);
    Ok((request, mutations))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn mutations(query: &str, variables: Value) -> Result<Vec<(String, Vec<String>)>, String> {
        let (_, found) = read(
            json!({"query": query, "variables": variables})
                .to_string()
                .as_bytes(),
        )?;
        Ok(found
            .into_iter()
            .map(|each| (each.name, each.ids))
            .collect())
    }

    #[test]
    fn a_large_variable_cannot_be_used_so_often_that_it_fills_the_memory() {
        let with_uses = |count: usize| {
            let query = format!("mutation {{ a(texts: [{}]) }}", "$v ".repeat(count));
            mutations(&query, serde_json::json!({"v": "x".repeat(1 << 16)}))
        };
        assert!(with_uses(100).is_ok());
        assert!(with_uses(100_000).unwrap_err().contains("too large"));
    }

    #[test]
    fn a_mutation_is_found_behind_aliases_comments_and_other_operations_with_all_its_ids() {
        assert_eq!(
            mutations(
                "# mutation\n{ search(query: \"mutation { a }\") { id } }",
                json!(null)
            ),
            Ok(vec![])
        );
        let query = "query A { a } # x\rmutation B($one: ID = \"1\", $more: I) { addComment: merge(input: {id: $one, with: $more, clientMutationId: \"c\"}) { a } }";
        assert_eq!(
            mutations(query, json!({"more": {"labelIds": ["2", 3]}})),
            Ok(vec![(
                "merge".into(),
                ["1", "2", "3"].map(Into::into).into()
            )])
        );
        for query in [
            "mutation { ...F } fragment F on Mutation { a }",
            "subscription { a }",
            "{ a",
            "mutation { a(input: {ownerId: \"1\"}) }",
        ] {
            assert!(mutations(query, json!({})).is_err(), "{query}");
        }
    }
}
