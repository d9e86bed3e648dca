//! The ledger as the page lists, charts and exports it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io::Write;

use pinfold_engine::ledger::{Filter, Ledger, Record};
use pinfold_engine::text::inert;
use serde::Deserialize;
use serde_json::{Value, json};

use super::http::Response;
use super::{Api, PageError};
use crate::Verdict;

const MAX_ROWS: usize = 200;
const MINUTE: usize = "2000-01-01T00:00".len();
const COLUMNS: [&str; 17] = [
    "seq", "time", "event", "verdict", "code", "answer", "subject", "access", "target", "run",
    "rule", "source", "project", "session", "via", "decider", "note",
];

#[derive(Deserialize)]
pub(super) struct Query {
    filter: Filter,
    /// Leave out the other projects.
    #[serde(default)]
    here: bool,
    /// Where the last answer ended.
    #[serde(default)]
    position: Value,
    /// For an export: CSV in place of JSON Lines.
    #[serde(default)]
    csv: bool,
}

/// A quoted cell that a spreadsheet takes as text, also one that splits lines at semicolons.
fn cell(value: &Value) -> String {
    let text = match value {
        Value::String(text) => inert(text),
        Value::Null => String::new(),
        other => other.to_string(),
    };
    let is_formula = |part: &str| {
        part.trim_start_matches([' ', '"'])
            .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
    };
    let parts: Vec<String> = text
        .split(';')
        .map(|part| format!("{}{part}", if is_formula(part) { "'" } else { "" }))
        .collect();
    format!("\"{}\"", parts.join(";").replace('"', "\"\""))
}

impl Api {
    /// Returns the position to go on from, and the clients of all the records that were read.
    fn each_match(
        &self,
        query: &Query,
        mut each: impl FnMut(Record) -> Result<(), PageError>,
    ) -> Result<(Value, BTreeSet<String>), PageError> {
        let mut clients = BTreeSet::new();
        let matches = query
            .filter
            .matcher(query.here.then_some(&self.context.project));
        let position = Option::deserialize(&query.position)?.unwrap_or_default();
        let mut records = Ledger::of(&self.context).records_from(position)?;
        for record in records.readable() {
            let record = record?;
            clients.extend(record.via.clone());
            if matches(&record) {
                each(record)?;
            }
        }
        Ok((json!(records.position()), clients))
    }

    /// The newest of the records since the query's position, and how many of each verdict there are
    /// in each minute.
    pub(super) fn records(&self, query: Query) -> Result<Value, PageError> {
        let (mut rows, mut minutes) = (VecDeque::new(), BTreeMap::<String, [usize; 3]>::new());
        let (position, clients) = self.each_match(&query, |record| {
            let [allowed, asked, denied] = minutes
                .entry(record.time.chars().take(MINUTE).collect())
                .or_default();
            match record.verdict {
                Verdict::Allow => *allowed += 1,
                Verdict::Ask => *asked += 1,
                Verdict::Deny => *denied += 1,
            }
            rows.push_front(record);
            rows.truncate(MAX_ROWS);
            Ok(())
        })?;
        let rows: Vec<Value> = rows
            .iter()
            .map(|record| serde_json::from_str(record.json()))
            .collect::<Result<_, _>>()?;
        Ok(json!({"rows": rows, "minutes": minutes, "position": position, "clients": clients}))
    }

    pub(super) fn export(&self, query: Query) -> Response<'_> {
        let kind = if query.csv {
            "text/csv; charset=utf-8"
        } else {
            "application/jsonl"
        };
        let produce = move |out: &mut dyn Write| {
            if query.csv {
                write!(out, "{}\r\n", COLUMNS.join(","))?;
            }
            let written = self.each_match(&query, |record| {
                if !query.csv {
                    return Ok(writeln!(out, "{}", record.json())?);
                }
                let fields: Value = serde_json::from_str(record.json())?;
                Ok(write!(
                    out,
                    "{}\r\n",
                    COLUMNS.map(|name| cell(&fields[name])).join(",")
                )?)
            });
            written.map(drop)
        };
        Response::Streamed(kind, Box::new(produce))
    }
}
