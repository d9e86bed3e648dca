//! Questions, approvals and tickets that the release left.

use serde_json::{Value, json};

use crate::fixture::lacks;
use crate::home::{Home, STORED, with_home};

fn calls(state: &str) -> impl Iterator<Item = (&'static String, &'static Value)> {
    STORED[state].as_object().unwrap().iter()
}

fn id(call: &Value) -> &str {
    call["id"].as_str().unwrap()
}

fn ticket(kind: &str) -> &'static str {
    STORED["tickets"][kind].as_str().unwrap()
}

fn waiting(home: &Home, call: &Value) -> Option<Value> {
    let all = home.pinfold(&["approve", "--json"]).json();
    all.as_array()
        .unwrap()
        .iter()
        .find(|question| question["id"] == call["id"])
        .cloned()
}

#[track_caller]
fn assert_passes_once(home: &Home, name: &str, call: &Value) {
    assert_eq!(
        [home.send(call).verdict, home.send(call).verdict],
        ["allow", "deny"],
        "{name}"
    );
}

#[track_caller]
fn assert_is_widened_once(home: &Home, call: &Value) {
    assert_eq!(home.bash(&home.send(call).command).ok(), "wröte\n");
    home.bash("rm ../outside/*-é").ok();
    home.bash(&home.send(call).command)
        .fails(1, "pinfold approve");
}

#[test]
fn a_waiting_call_is_listed_and_goes_through_once_approved() {
    with_home(|home| {
        for (name, call) in calls("waiting") {
            let question = waiting(home, call).unwrap_or_else(|| panic!("{name} is not listed"));
            assert_eq!(
                [&question["via"], &question["project"]],
                [&call["client"], &json!("/home/user/project")]
            );
            if let Some(line) = call["payload"]["tool_input"].get("command") {
                assert_eq!(&question["subject"], line);
            }
            home.pinfold(&["approve", id(call)]).ok();
            assert_eq!(waiting(home, call), None, "{name}");
            assert_passes_once(home, name, call);
        }
    });
}

#[test]
fn a_waiting_call_is_not_an_approved_one() {
    with_home(|home| {
        for (name, call) in calls("waiting") {
            assert_eq!(home.send(call).verdict, "deny", "{name}");
        }
    });
}

#[test]
fn a_waiting_call_shows_the_paths_and_hosts_that_it_needs() {
    with_home(|home| {
        let question = waiting(home, &STORED["waiting"]["paths and hosts"]).unwrap();
        for part in [
            "/home/user/outside/copy",
            "/home/user/outside/notes.txt",
            "example.test",
            "b.test:81",
        ] {
            assert!(
                question["consequence"].as_str().unwrap().contains(part),
                "{question}"
            );
        }
    });
}

#[test]
fn an_approval_is_used_up_by_its_call() {
    with_home(|home| {
        calls("approved").for_each(|(name, call)| assert_passes_once(home, name, call))
    });
}

#[test]
fn an_approval_covers_no_other_content() {
    with_home(|home| {
        for (name, field) in [("file write", "content"), ("MCP call", "text")] {
            let call = &STORED["approved"][name];
            let mut other = call.clone();
            other["payload"]["tool_input"][field] = "other".into();
            assert_eq!(
                [home.send(&other).verdict, home.send(call).verdict],
                ["deny", "allow"],
                "{name}"
            );
        }
    });
}

#[test]
fn an_approved_line_runs() {
    with_home(|home| {
        let reply = home.send(&STORED["approved"]["outside read"]);
        assert_eq!(home.bash(&reply.command).ok(), "outside\n");
    });
}

#[test]
fn a_waiting_retry_widens_one_run_once_approved() {
    if lacks(&["python3"]) {
        return;
    }
    with_home(|home| {
        home.pinfold(&["approve", id(&STORED["waiting retry"])])
            .ok();
        assert_is_widened_once(home, &STORED["waiting retry"]);
    });
}

#[test]
fn an_approved_retry_widens_one_run() {
    if lacks(&["python3"]) {
        return;
    }
    with_home(|home| assert_is_widened_once(home, &STORED["approved retry"]));
}

#[test]
fn a_clients_prompt_is_settled_when_the_call_has_been_made() {
    with_home(|home| {
        for (name, call) in calls("prompted") {
            assert!(waiting(home, call).is_some(), "{name}");
            let (mut made, before) = (call.clone(), home.log().len());
            made["payload"]["hook_event_name"] = "PostToolUse".into();
            home.send(&made);
            home.send(&made);
            let log = home.log();
            assert_eq!(log.len(), before + 1, "{name}");
            assert_eq!(
                [&log[before]["event"], &log[before]["decider"]],
                ["answer", "client"]
            );
            assert_eq!(waiting(home, call), None, "{name}");
        }
    });
}

#[test]
fn a_ticket_runs_its_line_once() {
    if lacks(&["python3"]) {
        return;
    }
    with_home(|home| {
        for (kind, output) in [
            ("plain", "it's naïve\n"),
            ("approved", "odd name\n"),
            ("wider", "wröte\n"),
            ("asked", "outside\n"),
            ("asked and wider", "wröte\n"),
        ] {
            let said = home.bash(ticket(kind));
            assert_eq!((said.status, &*said.out), (0, output), "{kind}: {said:#?}");
            home.bash(ticket(kind)).fails(125, "not run");
        }
        assert!(home.path("outside/wider").exists() && home.path("outside/requested").exists());
    });
}

#[test]
fn a_ticket_hands_back_the_folder_that_its_line_ends_in() {
    with_home(|home| {
        assert_eq!(
            home.bash(&format!("{}; pwd", ticket("moving"))).ok(),
            "/home/user/project/süb 'dir'\n"
        );
    });
}

#[test]
fn an_approved_ticket_does_not_hold_where_its_line_means_something_else() {
    with_home(|home| {
        home.bash(&format!("cd ../outside && {}", ticket("approved")))
            .fails(75, "not run");
    });
}

#[test]
fn a_ticket_that_the_client_asked_about_records_the_answer_and_withdraws_the_question() {
    if lacks(&["python3"]) {
        return;
    }
    with_home(|home| {
        let count = || {
            home.pinfold(&["approve", "--json"])
                .json()
                .as_array()
                .unwrap()
                .len()
        };
        for kind in ["asked", "asked and wider"] {
            let (questions, records) = (count(), home.log().len());
            home.bash(ticket(kind)).ok();
            let answer = &home.log()[records];
            assert_eq!(
                [&answer["event"], &answer["decider"]],
                ["answer", "client"],
                "{kind}"
            );
            assert_eq!(count(), questions - 1, "{kind}");
        }
    });
}
