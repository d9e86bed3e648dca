//! A small MCP client, and the official one.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::agent::{here, installed};
use crate::fixture::{Fixture, said};

pub(crate) struct Connection {
    server: Child,
    output: BufReader<ChildStdout>,
    /// The answer to each form that comes, and the messages of those that came.
    pub(crate) answer: Value,
    pub(crate) asked: Vec<String>,
}

impl Connection {
    pub(crate) fn open(fixture: &Fixture, arguments: &[&str], can_elicit: bool) -> Self {
        let mut server = fixture
            .command(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let output = BufReader::new(server.stdout.take().unwrap());
        let mut connection = Self {
            server,
            output,
            answer: json!({"action": "decline"}),
            asked: Vec::new(),
        };
        let capabilities = if can_elicit {
            json!({"elicitation": {}})
        } else {
            json!({})
        };
        connection.request(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": capabilities}),
        );
        connection
    }

    pub(crate) fn send(&mut self, line: impl std::fmt::Display) {
        self.server
            .stdin
            .as_ref()
            .unwrap()
            .write_all(format!("{line}\n").as_bytes())
            .unwrap();
    }

    /// The next response.
    pub(crate) fn receive(&mut self) -> Value {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        let message: Value = serde_json::from_str(&line).unwrap();
        if message["method"] == "elicitation/create" {
            self.asked
                .push(message["params"]["message"].as_str().unwrap().into());
            self.send(json!({"jsonrpc": "2.0", "id": message["id"], "result": self.answer}));
        }
        if message["method"].is_null() {
            message
        } else {
            self.receive()
        }
    }

    pub(crate) fn request(&mut self, method: &str, parameters: Value) -> Value {
        self.send(json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": parameters}));
        self.receive()["result"].take()
    }

    pub(crate) fn call(&mut self, tool: &str, arguments: Value) -> Result<String, String> {
        outcome(&self.request("tools/call", json!({"name": tool, "arguments": arguments})))
    }
}

fn outcome(result: &Value) -> Result<String, String> {
    let text = result["content"][0]["text"]
        .as_str()
        .unwrap_or_else(|| panic!("{result}"))
        .to_owned();
    if result["isError"] == true {
        Err(text)
    } else {
        Ok(text)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.server.wait().unwrap();
    }
}

/// Makes the calls with the official SDK's client, which accepts every form. `None` if that is not
/// installed.
pub(crate) fn with_the_sdk(
    fixture: &Fixture,
    arguments: &[&str],
    calls: &Value,
) -> Option<Vec<Result<String, String>>> {
    let agents = installed()?;
    let script = fixture.write(
        "../driver/sdk_client.cjs",
        &std::fs::read_to_string(here().join("driver/sdk_client.cjs")).unwrap(),
    );
    let mut node = fixture.program("node");
    node.env(
        "PATH",
        format!("{}/node/bin:/usr/bin:/bin", agents.display()),
    )
    .env("NODE_PATH", agents.join("node_modules"));
    let results = said(
        node.arg(script)
            .arg(calls.to_string())
            .arg(&fixture.binary)
            .args(arguments),
    )
    .json();
    Some(results.as_array().unwrap().iter().map(outcome).collect())
}
