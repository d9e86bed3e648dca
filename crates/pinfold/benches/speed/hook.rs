//! One whole hook call, its ledger record included, beside a program that does nothing. Needs GNU
//! `time`.

use std::fs::File;
use std::process::Command;

use serde_json::json;

use crate::fixture::Fixture;
use crate::timing::{medians, memory_row, row, time, with_peak};

pub(crate) fn run() {
    let fixture = Fixture::new();
    fixture.policy("rules = ['!Read(**/.env)', 'Shell(make test)', '?Shell(git push)']");
    let session = fixture.session("bench");
    session.run("true");
    let line = json!({"command": "cargo test 2>&1 | tail -20"});
    let calls = [
        (
            "a file read",
            "Read",
            json!({"file_path": fixture.project.join("src/main.rs")}),
            session.1,
        ),
        ("a command line", "Bash", line.clone(), session.1),
        (
            "a session's first command line",
            "Bash",
            line,
            "not-started",
        ),
    ];
    let mut largest = 0.0_f64;
    for (name, tool, input, session) in calls {
        let payload = json!({
            "hook_event_name": "PreToolUse", "permission_mode": "default", "session_id": session, "cwd": fixture.project,
            "tool_use_id": "1", "tool_name": tool, "tool_input": input,
        });
        let reply = fixture
            .pinfold_reading(&["hook", "claude"], payload.to_string().as_bytes())
            .json();
        assert_eq!(reply["hookSpecificOutput"]["permissionDecision"], "allow");
        let payload = fixture.write("payload.json", &payload.to_string());
        let call = |mut command: Command| {
            time(
                command
                    .args(["hook", "claude"])
                    .stdin(File::open(&payload).unwrap()),
            )
        };
        let [bare, ours] = medians(500, |index| {
            call(if index == 0 {
                fixture.program("/bin/true")
            } else {
                fixture.command(&[])
            })
        });
        row(&format!("Hook, {name}"), ours, ("`/bin/true`", bare), 2.5);
        largest = largest.max(with_peak(&fixture, call).1);
    }
    memory_row("Memory of a hook call", largest, 6.0);
}
