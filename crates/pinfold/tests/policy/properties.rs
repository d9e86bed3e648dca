//! What holds for any policy: limits only narrow, and order never matters.

use pinfold::{Call, Decision, Policy};
use proptest::collection::vec;
use proptest::option::weighted;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestCaseResult, TestRunner};

use crate::fixture::Fixture;

const PROFILES: &[&str] = &[
    "standard",
    "legacy",
    "restricted-unattended",
    "open",
    "path-scope",
];
const PLACES: &[&str] = &[
    ".",
    "..",
    "./src",
    "./vendor",
    "./vendor/cache",
    "./secrets",
    "./link_out",
    "../outside",
    "../project-two",
];
const GLOBS: &[&str] = &[
    "**/.env",
    "./**/*.rs",
    "./src/*",
    "./README.md",
    "../*/notes.txt",
    "./link_env",
];
const OTHER_RULES: &[&str] = &[
    "Shell(git)",
    "Shell(git push)",
    "Url(https://docs.test/**)",
    "Url(https://*.test/private/**)",
    "Url(http://*/**)",
    "Url(http://localhost/**)",
    "Mcp(*)",
    "Mcp(files)",
    "Mcp(files/delete)",
    "Tool(*)",
    "Tool(load_*)",
    "Tool(think)",
];
const SWITCHES: &[&str] = &[
    "filesystem.working_directory = false",
    "filesystem.working_directory = true",
    "filesystem.dev_tools = false",
    "shell.mode = 'ask'",
    "shell.mode = 'auto'",
    "shell.deny = true",
    "sandbox.allow_bypass = false",
];
const PATHS: &str = "README.md src/main.rs src/new/a.rs vendor/lib.c vendor/cache/keep secrets/key.txt .env \
    app/deep/.env link_env link_src/main.rs link_out/notes.txt dangling ../outside/notes.txt ../project-two/notes.txt \
    .git/config .git/hooks/pre-commit .mcp.json /usr/lib/.env";

/// One policy file.
#[derive(Debug, Clone)]
struct Source {
    profile: Option<&'static str>,
    rules: Vec<String>,
    /// `read_write`, `read_only` and `deny`; each may be omitted.
    lists: [Option<Vec<&'static str>>; 3],
    switch: Option<&'static str>,
}

impl Source {
    fn text(&self) -> String {
        let mut lines = vec![
            "version = 1".to_owned(),
            format!("rules = {:?}", self.rules),
        ];
        lines.extend(self.profile.map(|profile| format!("profile = {profile:?}")));
        for (key, list) in ["read_write", "read_only", "deny"].iter().zip(&self.lists) {
            lines.extend(
                list.as_ref()
                    .map(|list| format!("filesystem.{key} = {list:?}")),
            );
        }
        lines.extend(self.switch.map(str::to_owned));
        lines.join("\n")
    }

    fn shuffled(self) -> impl Strategy<Value = Self> {
        Just(self.rules.clone())
            .prop_shuffle()
            .prop_map(move |rules| {
                let lists = self
                    .lists
                    .clone()
                    .map(|list| list.map(|list| list.into_iter().rev().collect()));
                Self {
                    rules,
                    lists,
                    ..self.clone()
                }
            })
    }
}

fn rule(marks: &'static [&'static str]) -> impl Strategy<Value = String> {
    let path = prop_oneof![
        select(PLACES).prop_map(|it| format!("{it}/**")),
        select(GLOBS).prop_map(String::from)
    ];
    let on_path =
        (select(&["Read", "Write"][..]), path).prop_map(|(kind, path)| format!("{kind}({path})"));
    let any = prop_oneof![on_path, select(OTHER_RULES).prop_map(String::from)];
    (select(marks), any).prop_map(|(mark, rule)| format!("{mark}{rule}"))
}

fn source() -> impl Strategy<Value = Source> {
    let list = |from| weighted(0.4, vec(select(from), 0..3));
    let lists = [
        list(PLACES.to_vec()),
        list(PLACES.to_vec()),
        list([&PLACES[2..], GLOBS].concat()),
    ];
    (
        weighted(0.25, select(PROFILES)),
        vec(rule(&["", "", "?", "!"]), 0..7),
        lists,
        weighted(0.4, select(SWITCHES)),
    )
        .prop_map(|(profile, rules, lists, switch)| Source {
            profile,
            rules,
            lists,
            switch,
        })
}

fn calls() -> Vec<Call> {
    let files = PATHS
        .split_whitespace()
        .flat_map(|path| [Call::read(path), Call::write(path), Call::edit(path)]);
    let urls = [
        "https://docs.test/a",
        "https://docs.test/private/a",
        "http://other.test/",
        "http://localhost/",
    ];
    files
        .chain(urls.map(Call::url))
        .chain(["git status", "git push", "ls", "ls; git push"].map(Call::shell))
        .chain([
            Call::mcp("files", "read"),
            Call::mcp("files", "delete"),
            Call::mcp("db", "query"),
        ])
        .chain(["think", "load_skill", "Task"].map(|name| Call::tool(name, serde_json::json!({}))))
        .collect()
}

/// Each call with its decision, under each profile in turn.
fn decisions(
    fixture: &Fixture,
    user: &Source,
    managed: &[Source],
) -> Vec<(&'static str, Call, Decision)> {
    let mut builder = Policy::builder()
        .project(&fixture.project)
        .toml(user.text());
    for (index, source) in managed.iter().enumerate() {
        builder = builder.managed(fixture.save(&format!("managed-{index}.toml"), &source.text()));
    }
    let under = |profile: &&'static str| {
        let (profile, policy) = (*profile, builder.clone().profile(*profile).build().unwrap());
        calls()
            .into_iter()
            .map(move |call| (profile, call.clone(), policy.decide(&call)))
    };
    PROFILES.iter().flat_map(under).collect()
}

type Sources<'a> = (&'a Source, &'a [Source]);

fn compare(
    fixture: &Fixture,
    [before, after]: [Sources<'_>; 2],
    holds: fn(&Decision, &Decision) -> bool,
) -> TestCaseResult {
    let [before, after] = [before, after].map(|(user, managed)| decisions(fixture, user, managed));
    for ((profile, call, before), (.., after)) in before.iter().zip(&after) {
        prop_assert!(
            holds(before, after),
            "under {profile}, {call:?} went from {before:?} to {after:?}"
        );
    }
    Ok(())
}

fn is_no_wider(before: &Decision, after: &Decision) -> bool {
    after.verdict() >= before.verdict()
}

fn for_any<S: Strategy>(values: S, property: impl Fn(&Fixture, S::Value) -> TestCaseResult) {
    let fixture = Fixture::new();
    let config = Config {
        rng_seed: RngSeed::Fixed(3),
        cases: 128,
        failure_persistence: None,
        ..Config::default()
    };
    TestRunner::new(config)
        .run(&values, |value| property(&fixture, value))
        .unwrap_or_else(|error| panic!("{error}"));
}

#[test]
fn adding_a_deny_never_allows_more() {
    for_any(
        (source(), vec(source(), 0..2), rule(&["!"])),
        |fixture, (user, managed, deny)| {
            let mut stricter = user.clone();
            stricter.rules.push(deny);
            compare(
                fixture,
                [(&user, &managed), (&stricter, &managed)],
                is_no_wider,
            )
        },
    );
}

#[test]
fn adding_a_managed_source_never_allows_more() {
    for_any(
        (source(), vec(source(), 1..3)),
        |fixture, (user, managed)| {
            compare(
                fixture,
                [(&user, &managed[1..]), (&user, &managed)],
                is_no_wider,
            )
        },
    );
}

#[test]
fn the_order_of_rules_and_places_never_matters() {
    let orders = source().prop_flat_map(|user| (Just(user.clone()), user.shuffled()));
    for_any(
        (orders, vec(source(), 0..2)),
        |fixture, ((user, shuffled), managed)| {
            compare(
                fixture,
                [(&user, &managed), (&shuffled, &managed)],
                |one, other| {
                    (one.verdict(), one.code(), one.rule())
                        == (other.verdict(), other.code(), other.rule())
                },
            )
        },
    );
}

#[test]
fn the_order_of_managed_sources_never_matters() {
    let orders = vec(source(), 2..4)
        .prop_flat_map(|managed| (Just(managed.clone()), Just(managed).prop_shuffle()));
    for_any(
        (source(), orders),
        |fixture, (user, (managed, shuffled))| {
            compare(
                fixture,
                [(&user, &managed), (&user, &shuffled)],
                |one, other| (one.verdict(), one.code()) == (other.verdict(), other.code()),
            )
        },
    );
}
