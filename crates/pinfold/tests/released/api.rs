//! A program written against the Rust API of release 816cdee. It has to build and run as it is:
//! never edit it to follow a change.
#![allow(
    deprecated,
    reason = "released names may be deprecated, but they have to stay"
)]

use std::error::Error;
use std::ffi::{OsStr, OsString};
use std::fmt::{Debug, Display};
use std::fs::{self, File};
use std::hash::Hash;
use std::os::fd::OwnedFd;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use pinfold::{
    Attempt, Block, Call, Code, Command, Decision, Gap, Harm, Outcome, Policy, PolicyBuilder,
    PolicyError, Reason, Resolved, Run, RunError, Scope, Verdict,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

/// Compiles only if each of the types has the bounds.
macro_rules! have {
    ([$($bounds:tt)*] $($name:ty),+) => {
        const _: () = {
            const fn holds<T: $($bounds)*>() {}
            $(holds::<$name>();)+
        };
    };
}

have!([Debug + Send + Sync + Unpin + 'static] Attempt, Block, Call, Code, Command, Decision, Gap, Harm, Outcome, Policy,
    PolicyBuilder, PolicyError, Reason, Resolved, Run, RunError, Scope, Verdict);
have!([UnwindSafe + RefUnwindSafe] Attempt, Block, Call, Code, Command, Decision, Gap, Harm, Outcome, Policy,
    PolicyBuilder, PolicyError, Reason, Resolved, Run, Scope, Verdict);
have!([Clone] Block, Call, Decision, Outcome, Policy, PolicyBuilder, PolicyError, Reason, Resolved);
have!([Copy + Eq] Attempt, Code, Gap, Harm, Run, Scope, Verdict);
have!([Eq] Call);
have!([Ord] Harm, Verdict);
have!([Hash] Attempt, Code, Verdict);
have!([Default] PolicyBuilder);
have!([Display] Reason, Verdict);
have!([Error] PolicyError, RunError);
have!([Serialize] Attempt, Call, Code, Decision, Gap, Harm, Reason, Run, Scope, Verdict);
have!([DeserializeOwned] Attempt, Call, Run, Verdict);

const _: fn() -> ExitCode = pinfold::cli::main;
const _: fn() -> clap::Command = pinfold::cli::grammar;
const _: fn(&Policy, &Call) -> Decision = Policy::decide;
const _: fn(&Policy, &Call) -> Resolved = Policy::resolve;
const _: fn(&Policy, &Resolved) -> Decision = Policy::decide_resolved;
const _: fn(PolicyBuilder) -> Result<Policy, PolicyError> = PolicyBuilder::build;
const _: fn(PolicyBuilder) -> Result<Policy, PolicyError> = PolicyBuilder::load;
const _: fn(&PolicyError) -> Option<&Path> = PolicyError::file;
const _: fn(&PolicyError) -> Option<usize> = PolicyError::line;
const _: fn(&Decision) -> Option<&str> = Decision::rule;
const _: fn(&Decision) -> Option<&Path> = Decision::source;
const _: fn(&Decision) -> &[Reason] = Decision::reasons;
const _: fn(&Reason) -> &'static str = Reason::id;
const _: fn(Command) -> Result<Outcome, RunError> = Command::run;
const _: fn(&Outcome) -> u8 = Outcome::status;
const _: fn(&Outcome) -> &'static str = Outcome::enforcement;
const _: fn(&Outcome) -> &[Block] = Outcome::blocks;
const _: fn(&Outcome) -> &[Gap] = Outcome::not_held;
const _: fn(&Block) -> &OsStr = Block::target;
const _: fn(Attempt) -> &'static str = Attempt::name;
const _: fn(Gap) -> [&'static str; 2] = |Gap { id, text, .. }| [id, text];

/// Holds each variant to its JSON name. The match has no wildcard, unless one is given for a
/// non-exhaustive enum.
macro_rules! named {
    ($kind:ident { $($variant:ident $name:literal)+ } $($others:pat)?) => {
        for value in [$($kind::$variant),+] {
            let name = match value {
                $($kind::$variant => $name,)+
                $($others => unreachable!(),)?
            };
            assert_eq!(json!(value), name);
        }
    };
}

/// The variants and their names in JSON.
pub(crate) fn enums() {
    named!(Verdict { Allow "allow" Ask "ask" Deny "deny" });
    named!(Harm { Allow "allow" Prompt "prompt" Deny "deny" });
    named!(Run { Sandbox "sandbox" Widened "widened" Host "host" });
    named!(Scope { Contained "contained" Ambiguous "ambiguous" External "external" });
    named!(Attempt { Read "read" Write "write" Connect "connect" } _);
    named!(Code {
        Allow "ALLOW" RuleDenied "RULE_DENIED" RuleAsk "RULE_ASK" NotCovered "NOT_COVERED"
        ManagedCeiling "MANAGED_CEILING" PathReadOnly "PATH_READ_ONLY" PathProtected "PATH_PROTECTED"
        PathPinfold "PATH_PINFOLD" PathRequired "PATH_REQUIRED" PathScopeDenied "PATH_SCOPE_DENIED"
        ShellScopeDenied "SHELL_SCOPE_DENIED" ShellMetacharacter "SHELL_METACHARACTER"
        ShellEnvironment "SHELL_ENVIRONMENT" ShellExternal "SHELL_EXTERNAL" ShellHarmful "SHELL_HARMFUL"
        ShellAskMode "SHELL_ASK_MODE" ShellNoSandbox "SHELL_NO_SANDBOX" ShellTooComplex "SHELL_TOO_COMPLEX"
        SandboxRequired "SANDBOX_REQUIRED" HostForbidden "HOST_FORBIDDEN" UrlInvalid "URL_INVALID"
        UrlPrivate "URL_PRIVATE" ClientRule "CLIENT_RULE" SearchWithheld "SEARCH_WITHHELD" McpChanged "MCP_CHANGED"
        StrictDenied "STRICT_DENIED" PreparationAsk "PREPARATION_ASK" NotEnrolled "NOT_ENROLLED"
        InvalidCall "INVALID_CALL"
    } _);
    assert!(Verdict::Allow < Verdict::Ask && Verdict::Ask < Verdict::Deny);
    assert!(Harm::Allow < Harm::Prompt && Harm::Prompt < Harm::Deny);
    assert_eq!(
        format!("{:5}|{}", Verdict::Ask, Attempt::Connect.name()),
        "ask  |connect"
    );
}

/// Builds policies in an empty folder, and asks them.
pub(crate) fn decisions(project: &Path) -> Result<(), Box<dyn Error + Send + Sync>> {
    let (own, managed) = (project.join("own.toml"), project.join("managed.toml"));
    fs::write(&own, "version = 1\nrules = ['!Read(**/.env)']\n")?;
    fs::write(&managed, "version = 1\nrules = ['!Mcp(forbidden)']\n")?;
    let builder = Policy::builder()
        .project(project)
        .file(&own)
        .managed(managed)
        .toml("version = 1");
    let builder = builder
        .profile("standard")
        .mode(String::from("auto"))
        .rule("Url(https://docs.rs/**)");
    let builder = builder
        .read_write("./out")
        .read_only("./vendor")
        .deny("./secrets")
        .allow_host("docs.rs");
    let policy: Policy = builder.build()?.assume_sandbox(true);
    assert_eq!(policy.warnings().collect::<Vec<&str>>(), [""; 0]);

    for (call, verdict, code) in [
        (Call::read("a.txt"), Verdict::Allow, Code::Allow),
        (
            Call::read("key").in_folder(project.join("secrets")),
            Verdict::Deny,
            Code::RuleDenied,
        ),
        (
            Call::write(PathBuf::from("out/a")),
            Verdict::Allow,
            Code::Allow,
        ),
        (
            Call::edit(Path::new("vendor/a")),
            Verdict::Deny,
            Code::PathReadOnly,
        ),
        (
            Call::url("https://docs.rs/serde"),
            Verdict::Allow,
            Code::Allow,
        ),
        (
            Call::mcp("forbidden", String::from("read")),
            Verdict::Deny,
            Code::RuleDenied,
        ),
        (
            Call::tool("unheard_of", json!({})),
            Verdict::Ask,
            Code::NotCovered,
        ),
    ] {
        let copy: Call = serde_json::from_value(json!(call))?;
        for decision in [
            policy.decide(&call),
            policy.decide_resolved(&policy.resolve(&copy)),
        ] {
            assert_eq!(
                (decision.verdict(), decision.code()),
                (verdict, code),
                "{call:?}"
            );
        }
    }

    let denied = policy.decide(&Call::read(".env"));
    assert_eq!(
        (denied.rule(), denied.source()),
        (Some("!Read(**/.env)"), Some(&*own))
    );
    // Only the host can reach a path. With a broker, a push to another machine stays inside.
    let push = policy.decide(&Call::shell("git push ../elsewhere"));
    assert_eq!(
        (push.run(), push.scope(), push.harm()),
        (Some(Run::Host), Some(Scope::External), Some(Harm::Allow))
    );
    let reason = push
        .reasons()
        .iter()
        .find(|reason| reason.id() == "git-push")
        .ok_or("no such reason")?;
    assert_eq!(
        json!(reason),
        json!({"id": "git-push", "text": reason.to_string()})
    );
    assert_eq!(
        json!(push)["shell"],
        json!({"scope": "external", "harm": "allow", "outside_read": false})
    );

    fs::write(&own, "version = 1\nno_such_key = 1\n")?;
    let error = PolicyBuilder::default()
        .project(project)
        .file(&own)
        .load()
        .unwrap_err();
    assert_eq!((error.file(), error.line()), (Some(&*own), Some(2)));
    let missing: Result<Policy, PolicyError> = Policy::load(project.join("missing"));
    assert!(missing.is_err());
    Ok(())
}

/// Runs a command in an empty folder.
pub(crate) fn commands(project: &Path) -> Result<(), Box<dyn Error + Send + Sync>> {
    let policy = Policy::builder()
        .project(project)
        .deny("./closed")
        .build()?;
    let (input, output) = (project.join("input"), project.join("output"));
    fs::write(&input, "in\n")?;
    let command = policy
        .command("sh")
        .arg("-c")
        .args([OsString::from("cat; echo $NAME; echo > closed; exit 3")]);
    let command = command
        .current_dir(project)
        .env("NAME", "value")
        .watch(false)
        .stdin(File::open(input)?);
    let outcome = command
        .stdout(File::create(&output)?)
        .stderr(OwnedFd::from(File::create("/dev/null")?))
        .run()?;

    assert_eq!(
        (outcome.status(), &*fs::read_to_string(output)?),
        (3, "in\nvalue\n")
    );
    let blocks: Vec<_> = outcome
        .blocks()
        .iter()
        .map(|block| (block.attempt(), block.target()))
        .collect();
    assert_eq!(
        blocks,
        [(Attempt::Write, project.join("closed").as_os_str())]
    );
    assert!(["namespaces", "landlock"].contains(&outcome.enforcement()));
    assert!(
        policy
            .command("true")
            .current_dir(project.join("missing"))
            .run()
            .is_err()
    );
    Ok(())
}

/// The grammar that man pages are made from.
pub(crate) fn grammar() {
    let grammar = pinfold::cli::grammar();
    assert!(
        grammar
            .clone()
            .try_get_matches_from(["pinfold", "run", "--watch", "--", "true"])
            .is_ok()
    );
    assert!(
        grammar
            .try_get_matches_from(["pinfold", "no-such-command"])
            .is_err()
    );
}
