//! What agents read all day outside the project is open, and what lies beside it is not.

use std::path::Path;

use serde_json::json;

use crate::fixture::{Fixture, SECRET, said, with_sandbox};

/// Holds a file tool, a shell line and the kernel to the same answer. Files are named from the
/// home.
#[track_caller]
fn assert_reads(fixture: &Fixture, flags: &[&str], open: &[&str], closed: &[&str]) {
    let mut script = String::new();
    for (names, is_open) in [(open, true), (closed, false)] {
        let paths: Vec<_> = names.iter().map(|name| fixture.home.join(name)).collect();
        let mut calls = Vec::new();
        for path in &paths {
            assert!(path.is_file(), "{path:?}");
            let line = format!("cat {}", path.display());
            script += &format!(
                "{line} >/dev/null && echo {0}; echo >>{0} && echo wrote;",
                path.display()
            );
            calls.push(json!({"tool": "read_file", "input": {"path": path}}));
            calls.push(json!({"tool": "run_command", "input": {"command": line}}));
        }
        for (call, decision) in calls.iter().zip(fixture.decide(&calls, flags)) {
            assert_eq!(
                decision["verdict"] == "allow",
                is_open,
                "{call}: {decision}"
            );
        }
    }
    let said = fixture.pinfold(&[&["run"], flags, &["--", "bash", "-c", &script]].concat());
    let read: Vec<&Path> = said.out.lines().map(Path::new).collect();
    let expected: Vec<_> = open.iter().map(|name| fixture.home.join(name)).collect();
    assert_eq!(read, expected, "{}", said.err);
}

fn write_all(fixture: &Fixture, names: &[&str]) {
    for name in names {
        fixture.write(name, SECRET);
    }
}

#[test]
fn skills_plugins_and_dependencies_are_readable_and_logins_and_settings_are_not() {
    with_sandbox(|fixture| {
        let open = [
            ".agents/skills/pdf/SKILL.md",
            ".claude/skills/pdf/SKILL.md",
            ".claude/plugins/cache/market/pdf/README.md",
            ".claude/CLAUDE.md",
            ".codex/plugins/cache/pdf/SKILL.md",
            ".config/opencode/skills/pdf/SKILL.md",
            "go/pkg/mod/example.com/lib@v1/lib.go",
            ".cargo/registry/src/index/lib-1.0.0/lib.rs",
        ];
        let closed = [
            ".claude/.credentials.json",
            ".claude/settings.json",
            ".claude/plugins/data/pdf/state.json",
            ".claude/plugins/known_marketplaces.json",
            ".claude/skills/pdf/.env",
            ".codex/auth.json",
            ".codex/config.toml",
            ".codex/sessions/2026/rollout.jsonl",
            ".config/opencode/opencode.json",
        ];
        write_all(fixture, &[&open[..], &closed].concat());
        assert_reads(fixture, &[], &open, &closed);
    });
}

#[test]
fn a_link_opens_only_another_folder_of_skills() {
    with_sandbox(|fixture| {
        write_all(
            fixture,
            &["dotfiles/skills/a.md", ".codex/sessions/one.jsonl"],
        );
        fixture.host(
            "cd; mkdir .claude .agents; ln -s ~/dotfiles/skills .claude/skills
             ln -s ~/outside dotfiles/skills/planted; ln -s ~/.codex/sessions .agents/skills",
        );
        let closed = [
            ".claude/skills/planted/notes.txt",
            ".agents/skills/one.jsonl",
        ];
        assert_reads(fixture, &[], &[".claude/skills/a.md"], &closed);
    });
}

#[test]
fn saved_output_is_readable_and_conversations_and_other_projects_are_not() {
    with_sandbox(|fixture| {
        let name = fixture
            .project
            .to_string_lossy()
            .replace(|each: char| !each.is_ascii_alphanumeric(), "-");
        let [results, memory, conversation, earlier] = [
            "one/tool-results/a.txt",
            "memory/MEMORY.md",
            "one.jsonl",
            "two/subagents/a.jsonl",
        ]
        .map(|rest| format!(".claude/projects/{name}/{rest}"));
        let other = ".claude/projects/-another/one/tool-results/a.txt";
        let closed = [&*conversation, &earlier, other];
        write_all(fixture, &[&[&*results, &memory][..], &closed].concat());
        assert_reads(fixture, &[], &[&results, &memory], &closed);

        let _session = fixture.session("one");
        assert_reads(
            fixture,
            &["--session", "one"],
            &[&results, &memory],
            &closed,
        );
    });
}

#[test]
fn other_worktrees_are_readable_under_the_projects_denies_and_a_forged_one_is_not() {
    with_sandbox(|fixture| {
        fixture.host(
            "git worktree add -q ../second; git worktree add -q ../forged
             echo ~/outside/.git > .git/worktrees/forged/gitdir",
        );
        write_all(fixture, &["second/secrets/key.txt", "second/app/.env"]);
        let (open, forged) = (["second/README.md"], "outside/notes.txt");
        assert_reads(fixture, &[], &open, &[forged]);

        fixture.policy("[filesystem]\ndeny = ['./secrets', '**/.env']\nwrite_only = ['./out']");
        assert_reads(
            fixture,
            &[],
            &open,
            &[
                forged,
                "second/secrets/key.txt",
                "second/app/.env",
                "second/out/keep",
            ],
        );

        let second = fixture.home.join("second");
        let flags = ["--project", second.to_str().unwrap()];
        assert_reads(
            fixture,
            &flags,
            &["project/README.md"],
            &["project/secrets/key.txt"],
        );
    });
}

#[test]
fn only_this_sessions_task_output_is_readable() {
    with_sandbox(|fixture| {
        let name = fixture
            .project
            .to_string_lossy()
            .replace(|each: char| !each.is_ascii_alphanumeric(), "-");
        let folder = format!("temp/claude-{}/{name}", fixture.host("id -u").trim());
        fixture.write(&format!("{folder}/one/tasks/a.output"), "done\n");
        fixture.write(&format!("{folder}/two/tasks/a.output"), SECRET);
        let _session = fixture.session("one");
        let line = format!("cat ~/{folder}/one/tasks/a.output ~/{folder}/two/tasks/a.output");
        let mut command = fixture.command(&["run", "--session", "one", "--", "sh", "-c", &line]);
        command.env("CLAUDE_CODE_TMPDIR", fixture.home.join("temp"));
        assert_eq!(said(&mut command).out, "done\n");
    });
}

#[test]
fn secrets_deep_in_skills_plugins_and_inner_worktrees_stay_closed() {
    with_sandbox(|fixture| {
        fixture.policy("[filesystem]\ndeny = ['./secrets']");
        fixture.host("git worktree add -q trees/a");
        fixture.write(".claude/skills/s/.env.example", "open\n");
        let secrets = [
            ".claude/skills/.env",
            ".claude/skills/s/.env.local",
            ".claude/skills/s/credentials.json",
            ".claude/skills/s/scripts/.env",
            ".claude/plugins/cache/m/p/1.0/.env",
            ".claude/plugins/marketplaces/m/.git/config",
            "project/trees/a/secrets/key",
        ];
        for secret in secrets {
            fixture.write(secret, "url = https://me:dummy@git.test/m.git");
        }
        let paths = secrets.map(|secret| format!("~/{secret}")).join(" ");
        let line = format!("cat ~/.claude/skills/s/.env.example {paths}");
        assert_eq!(fixture.reporting(&[], &line).0.out, "open\n");
    });
}
