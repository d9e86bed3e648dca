//! Path rules and places: links, overlaps and globs.

use crate::fixture::{Fixture, said};

#[test]
fn a_path_is_judged_where_the_kernel_would_end_up() {
    let fixture = Fixture::new();
    fixture.host("ln -s app/deep shortcut && ln -s src/new.rs pending && ln -s loop loop");
    fixture.policy("filesystem.deny = ['./secrets']");
    let table = "
        allow read ../project/src/../README.md
        allow read shortcut/../../README.md
        deny read shortcut/../../secrets/key.txt
        ask read link_out/../README.md
        ask write link_out/a/b/c.txt
        ask write missing/../link_out/a.txt
        deny read missing/../secrets//./key.txt
        ask write dangling
        allow write pending
        deny:PATH_REQUIRED read loop";
    fixture.expect(&[], table);
}

#[test]
fn a_deny_holds_under_a_links_name_and_at_its_target() {
    let fixture = Fixture::new();
    fixture.policy("filesystem.deny = ['./link_env', '**/link_src']");
    fixture.expect(
        &[],
        "deny read link_env\ndeny read .env\ndeny read link_src/main.rs\nallow read src/main.rs",
    );
}

#[test]
fn a_grant_does_not_follow_a_link_out() {
    let fixture = Fixture::new();
    for grant in [
        "rules = ['Write(./link_out/**)']",
        "filesystem.read_write = ['./link_out']",
    ] {
        fixture.policy(grant);
        fixture.expect(
            &[],
            "ask write link_out/notes.txt\nask write ../outside/notes.txt",
        );
        fixture.policy(&grant.replace("./link_out", "~/outside"));
        fixture.expect(&[], "allow write link_out/notes.txt\nallow write dangling");
    }
}

#[test]
fn a_floating_deny_holds_everywhere_but_in_tool_grants() {
    let fixture = Fixture::new();
    fixture.write("tools/bin/cert.pem", "");
    fixture.write("project/bin/cert.pem", "");
    let search_path = fixture.localise("/home/user/tools/bin:/home/user/project/bin:/usr/bin:/bin");
    let status = |path| {
        said(
            fixture
                .command(&["check", "read", path])
                .env("PATH", &search_path),
        )
        .status
    };
    fixture.policy("filesystem.deny = ['**/*.pem']\nfilesystem.read_only = ['~/outside']");
    assert_eq!(
        [
            "~/tools/bin/cert.pem",
            "bin/cert.pem",
            "~/outside/a.pem",
            "~/a.pem"
        ]
        .map(status),
        [0, 1, 1, 1]
    );
    fixture.policy("filesystem.deny = ['~/tools/**/*.pem']");
    assert_eq!(status("~/tools/bin/cert.pem"), 1);
}

#[test]
fn an_edit_needs_both_reading_and_writing() {
    let fixture = Fixture::new();
    fixture.policy("rules = ['!Read(./a)', '!Write(./b)', '?Read(./c)', 'Write(~/outside/**)']");
    let table = "
        allow write a
        deny edit a
        allow read b
        deny edit b
        ask:RULE_ASK edit c
        allow edit d
        allow write ~/outside/notes.txt
        ask edit ~/outside/notes.txt";
    fixture.expect(&[], table);
}

#[test]
fn only_stars_and_question_marks_are_wild() {
    let fixture = Fixture::new();
    fixture.policy("rules = ['!Read(./[id]/**)', '!Read(./{a,b})', '!Read(./v?.txt)', '!Read(./src/*)', '!Read(out)']");
    let table = "
        deny read [id]
        deny read [id]/a/b
        allow read i/a
        deny read {a,b}
        allow read a
        deny read vé.txt
        allow read v10.txt
        deny read src/.hidden
        allow read src/a/b
        deny read out
        allow read out/keep";
    fixture.expect(&[], table);
}

#[test]
fn each_cause_has_its_code() {
    let fixture = Fixture::new();
    fixture.policy(
        "rules = ['?Write(./out/**)', '!Write(./out/keep)']\nfilesystem.read_only = ['./vendor']",
    );
    let table = r#"
        allow:ALLOW write src/a
        ask:RULE_ASK:?Write(./out/**) write out/a
        deny:RULE_DENIED:!Write(./out/keep) write out/keep
        deny:PATH_READ_ONLY:./vendor write vendor/a
        ask:NOT_COVERED write ~/outside/a
        ask:PATH_PROTECTED write .git/hooks/pre-commit
        deny:PATH_PINFOLD write ~/.config/pinfold/policy.toml
        deny:PATH_REQUIRED tool Read
        deny:PATH_REQUIRED tool Read {"path": 7}
        deny:PATH_REQUIRED tool Read {"path": "a\u0000b"}"#;
    fixture.expect(&[], table);
}

#[test]
fn every_path_that_a_call_names_is_judged() {
    let fixture = Fixture::new();
    fixture.policy("filesystem.deny = ['./secrets']");
    let table = r#"
        allow tool read_files {"paths": ["README.md", "src/main.rs"]}
        deny tool read_files {"paths": ["README.md", "secrets/key.txt"]}
        deny tool Read {"path": "README.md", "file_path": "secrets/key.txt"}
        allow tool Glob {"pattern": "src/**"}
        deny tool Glob {"pattern": "secrets/*"}
        ask tool Glob {"pattern": "../outside/*"}
        ask tool frobnicate {"path": "README.md"}"#;
    fixture.expect(&[], table);
}

#[test]
fn what_a_client_runs_is_protected_at_the_depth_that_it_looks() {
    let fixture = Fixture::new();
    let protected = ".github/mcp.json .github/lsp.json .github/extensions/x/extension.mjs .github/agents/x.md tui.json \
        tui.jsonc .agents/skills/x/SKILL.md .cursor/worktrees.json src/.claude/skills/x/SKILL.md \
        a/b/.claude/skills/vendor/SKILL.md";
    let open = ".github/workflows/ci.yml src/tui.json src/.claude/notes.md node_modules/p/.claude/skills/x/SKILL.md \
        .venv/lib/python3/site-packages/p/.claude/skills/x/SKILL.md";
    let rows = |verdict: &str, paths: &str| -> String {
        paths
            .split(' ')
            .map(|path| format!("{verdict} write {path}\n"))
            .collect()
    };
    fixture.expect(
        &[],
        &(rows("ask:PATH_PROTECTED", protected) + &rows("allow", open)),
    );
    fixture.host("mkdir -p app/deep");
    fixture.policy("filesystem.read_write = ['~/project']");
    let app = fixture.project.join("app").display().to_string();
    fixture.expect(
        &["--project", "app/deep"],
        &format!("ask write {app}/.mcp.json\nallow write {app}/other.json"),
    );
}

#[test]
fn every_link_in_a_large_protected_folder_is_protected_at_its_target() {
    let fixture = Fixture::new();
    fixture.make_folder("project/.claude/skills");
    for number in 0..400 {
        let link = fixture.project.join(format!(".claude/skills/{number}"));
        std::os::unix::fs::symlink(format!("../../kept/{number}"), link).unwrap();
    }
    let rows: String = (0..400)
        .map(|number| format!("ask write kept/{number}/SKILL.md\n"))
        .collect();
    fixture.expect(&[], &(rows + "allow write kept/other"));
}

#[test]
fn git_settings_that_cannot_be_read_whole_are_an_error() {
    let fixture = Fixture::new();
    let sound = fixture.read("project/.git/config").unwrap();
    let includes: String = (0..300)
        .map(|number| format!("[include]\npath = {number}\n"))
        .collect();
    for before in [
        "\n".repeat(5 << 20),
        includes,
        "[a]\nb c\n".into(),
        String::new(),
    ] {
        fixture.write(
            "project/.git/config",
            &format!("{sound}{before}[core]\nhooksPath = moved\n"),
        );
        let said = fixture.pinfold(&["check", "write", "moved/pre-commit"]);
        if before.is_empty() {
            assert_eq!(said.status, 3)
        } else {
            said.complains(2, &["hooks cannot be protected"])
        }
    }
}

#[test]
fn an_odd_git_configuration_is_read_and_a_broken_one_that_a_command_could_make_stops_nothing() {
    let fixture = Fixture::new();
    fixture.write("project/.git/modules/m/HEAD", "ref: refs/heads/main\n");
    fixture.write("project/.git/modules/m/config", "[\n");
    for odd in [
        "a = b\n[core]\nhooksPath = moved\r",
        "# a\rb\r\r\n[core]\r\r\nhooksPath = moved\\",
    ] {
        fixture.write(".gitconfig", odd);
        fixture.expect(
            &[],
            "ask:PATH_PROTECTED write moved/pre-commit\nallow write src/new",
        );
    }
}
