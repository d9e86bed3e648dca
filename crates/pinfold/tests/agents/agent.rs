//! Plays an agent client: sends recorded payloads to the hook, and runs what it lets through.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::fixture::session::Session;
use crate::fixture::{Fixture, Said, said, skip};

pub(crate) const CLIENTS: [&str; 5] = ["claude", "codex", "gemini", "copilot", "opencode"];
const SESSION: &str = "the-agent";

pub(crate) fn here() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/agents")
}

/// The folder in which `.ci/install-agents` has put Node, the clients and the MCP packages.
pub(crate) fn installed() -> Option<PathBuf> {
    let folder = std::env::var_os("PINFOLD_TEST_AGENTS").map(PathBuf::from);
    folder.or_else(|| {
        skip("run `.ci/install-agents FOLDER`, and set PINFOLD_TEST_AGENTS to that folder");
        None
    })
}

pub(crate) struct Agent<'a> {
    fixture: &'a Fixture,
    client: &'static str,
    _session: Session<'a>,
}

/// A hook's answer, as its client takes it.
#[derive(Debug)]
pub(crate) struct Answer {
    /// `allow`, `ask` or `deny`; empty if the client is left to itself.
    pub(crate) verdict: String,
    pub(crate) reason: String,
    pub(crate) input: Value,
}

impl Answer {
    pub(crate) fn is_let_through(&self) -> bool {
        ["", "allow"].contains(&&*self.verdict)
    }
}

/// The id in a message that says how to approve.
#[track_caller]
pub(crate) fn approval_id(message: &str) -> &str {
    &message
        .split_once("pinfold approve ")
        .unwrap_or_else(|| panic!("{message}"))
        .1[..12]
}

impl Fixture {
    pub(crate) fn agent(&self, client: &'static str) -> Agent<'_> {
        Agent {
            fixture: self,
            client,
            _session: self.session(SESSION),
        }
    }
}

impl Agent<'_> {
    /// A recorded payload, moved into the fixture and into the client's default mode.
    pub(crate) fn payload(&self, name: &str) -> Value {
        let text =
            std::fs::read_to_string(here().join(format!("payloads/{}/{name}.json", self.client)))
                .unwrap();
        let mut payload: Value =
            serde_json::from_str(&text.replace("/home/user", self.fixture.home.to_str().unwrap()))
                .unwrap();
        for field in [
            "/session_id",
            "/sessionId",
            "/input/sessionID",
            "/parentAgentId",
        ] {
            payload
                .pointer_mut(field)
                .into_iter()
                .for_each(|id| *id = SESSION.into());
        }
        payload
            .pointer_mut("/permission_mode")
            .into_iter()
            .for_each(|mode| *mode = "default".into());
        payload
    }

    /// A recorded payload with other arguments.
    pub(crate) fn with(&self, name: &str, input: Value) -> Value {
        let mut payload = self.payload(name);
        let field = ["/tool_input", "/toolArgs", "/output/args"]
            .into_iter()
            .find(|field| payload.pointer(field).is_some());
        *payload.pointer_mut(field.unwrap()).unwrap() = input;
        payload
    }

    pub(crate) fn send_bytes(&self, bytes: &[u8]) -> Said {
        let mut hook = self.fixture.command(&["hook", self.client]);
        hook.env(
            format!("{}_PROJECT_DIR", self.client.to_uppercase()),
            &self.fixture.project,
        );
        let mut hook = hook
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let _ = hook.stdin.take().unwrap().write_all(bytes);
        hook.wait_with_output().unwrap().into()
    }

    #[track_caller]
    pub(crate) fn send(&self, payload: &Value) -> Answer {
        let output = self.send_bytes(payload.to_string().as_bytes()).ok();
        let reply: Value = if output.is_empty() {
            Value::Null
        } else {
            serde_json::from_str(&output).unwrap()
        };
        let first = |names: &[&str]| {
            let fields = names
                .iter()
                .flat_map(|name| [&reply[name], &reply["hookSpecificOutput"][name]]);
            fields
                .into_iter()
                .find(|value| !value.is_null())
                .cloned()
                .unwrap_or_default()
        };
        let text = |names| first(names).as_str().unwrap_or_default().to_owned();
        Answer {
            verdict: text(&["permissionDecision", "decision", "permission"]),
            reason: text(&["permissionDecisionReason", "reason", "agent_message"]),
            input: first(&[
                "updatedInput",
                "tool_input",
                "modifiedArgs",
                "args",
                "updated_input",
            ]),
        }
    }

    #[track_caller]
    pub(crate) fn propose(&self, line: &str) -> Answer {
        self.send(&self.with("shell", json!({"command": line})))
    }

    /// Runs an answer's command as a client would, and then this code of the client's own.
    #[track_caller]
    pub(crate) fn execute(&self, answer: &Answer, then: &str) -> Said {
        let command = answer.input["command"]
            .as_str()
            .unwrap_or_else(|| panic!("{answer:?}"));
        said(
            self.fixture
                .program("bash")
                .args(["-c", &format!("{command}{then}")]),
        )
    }

    /// Proposes a line that must be allowed, and runs it.
    #[track_caller]
    pub(crate) fn run(&self, line: &str) -> Said {
        let answer = self.propose(line);
        assert_eq!(answer.verdict, "allow", "{}: {answer:?}", self.client);
        self.execute(&answer, "")
    }
}
