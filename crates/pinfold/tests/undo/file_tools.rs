//! The steps of file tools, which no gate sees.

use serde_json::{Value, json};

use crate::fixture::Fixture;
use crate::tree::assert_same;

fn hook(fixture: &Fixture, client: &str, event: &str, tool: &str, input: Value) -> String {
    let payload = json!({"hook_event_name": event, "session_id": "s", "cwd": fixture.project, "permission_mode": "default", "tool_name": tool, "tool_input": input});
    fixture
        .pinfold_reading(&["hook", client], payload.to_string().as_bytes())
        .ok()
}

fn write(fixture: &Fixture, event: &str, name: &str) -> String {
    hook(
        fixture,
        "claude",
        event,
        "Write",
        json!({"file_path": fixture.project.join(name), "content": "new"}),
    )
}

#[test]
fn writes_notebook_edits_and_patches_are_steps_of_their_session() {
    let fixture = &Fixture::new();
    fixture.write("project/notes.ipynb", "{}");
    let before = fixture.tree();
    write(fixture, "PreToolUse", "a/b/new.txt");
    fixture.write("project/a/b/new.txt", "new");
    hook(
        fixture,
        "claude",
        "PreToolUse",
        "NotebookEdit",
        json!({"notebook_path": fixture.project.join("notes.ipynb"), "new_source": "x"}),
    );
    fixture.write("project/notes.ipynb", "{\"cells\": []}");
    let patch = "*** Begin Patch\n*** Delete File: link_env\n*** Update File: src/main.rs\n*** Move to: src/lib.rs\n@@\n+x\n*** End Patch\n";
    hook(
        fixture,
        "codex",
        "PreToolUse",
        "apply_patch",
        json!({"command": patch}),
    );
    fixture.host("rm link_env src/main.rs; echo x > src/lib.rs");

    let steps = fixture.steps();
    let changes: Vec<Vec<String>> = steps.iter().map(|step| fixture.changes_of(step)).collect();
    assert_eq!(
        changes[0],
        ["created a", "created a/b", "created a/b/new.txt"]
    );
    assert_eq!(changes[1], ["modified notes.ipynb"]);
    assert_eq!(
        changes[2],
        [
            "deleted link_env",
            "created src/lib.rs",
            "deleted src/main.rs"
        ]
    );
    assert_eq!(
        steps.iter().map(|step| &step["record"]).collect::<Vec<_>>(),
        [1, 2, 3]
    );
    fixture.pinfold(&["undo", "--session", "s"]).ok();
    assert_same(&before, &fixture.tree(), "undone");
}

#[test]
fn a_call_that_the_client_asks_about_is_saved_and_one_that_never_ran_is_no_step() {
    let fixture = &Fixture::new();
    write(fixture, "PreToolUse", "README.md");
    assert!(write(fixture, "PreToolUse", "../outside/notes.txt").contains("\"ask\""));
    assert!(fixture.steps().is_empty());
    fixture.write("outside/notes.txt", "new");
    fixture.pinfold(&["undo"]).ok();
    assert_eq!(fixture.read("outside/notes.txt").unwrap(), "outside\n");
}

#[test]
fn an_edit_by_the_person_after_a_tool_is_not_taken_for_the_tools() {
    let fixture = &Fixture::new();
    write(fixture, "PreToolUse", "README.md");
    fixture.write("project/README.md", "new");
    write(fixture, "PostToolUse", "README.md");
    fixture.write("project/README.md", "mine");
    fixture
        .pinfold(&["undo"])
        .fails(1, "README.md: it has changed since");

    // With no event after the call, only the time can tell.
    write(fixture, "PreToolUse", ".env");
    fixture.host("echo mine > .env; touch -d '1 minute' .env");
    fixture
        .pinfold(&["undo"])
        .fails(1, ".env: it may have changed since");
    fixture.pinfold(&["undo", "--force"]).ok();
    assert_eq!(fixture.host("cat .env README.md"), "dummy-secret-valuemine");
}

#[test]
fn a_tool_that_failed_does_not_claim_what_a_later_step_changed() {
    let fixture = &Fixture::new();
    write(fixture, "PreToolUse", "README.md");
    write(fixture, "PreToolUse", "README.md");
    fixture.write("project/README.md", "new");
    assert_eq!(
        fixture
            .steps()
            .iter()
            .map(|step| &step["step"])
            .collect::<Vec<_>>(),
        [2]
    );
}
