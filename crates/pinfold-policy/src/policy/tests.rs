use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::*;
use crate::access::Access;
use crate::formats::Format;
use crate::platform::Platform;
use crate::ruling::MatchKind;

const EVERY_TABLE: &str = r#"
version = 1
rules = ["!Read(**/.env)", "Shell(make test)", "?Shell(git push)", "Url(https://docs.rs/**)", "Mcp(files)"]
[filesystem]
read_write = ["~/scratch"]
read_only = ["./vendor"]
deny = ["./secrets"]
dev_tools = false
[network]
allow = ["docs.rs", "@npm"]
deny = ["*.example.com"]
publish = [3000]
unix_sockets = ["~/a.sock"]
[shell]
mode = "ask"
auto_approve = "local-write"
trusted = ["make"]
[classifier]
model = "a \"small\" one"
deny_threshold = 0.21291890726713458
[operations.deploy]
description = "Ships it\n"
command = ["make", "{where}"]
choices = { where = ["test", "live"] }
timeout = 5
[operations.plain]
command = ["true"]
"#;

fn not_utf_8(folder: &Path, name: &str) -> PathBuf {
    folder.join(OsStr::from_bytes(&[name.as_bytes(), b"\xff"].concat()))
}

fn policy_in(folder: &Path) -> Policy {
    let (project, home) = (not_utf_8(folder, "project"), not_utf_8(folder, "home"));
    let variables = [
        ("TOKEN".into(), "dummy-secret".into()),
        (home.clone().into(), project.clone().into()),
    ];
    let layer = Format::Toml
        .parse(
            EVERY_TABLE,
            Source::User(not_utf_8(folder, "policy").into()),
        )
        .unwrap();
    let layers = vec![layer.based_at(&project)];
    let context = HostContext {
        project,
        home,
        variables: Secret(variables.into()),
        command: vec![not_utf_8(folder, "program").into()],
        binary: Some(not_utf_8(folder, "pinfold")),
        session: None,
        ring: None,
        platform: Platform::HOST,
    };
    Policy::compose(layers, context).unwrap()
}

fn through_json(policy: &Policy) -> Policy {
    let text = serde_json::to_string(&policy.snapshot()).unwrap();
    serde_json::from_str::<Snapshot>(&text)
        .unwrap()
        .compose()
        .unwrap()
}

fn matched(policy: &Policy, access: Access, name: &str) -> MatchKind {
    policy
        .files
        .judge_real(access, &policy.context.project.join(name), None)
        .matched
}

#[test]
fn a_snapshot_gives_the_same_digest_and_rulings_with_names_that_are_not_utf_8() {
    let folder = tempfile::tempdir().unwrap();
    let policy = policy_in(folder.path());
    let copy = through_json(&policy);
    assert_eq!(copy.digest(), policy.digest());
    assert_eq!(copy.context.variables, policy.context.variables);
    assert_eq!(
        format!("{:?}", copy.files.entries()),
        format!("{:?}", policy.files.entries())
    );
    assert_eq!(
        format!("{:?}", copy.snapshot()),
        format!("{:?}", policy.snapshot())
    );
    assert_eq!(
        matched(&copy, Access::Write, "src/main.rs"),
        MatchKind::Granted
    );
    assert_eq!(
        matched(&copy, Access::Write, "vendor/lib.rs"),
        MatchKind::Withheld
    );
    assert_eq!(matched(&copy, Access::Read, "app/.env"), MatchKind::Denied);
    assert!(copy.network.judge("registry.npmjs.org", 443).is_granted());
    assert!(!format!("{:?}", policy.snapshot()).contains("dummy-secret"));
}

#[test]
fn the_snapshot_of_a_restricted_policy_stays_restricted() {
    let folder = tempfile::tempdir().unwrap();
    let policy = policy_in(folder.path());
    let restrictions = StepRestrictions {
        root: policy.context.project.clone(),
        writable: vec![policy.context.project.join("cache")],
        is_offline: true,
        variables: Secret(vec![("STEP".into(), "1".into())]),
        ..StepRestrictions::default()
    };
    let step = policy.restricted(&restrictions, Vec::new()).unwrap();
    let copy = through_json(&step);
    assert_eq!(
        (copy.digest(), &copy.context.variables),
        (step.digest(), &step.context.variables)
    );
    assert_ne!(
        matched(&copy, Access::Write, "src/main.rs"),
        MatchKind::Granted
    );
    assert_eq!(
        matched(&copy, Access::Write, "cache/file"),
        MatchKind::Granted
    );
    assert!(!copy.network.judge("docs.rs", 443).is_granted());
}

/// The values are those that release 0.1.0 wrote to its ledger for these policies.
#[test]
fn the_digest_of_a_policy_never_changes() {
    const OTHER_KEYS: &str = r#"
version = 1
profile = "legacy"
[filesystem]
write_only = []
[environment]
pass = ["A"]
remove = ["B*"]
[shell]
deny = true
[classifier]
model = "it's e\u0301\t\\"
deny_threshold = 0.00001
"#;
    for (text, digest) in [
        (
            EVERY_TABLE,
            "0bb13fa479290fa8b3fa2b519e8fad2a9796447fbf49b6865a4ac36636e61160",
        ),
        (
            OTHER_KEYS,
            "92d8d8ea19b113909a6f0cff9eb449b85edb48f188aa7c4d2fb75ebcec9f2b1c",
        ),
        (
            "version = 1\n[classifier]",
            "3d0e23587b245d8fc7b90b455465be5792d85ce1f50d1c8f42399e0f4f7608e3",
        ),
    ] {
        let layers = [Format::Toml
            .parse(text, Source::User(Path::new("/policy.toml").into()))
            .unwrap()];
        let profiles = ActiveProfiles::compose(&layers, &mut Vec::new());
        assert_eq!(policy_digest(&layers, profiles.all()), digest, "{text}");
    }
}

#[test]
fn a_managed_setting_wins_only_if_it_is_stricter() {
    use crate::settings::{AutoApprove, ShellMode};
    let layer = |source, shell| {
        Format::Toml
            .parse(&format!("version = 1\nshell = {shell}"), source)
            .unwrap()
    };
    let layers = [
        layer(
            Source::User(Path::new("/user").into()),
            "{ mode = 'ask', auto_approve = 'remote-write' }",
        ),
        layer(
            Source::Managed(Path::new("/managed").into()),
            "{ mode = 'auto', auto_approve = 'Local-Write' }",
        ),
    ];
    let settings = Settings::compose(&layers, &mut Vec::new());
    assert_eq!(
        (settings.shell_mode(), settings.auto_approve()),
        (ShellMode::Ask, AutoApprove::LocalWrite)
    );
    assert!(
        settings.get(Setting::AutoApprove).is_locked()
            && !settings.get(Setting::ShellMode).is_locked()
    );
}
