//! The supervisor: it stays outside, and starts what the outer ring asks for. Anything in that ring
//! can ask, so a request chooses no policy, flag or variable, and no program but Pinfold's own.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use pinfold_policy::SCRATCH;
use pinfold_sandbox::SupervisorLink;
use pinfold_sandbox::notices::{Notice, post};
use serde::{Deserialize, Serialize};

use super::folders::StateFile;
use super::servers::Server;
use crate::args::{OWN_FAILURE, SERVER_VARIABLE, USAGE};
use crate::clients::CLIENTS;
use crate::terminal::complain;

/// The commands that the outer ring hands to the supervisor.
const HANDED_OVER: [&str; 4] = ["hook", "wrapped", "server", "open"];
/// A renewed login makes the old one useless, so the person's other clients need it soon.
const LOGIN_PAUSE: Duration = Duration::from_secs(1);

/// What a supervisor is started with.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Orders {
    /// The policy's flags, with the project and the session.
    pub(super) flags: Vec<String>,
    pub(super) state_folder: PathBuf,
    pub(super) session: String,
    pub(super) project: PathBuf,
    /// The host's folder that is `/tmp` in the rings.
    pub(super) tmp: PathBuf,
    pub(super) notices: PathBuf,
    pub(super) servers: Vec<Server>,
    pub(super) logins: Vec<StateFile>,
    pub(super) login_pages: Vec<String>,
    /// A `PATH` with no folder that the agent can write.
    pub(super) search_path: std::ffi::OsString,
}

#[derive(Serialize, Deserialize)]
struct Request {
    arguments: Vec<String>,
    cwd: PathBuf,
}

/// Has the supervisor run this process's command, if this is the outer ring and the command is one
/// of those. Returns the exit status.
pub(crate) fn hand_over() -> Option<u8> {
    let command = std::env::args_os()
        .nth(1)
        .filter(|command| HANDED_OVER.iter().any(|name| command == name))?;
    let link = SupervisorLink::find()?;
    let call = || {
        let arguments = std::env::args_os()
            .skip(1)
            .map(|word| word.to_string_lossy().into())
            .collect();
        link.call(&serde_json::to_vec(&Request {
            arguments,
            cwd: std::env::current_dir()?,
        })?)
    };
    let status = call().map_err(complain).unwrap_or(OWN_FAILURE);
    // No other status blocks a call in every client.
    Some(if command == "hook" && status != 0 {
        USAGE
    } else {
        status
    })
}

/// This very binary, even if an upgrade has replaced its file since.
fn pinfold() -> Command {
    let mut command = Command::new("/proc/self/exe");
    std::os::unix::process::CommandExt::arg0(&mut command, "pinfold");
    command
}

pub(super) fn start(orders: &Orders, link: OwnedFd) -> io::Result<Child> {
    let mut child = pinfold()
        .arg("supervisor")
        .stdin(Stdio::piped())
        .stdout(link)
        .spawn()?;
    if let Some(input) = child.stdin.take() {
        serde_json::to_writer(io::BufWriter::new(input), orders)?;
    }
    Ok(child)
}

/// `pinfold supervisor`: its orders are on standard input, and its output is the link.
pub(crate) fn run() -> io::Result<u8> {
    // Neither it nor an inner ring gets the person's terminal, or its signals.
    rustix::process::setsid()?;
    let orders: &Orders = Box::leak(serde_json::from_reader(io::stdin().lock())?);
    std::thread::spawn(|| {
        loop {
            std::thread::sleep(LOGIN_PAUSE);
            orders.logins.iter().for_each(|login| _ = login.put_back());
        }
    });
    SupervisorLink::serve(io::stdout().as_fd().try_clone_to_owned()?, |request| {
        orders.program_for(serde_json::from_slice(request).map_err(|error| error.to_string())?)
    });
    // Also if the client's launcher was killed.
    pinfold_engine::session::end(&orders.state_folder, &orders.session)
        .map_err(io::Error::other)?;
    Ok(0)
}

impl Orders {
    fn program_for(&self, Request { arguments, cwd }: Request) -> Result<Command, String> {
        let mut command = pinfold();
        command.current_dir(&self.project);
        match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["hook", client, ..] if CLIENTS.iter().any(|known| known.name == *client) => {
                command.args(["hook", client]).args(&self.flags);
            }
            ["wrapped", ticket, line] => {
                command
                    .args(["wrapped", "--", ticket, line])
                    .current_dir(self.on_host(&cwd));
            }
            ["server", number]
                if let Some(server) = number
                    .parse()
                    .ok()
                    .and_then(|number: usize| self.servers.get(number)) =>
            {
                command.arg("mcp").args(&server.arguments).args(&self.flags);
                for (name, value) in &server.variables {
                    command
                        .arg(format!("--set-env={name}"))
                        .env(format!("{SERVER_VARIABLE}{name}"), value);
                }
                if !server.command.is_empty() {
                    command
                        .args(
                            server
                                .folder
                                .iter()
                                .map(|folder| format!("--start-in={folder}")),
                        )
                        .arg("--")
                        .args(&server.command);
                }
            }
            ["open", address] => return self.browser_for(address),
            _ => return Err("the supervisor does not start this".into()),
        }
        Ok(command)
    }

    fn on_host(&self, folder: &Path) -> PathBuf {
        let moved = folder.strip_prefix(SCRATCH).map(|rest| self.tmp.join(rest));
        let is_shown = folder.starts_with(&self.project) || folder.starts_with(&self.tmp);
        moved
            .ok()
            .filter(|moved| !is_shown && moved.is_dir())
            .unwrap_or(folder.into())
    }

    /// Any other address could carry data out, past the network policy.
    fn browser_for(&self, address: &str) -> Result<Command, String> {
        let url = url::Url::parse(address).map_err(|error| error.to_string())?;
        let is_login = |rest: &str| self.login_pages.iter().any(|page| rest.starts_with(page));
        if !url.as_str().strip_prefix("https://").is_some_and(is_login) {
            return Err(
                "only the client's login pages are opened from inside: open this address yourself"
                    .into(),
            );
        }
        let back = url
            .query_pairs()
            .find(|(name, _)| name == "redirect_uri")
            .and_then(|(_, back)| url::Url::parse(&back).ok());
        let back = back.filter(|back| matches!(back.host_str(), Some("localhost" | "127.0.0.1")));
        if let Some(port) = back.and_then(|back| back.port()) {
            post(&self.notices, &[Notice::Port(port)]).map_err(|error| error.to_string())?;
        }
        // The pause lets the launcher open the port. The browser outlasts the request.
        let script = r#"sleep 0.5; "${BROWSER:-xdg-open}" "$0" >/dev/null 2>&1 </dev/null &"#;
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", script, url.as_str()])
            .env("PATH", &self.search_path)
            .current_dir("/");
        Ok(command)
    }
}
