//! The command's one way out: an HTTP and SOCKS5 proxy on the loopback, which asks the policy.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pinfold_policy::normal_host;
use url::Url;

use crate::net::dial::{Dialer, Failure, MAX_FIELDS, label, read_head};
use crate::net::relay::{Sending, relay};
use crate::outcome::{Attempt, Block};
use crate::unix::blocks::SeenBlocks;
use crate::unix::locked;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const SOCKS: u8 = 5;

/// What was refused, once each, in order of first sight.
#[derive(Clone, Default)]
pub(super) struct BlockList(Arc<Mutex<(SeenBlocks, Vec<Block>)>>);

impl BlockList {
    pub(super) fn note(&self, block: Block) {
        let (seen, blocks) = &mut *locked(&self.0);
        blocks.extend(seen.admit(block));
    }

    pub(super) fn blocks(&self) -> Vec<Block> {
        locked(&self.0).1.clone()
    }

    pub(super) fn overflow(&self) -> Option<crate::Gap> {
        locked(&self.0).0.overflow()
    }
}

/// How a client has asked.
enum Form {
    Socks,
    Tunnel,
    /// A plain request, with its head as the server is to get it.
    Plain(Vec<u8>),
}

#[derive(Clone, Copy)]
enum Answer {
    Connected,
    Refused,
    Unreachable,
}

impl Form {
    fn answer(&self, answer: Answer) -> Vec<u8> {
        let failure = |status| {
            format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: 0\r\n\r\n").into()
        };
        match (self, answer) {
            (Self::Socks, _) => vec![SOCKS, [0, 2, 4][answer as usize], 0, 1, 0, 0, 0, 0, 0, 0],
            (Self::Tunnel, Answer::Connected) => b"HTTP/1.1 200 Connected\r\n\r\n".into(),
            (Self::Plain(_), Answer::Connected) => Vec::new(),
            (_, Answer::Refused) => failure("403 Blocked by Pinfold"),
            (_, Answer::Unreachable) => failure("502 Bad Gateway"),
        }
    }
}

/// Serves one connection to its end.
pub(super) fn serve(mut client: TcpStream, dialer: &Dialer, blocks: &BlockList) -> io::Result<()> {
    client.set_read_timeout(Some(REQUEST_TIMEOUT))?;
    let (form, host, port) = match take(&client)? {
        [SOCKS] => socks_request(&client)?,
        [first] => {
            http_request(&read_head(&client, vec![first])?).ok_or(io::ErrorKind::InvalidData)?
        }
    };
    let host = normal_host(&host).ok_or(io::ErrorKind::InvalidData)?;
    let refuse = |cause| {
        blocks.note(Block::new(Attempt::Connect, label(&host, port), cause));
        Answer::Refused
    };
    let dialed = if dialer.network.judge(&host, port).is_granted() {
        dialer
            .dial(&host, port, false)
            .map_err(|failure| match failure {
                Failure::Error(_) => Answer::Unreachable,
                Failure::Forbidden(cause) => refuse(Some(cause)),
            })
    } else {
        Err(refuse(None))
    };
    let sending = Sending::start();
    client.write_all(
        &form.answer(
            dialed
                .as_ref()
                .map_or_else(|answer| *answer, |_| Answer::Connected),
        ),
    )?;
    if let Ok(mut server) = dialed {
        if let Form::Plain(head) = form {
            server.write_all(&head)?;
        }
        client.set_read_timeout(None)?;
        relay(client, server, sending);
    }
    Ok(())
}

fn take<const SIZE: usize>(mut client: &TcpStream) -> io::Result<[u8; SIZE]> {
    let mut bytes = [0; SIZE];
    client.read_exact(&mut bytes).map(|()| bytes)
}

/// Bytes with their number before them.
fn take_counted(mut client: &TcpStream) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; take::<1>(client)?[0].into()];
    client.read_exact(&mut bytes).map(|()| bytes)
}

fn socks_request(mut client: &TcpStream) -> io::Result<(Form, String, u16)> {
    take_counted(client)?;
    client.write_all(&[SOCKS, 0])?;
    let host = match take(client)? {
        [SOCKS, 1, 0, 1] => Ipv4Addr::from(take::<4>(client)?).to_string(),
        [SOCKS, 1, 0, 3] => String::from_utf8_lossy(&take_counted(client)?).into(),
        [SOCKS, 1, 0, 4] => Ipv6Addr::from(take::<16>(client)?).to_string(),
        _ => return Err(io::ErrorKind::Unsupported.into()),
    };
    Ok((Form::Socks, host, u16::from_be_bytes(take(client)?)))
}

fn http_request(head: &[u8]) -> Option<(Form, String, u16)> {
    let mut fields = [httparse::EMPTY_HEADER; MAX_FIELDS];
    let mut request = httparse::Request::new(&mut fields);
    request.parse(head).ok()?;
    let (method, target, version) = (request.method?, request.path?, request.version?);
    if method == "CONNECT" {
        let (host, port) = target.rsplit_once(':')?;
        return Some((Form::Tunnel, host.into(), port.parse().ok()?));
    }
    let url = Url::parse(target)
        .ok()
        .filter(|url| url.scheme() == "http")?;
    let path = &url[url::Position::BeforePath..url::Position::AfterQuery];
    let mut head = format!("{method} {path} HTTP/1.{version}\r\n").into_bytes();
    for field in request.headers {
        let name = field.name.to_ascii_lowercase();
        if name != "connection" && !name.starts_with("proxy-") {
            head.extend([field.name.as_bytes(), b": ", field.value, b"\r\n"].concat());
        }
    }
    // The connection leads to one host, so the client must not use it again for another.
    head.extend(b"Connection: close\r\n\r\n");
    Some((
        Form::Plain(head),
        url.host_str()?.into(),
        url.port_or_known_default()?,
    ))
}
