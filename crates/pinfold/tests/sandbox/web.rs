//! A loopback server that stands for the world outside.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::fixture::{Fixture, Said, said};

/// A web server that is also a proxy to itself, and remembers the first line of each request.
pub(crate) struct Server {
    pub(crate) port: u16,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    pub(crate) fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            port: listener.local_addr().unwrap().port(),
            requests: Arc::default(),
        };
        let requests = server.requests.clone();
        thread::spawn(move || {
            listener
                .incoming()
                .flatten()
                .for_each(|client| Self::answer(&client, &requests))
        });
        server
    }

    fn answer(mut client: &TcpStream, requests: &Mutex<Vec<String>>) {
        let mut lines = BufReader::new(client).lines().map_while(Result::ok);
        while let Some(first) = lines.next() {
            let headers: Vec<String> = lines.by_ref().take_while(|line| !line.is_empty()).collect();
            let credentials = headers
                .iter()
                .find(|header| header.starts_with("Proxy-Authorization"));
            requests.lock().unwrap().push(
                [&first]
                    .into_iter()
                    .chain(credentials)
                    .cloned()
                    .collect::<Vec<_>>()
                    .join(" "),
            );
            if !first.starts_with("CONNECT") {
                return drop(
                    client.write_all(b"HTTP/1.0 200 OK\r\nContent-Length: 7\r\n\r\nserved\n"),
                );
            }
            let _ = client.write_all(b"HTTP/1.0 200 OK\r\n\r\n");
        }
    }

    pub(crate) fn requests(&self) -> String {
        self.requests.lock().unwrap().join("\n")
    }

    /// Runs the binary with this server as the host's proxy, so that no name is looked up outside.
    pub(crate) fn proxying(&self, fixture: &Fixture, arguments: &[&str]) -> Said {
        said(fixture.command(arguments).env(
            "all_proxy",
            format!("http://me:dummy@127.0.0.1:{}", self.port),
        ))
    }
}
