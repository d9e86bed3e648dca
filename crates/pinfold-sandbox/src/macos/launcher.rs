//! The part that stays outside: starts the command under its profile, serves it, and clears up after it.

use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fs, io};

use pinfold_policy::Policy;
use rustix::process::{Pid, Signal, getpgrp, kill_process};
use rustix::termios::tcgetpgrp;

use super::environment::environment;
use super::profile::{Fittings, mark_of, profile};
use super::proxy::{self, Witness};
use super::{GAPS, is_own_folder, sys};
use crate::outcome::{CANCELLED, Step};
use crate::unix::caches::create_needed_caches;
use crate::unix::dial::Dialer;
use crate::unix::relay::{drain, in_background};
use crate::unix::signing::Signer;
use crate::{Enforcement, Outcome, Plan, SandboxError, ScratchDir};

/// The first thing to run under the profile. It tells a profile that was refused from a command that failed.
const STARTER: &str = r#"echo >> "$0" && exec "$@""#;
/// A process can fork while it is being ended, so they are looked for again.
const MAX_SWEEPS: usize = 100;

/// How often a command that can be cancelled is checked for having ended.
const POLL_INTERVAL: Duration = Duration::from_millis(5);

pub(super) fn private_folder() -> Result<ScratchDir, SandboxError> {
    ScratchDir::new().step("make a private folder")
}

/// Kills every process whose profile has the mark of this private folder.
fn kill_marked(folder: &Path) {
    for _ in 0..MAX_SWEEPS {
        let left = sys::marked_processes(&mark_of(folder));
        if left.is_empty() {
            return;
        }
        for process in left {
            let _ = kill_process(process, Signal::KILL);
        }
    }
}

/// Ends every process that has this scratch folder, and removes it.
pub(crate) fn clear(scratch: &Path) {
    kill_marked(scratch);
    if is_own_folder(scratch) {
        crate::scratch::remove(scratch);
    }
}

/// `shared`: the scratch folder of a session, whose processes outlive the command.
pub(super) fn run(sandbox_exec: &Path, plan: Plan<'_>, shared: Option<PathBuf>) -> Result<Outcome, SandboxError> {
    let policy = plan.policy;
    create_needed_caches(policy);
    let own = shared.is_none().then(private_folder).transpose()?;
    let scratch = own.as_ref().map(ScratchDir::path).or(shared.as_deref()).unwrap_or(Path::new(""));
    let (desk, witness) = (private_folder()?, Witness::default());
    let (_proxy, proxy_port) = open_proxy(policy, &witness).step("start the proxy")?;
    let fittings = Fittings { scratch, desk: desk.path(), proxy_port };
    let signer = plan.signing.as_ref().and_then(Signer::connect);
    let signing = signer.map(|signer| open_signing(signer, fittings.signing_socket(), &witness));
    let signing = signing.transpose().step("make the signing socket")?;
    fs::write(fittings.started(), "").step("prepare the command")?;

    let mut command = Command::new(sandbox_exec);
    command.arg("-p").arg(profile(policy, &fittings)?).args(["--", "/bin/sh", "-c", STARTER]).arg(fittings.started());
    command.args(&plan.command).current_dir(&plan.cwd).env_clear();
    command.envs(environment(&plan, &fittings, signing.is_some()).step("prepare the command")?);
    let [input, output, errors] = plan.stdio.map(|stream| stream.map_or_else(Stdio::inherit, Stdio::from));
    let child = command.stdin(input).stdout(output).stderr(errors).spawn().step("start sandbox-exec")?;
    drop(command);
    let status = wait_for(child, plan.stands_in, plan.cancel.as_ref());
    if matches!(status, Ok(None)) {
        kill_marked(desk.path());
    }
    if own.is_some() {
        clear(scratch);
        drain();
    }
    let status = status?;
    if let Some(status) = status
        && !fittings.started().metadata().is_ok_and(|found| found.len() > 0)
    {
        let fix = "It cannot start inside another sandbox, nor with very many rules.";
        return Err(SandboxError::new(format_args!(
            "sandbox-exec ended with status {status} before the command started"
        ))
        .with_fix(fix));
    }
    Ok(Outcome {
        status: status.unwrap_or(CANCELLED),
        not_started: None,
        enforcement: Enforcement::Seatbelt,
        blocks: witness.blocks(),
        not_held: GAPS.iter().copied().chain(witness.overflow()).collect(),
        shortfalls: Vec::new(),
    })
}

/// Returns the exit status, or `None` if `cancel` became ready and the child was killed.
pub(super) fn wait_for(
    mut child: Child,
    stands_in: bool,
    cancel: Option<&OwnedFd>,
) -> Result<Option<u8>, SandboxError> {
    let shares_terminal = || fs::File::open("/dev/tty").is_ok_and(|terminal| tcgetpgrp(terminal) == Ok(getpgrp()));
    let _forwarding = stands_in.then(|| sys::Forwarding::to(Pid::from_child(&child), shares_terminal()));
    while let Some(cancel) = cancel
        && child.try_wait().step("wait for the command")?.is_none()
    {
        if crate::unix::is_ready(cancel.as_fd(), POLL_INTERVAL) {
            child.kill().and_then(|()| child.wait()).step("kill the command")?;
            return Ok(None);
        }
    }
    Ok(Some(crate::status_of(child.wait().step("wait for the command")?)))
}

/// A listener that is served until this is dropped.
struct Service {
    is_over: Arc<AtomicBool>,
    /// Connects to it, which ends its wait.
    knock: Box<dyn Fn()>,
}

impl Service {
    fn start<Client: Send + 'static>(
        accept: impl Fn() -> io::Result<Client> + Send + 'static,
        serve: impl Fn(Client) -> io::Result<()> + Send + Sync + 'static,
        knock: impl Fn() + 'static,
    ) -> io::Result<Self> {
        let (is_over, serve) = (Arc::new(AtomicBool::new(false)), Arc::new(serve));
        let service = Self { is_over: Arc::clone(&is_over), knock: Box::new(knock) };
        in_background(move || {
            for client in std::iter::repeat_with(accept).take_while(|_| !is_over.load(Ordering::SeqCst)).flatten() {
                let serve = Arc::clone(&serve);
                let _ = in_background(move || _ = serve(client));
            }
        })?;
        Ok(service)
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::SeqCst);
        (self.knock)();
    }
}

fn open_proxy(policy: &Policy, witness: &Witness) -> io::Result<(Service, u16)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let (address, dialer, witness) =
        (listener.local_addr()?, Dialer::new(&policy.network, &policy.context), witness.clone());
    let serve = move |(client, _)| proxy::serve(client, &dialer, &witness);
    Ok((Service::start(move || listener.accept(), serve, move || _ = TcpStream::connect(address))?, address.port()))
}

fn open_signing(signer: Arc<Signer>, socket: PathBuf, witness: &Witness) -> io::Result<Service> {
    let (listener, witness) = (UnixListener::bind(&socket)?, witness.clone());
    let serve = move |(client, _)| signer.serve(&client, |block| witness.note(block));
    Service::start(move || listener.accept(), serve, move || _ = UnixStream::connect(&socket))
}
