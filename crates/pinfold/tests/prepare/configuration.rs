//! A project that cannot be prepared says why.

use crate::checkout::Checkout;
use crate::fixture::{Fixture, User, lacks, said, with_sandbox};

const OWN: &str = ".pinfold-prepare.toml";
const COPSE: &str = ".copse/worktree-preparation.json";

/// A project's files, and a part of what it is told.
const MISTAKES: &[(&[(&str, &str)], &str)] = &[
    (&[], "No package manager is recognised"),
    (&[("package.json", "{}")], "npm install --package-lock-only"),
    (
        &[("package.json", "{"), ("yarn.lock", "")],
        "package.json is not valid",
    ),
    (
        &[("package.json", "{}"), ("yarn.lock", ""), ("bun.lock", "")],
        "several lockfiles: yarn.lock, bun.lock",
    ),
    (
        &[
            ("package.json", r#"{"packageManager": "pnpm@^10"}"#),
            ("pnpm-lock.yaml", ""),
        ],
        "an exact version",
    ),
    (
        &[
            ("package.json", r#"{"packageManager": "pnpm@10.0.0"}"#),
            ("yarn.lock", ""),
        ],
        "pnpm install --lockfile-only",
    ),
    (
        &[("package.json", "{}"), ("yarn.lock", "__metadata:\r\n")],
        "Yarn 2 or later",
    ),
    (
        &[("package.json", "{}"), ("Cargo.toml", "")],
        "several ecosystems here: JavaScript, Rust",
    ),
    (&[("uv.lock", "")], "needs pyproject.toml"),
    (
        &[
            ("uv.lock", ""),
            ("go.work", ""),
            (OWN, "version = 1\nmanagers = ['uv']"),
        ],
        "needs pyproject.toml",
    ),
    (
        &[("uv.lock", ""), ("pyproject.toml", ""), ("poetry.lock", "")],
        "poetry.lock belongs to another manager",
    ),
    (&[(OWN, "version = 2")], "the only version is 1"),
    (&[(OWN, "version = 1\n\nwrites = ['/']")], "at line 3"),
    (
        &[(OWN, "version = 1\nmanagers = ['pip']")],
        "`pip` is none of npm",
    ),
    (
        &[(OWN, "version = 1\nhosts = ['https://a.test/']")],
        "no scheme or path",
    ),
    (
        &[(OWN, "version = 1\ninputs = ['../outside']")],
        "leads out of the project",
    ),
    (
        &[(OWN, "version = 1\ninputs = ['out/notes']")],
        "leads out of the project",
    ),
    (
        &[(OWN, "version = 1\nchecks = [{name = 'idle'}]")],
        "a check needs a path or a command",
    ),
    (&[(COPSE, r#"{"version": 1, "hosts": []}"#)], "no `hosts`"),
    (
        &[(COPSE, r#"{"version": 1, "prepare": [{"command": ""}]}"#)],
        "1 to 4096 characters",
    ),
];

fn project(user: User, files: &[(&str, &str)]) -> Fixture {
    let fixture = Fixture::empty(user);
    files
        .iter()
        .for_each(|(name, text)| _ = fixture.write(&format!("project/{name}"), text));
    fixture
}

#[test]
fn each_mistake_is_named() {
    with_sandbox(|fixture| {
        for (files, cause) in MISTAKES {
            let fixture = project(fixture.user, files);
            fixture.host("ln -s .. out");
            let report = Checkout::of(&fixture).preflight(&[]);
            assert!(
                report["state"] == "needs-configuration" && report["fingerprint"].is_null(),
                "{report:#}"
            );
            fixture.pinfold(&["prepare"]).fails(1, cause);
        }
    });
}

#[test]
fn a_bare_declaration_says_that_nothing_is_needed() {
    with_sandbox(|fixture| {
        for file in [
            (OWN, "\u{feff}version = 1\r\n"),
            (COPSE, r#"{"version": 1}"#),
        ] {
            Checkout::of(&project(fixture.user, &[file, ("uv.lock", "")])).is("ready");
        }
    });
}

#[test]
fn a_runtime_or_a_manager_that_is_missing_is_named_before_any_question() {
    if lacks(&["npm"]) {
        return;
    }
    with_sandbox(|fixture| {
        let old = project(
            fixture.user,
            &[
                ("package.json", "{}"),
                ("package-lock.json", "{}"),
                (".nvmrc", "\u{feff}v4 \r\n"),
            ],
        );
        old.pinfold(&["prepare"]).fails(1, ".nvmrc asks for v4");
        let bare = project(fixture.user, &[("package.json", "{}"), ("bun.lock", "")]);
        said(bare.command(&["prepare"]).env("PATH", "/nowhere")).fails(1, "bun is not on PATH");
    });
}

#[test]
fn a_members_manifest_is_an_input_and_an_installed_one_is_not() {
    with_sandbox(|fixture| {
        let fixture = &project(fixture.user, &[("package.json", "{}"), ("bun.lock", "")]);
        let checkout = Checkout::of(fixture);
        let first = checkout.fingerprint(&[]);
        fixture.write("project/node_modules/dep/package.json", "{}");
        assert_eq!(checkout.fingerprint(&[]), first);
        fixture.write("project/packages/one/package.json", "{}");
        assert_ne!(checkout.fingerprint(&[]), first);
    });
}

#[test]
fn without_a_sandbox_nothing_runs() {
    with_sandbox(|fixture| {
        let checkout = Checkout::declaring(fixture, "", &["touch made"]);
        let words = ["prepare", "--approve", &checkout.fingerprint(&[])];
        said(fixture.lacking("landlock", &fixture.binary).args(words))
            .fails(2, "needs the sandbox");
        assert!(!checkout.has("made"));
    });
}
