//! Runs a function in a fresh copy of the current program.
//!
//! Starting a sandbox forks and runs on without `exec`, which is sound only in a process with one
//! thread. A program with many threads starts a helper instead. The helper runs the function that
//! [`helper_main!`](crate::helper_main) registered, and exits before the program's own `main`.

use std::ffi::{OsStr, OsString, c_void};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::process::Command;
use std::sync::OnceLock;

use rustix::process::{getegid, geteuid, getgid, getuid};

/// Marks a helper. Its value is empty, or the first entry of the preload list where that was added for
/// the helper.
pub const MARKER: &str = "PINFOLD_HELPER";
const PRELOAD: &str = if cfg!(target_os = "macos") {
    "DYLD_INSERT_LIBRARIES"
} else {
    "LD_PRELOAD"
};
const OWN_DESCRIPTORS: &str = "/proc/self/fd/";

static REGISTERED: OnceLock<fn() -> u8> = OnceLock::new();

/// A command that starts a helper. Leave the variables that it sets in place: without them, the
/// program's `main` runs.
///
/// Fails wherever the copy would not turn into a helper.
pub fn command() -> io::Result<Command> {
    let main = REGISTERED
        .get()
        .ok_or_else(|| io::Error::other("this program has registered no helper"))?;
    if is_privileged() || getuid() != geteuid() || getgid() != getegid() {
        return Err(io::Error::other(
            "a set-user-ID program, or one with file capabilities, cannot start a helper",
        ));
    }
    let program = if cfg!(target_os = "linux") {
        "/proc/self/exe".into()
    } else {
        std::env::current_exe()?
    };
    let mut command = Command::new(program);
    let library = library_to_preload(*main as *const c_void, &mut command)?;
    if let Some(library) = &library {
        let mut list = library.clone();
        if let Some(others) = std::env::var_os(PRELOAD) {
            list.extend([":".into(), others]);
        }
        command.env(PRELOAD, list);
    }
    command.env(MARKER, library.unwrap_or_default());
    Ok(command)
}

/// The body of the constructor that `helper_main!` defines.
///
/// # Safety
///
/// Only a constructor may call this: in a helper it changes the environment, which no other thread
/// may be reading.
#[doc(hidden)]
pub unsafe fn enter(main: fn() -> u8) {
    let _ = REGISTERED.set(main);
    let Some(library) = std::env::var_os(MARKER) else {
        return;
    };
    if is_privileged() {
        return;
    }
    // SAFETY: `main` has not begun, so there is one thread. The library's descriptor was left open
    // for the loader alone, and has no owner. Ignoring a signal involves no handler.
    unsafe {
        std::env::remove_var(MARKER);
        if !library.is_empty() {
            let list = std::env::var_os(PRELOAD).unwrap_or_default();
            match list.as_encoded_bytes().get(library.len() + 1..) {
                Some(others) => std::env::set_var(PRELOAD, OsStr::from_bytes(others)),
                None => std::env::remove_var(PRELOAD),
            }
        }
        if let Some(number) = library
            .to_str()
            .and_then(|name| name.strip_prefix(OWN_DESCRIPTORS)?.parse().ok())
        {
            libc::close(number);
        }
        libc::signal(libc::SIGPIPE, libc::SIG_IGN);
    }
    crate::set_up_c_library();
    let status = std::panic::catch_unwind(main).unwrap_or(101);
    let _ = io::stdout().flush();
    // SAFETY: this takes no pointer. It skips the destructors of a program whose constructors have
    // not all run.
    unsafe { libc::_exit(status.into()) }
}

/// Whether this program gained privileges when it was started, so that its environment is not to be
/// trusted.
fn is_privileged() -> bool {
    #[cfg(target_os = "linux")]
    // SAFETY: this takes no pointer.
    return unsafe { libc::getauxval(libc::AT_SECURE) } != 0;
    #[cfg(not(target_os = "linux"))]
    {
        unsafe extern "C" {
            safe fn issetugid() -> libc::c_int;
        }
        issetugid() != 0
    }
}

/// The loaded file that holds `address`. `None` in a statically linked program.
fn object_at(address: *const c_void) -> Option<libc::Dl_info> {
    let mut info = std::mem::MaybeUninit::uninit();
    // SAFETY: the address is only compared, and the structure is filled in whenever the call
    // succeeds.
    unsafe { (libc::dladdr(address, info.as_mut_ptr()) != 0).then(|| info.assume_init()) }
}

/// The name to give the loader, if `code` is in a shared object and not in the program itself.
///
/// The loader skips a library that it cannot open, and splits its list at spaces. So it is given an
/// open descriptor.
#[cfg(target_os = "linux")]
fn library_to_preload(code: *const c_void, command: &mut Command) -> io::Result<Option<OsString>> {
    use std::os::fd::AsRawFd;
    use std::os::unix::process::CommandExt;

    // SAFETY: this takes no pointer.
    let program_headers = unsafe { libc::getauxval(libc::AT_PHDR) } as *const c_void;
    let base_of = |address| object_at(address).map(|object| object.dli_fbase as usize);
    let Some(base) = base_of(code) else {
        return Ok(None);
    };
    if Some(base) == base_of(program_headers) {
        return Ok(None);
    }
    // The kernel's name for the file is absolute, and leads nowhere once the file has been
    // replaced.
    let (maps, start) = (std::fs::read("/proc/self/maps")?, format!("{base:08x}-"));
    let row = maps
        .split(|&byte| byte == b'\n')
        .find(|row| row.starts_with(start.as_bytes()))
        .unwrap_or_default();
    let path = OsStr::from_bytes(&row[row.iter().position(|&byte| byte == b'/').unwrap_or(0)..]);
    let file = std::fs::File::open(path).map_err(|error| {
        io::Error::other(format!("cannot load {} again: {error}", path.display()))
    })?;
    // Above the standard streams, which the command may replace.
    let file = rustix::io::fcntl_dupfd_cloexec(file, 3)?;
    let name = format!("{OWN_DESCRIPTORS}{}", file.as_raw_fd());
    // SAFETY: the closure makes one system call, and neither allocates nor locks.
    unsafe {
        command.pre_exec(move || {
            Ok(rustix::io::fcntl_setfd(
                &file,
                rustix::io::FdFlags::empty(),
            )?)
        })
    };
    Ok(Some(name.into()))
}

/// The name to give the loader, if `code` is in a shared object and not in the program itself.
#[cfg(not(target_os = "linux"))]
fn library_to_preload(code: *const c_void, _: &mut Command) -> io::Result<Option<OsString>> {
    let Some(object) = object_at(code) else {
        return Ok(None);
    };
    // SAFETY: the loader's name for an object ends in NUL, and lives as long as the object.
    let name = unsafe { std::ffi::CStr::from_ptr(object.dli_fname) };
    let library = std::fs::canonicalize(name.to_str().map_err(io::Error::other)?)?;
    if library == std::env::current_exe()?.canonicalize()? {
        return Ok(None);
    }
    if ignores_preloading() || library.as_os_str().as_encoded_bytes().contains(&b':') {
        return Err(io::Error::other(format!(
            "this program cannot be made to preload {}",
            library.display()
        )));
    }
    Ok(Some(library.into()))
}

/// The loader of macOS drops its variables for a program that is restricted or hardened.
#[cfg(not(target_os = "linux"))]
fn ignores_preloading() -> bool {
    #[cfg(target_os = "macos")]
    {
        const CS_OPS_STATUS: u32 = 0;
        const CS_RESTRICT: u32 = 0x800;
        const CS_RUNTIME: u32 = 0x1_0000;
        unsafe extern "C" {
            fn csops(
                process: libc::pid_t,
                operation: u32,
                buffer: *mut c_void,
                size: usize,
            ) -> libc::c_int;
        }
        let mut flags = 0u32;
        // SAFETY: this operation writes one `u32`.
        let failed = unsafe {
            csops(
                libc::getpid(),
                CS_OPS_STATUS,
                (&raw mut flags).cast(),
                size_of::<u32>(),
            )
        } != 0;
        failed || flags & (CS_RESTRICT | CS_RUNTIME) != 0
    }
    #[cfg(not(target_os = "macos"))]
    true
}

/// Keeps every descriptor but the standard streams from the programs that this process starts.
pub fn close_descriptors_on_exec() {
    let folder = if cfg!(target_os = "linux") {
        OWN_DESCRIPTORS
    } else {
        "/dev/fd"
    };
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        if let Some(number @ 3..) = entry
            .file_name()
            .to_str()
            .and_then(|name| name.parse::<libc::c_int>().ok())
        {
            // SAFETY: setting this flag closes nothing in this process, and a number that is not
            // open only fails.
            unsafe { libc::fcntl(number, libc::F_SETFD, libc::FD_CLOEXEC) };
        }
    }
}
