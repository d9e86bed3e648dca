//! As much of HTTP/1.1 as the page needs: one bounded request on a connection, and one response.

use std::io::{self, BufWriter, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::PageError;

/// Room for the cookies that other servers on the loopback have set.
const MAX_HEAD: usize = 32 << 10;
const MAX_HEADERS: usize = 64;
/// Room for the largest policy, escaped.
const MAX_BODY: usize = 2 << 20;
/// For the whole request, and for each write of the response.
const TIMEOUT: Duration = Duration::from_secs(10);

const EVERY_RESPONSE: &str = "Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'\r\n\
    Cross-Origin-Opener-Policy: same-origin\r\nCross-Origin-Resource-Policy: same-origin\r\n\
    X-Content-Type-Options: nosniff\r\nReferrer-Policy: same-origin\r\nCache-Control: no-store\r\nConnection: close\r\n";

pub(super) struct Head {
    pub(super) method: String,
    pub(super) path: String,
    headers: Vec<(String, String)>,
}

impl Head {
    /// A header that is sent more than once has all its values, joined, and so equals no single
    /// one.
    pub(super) fn header(&self, name: &str) -> Option<String> {
        let named = self
            .headers
            .iter()
            .filter(|(each, _)| each.eq_ignore_ascii_case(name));
        named
            .map(|(_, value)| value.clone())
            .reduce(|all, next| format!("{all}, {next}"))
    }
}

type Producer<'a> = Box<dyn FnOnce(&mut dyn Write) -> Result<(), PageError> + 'a>;

pub(super) enum Response<'a> {
    /// The status, the type and the body.
    Whole(u16, &'static str, String),
    /// Sent in chunks, so that a failure on the way cannot pass for the end.
    Streamed(&'static str, Producer<'a>),
}

impl Response<'_> {
    pub(super) fn json(status: u16, body: &Value) -> Self {
        Self::Whole(status, "application/json", body.to_string())
    }

    pub(super) fn refusal(status: u16, cause: &str) -> Self {
        Self::json(status, &json!({"error": cause}))
    }
}

pub(super) struct Connection<'a> {
    stream: &'a TcpStream,
    deadline: Instant,
    unread: Vec<u8>,
}

impl<'a> Connection<'a> {
    pub(super) fn new(stream: &'a TcpStream) -> Self {
        Self {
            stream,
            deadline: Instant::now() + TIMEOUT,
            unread: Vec::new(),
        }
    }

    fn read_more(&mut self) -> Result<(), Response<'static>> {
        let mut bytes = [0; 8192];
        // A time-out of zero is an error, which is what a passed deadline should be.
        let limited = self.stream.set_read_timeout(Some(
            self.deadline.saturating_duration_since(Instant::now()),
        ));
        let size = limited
            .and_then(|()| self.stream.read(&mut bytes))
            .unwrap_or(0);
        self.unread.extend(&bytes[..size]);
        if size > 0 {
            Ok(())
        } else {
            Err(Response::refusal(
                408,
                "The request did not arrive whole and in time.",
            ))
        }
    }

    pub(super) fn head(&mut self) -> Result<Head, Response<'static>> {
        let too_large = || Response::refusal(431, "The request's headers are too large.");
        let mut searched = 0;
        while !self.unread[searched..]
            .windows(4)
            .any(|bytes| bytes == b"\r\n\r\n")
        {
            if self.unread.len() > MAX_HEAD {
                return Err(too_large());
            }
            searched = self.unread.len().saturating_sub(3);
            self.read_more()?;
        }
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        let size = match request.parse(&self.unread) {
            Ok(httparse::Status::Complete(size)) if size <= MAX_HEAD => size,
            Ok(httparse::Status::Complete(_)) | Err(httparse::Error::TooManyHeaders) => {
                return Err(too_large());
            }
            _ => return Err(Response::refusal(400, "This is not an HTTP request.")),
        };
        let headers = request
            .headers
            .iter()
            .map(|each| (each.name.into(), String::from_utf8_lossy(each.value).into()));
        let head = Head {
            method: request.method.unwrap_or_default().into(),
            path: request.path.unwrap_or_default().into(),
            headers: headers.collect(),
        };
        self.unread.drain(..size);
        Ok(head)
    }

    pub(super) fn body(&mut self, head: &Head) -> Result<&[u8], Response<'static>> {
        let length = head
            .header("content-length")
            .and_then(|text| text.parse::<usize>().ok());
        let (Some(length), None) = (length, head.header("transfer-encoding")) else {
            return Err(Response::refusal(411, "Send one Content-Length."));
        };
        if length > MAX_BODY {
            return Err(Response::refusal(413, "The request is larger than 2 MiB."));
        }
        while self.unread.len() < length {
            self.read_more()?;
        }
        Ok(&self.unread[..length])
    }

    pub(super) fn respond(mut self, response: Response<'_>) -> Result<(), PageError> {
        self.stream.set_write_timeout(Some(TIMEOUT))?;
        let head = |status, kind| {
            format!("HTTP/1.1 {status} \r\n{EVERY_RESPONSE}Content-Type: {kind}\r\n")
        };
        match response {
            Response::Whole(status, kind, body) => {
                self.stream.write_all(
                    format!(
                        "{}Content-Length: {}\r\n\r\n{body}",
                        head(status, kind),
                        body.len()
                    )
                    .as_bytes(),
                )?;
            }
            Response::Streamed(kind, produce) => {
                self.stream.write_all(
                    format!("{}Transfer-Encoding: chunked\r\n\r\n", head(200, kind)).as_bytes(),
                )?;
                let mut chunks = BufWriter::with_capacity(64 << 10, Chunks(self.stream));
                produce(&mut chunks)?;
                chunks.flush()?;
                self.stream.write_all(b"0\r\n\r\n")?;
            }
        }
        self.stream.shutdown(Shutdown::Write)?;
        // Closing with a refused body unread would reset the connection, and lose the refusal.
        while self.read_more().is_ok() {
            self.unread.clear();
        }
        Ok(())
    }
}

struct Chunks<'a>(&'a TcpStream);

impl Write for Chunks<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !bytes.is_empty() {
            self.0.write_all(
                &[format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat(),
            )?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
