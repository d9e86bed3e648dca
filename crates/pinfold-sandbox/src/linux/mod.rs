//! The Linux sandbox: mounts and Landlock rules that the kernel enforces at no cost, and a gate for
//! what they cannot express.
//!
//! ```text
//! launcher (this process): monitors the command, and connects to allowed hosts for it
//!   `- init: process 1 of new user, mount, PID, IPC and network namespaces
//!        |- main thread: builds the mounts, starts the command, reaps, delivers signals
//!        |- gate thread: answers the calls that the seccomp filter hands over
//!        `- the command, under Landlock and the filter
//! ```
//!
//! Where the host has no namespaces, a reaper runs between launcher and init, and Landlock alone
//! closes the host's tree. Where it has no gate, the layout enforces what it can. The launcher
//! finds out by trying.

mod broker;
mod cgroup;
mod channel;
mod diagnosis;
mod gate;
mod launch;
mod limits;
mod marks;
mod mounts;
mod reaper;
mod session;
mod supervisor_link;
#[expect(unsafe_code, reason = "the system calls that have no safe wrapper")]
mod sys;
mod tmp;
mod unconfined;

pub use self::broker::BrokerLink;
pub(crate) use self::gate::{has_gate, may_be_written};
pub(crate) use self::launch::{not_held, run};
pub use self::session::{Description, Session};
pub use self::supervisor_link::SupervisorLink;
#[cfg(target_env = "gnu")]
pub(crate) use self::sys::set_up_c_library;
pub(crate) use self::sys::{give_up_after, outer_policy};
pub(crate) use self::unconfined::{is_available, run_unconfined};
