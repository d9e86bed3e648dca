//! Random trees, policies and operations. Every path is named from the home.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

/// They always exist, since a grant that is missing directly under the home is left out.
pub(super) const ROOTS: &[&str] = &["project", "other"];
/// Few, so that trees and rules often meet.
pub(super) const NAMES: &[&str] = &["a", "b", "c.pem"];
const GLOBS: &[&str] = &["/**", "/*", "/*.pem", "/**/*.pem", "/?/b", "/**/a/**"];
const FLOATING: &[&str] = &["**/*.pem", "**/b", "**/a/**", "**/a/b"];

#[derive(Debug, Clone)]
pub(super) enum Node {
    Folder,
    File,
    Link { target: String, is_absolute: bool },
}

#[derive(Debug, Clone)]
pub(super) enum Statement {
    /// A list of `[filesystem]`, and an entry of it.
    Place(&'static str, String),
    /// Such as `!Read`, and its pattern.
    Rule(&'static str, String),
}

#[derive(Debug, Clone)]
pub(super) struct Case {
    pub(super) tree: Vec<(String, Node)>,
    pub(super) is_legacy: bool,
    pub(super) statements: Vec<Statement>,
    /// Which of the operations that the tree makes possible are tried.
    pub(super) choices: Vec<Index>,
}

fn path(depth: std::ops::RangeInclusive<usize>) -> impl Strategy<Value = String> {
    (select(ROOTS), vec(select(NAMES), depth))
        .prop_map(|(root, names)| [vec![root], names].concat().join("/"))
}

fn place() -> impl Strategy<Value = String> {
    path(0..=2).prop_map(|path| format!("~/{path}"))
}

fn pattern() -> impl Strategy<Value = String> {
    prop_oneof![
        2 => place(),
        2 => (place(), select(GLOBS)).prop_map(|(place, glob)| place + glob),
        1 => select(FLOATING).prop_map(String::from),
    ]
}

pub(super) fn cases() -> impl Strategy<Value = Case> {
    let link = (path(0..=2), any::<bool>()).prop_map(|(target, is_absolute)| Node::Link {
        target,
        is_absolute,
    });
    let node = prop_oneof![1 => Just(Node::Folder), 3 => Just(Node::File), 2 => link];
    let kind = select(&["Read", "Write", "!Read", "!Write", "?Read", "?Write"][..]);
    let statement = prop_oneof![
        3 => (select(&["read_write", "read_only"][..]), place()).prop_map(|(list, at)| Statement::Place(list, at)),
        1 => pattern().prop_map(|pattern| Statement::Place("deny", pattern)),
        4 => (kind, pattern()).prop_map(|(kind, pattern)| Statement::Rule(kind, pattern)),
    ];
    (
        vec((path(1..=3), node), 0..16),
        any::<bool>(),
        vec(statement, 0..6),
        vec(any::<Index>(), 1..300),
    )
        .prop_map(|(tree, is_legacy, statements, choices)| Case {
            tree,
            is_legacy,
            statements,
            choices,
        })
}

impl Case {
    /// The policy file, after its version line.
    pub(super) fn policy(&self) -> String {
        let mut rules = Vec::new();
        let mut places = toml::Table::new();
        // `legacy` grants nothing by itself, and the project's links have to be in view.
        let start = self
            .is_legacy
            .then(|| Statement::Rule("Read", "~/project/**".into()));
        for statement in self.statements.iter().chain(&start) {
            match statement {
                Statement::Rule(kind, pattern) => rules.push(format!("{kind}({pattern})")),
                Statement::Place(list, entry) => {
                    let list = places
                        .entry(*list)
                        .or_insert(toml::Value::Array(Vec::new()));
                    list.as_array_mut().unwrap().push(entry.as_str().into());
                }
            }
        }
        let profile = if self.is_legacy { "legacy" } else { "standard" };
        format!("profile = '{profile}'\nrules = {rules:?}\n[filesystem]\n{places}")
    }

    /// The places and patterns that grant something, unless they start with a wildcard.
    pub(super) fn grants(&self) -> impl Iterator<Item = &str> {
        self.statements
            .iter()
            .filter_map(|statement| match statement {
                Statement::Place("read_write" | "read_only", at)
                | Statement::Rule("Read" | "Write", at) => at.strip_prefix("~/"),
                _ => None,
            })
    }
}
