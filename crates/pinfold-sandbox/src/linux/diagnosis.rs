//! Why a host refuses the sandbox, and the narrowest change that would mend it.

use std::{env, fs};

use rustix::io::Errno;

use super::channel::{Event, Feature};
use super::sys::read_memory;
use crate::MARKER;
use crate::outcome::{Context, SandboxError};

fn setting_is(path: &str, value: &str) -> bool {
    fs::read_to_string(path).is_ok_and(|text| text.trim() == value)
}

fn in_container() -> bool {
    ["/.dockerenv", "/run/.containerenv"]
        .iter()
        .any(|marker| fs::exists(marker).unwrap_or(false))
}

fn apparmor_fix() -> Option<String> {
    if !setting_is(
        "/proc/sys/kernel/apparmor_restrict_unprivileged_userns",
        "1",
    ) {
        return None;
    }
    let binary = env::current_exe().ok()?;
    Some(format!(
        "AppArmor restricts user namespaces here. Allow them for this one program: as root, put \
         `abi <abi/4.0>, profile pinfold {:?} flags=(unconfined) {{ userns, }}` in /etc/apparmor.d/pinfold, \
         and run `apparmor_parser -r /etc/apparmor.d/pinfold`.",
        binary
    ))
}

/// The namespaces could not be created.
pub(super) fn no_namespaces(errno: Errno) -> SandboxError {
    let error = SandboxError::new(format_args!("cannot create the namespaces: {errno}"));
    let exhausted = ["user", "mnt", "pid", "ipc", "net"]
        .into_iter()
        .find(|kind| setting_is(&format!("/proc/sys/user/max_{kind}_namespaces"), "0"));
    if env::var_os(MARKER).is_some() {
        error.with_fix("This process is already inside a Pinfold sandbox.")
    } else if let Some(kind) = exhausted {
        error.with_fix(format_args!(
            "`user.max_{kind}_namespaces` is 0: as root, run `sysctl user.max_{kind}_namespaces=1024`."
        ))
    } else if errno == Errno::NOSPC {
        error
            .with_fix("A limit in /proc/sys/user is used up: end other sandboxes, or raise `user.max_user_namespaces`.")
    } else if setting_is("/proc/sys/kernel/unprivileged_userns_clone", "0") {
        error.with_fix(
            "Only root may create user namespaces here: as root, run `sysctl kernel.unprivileged_userns_clone=1`.",
        )
    } else if let Some(fix) = apparmor_fix() {
        error.with_fix(fix)
    } else if errno == Errno::PERM {
        error.with_fix("A seccomp profile or a chroot forbids them. In a container, use a profile that allows `clone` and the mount calls.")
    } else {
        error
    }
}

/// For a failure to set up namespaces that exist. If the host refused a step, they count as
/// unavailable.
pub(super) fn no_mounts(error: SandboxError) -> Event {
    let refusals = [
        Errno::PERM,
        Errno::ACCESS,
        Errno::NOSYS,
        Errno::NODEV,
        Errno::NOSPC,
        Errno::INVAL,
    ];
    if !refusals
        .iter()
        .any(|errno| error.cause.ends_with(&errno.to_string()))
    {
        return Event::Failed(error);
    }
    let unmask = "The container hides parts of /proc: start it with `--security-opt systempaths=unconfined`.";
    let mut fix = apparmor_fix();
    if fix.is_none() && error.cause.contains("/proc") && in_container() {
        fix = Some(unmask.into());
    }
    Event::Unavailable(Feature::Namespaces, SandboxError { fix, ..error })
}

pub(super) fn no_listener(errno: Errno) -> Event {
    let cause = format!("cannot have a seccomp listener: {errno}");
    let taken =
        "Another supervisor, such as WSL's, a container's or Pinfold's own, holds the only one.";
    Event::Unavailable(
        Feature::Gate,
        SandboxError {
            cause,
            fix: (errno == Errno::BUSY).then(|| taken.into()),
        },
    )
}

/// Whether a gate that has no capability could read its callers' memory.
pub(super) fn may_read_callers() -> Result<(), SandboxError> {
    let scope = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    if scope.trim().parse().is_ok_and(|scope: u8| scope > 1) {
        let error = SandboxError::new("cannot read the arguments of a confined process's calls");
        return Err(error.with_fix("As root, run `sysctl kernel.yama.ptrace_scope=1`."));
    }
    let sample = &0u8;
    let read = read_memory(
        rustix::process::getpid(),
        std::ptr::from_ref(sample) as u64,
        &mut [0],
    );
    read.map(drop)
        .or_cannot("read the arguments of a confined process's calls")
}
