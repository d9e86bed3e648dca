//! The system calls that `rustix` does not offer. A function that has a precondition either checks
//! it or is `unsafe`.

mod descriptors;
mod process;
pub(super) mod procfs;
mod seccomp;
mod signal;
mod trace;

use std::ffi::CStr;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use rustix::io::{Errno, Result};

pub(super) use self::descriptors::*;
pub(crate) use self::process::outer_policy;
pub(super) use self::process::*;
pub(super) use self::seccomp::*;
pub(crate) use self::signal::*;
pub(super) use self::trace::*;

// Even a program that loads its C library gets the unwinder linked in, since loading it as
// `libgcc_s.so` takes a twentieth of a whole launch.
#[cfg(all(target_env = "gnu", not(target_feature = "crt-static")))]
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle,+whole-archive")]
unsafe extern "C" {}

fn check<T: PartialOrd + Default>(returned: T) -> Result<T> {
    if returned < T::default() {
        Err(errno_of(&std::io::Error::last_os_error()))
    } else {
        Ok(returned)
    }
}

pub(super) fn errno_of(error: &std::io::Error) -> Errno {
    Errno::from_io_error(error).unwrap_or(Errno::IO)
}

/// # Safety
///
/// `returned` must be the result of a call that returns a new descriptor.
unsafe fn new_descriptor(returned: libc::c_long) -> Result<OwnedFd> {
    // SAFETY: the descriptor is new, so nothing else owns it.
    check(returned).map(|number| unsafe { OwnedFd::from_raw_fd(number as i32) })
}

/// The version of Landlock's interface; 0 if the kernel has none.
pub(super) fn landlock_version() -> i64 {
    const ASK_FOR_VERSION: u32 = 1;
    // SAFETY: with this flag the kernel takes a null pointer and touches no memory.
    unsafe {
        libc::syscall(
            libc::SYS_landlock_create_ruleset,
            std::ptr::null::<u8>(),
            0usize,
            ASK_FOR_VERSION,
        )
    }
    .max(0)
}

/// Sets `MOUNT_ATTR_*` flags on a mount, and on those beneath it if `recursive`.
pub(super) fn set_mount_attributes(mount: BorrowedFd<'_>, set: u64, recursive: bool) -> Result<()> {
    let attributes = libc::mount_attr {
        attr_set: set,
        attr_clr: 0,
        propagation: 0,
        userns_fd: 0,
    };
    let flags = libc::AT_EMPTY_PATH | if recursive { libc::AT_RECURSIVE } else { 0 };
    let (empty, size): (&CStr, _) = (c"", size_of::<libc::mount_attr>());
    // SAFETY: the kernel only reads the string and the structure, which outlive the call.
    check(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            mount.as_raw_fd(),
            empty.as_ptr(),
            flags,
            &attributes,
            size,
        )
    })
    .map(drop)
}

/// Moves the calling thread into a new network namespace.
pub(super) fn unshare_network() -> Result<()> {
    // SAFETY: this takes no pointer, and leaves the descriptor table shared.
    check(unsafe { libc::unshare(libc::CLONE_NEWNET) }).map(drop)
}

/// The network namespace that `socket` belongs to.
pub(super) fn network_of(socket: BorrowedFd<'_>) -> Result<OwnedFd> {
    // SAFETY: this request takes no argument, and returns a new descriptor.
    unsafe { new_descriptor(libc::ioctl(socket.as_raw_fd(), libc::SIOCGSKNS as _).into()) }
}

/// Brings the loopback interface up, in the network namespace that `socket` belongs to.
pub(super) fn raise_loopback(socket: BorrowedFd<'_>) -> Result<()> {
    let mut name = [0; libc::IFNAMSIZ];
    name[..2].copy_from_slice(&[b'l' as libc::c_char, b'o' as libc::c_char]);
    let flags = libc::__c_anonymous_ifr_ifru {
        ifru_flags: (libc::IFF_UP | libc::IFF_RUNNING) as libc::c_short,
    };
    let request = libc::ifreq {
        ifr_name: name,
        ifr_ifru: flags,
    };
    // SAFETY: this request reads one `ifreq`, which outlives the call.
    check(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) }).map(drop)
}

/// Keeps a socket to the loopback interface. Only a capability could undo that.
pub(super) fn keep_to_loopback(socket: BorrowedFd<'_>) -> Result<()> {
    let name = b"lo";
    // SAFETY: the kernel copies `name.len()` bytes from the slice.
    check(unsafe {
        libc::setsockopt(
            socket.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_BINDTODEVICE,
            name.as_ptr().cast(),
            name.len() as u32,
        )
    })
    .map(drop)
}

/// As `connect`.
pub(super) fn bind(socket: BorrowedFd<'_>, address: &[u8]) -> Result<()> {
    // SAFETY: the kernel copies `address.len()` bytes from the slice, and needs no alignment.
    check(unsafe {
        libc::bind(
            socket.as_raw_fd(),
            address.as_ptr().cast(),
            address.len() as u32,
        )
    })
    .map(drop)
}

/// Connects to a socket address of any family, given as the bytes that the kernel takes.
pub(super) fn connect(socket: BorrowedFd<'_>, address: &[u8]) -> Result<()> {
    // SAFETY: the kernel copies `address.len()` bytes from the slice, and needs no alignment.
    check(unsafe {
        libc::connect(
            socket.as_raw_fd(),
            address.as_ptr().cast(),
            address.len() as u32,
        )
    })
    .map(drop)
}

/// Whether no process has this file open for writing, or mapped so. The kernel gives a read lease
/// only then. `file` is open for reading, and is closed at once to give the lease up.
pub(super) fn has_no_writer(file: OwnedFd) -> bool {
    const F_SETSIG: libc::c_int = 10;
    // SAFETY: both requests take their argument by value. The first keeps a writer that turns up
    // from ending this process with `SIGIO`.
    unsafe {
        libc::fcntl(file.as_raw_fd(), F_SETSIG, libc::SIGURG) == 0
            && libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_RDLCK) == 0
    }
}

/// Ends the process without running the exit handlers that it copied from its parent.
pub(super) fn exit_now(status: i32) -> ! {
    // SAFETY: this takes no pointer and does not return.
    unsafe { libc::_exit(status) }
}

#[cfg(target_env = "gnu")]
pub(crate) fn set_up_c_library() {
    unsafe extern "C" {
        fn __nss_configure_lookup(
            database: *const libc::c_char,
            services: *const libc::c_char,
        ) -> libc::c_int;
    }
    // SAFETY: the only pointers are to constant texts, which are only read.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
        let has_loader = libc::getauxval(libc::AT_BASE) != 0;
        if !has_loader {
            __nss_configure_lookup(c"hosts".as_ptr(), c"files dns".as_ptr());
            __nss_configure_lookup(c"passwd".as_ptr(), c"files".as_ptr());
        }
    }
}
