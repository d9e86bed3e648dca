//! Managed sources only narrow.

use serde_json::json;

use crate::fixture::{Fixture, is_root, said, skip};
use crate::table::{item, names};

fn managed(fixture: &Fixture, name: &str, body: &str) -> String {
    format!(
        "--managed={}",
        fixture.save(name, &format!("version = 1\n{body}"))
    )
}

#[test]
fn managed_limits_hold_whatever_the_profile_and_mode() {
    let fixture = Fixture::new();
    fixture.policy("rules = ['Read(./**)', 'Shell(git push)', 'Mcp(*)']");
    let limits = managed(
        &fixture,
        "m.toml",
        "rules = ['!Shell(git push)', '?Mcp(db)']\nfilesystem.deny = ['./secrets']",
    );
    for (profile, asked) in [
        ("standard", "ask"),
        ("legacy", "ask"),
        ("restricted-unattended", "deny"),
        ("open", "ask"),
    ] {
        for mode in ["auto", "ask", "guarded-yolo"] {
            let flags = ["--profile", profile, "--mode", mode, &limits];
            fixture.expect(
                &flags[..4],
                "allow read secrets/key.txt\nallow mcp db/query",
            );
            fixture.expect(
                &flags,
                "deny read secrets/key.txt\ndeny shell git push\nallow read README.md",
            );
            fixture.expect(
                &flags,
                &format!("{asked} mcp db/query\nallow mcp files/read"),
            );
        }
    }
}

#[test]
fn a_managed_profile_can_tighten_and_never_loosen() {
    let fixture = Fixture::new();
    let flags = [
        "--profile=open",
        &managed(&fixture, "m.toml", "profile = 'restricted-unattended'"),
    ];
    fixture.expect(&flags[..1], "allow read README.md");
    fixture.expect(&flags, "deny read README.md");
    let report = fixture.show(&flags);
    assert_eq!(
        (&report["profile"], &report["profile_locked"]),
        (&json!("restricted-unattended"), &json!(true))
    );
    fixture.expect(
        &[&managed(&fixture, "m.toml", "profile = 'open'")],
        "ask read ~/outside/notes.txt",
    );
}

#[test]
fn only_the_part_of_a_grant_beneath_every_ceiling_survives() {
    let fixture = Fixture::new();
    let calls = [
        "write ~/outside/a/x",
        "write ~/outside/b/x",
        "write ~/project-two/x",
        "write src/x",
    ];
    for grant in [
        "filesystem.read_write = ['~/outside']",
        "rules = ['Write(~/outside/**)']",
    ] {
        fixture.policy(grant);
        for (ceilings, verdicts) in [
            (["", ""], "allow allow ask allow"),
            (["read_only = []", ""], "allow allow ask allow"),
            (["read_write = []", ""], "ask:MANAGED_CEILING ask ask allow"),
            (["read_write = ['~']", ""], "allow allow ask allow"),
            (
                ["read_write = ['~/outside/a']", "read_write = ['~']"],
                "allow ask ask allow",
            ),
            (
                [
                    "read_write = ['~/outside/a']",
                    "read_write = ['~/outside/b']",
                ],
                "ask ask ask allow",
            ),
            (["working_directory = false", ""], "allow allow ask ask"),
        ] {
            let [one, two] = [0, 1].map(|at| {
                managed(
                    &fixture,
                    &format!("{at}.toml"),
                    &format!("[filesystem]\n{}", ceilings[at]),
                )
            });
            let table: String = verdicts
                .split(' ')
                .zip(calls)
                .map(|(verdict, call)| format!("{verdict} {call}\n"))
                .collect();
            fixture.expect(&[&one, &two], &table);
        }
    }
}

#[test]
fn a_managed_ask_does_not_open_a_private_address() {
    let fixture = Fixture::new();
    let flags = [
        "--profile=legacy",
        &managed(&fixture, "m.toml", "rules = ['?Url(http://*/**)']"),
    ];
    fixture.expect(
        &flags[..1],
        "deny url http://localhost/\nallow url http://a.test/",
    );
    fixture.expect(&flags, "deny url http://localhost/\nask url http://a.test/");
}

#[test]
fn turning_the_working_directory_off_does_not_lift_a_deny_in_it() {
    let fixture = Fixture::new();
    fixture.policy("filesystem.deny = ['**/.env']");
    fixture.write("project/bin/.env", "");
    let search_path = fixture.localise("/home/user/project/bin:/usr/bin:/bin");
    let status = |path, body| {
        let flag = managed(&fixture, "m.toml", body);
        said(
            fixture
                .command(&["check", "read", path, &flag])
                .env("PATH", &search_path),
        )
        .status
    };
    assert_eq!((status("bin/tool", ""), status("bin/.env", "")), (0, 1));
    assert_eq!(
        status("bin/.env", "filesystem.working_directory = false"),
        1
    );
}

#[test]
fn the_report_marks_what_is_locked_and_says_what_is_ignored() {
    let fixture = Fixture::new();
    fixture.policy("sandbox.allow_bypass = true\nsandbox.required = true\nfilesystem.read_write = ['~/outside']");
    let body =
        "rules = ['Tool(anything)', '!Mcp(db)']\nshell.mode = 'ask'\nfilesystem.read_write = []
        [sandbox]\nallow_bypass = false\nrequired = false";
    let flags = ["--mode=guarded-yolo", &managed(&fixture, "m.toml", body)];
    let report = fixture.show(&flags);
    for (name, value, locked) in [
        ("allow_bypass", json!(false), true),
        ("shell.mode", json!("ask"), true),
        ("required", json!(true), false),
    ] {
        let setting = item(&report["settings"], "name", name);
        assert_eq!(
            (&setting["value"], &setting["locked"]),
            (&value, &json!(locked)),
            "{name}"
        );
    }
    assert_eq!(item(&report["rules"], "text", "!Mcp(db)")["locked"], true);
    for ignored in [
        "allow_bypass = true",
        "guarded-yolo",
        "required = false",
        "Tool(anything)",
        "~/outside",
    ] {
        names(
            item(&report["notes"], "text", ignored)["text"]
                .as_str()
                .unwrap(),
            &["m.toml"],
        );
    }
    names(
        &fixture.pinfold(&["policy", "show", flags[1]]).ok(),
        &["locked", "m.toml", "ignored"],
    );
    fixture.expect(&flags, "ask tool anything");
}

#[test]
fn a_missing_or_broken_managed_file_stops_everything() {
    let fixture = Fixture::new();
    let check =
        |flag: &str| fixture.pinfold(&["check", "read", "README.md", "--profile=open", flag]);
    check("--managed=absent.toml").complains(2, &["absent.toml"]);
    check(&managed(&fixture, "m.toml", "denny = []")).complains(2, &["m.toml:2:", "denny"]);
    check(&managed(&fixture, "m.toml", "")).ok();
}

#[test]
fn a_system_file_counts_and_must_be_roots_alone() {
    let fixture = Fixture::new();
    // An empty /etc in a private mount namespace: the machine's own is never touched.
    let with_own_etc = |script: &str| {
        let script = format!("mount -n -t tmpfs -o mode=755 tmpfs /etc\n{script}");
        said(
            fixture
                .program("unshare")
                .args(["-m", "--propagation=private", "sh", "-ec", &script])
                .arg(&fixture.binary),
        )
    };
    if !is_root()
        || fixture.program("unshare").arg("-V").output().is_err()
        || with_own_etc("").status != 0
    {
        return skip("it needs root and a mount namespace");
    }
    let check = |path: &str, change: &str| {
        with_own_etc(&format!(
            "umask 022; folder=/etc/pinfold/managed.d; file=$folder/site.toml; mkdir -p $folder
            printf 'version = 1\\nfilesystem.deny = [\"./secrets\"]' > $file
            {change}
            exec \"$0\" check read {path} --profile open"
        ))
    };
    check("README.md", "").ok();
    let denied = check("secrets/key.txt", "");
    assert!(
        denied.status == 1 && denied.out.contains("site.toml:2"),
        "{denied:#?}"
    );
    for (change, named) in [
        ("chown 65534 $file", "site.toml"),
        ("chmod g+w $file", "site.toml"),
        ("chmod o+w $file", "site.toml"),
        (
            "mv $file /etc/real.toml; ln -s /etc/real.toml $file",
            "site.toml",
        ),
        ("chmod o+w $folder", "managed.d"),
        ("chown 65534 /etc/pinfold", "/etc/pinfold"),
    ] {
        check("README.md", change).complains(2, &[named, "root"]);
    }
}
