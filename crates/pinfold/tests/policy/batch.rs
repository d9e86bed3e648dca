//! `pinfold check`: its exit status, and batches.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::sync::mpsc;
use std::time::Duration;

use serde_json::{Value, json};

use crate::fixture::Fixture;
use crate::table::{call, names};

#[test]
fn the_exit_status_is_the_verdict() {
    let fixture = Fixture::new();
    let file = fixture.policy(
        "rules = ['!Read(**/.env)', '!Shell(git push)', 'Url(https://a.test/)', '?Mcp(db)']",
    );
    for (kind, subject, verdict, status) in [
        ("read", "README.md", "allow", 0),
        ("edit", ".env", "deny", 1),
        ("write", "../outside/a", "ask", 3),
        ("shell", "git push", "deny", 1),
        ("url", "https://a.test", "allow", 0),
        ("mcp", "db/query", "ask", 3),
        ("mcp", "db", "deny", 1),
        ("tool", "think", "allow", 0),
    ] {
        let (plain, json) = (
            fixture.pinfold(&["check", kind, subject]),
            fixture.pinfold(&["check", kind, subject, "--json"]),
        );
        assert_eq!((plain.status, json.status), (status, status), "{plain:#?}");
        assert!(
            plain.out.starts_with(verdict) && json.json()["verdict"] == verdict,
            "{plain:#?}"
        );
    }
    names(
        &fixture.pinfold(&["check", "read", ".env"]).out,
        &["!Read(**/.env)", "policy.toml:2"],
    );
    assert_eq!(
        fixture.decide(&[call("read", ".env")], &[])[0]["source"],
        json!(file)
    );
}

#[test]
fn bad_usage_is_status_two() {
    let fixture = Fixture::new();
    for words in [
        "",
        "read",
        "look a",
        "--batch read a",
        "read a --profile x",
        "read a --mode x",
        "read a --project x",
    ] {
        let said = fixture.pinfold(
            &["check"]
                .into_iter()
                .chain(words.split_whitespace())
                .collect::<Vec<_>>(),
        );
        assert_eq!((said.status, said.out.as_str()), (2, ""), "{words}");
    }
    fixture
        .pinfold(&[
            "check",
            "read",
            "a",
            "--profile",
            "standard",
            "--mode",
            "ask",
            "--project",
            ".",
        ])
        .ok();
}

#[test]
fn a_bad_line_is_a_deny_and_the_next_is_still_answered() {
    let fixture = Fixture::new();
    let sound = call("read", "README.md").to_string();
    let writing = |size| {
        json!({"tool": "write_file", "input": {"path": "a", "content": "x".repeat(size)}})
            .to_string()
    };
    let (oversize, nested) = (
        writing(17 << 20),
        format!(r#"{{"tool": "think", "input": {}"#, "[".repeat(100_000)),
    );
    let bad: [&[u8]; 12] = [
        b"",
        b" \r",
        b"nonsense",
        b"{",
        b"{}",
        b"[null, \"think\"]",
        b"{\"tool\": 7}",
        b"{\"tool\": \"\"}",
        b"{\"tool\": \"think\"} {}",
        b"{\"tool\": \"read_file\", \"input\": {\"path\": \"caf\xe9\"}}",
        oversize.as_bytes(),
        nested.as_bytes(),
    ];
    let mut input = format!("\u{feff}{sound}\r\n").into_bytes();
    bad.iter()
        .for_each(|line| input.extend([line, &b"\n"[..], sound.as_bytes(), b"\n"].concat()));
    input.extend(writing(1 << 20).bytes());
    let output = fixture.pinfold_reading(&["check", "--batch"], &input).ok();
    let outcome = |line| {
        let decision: Value = serde_json::from_str(line).unwrap();
        format!(
            "{} {}",
            decision["verdict"].as_str().unwrap(),
            decision["code"].as_str().unwrap()
        )
    };
    let expected = [
        vec!["allow ALLOW"],
        ["deny INVALID_CALL", "allow ALLOW"].repeat(bad.len()),
        vec!["allow ALLOW"],
    ];
    assert_eq!(
        output.lines().map(outcome).collect::<Vec<_>>(),
        expected.concat()
    );
}

#[test]
fn each_line_is_answered_before_the_next_is_sent() {
    let fixture = Fixture::new();
    let mut child = fixture
        .command(&["check", "--batch"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut input, output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    let (sender, answers) = mpsc::channel();
    std::thread::spawn(move || {
        BufReader::new(output)
            .lines()
            .try_for_each(|line| sender.send(line.unwrap()))
    });
    // The second piece ends in the middle of a call.
    for (piece, verdict) in [
        ("{\"tool\": \"think\"}\n", "allow"),
        ("bad\n{\"tool\": ", "deny"),
        ("\"new\"}\n", "ask"),
    ] {
        input.write_all(piece.as_bytes()).unwrap();
        let answer = answers
            .recv_timeout(Duration::from_secs(120))
            .expect("the batch holds its answer back");
        assert_eq!(
            serde_json::from_str::<Value>(&answer).unwrap()["verdict"],
            verdict
        );
    }
    drop(input);
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_calls_folder_moves_its_paths_and_not_the_project() {
    let fixture = Fixture::new();
    let from =
        |cwd: Value| json!({"tool": "read_file", "input": {"path": "notes.txt"}, "cwd": cwd});
    let calls = [
        from(json!("src")),
        from(json!("~/outside")),
        from(json!(fixture.home.join("outside"))),
    ];
    let verdicts: Vec<Value> = fixture
        .decide(&calls, &[])
        .iter()
        .map(|it| it["verdict"].clone())
        .collect();
    assert_eq!(verdicts, ["allow", "ask", "ask"]);
}
