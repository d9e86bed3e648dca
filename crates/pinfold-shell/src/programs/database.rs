//! Database clients.

use super::run::Run;
use crate::argument::Stream;
use crate::concern::Concern;
use crate::options::{Options, listed};
use crate::walk::Walker;

pub(super) const NAMES: &str = "psql pgcli mysql mariadb mycli sqlite sqlite3 litecli duckdb sqlcmd sqlplus clickhouse clickhouse-client cqlsh snowsql \
    cockroach mongo mongosh redis-cli valkey-cli influx";
const EMBEDDED: &str = "sqlite sqlite3 litecli duckdb";

/// Words that start a statement which loses data.
const DESTROYING: &str = "drop truncate delete flushall flushdb del unlink";
/// Methods of document stores that do.
const DESTROYING_CALLS: [&str; 6] = [
    ".drop(",
    ".dropdatabase(",
    ".deletemany(",
    ".deleteone(",
    ".remove(",
    ".dropindexes(",
];

/// The statements of some text, in lower case, without their strings and comments.
fn statements(text: &str) -> Vec<String> {
    let mut bare = String::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let end = [("'", "'"), ("--", "\n"), ("/*", "*/")]
            .into_iter()
            .find(|(start, _)| rest.starts_with(start));
        rest = match end {
            Some((start, end)) => rest[start.len()..]
                .split_once(end)
                .map_or("", |(_, after)| after),
            None => &rest[first.len_utf8()..],
        };
        bare.push(if end.is_some() {
            ' '
        } else {
            first.to_ascii_lowercase()
        });
    }
    bare.split(';').map(Into::into).collect()
}

/// Whether some statement deletes, or updates every row.
pub(super) fn destroys(text: &str) -> bool {
    statements(text).iter().any(|statement| {
        let words: Vec<&str> = statement
            .split(|character: char| !character.is_alphanumeric() && character != '_')
            .filter(|word| !word.is_empty())
            .collect();
        let by_verb = match words.first().copied().unwrap_or_default() {
            "update" => words.contains(&"set") && !words.contains(&"where"),
            "alter" => words.contains(&"drop"),
            "with" | "do" | "begin" | "merge" => words
                .iter()
                .any(|word| listed("delete drop truncate", word)),
            "explain" => words.contains(&"analyze") && words.contains(&"delete"),
            verb => listed(DESTROYING, verb),
        };
        by_verb || DESTROYING_CALLS.iter().any(|call| statement.contains(call))
    })
}

/// A statement can be a whole argument, or follow `--command=`, or be glued to `-e`.
pub(super) fn statement_in(argument: &str) -> &str {
    match argument.strip_prefix("--") {
        Some(option) => option.split_once('=').map_or("", |(_, value)| value),
        None => argument
            .strip_prefix("-e")
            .or(argument.strip_prefix("-c"))
            .unwrap_or(argument),
    }
}

pub(super) fn run(walker: &mut Walker<'_>, run: Run<'_>) -> Stream {
    let options = Options::of(run.arguments, "-f -i --file -init");
    let files = options
        .values("-f -i --file -init")
        .map(|file| Stream::File(file.clone().into()));
    let mut texts: Vec<String> = files
        .chain([run.input.clone()])
        .flat_map(|stream| walker.texts_of(&stream))
        .collect();
    texts.extend(
        run.arguments
            .iter()
            .map(|word| statement_in(&word.text).into()),
    );
    // A key-value store's command is one of its words, and the rest are keys.
    let looks_up = run.name.ends_with("-cli")
        && options
            .operands
            .iter()
            .any(|word| listed("get exists type ttl keys", &word.text.to_ascii_lowercase()))
        && options.operands.len() == 2;
    if !looks_up && texts.iter().any(|text| destroys(text)) {
        walker.note(Concern::DestroyData);
    }
    if !listed(EMBEDDED, run.name) {
        walker.note(Concern::MayUseNetwork);
    }
    walker.mention(run.arguments)
}
