//! Git over SSH. The person's own `ssh` runs here, outside, for three commands alone. The host, the
//! user and the path that it is given are the verdict's. Only a submodule's path is the request's.

use std::io;
use std::process::Stdio;

use futures_util::future::{Either, join, select};
use pinfold_policy::git::Remote;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::process::{ChildStdin, Command};
use tokio::sync::Mutex;

use super::push::Push;
use super::shim::{ERRORS, EXIT, FAILURE, Invocation, OUTPUT};
use super::{Repositories, lfs, not_covered, only_fetching};
use crate::exchange::{Exchange, Hidden, HiddenKind};
use crate::message::{Site, Stop};
use crate::outside::Sent;
use crate::programs::{MAX_OUTPUT, output_of};
use crate::routes::Repository;

const MAX_INVOCATION: u64 = 64 << 10;
const FETCH: &str = "git-upload-pack";
const PUSH: &str = "git-receive-pack";
const LFS: &str = "git-lfs-authenticate";

/// What git has asked `ssh` for.
#[derive(Debug, PartialEq)]
struct Request {
    /// `host` or `user@host`.
    destination: String,
    port: Option<u16>,
    program: String,
    path: String,
    /// Git LFS's `download` or `upload`.
    operation: Option<String>,
}

impl Request {
    fn parse(arguments: &[String]) -> Option<Self> {
        let (mut words, mut port) = (arguments.iter().map(String::as_str), None);
        let destination = loop {
            match words.next()? {
                "-p" => port = Some(words.next()?.parse().ok()?),
                "-o" => _ = words.next(),
                option if option.starts_with('-') => {}
                destination => break destination.to_owned(),
            }
        };
        let command = words.collect::<Vec<_>>().join(" ");
        let (program, mut path) = command.split_once(' ')?;
        let mut operation = None;
        if program.starts_with("git-lfs-") {
            let (start, last) = path.rsplit_once(' ')?;
            (path, operation) = (start, Some(last.to_owned()));
        }
        let path = path
            .strip_prefix('\'')
            .and_then(|quoted| quoted.strip_suffix('\''))
            .unwrap_or(path);
        Some(Self {
            destination,
            port,
            program: program.into(),
            path: path.into(),
            operation,
        })
    }

    fn address(&self) -> String {
        match self.port {
            Some(port) => format!(
                "ssh://{}:{port}/{}",
                self.destination,
                self.path.trim_start_matches('/')
            ),
            None => format!("{}:{}", self.destination, self.path),
        }
    }
}

/// The way back to the shim.
struct Frames(Mutex<OwnedWriteHalf>);

impl Frames {
    async fn send(&self, kind: u8, bytes: &[u8]) -> io::Result<()> {
        self.0
            .lock()
            .await
            .write_all(&[&[kind][..], &(bytes.len() as u32).to_be_bytes(), bytes].concat())
            .await
    }

    async fn pass_on(&self, kind: u8, stream: Option<impl AsyncRead + Unpin>) -> io::Result<()> {
        let (mut stream, mut buffer) =
            (stream.ok_or(io::ErrorKind::BrokenPipe)?, vec![0; 64 << 10]);
        while let size @ 1.. = stream.read(&mut buffer).await? {
            self.send(kind, &buffer[..size]).await?;
        }
        Ok(())
    }
}

/// The person's `ssh`, as their git would choose it, set to run one command for a repository.
async fn ssh(
    exchange: &Exchange,
    index: usize,
    path: &str,
    request: &Request,
    protocol: Option<&str>,
) -> Command {
    let (context, remote) = (
        &exchange.policy.context,
        &exchange.routes.repositories[index].remote,
    );
    let line = match context.variable("GIT_SSH_COMMAND") {
        Some(line) => Some(line.to_string_lossy().into_owned()),
        None => output_of(exchange.programs.git(&["config", "core.sshCommand"]), "")
            .await
            .ok(),
    };
    let mut command = exchange.programs.command(
        context
            .variable("GIT_SSH")
            .filter(|_| line.is_none())
            .unwrap_or(if line.is_some() { "sh" } else { "ssh" }.as_ref()),
    );
    if let Some(line) = line {
        command.args(["-c", &format!("{} \"$@\"", line.trim()), "ssh"]);
    }
    if let Some(version @ ("version=1" | "version=2")) = protocol {
        command
            .env("GIT_PROTOCOL", version)
            .args(["-o", "SendEnv=GIT_PROTOCOL"]);
    }
    if let Some(port) = remote.port {
        command.args(["-p", &port.to_string()]);
    }
    let operation = request
        .operation
        .as_ref()
        .map(|operation| format!(" {operation}"))
        .unwrap_or_default();
    command
        .arg(remote.destination())
        .arg(format!("{} '{path}'{operation}", request.program))
        .stderr(Stdio::piped());
    command
}

impl Repositories {
    pub(crate) async fn serve_ssh(
        &self,
        exchange: &Exchange,
        stream: UnixStream,
    ) -> io::Result<()> {
        let (input, output) = stream.into_split();
        let (mut input, frames, mut line) = (
            BufReader::with_capacity(64 << 10, input),
            Frames(output.into()),
            Vec::new(),
        );
        (&mut input)
            .take(MAX_INVOCATION)
            .read_until(b'\n', &mut line)
            .await?;
        let Invocation {
            arguments,
            protocol,
        } = serde_json::from_slice(&line)?;
        let request = Request::parse(&arguments);
        let result = match &request {
            Some(request) => {
                self.run(exchange, request, protocol.as_deref(), &mut input, &frames)
                    .await
            }
            None => Err(Stop::refused("Only git's own use of ssh is brokered.")),
        };
        let status = match result {
            Ok(status) => status,
            Err(stop) => {
                // Git LFS tries this first, and does without it.
                if request
                    .as_ref()
                    .is_none_or(|request| request.program != "git-lfs-transfer")
                {
                    let target = request.map_or("ssh".into(), |request| {
                        format!("{} {}", request.program, request.address())
                    });
                    exchange.report(target, &stop);
                }
                frames
                    .send(ERRORS, format!("Pinfold: {}\n", stop.cause()).as_bytes())
                    .await?;
                FAILURE
            }
        };
        frames.send(EXIT, &[status]).await?;
        // Closing a socket with unread input would reset it, and lose the frames above.
        tokio::io::copy(&mut input, &mut tokio::io::sink())
            .await
            .map(drop)
    }

    async fn run(
        &self,
        exchange: &Exchange,
        request: &Request,
        protocol: Option<&str>,
        input: &mut BufReader<OwnedReadHalf>,
        frames: &Frames,
    ) -> Result<u8, Stop> {
        let writes = match (request.program.as_str(), request.operation.as_deref()) {
            (FETCH, None) | (LFS, Some("download")) => false,
            (PUSH, None) | (LFS, Some("upload")) => true,
            _ => {
                return Err(Stop::refused(
                    "Only fetching, pushing and Git LFS's handshake are brokered over SSH.",
                ));
            }
        };
        let is_on_host = |each: &Repository| {
            each.site.is_none()
                && each.remote.destination() == request.destination
                && each.remote.port == request.port
        };
        let all = &exchange.routes.repositories;
        let own = all.iter().position(|each| {
            is_on_host(each) && each.remote.path.trim_matches('/') == request.path.trim_matches('/')
        });
        let is_submodule = |each: &Repository| {
            is_on_host(each)
                && each.access.has_submodules
                && !writes
                && Remote::is_plain_path(&request.path)
        };
        let index = own
            .or_else(|| all.iter().position(is_submodule))
            .ok_or_else(|| not_covered(request.address()))?;
        let repository = &all[index];
        let path = if own.is_some() {
            &repository.remote.path
        } else {
            &request.path
        };
        if writes && !repository.access.may_push() {
            return Err(only_fetching(&repository.access.address));
        }
        exchange.may_send()?;
        super::check_programs(exchange).await?;
        let mut child = ssh(exchange, index, path, request, protocol)
            .await
            .spawn()
            .map_err(|error| Stop::failed(format!("Your ssh cannot be started: {error}.")))?;
        let (stdin, stdout, stderr) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let from_server = async {
            let output = async {
                match (request.program == LFS, stdout) {
                    (true, Some(stdout)) => hide_handshake(exchange, stdout, writes, frames).await,
                    (_, stdout) => frames.pass_on(OUTPUT, stdout).await,
                }
            };
            // If the shim is gone, so are the pipes, and `ssh` ends.
            let _ = join(output, frames.pass_on(ERRORS, stderr)).await;
            child
                .wait()
                .await
                .ok()
                .and_then(|status| status.code())
                .map_or(FAILURE, |code| code as u8)
        };
        let to_server = self.send_input(exchange, index, request.program == PUSH, input, stdin);
        let (status, rejection) = match select(Box::pin(from_server), Box::pin(to_server)).await {
            Either::Left((status, _)) => (status, None),
            Either::Right((rejection, from_server)) => (from_server.await, rejection),
        };
        let (host, path) = (repository.remote.host.clone(), path.clone());
        exchange.record(Sent {
            credential: Some("ssh".into()),
            method: request.program.clone(),
            host,
            path,
            status: Some(status.into()),
        });
        if let Some(rejection) = rejection.transpose()? {
            // Git reads the answer only after it has sent its pack.
            let _ = join(
                frames.send(OUTPUT, &rejection),
                tokio::io::copy(input, &mut tokio::io::sink()),
            )
            .await;
        }
        Ok(status)
    }

    /// Passes git's input on. Returns the answer to a push that was not.
    async fn send_input(
        &self,
        exchange: &Exchange,
        index: usize,
        is_push: bool,
        input: &mut BufReader<OwnedReadHalf>,
        stdin: Option<ChildStdin>,
    ) -> Option<Result<Vec<u8>, Stop>> {
        let (mut stdin, mut push) = (stdin?, Push::default());
        if is_push {
            loop {
                let piece = input
                    .fill_buf()
                    .await
                    .ok()
                    .filter(|piece| !piece.is_empty())?;
                let (size, is_whole) = (piece.len(), push.read(piece));
                input.consume(size);
                match is_whole {
                    Ok(true) => break,
                    Ok(false) => {}
                    Err(stop) => return Some(Err(stop)),
                }
            }
            if let Err(rejection) = self.check_push(exchange, index, &push).await {
                // To the server, this is a push of nothing.
                let _ = stdin.write_all(b"0000").await;
                return Some(Ok(rejection));
            }
        }
        stdin.write_all(&push.bytes).await.ok()?;
        let _ = tokio::io::copy_buf(input, &mut stdin).await;
        None
    }
}

/// The handshake's answer is a token for the LFS service.
async fn hide_handshake(
    exchange: &Exchange,
    stdout: impl AsyncRead + Unpin,
    may_upload: bool,
    frames: &Frames,
) -> io::Result<()> {
    let mut reply = Vec::new();
    stdout.take(MAX_OUTPUT).read_to_end(&mut reply).await?;
    let reply: serde_json::Value = serde_json::from_slice(&reply)?;
    let (url, login) = lfs::address_of(&reply).map_err(|stop| io::Error::other(stop.cause()))?;
    Site::of(&url).inspect(|site| exchange.vouch_for(&site.host));
    let href = exchange.hide(Hidden {
        url,
        login,
        kind: HiddenKind::Lfs { may_upload },
    });
    frames.send(OUTPUT, json!({"href": href, "expires_in": reply["expires_in"], "expires_at": reply["expires_at"]}).to_string().as_bytes()).await
}

/// Each line is an argument. Whatever is taken for a remote cannot pass for an option.
#[cfg(fuzzing)]
pub(crate) fn fuzz(text: &str) {
    let request = Request::parse(&Vec::from_iter(text.lines().map(String::from)));
    if let Some(remote) =
        request.and_then(|request| pinfold_policy::git::Remote::parse(&request.address()))
    {
        assert!(!remote.destination().starts_with('-') && !remote.path.contains('\''));
    }
}
