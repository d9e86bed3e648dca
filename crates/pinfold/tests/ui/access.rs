//! Who gets an answer.

use serde_json::json;

use crate::fixture::{Fixture, has_namespaces, lacks, said, with_sandbox};
use crate::history::OWN;
use crate::page::Page;

#[test]
fn a_change_needs_this_runs_token_host_and_origin() {
    let fixture = Fixture::new();
    let (page, other) = (Page::open(&fixture, &[]), Page::open(&fixture, &[]));
    let good = page.request(
        "change",
        &page.edit(json!({"edit": "add", "key": "rules", "value": "Tool(x)"})),
    );
    let (host, origin) = (
        format!("Host: 127.0.0.1:{}", page.port),
        format!("Origin: http://127.0.0.1:{}", page.port),
    );
    for (part, replacement, status) in [
        (&*page.token, &*other.token, 401),
        (&page.token, &page.token[..63], 401),
        ("X-Pinfold-Token", "Cookie", 401),
        ("127.0.0.1", "rebound.test", 403),
        (&host, &format!("{host}.rebound.test"), 403),
        (&host, &format!("{host}\r\nHost: rebound.test"), 403),
        ("Host:", "Ghost:", 403),
        (
            &origin,
            &format!("Origin: http://127.0.0.1:{}", other.port),
            403,
        ),
        (&origin, "Origin: null", 403),
        ("POST", "GET", 405),
        ("POST", "OPTIONS", 405),
    ] {
        let (got, response) = page.exchange(&good.replace(part, replacement));
        assert_eq!(got, status, "{replacement}");
        assert!(
            !response.to_lowercase().contains("access-control"),
            "{response}"
        );
    }
    assert_eq!(fixture.read(OWN), None);
    assert_eq!(page.exchange(&good).0, 200);
    assert!(fixture.read(OWN).unwrap().contains("Tool(x)"));
}

#[test]
fn without_the_token_there_are_only_the_pages_own_files() {
    let fixture = Fixture::new();
    let page = Page::open(&fixture, &[]);
    let get = |path: &str| {
        page.exchange(&format!(
            "GET {path} HTTP/1.1\r\nHost: localhost:{}\r\n\r\n",
            page.port
        ))
    };
    let (status, response) = get("/");
    assert!(
        status == 200
            && response.contains("frame-ancestors 'none'")
            && !response.contains(&page.token)
    );
    assert_eq!(
        ["/../project/README.md", "/api/policy", "/api/export"].map(|path| get(path).0),
        [404, 401, 401]
    );
    assert_eq!(
        fixture.host(&format!("grep -rl {} .. || true", page.token)),
        ""
    );
}

#[test]
fn it_listens_on_the_loopback_alone() {
    let fixture = Fixture::new();
    let page = Page::open(&fixture, &[]);
    let sockets = std::fs::read_to_string("/proc/net/tcp").unwrap();
    assert!(
        sockets.contains(&format!("0100007F:{:04X} 00000000:0000 0A", page.port)),
        "{sockets}"
    );
    let second = fixture.pinfold(&["ui", "--port", &page.port.to_string()]);
    assert!(
        second.status == 2 && second.err.contains("cannot listen"),
        "{second:?}"
    );
}

#[test]
fn a_confined_command_cannot_reach_it_or_start_one() {
    if lacks(&["curl"]) {
        return;
    }
    with_sandbox(|fixture| {
        let page = Page::open(fixture, &[]);
        let url = format!("http://127.0.0.1:{}/api/policy", page.port);
        let with_token = format!(
            "curl -sf -d '{{}}' -H 'X-Pinfold-Token: {}' {url}",
            page.token
        );
        assert!(fixture.host(&with_token).contains("revision"));
        for policy in ["", "[network]\nallow = ['*']"] {
            fixture.policy(policy);
            assert_eq!(fixture.confined(&with_token).status, 7);
            for lack in ["namespaces", "gate", "namespaces,gate"]
                .into_iter()
                .filter(|_| has_namespaces())
            {
                let ran = said(fixture.lacking(lack, &fixture.binary).args([
                    "run",
                    "sh",
                    "-c",
                    &with_token,
                ]));
                assert_eq!(ran.status, 7, "{lack}: {ran:?}");
            }
        }
        // A policy that opens the host's loopback still gives no token.
        fixture.policy("[network]\nallow = ['localhost:*']");
        assert!(
            fixture
                .confined(&format!("curl -si -d '{{}}' {url}"))
                .ok()
                .starts_with("HTTP/1.1 401")
        );
        fixture.host(&format!("cp '{}' build/pinfold", fixture.binary.display()));
        assert!(
            fixture
                .confined("build/pinfold ui")
                .err
                .contains("your own terminal")
        );
    });
}

#[test]
fn bad_and_idle_requests_do_not_shut_the_person_out() {
    let fixture = Fixture::new();
    let page = Page::open(&fixture, &[]);
    let _idle: Vec<_> = (0..100).map(|_| page.connect()).collect();
    let good = page.request("policy", &json!({}));
    for (request, status) in [
        ("\0\0\r\n\r\n".into(), 400),
        (good.replace("Origin", &"x".repeat(40_000)), 431),
        (good.replace("Length: 2", "Length: 3000000"), 413),
        (good.replace("Length: 2", "Length: -1"), 411),
        (good.replace("/policy", "/try"), 400),
        (good.replace("/policy", "/other"), 404),
        (good, 200),
    ] {
        assert_eq!(page.exchange(&request).0, status);
    }
}
