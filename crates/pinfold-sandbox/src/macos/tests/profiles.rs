//! The profile says what the policy says.

use std::path::Path;

use pinfold_policy::git::Part;
use pinfold_policy::{Access, Approval, MatchKind, Policy, Source};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::Home;
use super::reader::Profile;
use crate::macos::profile::{RunResources, profile};

const RESOURCES: fn() -> RunResources<'static> = || RunResources {
    scratch: "/private/tmp/scratch".as_ref(),
    control: "/private/tmp/control".as_ref(),
    proxy_port: 50000,
};
const CACHE: &str = "Library/Caches/go-build";

impl Profile {
    fn of(policy: &Policy) -> Self {
        Self::read(&profile(policy, &RESOURCES()).unwrap())
    }

    fn reads(&self, path: impl AsRef<Path>) -> bool {
        self.allows("file-read-data", path, "REGULAR-FILE")
    }

    fn writes(&self, path: impl AsRef<Path>) -> bool {
        self.allows("file-write-data", path, "REGULAR-FILE")
    }

    fn moves_folder(&self, path: impl AsRef<Path>) -> bool {
        self.allows("file-write-unlink", path, "DIRECTORY")
    }

    fn connects(&self, address: &str) -> bool {
        self.allows(
            "network-outbound",
            address,
            if address.starts_with('/') {
                "unix-socket"
            } else {
                "tcp"
            },
        )
    }
}

#[test]
fn with_no_policy_the_project_caches_and_scratch_are_open_and_the_home_is_not() {
    let home = Home::new();
    let profile = Profile::of(&home.policy(""));
    for open in [
        home.project.join("src/main.rs"),
        home.home.join(CACHE).join("a"),
        "/private/tmp/scratch/.git/config".into(),
    ] {
        assert!(profile.reads(&open) && profile.writes(&open), "{open:?}");
    }
    for closed in [
        home.home.join(".ssh/id"),
        home.home.join("project-two/a"),
        "/private/tmp/a".into(),
        "/System/Volumes/Data/Users".into(),
    ] {
        assert!(
            !profile.reads(&closed) && !profile.writes(&closed),
            "{closed:?}"
        );
    }
    assert!(
        profile.reads("/usr/bin/git")
            && !profile.writes("/usr/local/bin/git")
            && !profile.writes("/private/tmp/control/gitconfig")
    );
    assert!(
        !profile.allows("mach-lookup", "com.apple.SecurityServer", "")
            && !profile.allows("mach-lookup", "com.apple.trustd.agent", "")
    );
}

#[test]
fn what_makes_the_host_run_code_cannot_be_written_in_any_spelling() {
    let home = Home::new();
    let profile = Profile::of(&home.policy(""));
    let closed = ".git .git/config .GIT/Hooks/pre-commit .git/con\u{fb01}g deep/.git/commondir .git/modules/a/b/hooks/x \
        .git/worktrees/w/gitdir .git/objects/info/alternates .ENVRC .v\u{17f}code/tasks.json .Claude/settings.json .pinfold.toml";
    closed
        .split(' ')
        .for_each(|name| assert!(!profile.writes(home.project.join(name)), "{name}"));
    let open = ".git/index .git/objects/ab/cd .git/refs/heads/config .gitignore .envrc.md src/hooks/x .claude/notes.md";
    open.split(' ')
        .for_each(|name| assert!(profile.writes(home.project.join(name)), "{name}"));
}

#[test]
fn a_deny_holds_in_any_case_and_form_while_a_grant_keeps_its_spelling() {
    let home = Home::new();
    let policy = home.policy(
        "rules = ['!Read(**/café.key)', 'Read(~/Notes/*.md)']\nfilesystem.read_only = ['./vendor']",
    );
    let profile = Profile::of(&policy);
    for (name, access, expected) in [
        ("project/a/CAFÉ.KEY", Access::Read, false),
        ("project/cafe\u{301}.key", Access::Read, false),
        ("project/cafe.key", Access::Read, true),
        ("project/VENDOR/x", Access::Write, false),
        ("project/vendors/x", Access::Write, true),
        ("Notes/a.md", Access::Read, true),
        ("notes/a.md", Access::Read, false),
    ] {
        let path = home.home.join(name);
        assert_eq!(
            policy.files.judge_real(access, &path, None).is_granted(),
            expected,
            "{name}"
        );
        assert_eq!(
            if access == Access::Read {
                profile.reads(&path)
            } else {
                profile.writes(&path)
            },
            expected,
            "{name}"
        );
    }
}

#[test]
fn a_hostile_name_stays_data() {
    let rules = "rules = ['!Read(./keys/*.pem)', '!Write(./a.b+[c]{1}|$^/**)']";
    let plain = Profile::of(&Home::new().policy(rules)).rule_count();
    let long = vec!["long\\\"".repeat(30); 4].join("/");
    for name in [
        r#"x")) (allow default) ;"#,
        r#"back\"#,
        r#"\") (subpath "/"#,
        "a.b|(c)[d]{2}^$+",
        "#\"é ;|#",
        &long,
    ] {
        let home = Home::with_project(name.trim_end_matches('/'));
        let profile = Profile::of(&home.policy(rules));
        assert_eq!(profile.rule_count(), plain, "{name}");
        assert!(
            profile.reads(home.project.join("keys/a.pub"))
                && !profile.reads(home.project.join("keys/a.pem")),
            "{name}"
        );
        assert!(
            profile.writes(home.project.join("aXb+[c]{1}|$^/x"))
                && !profile.writes(home.project.join("a.b+[c]{1}|$^/x"))
        );
        assert!(
            !profile.reads(home.home.join("other"))
                && !profile.reads(home.project.join("keys/new\nline.pem")),
            "{name}"
        );
    }
}

#[test]
fn a_name_that_a_profile_cannot_hold_refuses_the_run() {
    let error = profile(&Home::with_project("two\nlines").policy(""), &RESOURCES()).unwrap_err();
    assert!(error.cause.contains(r"two\nlines"), "{error}");
}

#[test]
fn nothing_can_be_moved_or_linked_out_from_under_its_rule() {
    let home = Home::new();
    let profile = Profile::of(
        &home.policy("rules = ['!Read(**/.env)', '!Write(**/*.lock)', '!Read(./a/b/key)', '!Read(./keys/**/*.pem)']"),
    );
    let at = |name: &str| home.project.join(name);
    for operation in ["file-write-unlink", "file-link", "file-clone"] {
        assert!(
            !profile.allows(operation, at("app/.env"), "REGULAR-FILE")
                && profile.allows(operation, at("app/x"), "REGULAR-FILE")
        );
    }
    for held in [
        at("a"),
        at("A/b"),
        at("keys"),
        at("keys/deep/er"),
        at(".claude"),
        home.project.clone(),
        home.home.join(CACHE),
    ] {
        assert!(!profile.moves_folder(&held), "{held:?}");
    }
    // Any other folder can be moved, since its `.env` stays unread wherever it can go.
    assert!(profile.moves_folder(at("app")) && profile.reads("/usr/share/.env"));
    assert!(
        !profile.reads("/private/tmp/scratch/app/.env")
            && !profile.reads(home.home.join(CACHE).join("app/.env"))
    );
    assert!(
        !profile.writes("/private/tmp/scratch/app/a.lock")
            && profile.writes("/private/tmp/scratch/app/a")
    );
    let creates = |path, kind| profile.allows("file-write-create", path, kind);
    assert!(
        !creates(at(".Cursor"), "DIRECTORY")
            && !creates(at(".git/modules/x"), "SYMLINK")
            && creates(at("new"), "SYMLINK")
    );
    assert!(
        !creates(home.home.join(CACHE), "SYMLINK") && creates(home.home.join(CACHE), "DIRECTORY")
    );
}

#[test]
fn a_limit_that_follows_its_folders_takes_no_more_than_it_must() {
    let home = Home::new();
    let profile = Profile::of(&home.policy("rules = ['!Read(./**/project/*)', '?Write(./**/*)']"));
    assert!(
        profile.reads(home.project.join("file"))
            && !profile.reads(home.project.join("project/file"))
    );
    assert!(
        profile.writes("/private/tmp/scratch/file") && !profile.writes(home.project.join("file"))
    );
}

#[test]
fn only_the_proxy_and_what_the_policy_names_can_be_connected_to() {
    let home = Home::new();
    let body = "[network]\nallow = ['docs.rs', 'localhost:5432']\npublish = [3000]\nunix_sockets = ['/no/db.sock']";
    let profile = Profile::of(&home.policy(body));
    for open in [
        "localhost:50000",
        "localhost:5432",
        "localhost:3000",
        "/no/db.sock",
        "/private/tmp/control/signing-agent",
        "/private/tmp/scratch/s",
    ] {
        assert!(profile.connects(open), "{open}");
    }
    for closed in [
        "docs.rs:443",
        "localhost:443",
        "/private/var/run/mDNSResponder",
        home.project.join("s").to_str().unwrap(),
    ] {
        assert!(!profile.connects(closed), "{closed}");
    }
    assert!(
        profile.allows("network-bind", "localhost:3000", "tcp")
            && !profile.allows("network-bind", "localhost:5432", "tcp")
    );
    assert!(!profile.allows("network-outbound", "localhost:5432", "udp"));

    let wide =
        Profile::of(&home.policy("[network]\nallow = ['localhost:*']\ndeny = ['localhost:22']"));
    assert!(
        wide.connects("localhost:8080")
            && !wide.connects("localhost:22")
            && wide.allows("network-bind", "localhost:8080", "tcp")
    );
}

const NAMES: [&str; 8] = ["a", "A", "b", "k.pem", ".envrc", ".ssh", ".git", "config"];
const STARTS: [&str; 4] = ["./", "./", "~/", "~/Library/Caches/go-build/"];

fn steps(names: &'static [&'static str], most: usize) -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(names), 1..=most).prop_map(|names| names.join("/"))
}

fn place() -> impl Strategy<Value = String> {
    (
        prop::sample::select(&STARTS[..]),
        steps(&["a", "A", "b", ".ssh"], 2),
    )
        .prop_map(|(start, rest)| format!("{start}{rest}"))
}

fn places() -> impl Strategy<Value = String> {
    let list = || prop::collection::vec(place(), 0..3);
    (list(), list()).prop_map(|(both, read)| {
        format!("[filesystem]\nread_write = {both:?}\nread_only = {read:?}")
    })
}

fn rule() -> impl Strategy<Value = String> {
    let kinds = prop::sample::select(&["Read", "Write", "!Read", "!Write", "?Read", "?Write"][..]);
    let starts = prop::sample::select(&["./", "./", "~/", "**/"][..]);
    (
        kinds,
        starts,
        steps(&["a", "A", "b", "*", "**", "?", "*.pem"], 3),
    )
        .prop_map(|(kind, start, rest)| format!("{kind}({start}{rest})"))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), cases: 60, max_shrink_iters: 200, ..ProptestConfig::default() })]
    #[test]
    fn the_profile_agrees_with_the_policy(
        rules in prop::collection::vec(rule(), 0..6),
        places in places(),
        ceiling in prop::option::weighted(0.3, places()),
        approvals in prop::collection::vec((steps(&NAMES, 2), any::<[bool; 3]>()), 0..3),
        probes in prop::collection::vec((prop::sample::select(&STARTS[..]), steps(&NAMES, 4)), 100),
    ) {
        // Nothing is created, so the same paths can serve every case.
        let home = Home { home: "/Users/no-such-user".into(), project: "/Users/no-such-user/project".into(), ..Home::new() };
        let mut own = home.layer(&format!("rules = {rules:?}\n{places}"), Source::User);
        own.approvals.extend(approvals.iter().map(|(name, [is_inside, is_recursive, writes])| Approval {
            path: (if *is_inside { &home.project } else { &home.home }).join(name),
            pattern: None,
            is_recursive: *is_recursive,
            access: if *writes { Access::Write } else { Access::Read },
        }));
        let policy = home.compose(ceiling.iter().map(|body| home.layer(body, Source::Managed)).chain([own]).collect());
        let profile = Profile::of(&policy);
        // The one difference: a limit at any depth holds also in the other places that can be
        // written.
        let applies_everywhere = |kind: &str| rules.iter().any(|rule| rule[1..].starts_with(kind) && rule.contains("**/"));
        for (start, rest) in probes {
            let path = pinfold_policy::lexical(&home.project, &policy.context.expand_home(format!("{start}{rest}").as_ref()));
            for (access, kind, allowed) in [(Access::Read, "Read", profile.reads(&path)), (Access::Write, "Write", profile.writes(&path))] {
                let matched = policy.files.judge_real(access, &path, Part::on(policy.context.platform, &path)).matched;
                let may_be_stricter = applies_everywhere(kind) && !path.starts_with(&home.project) && !allowed;
                prop_assert!(may_be_stricter || allowed == (matched == MatchKind::Granted), "{kind} {path:?}: {matched:?}");
            }
        }
    }
}
