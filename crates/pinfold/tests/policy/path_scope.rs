//! A path scope file: its limits, order of checks, codes, tool names and path fields.

use serde_json::json;

use crate::fixture::Fixture;

const SCOPE: &str = r#"{"version": 1, "exclusions": ["**/.env", "~/.ssh/**"], "allowed_roots": [
    {"path": "~/project", "access": ["read", "write"]},
    {"path": "~/project/vendor", "access": ["read"]},
    {"path": "~/outside", "access": ["write"]}]}"#;

#[track_caller]
fn expect(scope: &str, table: &str) {
    let fixture = Fixture::new();
    fixture.expect(&["--policy", &fixture.save("paths.json", scope)], table);
}

#[test]
fn each_list_takes_128_entries_and_no_more() {
    let fixture = Fixture::new();
    let check = |roots, exclusions| {
        let roots = vec![json!({"path": "~/project", "access": ["read"]}); roots];
        let scope = json!({"version": 1, "allowed_roots": roots, "exclusions": vec!["**/.env"; exclusions]});
        fixture.pinfold(&[
            "check",
            "read",
            "README.md",
            "--policy",
            &fixture.save("paths.json", &scope.to_string()),
        ])
    };
    check(128, 128).ok();
    check(129, 0).complains(2, &["paths.json:1:", "allowed_roots", "128"]);
    check(1, 129).complains(2, &["paths.json:1:", "exclusions", "128"]);
}

#[test]
fn the_checks_come_in_order() {
    let table = r#"
        deny:SHELL_SCOPE_DENIED:shell-scope tool Bash {"command": "ls", "cwd": "~/.ssh"}
        deny:PATH_REQUIRED:path-required tool Grep {"pattern": "a"}
        deny:PATH_SCOPE_DENIED:path-exclusion read ~/project-two/.env
        deny:PATH_SCOPE_DENIED:path-exclusion write vendor/.env
        deny:PATH_SCOPE_DENIED:path-exclusion read ~/.ssh
        deny:PATH_SCOPE_DENIED:path-root read ~/project-two/notes.txt
        deny:PATH_SCOPE_DENIED:path-root read /usr/bin/env
        deny:PATH_SCOPE_DENIED:path-access write vendor/lib.c
        deny:PATH_SCOPE_DENIED:path-access read link_out/notes.txt
        allow:ALLOW write link_out/notes.txt
        allow:ALLOW read vendor/lib.c"#;
    expect(&SCOPE.replacen('{', r#"{"shell_scope": "deny","#, 1), table);
}

#[test]
fn every_file_tool_needs_a_path_and_its_own_access() {
    let readers = "read_file read_files search_files list_dir Read Glob Grep";
    let writers = "write_file patch apply_patch create_file delete_file edit_file str_replace_editor notebook_edit \
        Write Edit MultiEdit NotebookEdit Delete write_to_file replace_in_file";
    let mut table = String::new();
    for (tools, granted, withheld) in [
        (readers, "vendor/a", "~/outside/a"),
        (writers, "~/outside/a", "vendor/a"),
    ] {
        for tool in tools.split_whitespace() {
            table += &format!("allow tool {tool} {}\n", json!({"path": granted}));
            table += &format!(
                "deny:PATH_SCOPE_DENIED:path-access tool {tool} {}\n",
                json!({"path": withheld})
            );
            table += &format!("deny:PATH_REQUIRED tool {tool}\n");
        }
    }
    expect(SCOPE, &table);
}

#[test]
fn every_tool_that_executes_is_held_by_the_shell_scope_alone() {
    let tools = [
        "Bash",
        "Shell",
        "terminal",
        "execute_command",
        "run_shell_command",
        "Task",
        "Agent",
        "delegate_task",
    ];
    let table = |verdict| {
        tools
            .map(|tool| format!(r#"{verdict} tool {tool} {{"command": "ls", "cwd": "/"}}"#))
            .join("\n")
    };
    expect(SCOPE, &table("allow"));
    expect(
        &SCOPE.replacen('{', r#"{"shell_scope": "deny","#, 1),
        &table("deny:SHELL_SCOPE_DENIED"),
    );
}

#[test]
fn every_path_field_counts() {
    let fields = [
        "path",
        "file_path",
        "target_file",
        "notebook_path",
        "directory",
        "cwd",
    ];
    let mut table = String::from(r#"deny:PATH_REQUIRED tool Read {"filename": "README.md"}"#);
    for [first, second] in fields.array_windows().copied() {
        // The working folder stands in for a path only where the call names none.
        let verdict = if second == "cwd" {
            "allow"
        } else {
            "deny:PATH_SCOPE_DENIED"
        };
        table += &format!(
            "\n{verdict} tool Read {}",
            json!({first: "src", second: ".env"})
        );
        table += &format!(
            "\nallow tool Read {}",
            json!({first: "src", second: "README.md"})
        );
        table += &format!(
            "\ndeny:PATH_SCOPE_DENIED tool Read {}",
            json!({first: "", second: ".env"})
        );
    }
    expect(SCOPE, &table);
}

#[test]
fn an_unknown_tool_is_never_assumed_only_to_read() {
    let table = r#"
        allow tool frobnicate
        allow tool frobnicate {"path": "src/main.rs"}
        deny tool frobnicate {"path": "vendor/lib.c"}
        allow tool send_mail {"path": "~/project-two/notes.txt"}
        deny:PATH_SCOPE_DENIED:path-exclusion tool send_mail {"path": ".env"}"#;
    expect(SCOPE, table);
}

#[test]
fn input_that_is_partly_understood_or_too_large_is_not_judged_on_the_rest() {
    let after_many = |count, last| json!({"paths": ([vec!["src"; count], vec![last]].concat())});
    let rows = [
        ("allow", json!({"paths": ["src", {"path": "README.md"}]})),
        ("deny:PATH_REQUIRED", json!({"paths": [".env", 1]})),
        (
            "deny:PATH_REQUIRED",
            json!({"path": "src", "files": [{"name": ".env"}]}),
        ),
        (
            "deny:PATH_SCOPE_DENIED",
            json!({"files": [{"path": "src", "file_path": ".env"}]}),
        ),
        (
            "deny:PATH_SCOPE_DENIED",
            json!({"paths": [["src"], [".env"]]}),
        ),
        (
            "deny:PATH_SCOPE_DENIED",
            json!({"path": "id_ed25519", "cwd": "~/.ssh"}),
        ),
        ("deny", json!([".env"])),
        ("allow", after_many(999, "README.md")),
        ("deny:PATH_SCOPE_DENIED", after_many(999, ".env")),
        ("deny:INVALID_CALL", after_many(1000, ".env")),
    ];
    for tool in ["frobnicate", "mcp__files__copy", "read_files"] {
        expect(
            SCOPE,
            &rows
                .each_ref()
                .map(|(verdict, input)| format!("{verdict} tool {tool} {input}"))
                .join("\n"),
        );
    }
}
