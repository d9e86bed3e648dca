//! The launcher, which stays outside the sandbox: it starts the command under its profile, serves
//! it, and cleans up.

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
use super::profile::{RunResources, mark_of, profile};
use super::proxy::{self, BlockList};
use super::{GAPS, is_own_folder, sys};
use crate::net::dial::Dialer;
use crate::net::relay::{drain, in_background};
use crate::outcome::{CANCELLED, Context};
use crate::unix::caches::create_needed_caches;
use crate::unix::signing::Signer;
use crate::{Enforcement, Outcome, Plan, SandboxError, ScratchDir};

/// Runs first under the profile and writes a file, so that a refused profile can be told from a
/// command that failed.
const STARTER: &str = r#"echo >> "$0" && exec "$@""#;
/// A process can fork while it is being ended, so they are looked for again.
const MAX_SWEEPS: usize = 100;

/// How often a command that can be cancelled is checked for having ended.
const POLL_INTERVAL: Duration = Duration::from_millis(5);

pub(super) fn private_folder() -> Result<ScratchDir, SandboxError> {
    ScratchDir::new().or_cannot("make a private folder")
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
pub(super) fn run(
    sandbox_exec: &Path,
    plan: Plan<'_>,
    shared: Option<PathBuf>,
) -> Result<Outcome, SandboxError> {
    let policy = plan.policy;
    create_needed_caches(policy);
    let own = shared.is_none().then(private_folder).transpose()?;
    let scratch = own
        .as_ref()
        .map(ScratchDir::path)
        .or(shared.as_deref())
        .unwrap_or(Path::new(""));
    let (control, blocks) = (private_folder()?, BlockList::default());
    let (_proxy, proxy_port) = open_proxy(policy, &blocks).or_cannot("start the proxy")?;
    let resources = RunResources {
        scratch,
        control: control.path(),
        proxy_port,
    };
    let signer = plan.signing.as_ref().and_then(Signer::connect);
    let signing = signer.map(|signer| open_signing(signer, resources.signing_socket(), &blocks));
    let signing = signing.transpose().or_cannot("make the signing socket")?;
    fs::write(resources.started(), "").or_cannot("prepare the command")?;

    tracing::debug!(
        ?scratch,
        proxy_port,
        in_session = shared.is_some(),
        "launching under Seatbelt"
    );
    let mut command = Command::new(sandbox_exec);
    command
        .arg("-p")
        .arg(profile(policy, &resources)?)
        .args(["--", "/bin/sh", "-c", STARTER])
        .arg(resources.started());
    command
        .args(&plan.command)
        .current_dir(&plan.cwd)
        .env_clear();
    command
        .envs(environment(&plan, &resources, signing.is_some()).or_cannot("prepare the command")?);
    let [input, output, errors] = plan
        .stdio
        .map(|stream| stream.map_or_else(Stdio::inherit, Stdio::from));
    let child = command
        .stdin(input)
        .stdout(output)
        .stderr(errors)
        .spawn()
        .or_cannot("start sandbox-exec")?;
    drop(command);
    let status = wait_for(child, plan.stands_in, plan.cancel.as_ref());
    if matches!(status, Ok(None)) {
        kill_marked(control.path());
    }
    if own.is_some() {
        clear(scratch);
        drain();
    }
    let status = status?;
    if let Some(status) = status
        && !resources
            .started()
            .metadata()
            .is_ok_and(|found| found.len() > 0)
    {
        let fix = "It cannot start inside another sandbox, nor with very many rules.";
        return Err(SandboxError::new(format_args!(
            "sandbox-exec ended with status {status} before the command started"
        ))
        .with_fix(fix));
    }
    Ok(Outcome {
        journalled: None,
        limit: None,
        status: status.unwrap_or(CANCELLED),
        not_started: None,
        enforcement: Enforcement::Seatbelt,
        blocks: blocks.blocks(),
        not_held: GAPS.iter().copied().chain(blocks.overflow()).collect(),
        shortfalls: Vec::new(),
    })
}

/// Returns the exit status, or `None` if `cancel` became ready and the child was killed.
pub(super) fn wait_for(
    mut child: Child,
    stands_in: bool,
    cancel: Option<&OwnedFd>,
) -> Result<Option<u8>, SandboxError> {
    let shares_terminal =
        || fs::File::open("/dev/tty").is_ok_and(|terminal| tcgetpgrp(terminal) == Ok(getpgrp()));
    let _forwarding =
        stands_in.then(|| sys::Forwarding::to(Pid::from_child(&child), shares_terminal()));
    while let Some(cancel) = cancel
        && child
            .try_wait()
            .or_cannot("wait for the command")?
            .is_none()
    {
        if crate::unix::is_ready(cancel.as_fd(), POLL_INTERVAL) {
            child
                .kill()
                .and_then(|()| child.wait())
                .or_cannot("kill the command")?;
            return Ok(None);
        }
    }
    Ok(Some(crate::status_of(
        child.wait().or_cannot("wait for the command")?,
    )))
}

/// A listener that is served until this is dropped.
struct Service {
    is_over: Arc<AtomicBool>,
    /// Connects to it, which ends its wait.
    wake: Box<dyn Fn()>,
}

impl Service {
    fn start<Client: Send + 'static>(
        accept: impl Fn() -> io::Result<Client> + Send + 'static,
        serve: impl Fn(Client) -> io::Result<()> + Send + Sync + 'static,
        wake: impl Fn() + 'static,
    ) -> io::Result<Self> {
        let (is_over, serve) = (Arc::new(AtomicBool::new(false)), Arc::new(serve));
        let service = Self {
            is_over: Arc::clone(&is_over),
            wake: Box::new(wake),
        };
        in_background(move || {
            for client in std::iter::repeat_with(accept)
                .take_while(|_| !is_over.load(Ordering::SeqCst))
                .flatten()
            {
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
        (self.wake)();
    }
}

fn open_proxy(policy: &Policy, blocks: &BlockList) -> io::Result<(Service, u16)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let (address, dialer, blocks) = (
        listener.local_addr()?,
        Dialer::new(&policy.network, &policy.context),
        blocks.clone(),
    );
    let serve = move |(client, _)| proxy::serve(client, &dialer, &blocks);
    Ok((
        Service::start(
            move || listener.accept(),
            serve,
            move || _ = TcpStream::connect(address),
        )?,
        address.port(),
    ))
}

fn open_signing(signer: Arc<Signer>, socket: PathBuf, blocks: &BlockList) -> io::Result<Service> {
    let (listener, blocks) = (UnixListener::bind(&socket)?, blocks.clone());
    let serve = move |(client, _)| signer.serve(&client, |block| blocks.note(block));
    Service::start(
        move || listener.accept(),
        serve,
        move || _ = UnixStream::connect(&socket),
    )
}
