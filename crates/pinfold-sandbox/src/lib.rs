//! A [`Plan`] to a confined process and its [`Outcome`].
//!
//! All of Pinfold's `unsafe` code is in this crate: in the `sys` modules, in `helper`, and at the
//! four places where a forked child closes its parent's descriptors.

#![deny(unsafe_code)]

#[cfg(unix)]
#[expect(unsafe_code, reason = "it runs before `main`, and asks the loader")]
pub mod helper;
#[cfg(target_os = "linux")]
mod layout;
#[cfg(target_os = "linux")]
mod linux;
// Its profile, proxy and launcher are tested on Linux too.
#[cfg(any(target_os = "macos", all(unix, test)))]
mod macos;
#[cfg(unix)]
mod net;
#[cfg(target_os = "linux")]
pub mod notices;
mod outcome;
#[cfg(any(not(target_os = "linux"), test))]
mod portable;
mod scratch;
#[cfg(unix)]
mod unix;
#[cfg(not(any(target_os = "linux", target_os = "macos")))]
mod unsupported;

use std::ffi::OsString;
#[cfg(unix)]
pub use std::os::fd::OwnedFd as Stream;
#[cfg(windows)]
pub use std::os::windows::io::OwnedHandle as Stream;
use std::path::PathBuf;

#[cfg(target_os = "linux")]
pub use layout::Layout;
#[cfg(target_os = "linux")]
pub use linux::{BrokerLink, Description, Session, SupervisorLink};
pub use outcome::{Attempt, Block, Enforcement, Gap, Journalled, Limit, Outcome, SandboxError};
use pinfold_policy::Policy;
#[cfg(not(target_os = "linux"))]
pub use portable::{Description, Layout, Session};
pub use scratch::{ScratchDir, remove as remove_tree};

#[cfg(target_os = "linux")]
use self::linux as system;
#[cfg(target_os = "macos")]
use self::macos as system;
#[cfg(not(any(target_os = "linux", target_os = "macos")))]
use self::unsupported as system;

/// The variable that tells a command that it is confined. Its value names the enforcement.
pub const MARKER: &str = pinfold_policy::SANDBOX_MARKER;

/// A command, and the policy to hold it to.
pub struct Plan<'a> {
    /// What the command may do.
    pub policy: &'a Policy,
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// The real path of the folder to start in.
    pub cwd: PathBuf,
    /// Report refused reads too, whatever the policy.
    pub watch: bool,
    /// Standard input, output and error, where they are not to be inherited.
    pub stdio: [Option<Stream>; 3],
    /// This process stands in for the command, and ends with it: it forwards signals, stops when
    /// the command stops, and does not wait for the sandbox to be torn down.
    pub stands_in: bool,
    /// The session to take part in.
    pub attachment: Option<SessionAttachment<'a>>,
    /// Called with the next blocks, as they happen and in the outcome's order. The last ones may be
    /// in the outcome alone; on macOS, all are.
    pub on_blocks: &'a (dyn Fn(&[Block]) + Sync),
    /// The key that git may sign with.
    pub signing: Option<Signing>,
    /// How its changes are journalled. That takes a gate.
    pub journal: Option<Journalling>,
    /// Its broker, if it can use a credential. That takes a gate.
    pub broker: Option<Brokering<'a>>,
    /// `limits.time` applies to it.
    pub is_timed: bool,
    /// Set if it is an agent's client.
    pub outer_ring: Option<OuterRing<'a>>,
    /// Called once for each `host:port` that it connects to. It may run in a forked child.
    pub on_host: &'a (dyn Fn(String) + Sync),
    /// When this becomes readable or hangs up, every process of the command is killed and the
    /// status is 137.
    ///
    /// With it, [`run`] returns only once the sandbox is gone, unless jobs live on in a session.
    /// This process then does not stop when the command stops, since it could not cancel while
    /// stopped.
    pub cancel: Option<Stream>,
}

/// The session that a command runs in, where its background jobs outlive it.
#[derive(Clone, Copy)]
pub struct SessionAttachment<'a> {
    /// The session.
    pub session: &'a Session,
    /// Called for each block of a background job after the command's end.
    ///
    /// It runs in a forked child that has closed this process's descriptors, so it must open what
    /// it writes to.
    pub on_late_block: &'a (dyn Fn(Block) + Sync),
    /// Called there when the last job has ended, with the number of the command's step.
    pub on_jobs_end: &'a (dyn Fn(u64) + Sync),
}

/// What an agent's client is started with. It shares its session's `/tmp`, and nothing else of it.
pub struct OuterRing<'a> {
    /// The session of its inner rings.
    pub session: &'a Session,
    /// Its end of the link to the supervisor.
    pub link: Stream,
    /// What widens it while it runs.
    #[cfg(target_os = "linux")]
    pub notices: std::sync::Arc<notices::Notices>,
    /// Variables to set.
    pub variables: Vec<(String, OsString)>,
    /// Files that it reads with these texts, in place of their own.
    pub files: Vec<(PathBuf, String)>,
}

/// What a command's step is recorded with.
pub struct Journalling {
    /// Where it goes.
    pub journal: pinfold_journal::Journal,
    /// What it is.
    pub header: pinfold_journal::Header,
    /// Which paths it covers.
    pub coverage: pinfold_journal::Coverage,
    /// The most bytes that it may keep.
    pub max_size: u64,
}

/// The names and contents of some files.
pub type NamedFiles = Vec<(&'static str, Vec<u8>)>;

/// How a command reaches its broker, and what it needs in order to trust it.
pub struct Brokering<'a> {
    /// The hosts whose connections go to the broker, whatever the policy's network allows.
    pub hosts: Vec<pinfold_policy::HostPattern>,
    /// Makes the files for a folder of the command's own. It is called while the sandbox is built.
    pub files: Box<dyn Fn() -> std::io::Result<NamedFiles> + Sync + 'a>,
    /// Variables to set.
    pub variables: Vec<(String, String)>,
    /// What stands for that folder in their values.
    pub folder_mark: &'static str,
    /// Starts the broker with its end of the link. It may run in a forked child.
    pub start: Box<dyn Fn(Stream) -> std::io::Result<()> + Sync + 'a>,
}

/// A key in the user's ssh-agent.
#[derive(Debug, Clone)]
pub struct Signing {
    /// The agent's socket.
    pub agent: PathBuf,
    /// The key's type, a space, and its public part in Base64.
    pub public_key: String,
}

/// Runs the command confined, and waits for it. Outside a session, nothing that it started is left
/// running.
pub fn run(plan: Plan<'_>) -> Result<Outcome, SandboxError> {
    if plan.command.is_empty() {
        return Err(SandboxError::new("there is no command to run"));
    }
    #[cfg(unix)]
    if let Some(cancel) = &plan.cancel {
        use outcome::Context;
        rustix::io::fcntl_setfd(cancel, rustix::io::FdFlags::CLOEXEC)
            .or_cannot("keep a descriptor from the command")?;
    }
    #[cfg(target_os = "linux")]
    return system::run(plan);
    #[cfg(not(target_os = "linux"))]
    {
        let limits = [
            Limit::Memory,
            Limit::Processes,
            Limit::FileSize,
            Limit::Time,
        ];
        let is_limited = limits
            .iter()
            .any(|limit| plan.policy.amount(limit.amount()).stated().is_some());
        let mut outcome = system::run(plan)?;
        if is_limited {
            outcome.not_held.push(Gap {
                id: "limits",
                text: "The policy's limits are not held on this system.",
            });
        }
        Ok(outcome)
    }
}

/// Runs the sandbox's self-test again, on systems that have one.
pub fn retest() -> Result<(), SandboxError> {
    #[cfg(target_os = "macos")]
    macos::retest()?;
    Ok(())
}

/// The policy of the sandbox that this process is in. `None` outside, and an error in a sandbox
/// that cannot tell.
pub fn policy_in_force() -> Result<Option<pinfold_policy::Snapshot>, SandboxError> {
    let unknown = || {
        SandboxError::new("this process is inside a Pinfold sandbox that cannot tell its policy")
            .with_fix("Run this outside, or name a policy with --policy.")
    };
    #[cfg(target_os = "linux")]
    match linux::outer_policy() {
        Ok(file) => {
            let text = std::io::BufReader::new(std::fs::File::from(file));
            return serde_json::from_reader(text)
                .map(Some)
                .map_err(|_| unknown());
        }
        // What the gate says to an inner sandbox, and what an older gate says.
        Err(rustix::io::Errno::NOTSUP | rustix::io::Errno::TOOBIG) => return Err(unknown()),
        Err(_) => {}
    }
    match std::env::var_os(MARKER) {
        Some(_) => Err(unknown()),
        None => Ok(None),
    }
}

/// What a sandbox that has a gate does not hold.
pub fn gaps_with_gate(enforcement: Enforcement) -> Vec<Gap> {
    match enforcement {
        #[cfg(target_os = "linux")]
        Enforcement::Landlock => linux::not_held(layout::HostFeatures {
            has_namespaces: false,
            ..layout::HostFeatures::ALL
        }),
        _ => Vec::new(),
    }
}

/// Whether a sandbox is likely to start here. It is tried once.
pub fn is_available() -> bool {
    static AVAILABLE: std::sync::OnceLock<bool> = std::sync::OnceLock::new();
    *AVAILABLE.get_or_init(system::is_available)
}

/// Whether a command's changes can be journalled here. It is tried once.
pub fn has_gate() -> bool {
    #[cfg(target_os = "linux")]
    {
        static HAS_GATE: std::sync::OnceLock<bool> = std::sync::OnceLock::new();
        *HAS_GATE.get_or_init(linux::has_gate)
    }
    #[cfg(not(target_os = "linux"))]
    false
}

/// Whether some process may have the file at this real path open for writing, or mapped.
pub fn may_be_written(_real: &std::path::Path) -> bool {
    #[cfg(target_os = "linux")]
    return linux::may_be_written(_real);
    #[cfg(not(target_os = "linux"))]
    true
}

/// Runs a command that may leave the sandbox, with this process standing in for it. Returns its
/// exit status.
pub fn run_unconfined(command: std::process::Command) -> Result<u8, SandboxError> {
    system::run_unconfined(command)
}

/// Ends this process with `status` and `message` if it still runs after `timeout`.
pub fn give_up_after(timeout: std::time::Duration, message: &'static str, status: u8) {
    #[cfg(target_os = "linux")]
    linux::give_up_after(timeout, message, status);
    #[cfg(not(target_os = "linux"))]
    std::thread::spawn(move || {
        std::thread::sleep(timeout);
        let _ = std::io::Write::write_all(&mut std::io::stderr(), message.as_bytes());
        std::process::exit(status.into())
    });
}

/// Adjusts glibc, in a process that is Pinfold's own.
///
/// Large blocks of memory go back to the system when they are freed; otherwise a few large calls in
/// a row would add up. And a static binary looks names up only by its built-in means, since the
/// host's plug-ins may be made for another glibc.
pub fn set_up_c_library() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    linux::set_up_c_library();
}

/// An exit status as a shell gives it: 128 plus the number of a fatal signal.
pub fn status_of(status: std::process::ExitStatus) -> u8 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal as u8;
    }
    status
        .code()
        .map_or(1, |code| u8::try_from(code).unwrap_or(1))
}

/// Registers a `fn() -> u8` as what a helper process runs: see the `helper` module. Invoke it once
/// in a program.
#[macro_export]
macro_rules! helper_main {
    ($main:path) => {
        #[cfg(unix)]
        const _: () = {
            extern "C" fn constructor() {
                // SAFETY: this is a constructor.
                unsafe { $crate::helper::enter($main) }
            }
            // The priority puts it after the standard library's constructor, and before the
            // program's own.
            #[used]
            #[cfg_attr(
                target_vendor = "apple",
                unsafe(link_section = "__DATA,__mod_init_func,mod_init_funcs")
            )]
            #[cfg_attr(
                not(target_vendor = "apple"),
                unsafe(link_section = ".init_array.00200")
            )]
            static CONSTRUCTOR: extern "C" fn() = constructor;
        };
    };
}
