//! A call of 16 MB takes at most 64 MB, whatever its shape.

use crate::fixture::{Fixture, lacks, lacks_sandbox, said};

const SIZE: usize = 16_000_000;

/// Each way in: its arguments, and a call with `INPUT` in place of the input.
const CHECK: (&str, &str) = ("check --batch", r#"{"tool":"write_file","input":INPUT}"#);
const HOOK: (&str, &str) = (
    "hook claude",
    r#"{"hook_event_name":"PreToolUse","permission_mode":"default","tool_name":"Write","tool_input":INPUT}"#,
);
const MESSAGE: &str =
    r#"{"id":1,"method":"tools/call","params":{"name":"write_file","arguments":INPUT}}"#;
const SERVE: (&str, &str) = ("mcp serve", MESSAGE);
const WRAP: (&str, &str) = ("mcp wrap demo -- python3 peak_memory.py", MESSAGE);

/// What a release build takes for a small call. A debug build takes more, for its larger code.
const RELEASE_BASE: usize = 10 << 20;

/// The peak memory in bytes, and the start of the answer.
fn measure(fixture: &Fixture, (arguments, call): (&str, &str), input: &str) -> (usize, String) {
    let script = fixture.write(
        "project/peak_memory.py",
        include_str!("driver/peak_memory.py"),
    );
    let file = fixture.write("call.json", &(call.replace("INPUT", input) + "\n"));
    let mut measured = fixture.program("python3");
    measured
        .args([&script, &file, &fixture.binary])
        .args(arguments.split(' '));
    let output = said(&mut measured).ok();
    let (peak, answer) = output.split_once(' ').unwrap();
    (peak.parse::<usize>().unwrap() * 1024, answer.to_owned())
}

#[track_caller]
fn expect(fixture: &Fixture, way: (&str, &str), input: &str, expected: &str) {
    let (base, _) = measure(fixture, way, r#"{"path":"small","content":""}"#);
    let (peak, answer) = measure(fixture, way, input);
    assert!(answer.contains(expected), "{}: {answer}", way.0);
    assert!(
        peak + RELEASE_BASE <= base + 4 * SIZE,
        "{}: from {base} to {peak} bytes",
        way.0
    );
}

#[test]
fn a_long_text_is_judged_and_written() {
    if lacks_sandbox() {
        return;
    }
    let fixture = Fixture::new();
    let text = format!("{}\\n", "x".repeat(998)).repeat(SIZE / 1000);
    let [inside, outside] =
        ["new", "../outside/new"].map(|path| format!(r#"{{"path":"{path}","content":"{text}"}}"#));
    expect(&fixture, CHECK, &inside, "allow");
    expect(&fixture, HOOK, &outside, "\"ask\"");
    expect(&fixture, SERVE, &inside, "Wrote 15984000 bytes");
    fixture.policy("rules = ['Mcp(demo)']");
    expect(&fixture, WRAP, &inside, "served");
}

#[test]
fn too_many_values_are_refused_and_many_are_not() {
    if lacks_sandbox() {
        return;
    }
    let fixture = Fixture::new();
    fixture.policy("rules = ['Mcp(demo)']");
    let input = |count| {
        format!(
            r#"{{"path":"new","content":"","rows":[{}0]}}"#,
            r#"{"a":0},"#.repeat(count)
        )
    };
    for (way, answer) in [
        (CHECK, "allow"),
        (HOOK, "allow"),
        (SERVE, "Wrote"),
        (WRAP, "served"),
    ] {
        expect(&fixture, way, &input(12_000), answer);
        expect(&fixture, way, &input(SIZE / 8), "more than 10000 values");
    }
    expect(&fixture, SERVE, &input(20_000), r#""id":1"#);
    let after = format!(
        r#"{{"hook_event_name":"PostToolUse","tool_response":{}}}"#,
        input(20_000)
    );
    fixture
        .pinfold_reading(&["hook", "claude"], after.as_bytes())
        .ok();
}

#[test]
fn a_long_path_or_name_is_refused() {
    if lacks(&["python3"]) {
        return;
    }
    let (fixture, long) = (Fixture::new(), "x".repeat(SIZE));
    expect(
        &fixture,
        HOOK,
        &format!(r#"{{"path":"{long}"}}"#),
        "4,096 bytes",
    );
    expect(
        &fixture,
        ("hook claude", r#"{"tool_name":"INPUT"}"#),
        &long,
        "64 KiB",
    );
}
