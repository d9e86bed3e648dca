//! What the page's requests do.

use serde_json::{Value, json};

use crate::fixture::Fixture;
use crate::history::OWN;
use crate::page::Page;

#[test]
fn a_mistake_gets_the_command_lines_message_and_changes_nothing() {
    let fixture = Fixture::new();
    let (file, page) = (fixture.policy("# old"), Page::open(&fixture, &[]));
    for text in [
        "version = 1\nrules = ['Raed(x)']",
        "version = 1\ndenny = 1",
        "version = 1\nrules = 3",
    ] {
        let (status, refusal) = page.post(
            "change",
            &page.edit(json!({"edit": "replace", "text": text})),
        );
        let bad = fixture.write("bad.toml", text);
        let said = fixture
            .pinfold(&["policy", "set", bad.to_str().unwrap()])
            .err;
        let expected = said.replace(bad.to_str().unwrap(), file.to_str().unwrap());
        assert_eq!(
            format!("pinfold: {}\n", refusal["error"].as_str().unwrap()),
            expected
        );
        assert_eq!((status, &refusal["line"]), (400, &json!(2)));
    }
    for (edit, key, value) in [
        ("add", "rules", "Raed(x)"),
        ("add", "network.publish", "70000"),
        ("add", "version", "1"),
        ("set", "shell.mode", "guarded-yolo"),
        ("set", "version.x", "true"),
        ("remove", "rules", "Tool(x)"),
    ] {
        assert_eq!(
            page.post(
                "change",
                &page.edit(json!({"edit": edit, "key": key, "value": value}))
            )
            .0,
            400,
            "{key}"
        );
    }
    assert_eq!(fixture.read(OWN).unwrap(), "version = 1\n# old\n");
}

#[test]
fn the_form_changes_one_thing_and_keeps_the_rest_of_the_file() {
    let fixture = Fixture::new();
    let old = "\u{feff}version = 1\r\nrules = [\r\n  # first\r\n  'Tool(a)', # on a\r\n  'Tool(b)', # on b\r\n]\r\n\
               [shell]\r\nmode = 'auto' # mine\r\n";
    fixture.write(OWN, old);
    let page = Page::open(&fixture, &[]);
    for (edit, key, value) in [
        ("remove", "rules", "Tool(a)"),
        ("set", "shell.mode", "ask"),
        ("add", "network.publish", " 3000 "),
        ("add", "network.publish", "3001"),
        ("remove", "network.publish", "3000"),
    ] {
        page.ask(
            "change",
            &page.edit(json!({"edit": edit, "key": key, "value": value})),
        );
    }
    let kept = old
        .replace("  'Tool(a)', # on a\r\n", "")
        .replace("'auto'", "\"ask\"");
    assert_eq!(
        fixture.read(OWN).unwrap(),
        format!("{kept}\r\n[network]\r\npublish = [\r\n    3001,\r\n]\r\n")
    );
}

#[test]
fn every_entry_that_the_form_shows_can_be_removed() {
    let fixture = Fixture::new();
    fixture.policy(
        "rules = [' !read( ./a ) ']\nfilesystem = {read_write = ['~/x/'], read_only = ['./v'], deny = ['**/*.pem']}\n\
         network = {allow = ['Docs.Test', '@npm'], deny = ['a.test'], publish = [3000], unix_sockets = ['/run/x']}\n\
         shell.trusted = ['tool']\n[environment]\npass = ['A']\nremove = ['B*']",
    );
    let page = Page::open(&fixture, &[]);
    let entries = || {
        page.ask("policy", &json!({}))["effective"]["entries"]
            .as_array()
            .unwrap()
            .clone()
    };
    assert_eq!(entries().len(), 12);
    for entry in entries() {
        page.ask(
            "change",
            &page.edit(json!({"edit": "remove", "key": entry["key"], "value": entry["text"]})),
        );
    }
    assert_eq!(entries(), Vec::<Value>::new());
}

#[test]
fn a_save_cannot_undo_a_change_that_the_page_has_not_seen() {
    let fixture = Fixture::new();
    let page = Page::open(&fixture, &[]);
    let stale = page.edit(json!({"edit": "replace", "text": "version = 1\n"}));
    fixture.pinfold(&["policy", "deny", "Read(**/.env)"]).ok();
    assert_eq!(page.post("change", &stale).0, 409);
    assert_eq!(fixture.attempt_read("project/.env"), "deny");
    page.ask("change", &page.edit(stale));
    assert_eq!(fixture.attempt_read("project/.env"), "allow");
}

#[test]
fn a_broken_policy_can_be_mended_and_a_managed_one_not_undone() {
    let fixture = Fixture::new();
    fixture.policy("denny = 1");
    fixture.write("managed.toml", "version = 1\nrules = ['!Read(./src/**)']\n");
    let page = Page::open(&fixture, &["--managed", "../managed.toml"]);
    let trial = |path| json!({"kind": "read", "subject": path});
    assert!(
        page.ask("policy", &json!({}))["error"]
            .as_str()
            .unwrap()
            .contains("denny")
    );
    assert_eq!(page.post("try", &trial("README.md")).0, 400);
    page.ask(
        "change",
        &page.edit(json!({"edit": "replace", "text": "version = 1\nprofile = 'open'"})),
    );
    for (path, verdict) in [("README.md", "allow"), ("src/main.rs", "deny")] {
        let checked = fixture
            .pinfold(&[
                "check",
                "read",
                path,
                "--json",
                "--managed",
                "../managed.toml",
            ])
            .json();
        let tried = page.ask("try", &trial(path));
        assert_eq!([&tried["verdict"], &checked["verdict"]], [verdict; 2]);
    }
    assert_eq!(fixture.pinfold(&["log"]).ok(), "");
}

#[test]
fn an_answer_is_for_the_call_that_was_shown_once() {
    let fixture = Fixture::new();
    let page = Page::open(&fixture, &[]);
    fixture.attempt_read(".ssh/id_ed25519");
    let seal = page.ask("approvals", &json!({}))[0]["seal"].take();
    let answer = |seal: &Value, answer| {
        page.post("answer", &json!({"seal": seal, "answer": answer}))
            .0
    };
    assert_eq!(
        [
            answer(&json!(""), "once"),
            answer(&seal, "always"),
            answer(&seal, "session")
        ],
        [400; 3]
    );
    assert_eq!([answer(&seal, "once"), answer(&seal, "once")], [200, 400]);
    assert_eq!(
        [(); 2].map(|()| fixture.attempt_read(".ssh/id_ed25519")),
        ["allow", "ask"]
    );
}

#[test]
fn the_feed_goes_on_where_it_left_off() {
    let fixture = Fixture::new();
    let page = Page::open(&fixture, &[]);
    let mut position = Value::Null;
    for count in [0, 2, 0, 1] {
        (0..count).for_each(|_| drop(fixture.attempt_read("project/README.md")));
        fixture.attempt_in("project-two", "Read", json!({"file_path": "notes.txt"}));
        let mut feed = page.ask(
            "records",
            &json!({"filter": {}, "here": true, "position": position}),
        );
        assert_eq!(feed["rows"].as_array().unwrap().len(), count);
        position = feed["position"].take();
    }
}

#[test]
fn an_export_holds_no_formula() {
    let fixture = Fixture::new();
    let page = Page::open(&fixture, &[]);
    for line in ["=1+1", " @SUM(1)", "-2", "a;+3", "b\n=4", "c\",=5"] {
        fixture.attempt_line(line);
    }
    let (_, csv) = page.exchange(&page.request("export", &json!({"filter": {}, "csv": true})));
    for cell in [
        r#","'=1+1","#,
        r#"'@SUM(1)","#,
        r#","'-2","#,
        r#","a;'+3","#,
        r#","b\n=4","#,
        r#","c"",=5","#,
    ] {
        assert!(csv.replace("' @", "'@").contains(cell), "{cell}: {csv}");
    }
    let (_, lines) = page.exchange(&page.request("export", &json!({"filter": {}})));
    assert!(lines.contains(&fixture.pinfold(&["log", "--json"]).ok()));
}
