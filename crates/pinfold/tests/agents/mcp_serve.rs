//! `mcp serve`.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::connection::{Connection, with_the_sdk};
use crate::fixture::session::eventually;
use crate::fixture::{Fixture, SECRET, with_sandbox};

fn connect(fixture: &Fixture) -> Connection {
    Connection::open(fixture, &["mcp", "serve"], true)
}

/// Answers `/to/ADDRESS` with a redirect, and anything else with its own path.
fn web_server() -> u16 {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut client in server.incoming().flatten() {
            let head: Vec<String> = BufReader::new(&client)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let path = head[0].split(' ').nth(1).unwrap();
            let start = path.strip_prefix("/to").map_or("200 OK".into(), |next| {
                format!("302 Found\r\nLocation: {next}")
            });
            write!(
                client,
                "HTTP/1.1 {start}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{path}",
                path.len()
            )
            .unwrap();
        }
    });
    port
}

#[test]
fn every_tool_works_under_the_official_client() {
    with_sandbox(|fixture| {
        fixture.policy("[filesystem]\ndeny = ['**/.env']");
        let calls = json!([
            ["create_directory", {"path": "a/b"}],
            ["write_file", {"path": "a/c/d.txt", "content": "one\r\ndummy two\r\n"}],
            ["edit_file", {"path": "a/c/d.txt", "old_string": "one\ndummy", "new_string": "1\ndummy"}],
            ["read_file", {"path": "a/c/d.txt"}],
            ["list_directory", {"path": "a"}],
            ["glob_files", {"pattern": "a*/**"}],
            ["grep_files", {"pattern": "dummy t", "glob": "{*.txt,.env}"}],
            ["run_command", {"command": "ls; echo $PINFOLD_SANDBOX >&2; exit 3", "cwd": "a"}],
            ["fetch_url", {"url": format!("http://127.0.0.1:{}/page", web_server())}],
            ["read_file", {"path": "../outside/notes.txt"}],
            ["read_file", {"path": "link_env"}],
        ]);
        let Some(results) = with_the_sdk(fixture, &["mcp", "serve"], &calls) else {
            return;
        };
        assert!(
            results[..3].iter().all(Result::is_ok) && results[10].is_err(),
            "{results:#?}"
        );
        let expected = [
            Ok("1\r\ndummy two\r\n"),
            Ok("b/\nc/"),
            Ok("a/c/d.txt\n[1 matches withheld by the policy]"),
            Ok("a/c/d.txt:2:dummy two\n[2 files withheld by the policy]"),
            Err("b\nc\nnamespaces\n\n[Exit status 3]"),
            Ok("/page"),
            Ok("outside\n"),
        ];
        assert_eq!(
            results[3..10],
            expected.map(|each| each.map(String::from).map_err(String::from))
        );
        assert_eq!(fixture.sessions().len(), 0);
        assert_eq!(
            fixture.pinfold(&["changes", "--json"]).ok().lines().count(),
            3
        );
        fixture.pinfold(&["undo", "--since", "1h"]).ok();
        assert!(!fixture.project.join("a").exists());
    });
}

#[test]
fn what_is_declined_denied_or_malformed_changes_nothing() {
    let fixture = Fixture::new();
    fixture.policy("rules = ['!Write(./made)']");
    fixture.host("mkfifo pipe");
    let mut client = connect(&fixture);
    for path in [
        "../outside/new.txt",
        "dangling",
        "made/file",
        ".git/hooks/pre-commit",
        "pipe",
        "folder/",
    ] {
        assert!(
            client
                .call("write_file", json!({"path": path, "content": "x"}))
                .is_err(),
            "{path}"
        );
    }
    assert_eq!(client.asked.len(), 3);
    assert!(
        client
            .call("write_file", json!({"path": "README.md"}))
            .unwrap_err()
            .contains("content")
    );
    assert!(
        client
            .call(
                "edit_file",
                json!({"path": "README.md", "old_string": "l", "new_string": "x"})
            )
            .unwrap_err()
            .contains("2 times")
    );
    assert!(
        client.call("read_file", json!({"path": "pipe"})).is_err()
            && client
                .call("glob_files", json!({"pattern": "../*"}))
                .is_err()
    );
    assert_eq!(
        client
            .call("read_file", json!({"path": "README.md"}))
            .unwrap(),
        "hello\n"
    );
    assert!(fixture.read("outside/new.txt").is_none() && !fixture.project.join("made").exists());
}

#[test]
fn a_link_that_is_swapped_in_gains_nothing() {
    let fixture = Fixture::new();
    fixture.write("project/swap/id_ed25519", "public");
    fixture.host("ln -s ../.ssh other");
    let (mut client, is_done, mut read) = (connect(&fixture), AtomicBool::new(false), 0);
    let (one, other) = (fixture.project.join("swap"), fixture.project.join("other"));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                rustix::fs::renameat_with(
                    rustix::fs::CWD,
                    &one,
                    rustix::fs::CWD,
                    &other,
                    rustix::fs::RenameFlags::EXCHANGE,
                )
                .unwrap();
            }
        });
        for _ in 0..300 {
            let _ = client.call(
                "write_file",
                json!({"path": "swap/planted", "content": "x"}),
            );
            let text = client
                .call("read_file", json!({"path": "swap/id_ed25519"}))
                .unwrap_or_default();
            read += if text.contains(SECRET) {
                1000
            } else {
                usize::from(text == "public")
            };
        }
        is_done.store(true, Ordering::Relaxed);
    });
    assert!(
        (1..1000).contains(&read) && fixture.read(".ssh/planted").is_none(),
        "{read}"
    );
}

#[test]
fn every_redirect_is_judged_and_a_private_address_needs_its_own_rule() {
    let (fixture, port) = (Fixture::new(), web_server());
    let mut client = connect(&fixture);
    let mut fetch = |path: &str| {
        client.call(
            "fetch_url",
            json!({"url": format!("http://127.0.0.1:{port}{path}")}),
        )
    };
    fixture.policy("profile = 'open'");
    assert!(fetch("/page").unwrap_err().contains("private network"));
    fixture.policy(&format!(
        "rules = ['Url(http://127.0.0.1:{port}/**)', '!Url(http://127.0.0.1:{port}/closed)']"
    ));
    assert_eq!(fetch("/to/to/page").unwrap(), "/page");
    assert!(fetch("/to/closed").unwrap_err().contains("denies"));
    assert!(
        fetch(&format!("/to//localhost:{port}/page"))
            .unwrap_err()
            .contains("declined")
    );
    assert!(fetch(&"/to".repeat(7)).unwrap_err().contains("redirects"));
}

#[test]
fn a_command_is_bounded_and_a_block_can_be_lifted_by_the_person() {
    with_sandbox(|fixture| {
        let mut client = connect(fixture);
        assert!(
            client
                .call("run_command", json!({"command": "seq 1000000"}))
                .unwrap()
                .contains("bytes left out")
        );
        assert!(
            client
                .call("run_command", json!({"command": "sleep 987", "timeout": 1}))
                .unwrap_err()
                .contains("1 seconds")
        );
        eventually("the command ends", || {
            client
                .call("run_command", json!({"command": "pgrep -x sleep"}))
                .is_err()
        });

        let line = "python3 -c \"open('../outside/made', 'w')\"";
        assert!(
            client
                .call("run_command", json!({"command": line}))
                .unwrap_err()
                .contains("expects_sandbox_block")
        );
        client.answer = json!({"action": "accept"});
        client
            .call(
                "run_command",
                json!({"command": line, "expects_sandbox_block": true}),
            )
            .unwrap();
        assert!(
            client.asked[0].contains("widened only by") && fixture.read("outside/made").is_some()
        );
    });
}

#[test]
fn a_search_finds_text_as_people_save_it() {
    let fixture = Fixture::new();
    fixture.write("project/out/menu", "\u{feff}café\r\nTea_2\r\n");
    let mut client = connect(&fixture);
    for (pattern, ignore_case, found) in [
        ("^caf[éè]$", false, "1:café"),
        ("^caf.$", false, "1:café"),
        (r"\btea\w\d", true, "2:Tea_2"),
        (r"a_2\b", false, "2:Tea_2"),
    ] {
        let lines = client.call(
            "grep_files",
            json!({"pattern": pattern, "ignore_case": ignore_case, "path": "out"}),
        );
        assert_eq!(lines, Ok(format!("out/menu:{found}")), "{pattern}");
    }
}

#[test]
fn a_closed_form_is_no_answer_and_any_other_is_recorded_as_the_clients() {
    let fixture = Fixture::new();
    let mut client = connect(&fixture);
    for (action, answers) in [("cancel", 0), ("decline", 1)] {
        client.answer = json!({"action": action});
        let refused = client
            .call("read_file", json!({"path": "../outside/notes.txt"}))
            .unwrap_err();
        assert!(
            refused.contains("notes.txt is not") && refused.contains("pinfold approve"),
            "{refused}"
        );
        assert_eq!(
            fixture
                .pinfold(&["log", "--json", "--event", "answer"])
                .ok()
                .lines()
                .count(),
            answers
        );
    }
    client.answer = json!({"action": "accept"});
    client
        .call("read_file", json!({"path": "../outside/notes.txt"}))
        .unwrap();
    let log = fixture.pinfold(&["log", "--json"]).ok();
    assert!(
        log.matches(r#""decider":"client""#).count() == 2 && !log.contains("person"),
        "{log}"
    );
}
