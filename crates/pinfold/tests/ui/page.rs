//! A running `pinfold ui`, and requests to it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::fixture::Fixture;

pub(crate) struct Page {
    server: Child,
    pub(crate) address: String,
    pub(crate) port: u16,
    pub(crate) token: String,
}

impl Page {
    pub(crate) fn open(fixture: &Fixture, flags: &[&str]) -> Self {
        let mut command = fixture.command(&[&["ui"], flags].concat());
        let mut server = command
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let address = BufReader::new(server.stdout.as_mut().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();
        let (port, token) = address
            .strip_prefix("http://127.0.0.1:")
            .unwrap()
            .split_once("/#")
            .unwrap();
        Self {
            server,
            port: port.parse().unwrap(),
            token: token.into(),
            address,
        }
    }

    pub(crate) fn connect(&self) -> TcpStream {
        TcpStream::connect(("127.0.0.1", self.port)).unwrap()
    }

    /// The request that the page itself would make.
    pub(crate) fn request(&self, action: &str, body: &Value) -> String {
        let (Self { port, token, .. }, body) = (self, body.to_string());
        format!(
            "POST /api/{action} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nOrigin: http://127.0.0.1:{port}\r\n\
             X-Pinfold-Token: {token}\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        )
    }

    /// The status, and the whole response.
    pub(crate) fn exchange(&self, request: &str) -> (u16, String) {
        let (mut stream, mut response) = (self.connect(), String::new());
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_string(&mut response).unwrap();
        (response[9..12].parse().unwrap(), response)
    }

    pub(crate) fn post(&self, action: &str, body: &Value) -> (u16, Value) {
        let (status, response) = self.exchange(&self.request(action, body));
        (
            status,
            serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap(),
        )
    }

    #[track_caller]
    pub(crate) fn ask(&self, action: &str, body: &Value) -> Value {
        let (status, answer) = self.post(action, body);
        assert_eq!(status, 200, "{answer}");
        answer
    }

    /// An edit of the policy as it is now.
    pub(crate) fn edit(&self, mut edit: Value) -> Value {
        edit["revision"] = self.ask("policy", &json!({}))["revision"].take();
        edit
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}
