//! Which system calls are refused, and which are handed to the gate.

use libc::{EAFNOSUPPORT, ENOSYS, EPERM};

use super::bpf::Action::{Allow, Fail, Gate};
use super::bpf::Test::{HasAny, Is, MaskedIs};
use super::bpf::{Action, Case, Test, action_for, assemble};
use super::calls::{ADJUSTING, ALWAYS_GATED, SIGNALLING, SYS_FCHMODAT2};
use crate::layout::HostFeatures;
use crate::linux::sys::TO_OUTER_GATE;

/// `setxattrat`. From here on, calls are newer than the gate, and some of them change files.
const FIRST_UNKNOWN_CALL: u32 = 463;

/// Calls that act out of the gate's sight. Programs take "not implemented" as the cue to use an
/// older call.
const UNAVAILABLE: &[i64] = &[
    libc::SYS_io_uring_setup,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
    libc::SYS_openat2,
    libc::SYS_clone3,
    // The session's keyring holds the user's secrets.
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
];

/// Calls that need no capability on some systems, and reach past the sandbox or deep into the
/// kernel.
const FORBIDDEN: &[i64] = &[
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
    libc::SYS_fanotify_init,
    libc::SYS_open_by_handle_at,
    libc::SYS_syslog,
];

const FORBIDDEN_REQUESTS: &[u32] = &[
    // Typing into the user's terminal, or changing its line discipline.
    libc::TIOCSTI as u32,
    libc::TIOCLINUX as u32,
    libc::TIOCSETD as u32,
    // Changing a file through a descriptor that is open for reading only.
    0x4008_6602, // FS_IOC_SETFLAGS
    0x4008_7602, // FS_IOC_SETVERSION
    0x401C_5820, // FS_IOC_FSSETXATTR
    0x4080_6685, // FS_IOC_ENABLE_VERITY
    0x800C_6613, // FS_IOC_SET_ENCRYPTION_POLICY
];

/// Btrfs makes and removes subvolumes by `ioctl`. Of its requests, only those that clone file
/// content are allowed.
const BTRFS: Test = MaskedIs(1, 0xff00, 0x9400);
const CLONE_REQUESTS: [u32; 2] = [libc::FICLONE as u32, libc::FICLONERANGE as u32];

const FAMILIES: [i32; 4] = [
    libc::AF_UNIX,
    libc::AF_INET,
    libc::AF_INET6,
    libc::AF_NETLINK,
];
const CHANGING: i32 = libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC;

fn case(number: i64, tests: impl IntoIterator<Item = (Test, Action)>, otherwise: Action) -> Case {
    Case {
        number,
        tests: tests.into_iter().collect(),
        otherwise,
    }
}

/// What the host's processes share by number or name where there is no IPC namespace.
const SHARED_IPC: &[i64] = &[
    libc::SYS_msgget,
    libc::SYS_msgsnd,
    libc::SYS_msgrcv,
    libc::SYS_msgctl,
    libc::SYS_semget,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_semctl,
    libc::SYS_shmget,
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_mq_open,
    libc::SYS_mq_unlink,
];

/// The signals whose handlers `restarts` hears of: those that timers, profilers, children and
/// threads send to a program that then goes on. Each one here costs every `posix_spawn` a gated
/// call. With those that end a program, every shell and Python would be traced.
const WATCHED_SIGNALS: [i32; 12] = [
    libc::SIGALRM,
    libc::SIGVTALRM,
    libc::SIGPROF,
    libc::SIGCHLD,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGIO,
    libc::SIGURG,
    libc::SIGWINCH,
    // `SIGRTMIN` in glibc and in musl, and `SIGRTMAX`.
    34,
    35,
    64,
];

const F_SETOWN_EX: u32 = 15;
/// `FIOSETOWN` and `SIOCSPGRP`.
const OWNER_REQUESTS: [u32; 2] = [0x8901, 0x8902];

/// What a filter is made for.
#[derive(Clone, Copy)]
pub(crate) struct Needs {
    pub(crate) features: HostFeatures,
    /// Opening a file for reading passes the gate.
    pub(crate) gates_reads: bool,
    /// So does asking whether a file can be used.
    pub(crate) gates_probes: bool,
    /// Landlock keeps Unix datagrams from the host's sockets. The gate cannot, since the address of
    /// a `sendmsg` is not in a register.
    pub(crate) holds_datagrams: bool,
    /// Landlock keeps signals inside.
    pub(crate) holds_signals: bool,
    /// Init has to trace some processes: see `restarts`.
    pub(crate) watches_handlers: bool,
    /// Changes are journalled.
    pub(crate) journals: bool,
}

pub(crate) fn program(needs: Needs) -> Vec<libc::sock_filter> {
    assemble(cases(needs), FIRST_UNKNOWN_CALL)
}

pub(super) fn is_gated(needs: Needs, number: i64, arguments: [u64; 6]) -> bool {
    matches!(action_for(&cases(needs), number, arguments), Gate)
}

fn cases(needs: Needs) -> Vec<Case> {
    let HostFeatures {
        has_namespaces,
        has_gate,
        ..
    } = needs.features;
    let mut cases = everywhere(needs);
    if has_gate {
        cases.extend(with_gate(needs));
    } else {
        cases.extend(without_gate(needs));
    }
    if !has_namespaces {
        cases.extend(without_pid_namespace(has_gate));
    }
    if !has_namespaces && has_gate {
        cases.extend(without_network_namespace());
    }
    if has_gate && needs.journals {
        cases.extend(beyond_appending());
    }
    cases
}

/// A large file is not copied when it is opened for appending, so the journal has to hear of each
/// call that lets such a descriptor change what is there. The `fcntl` case has to be its last.
fn beyond_appending() -> [Case; 4] {
    const RWF_NOAPPEND: u32 = 0x20;
    let keeps_appending = (HasAny(2, libc::O_APPEND as u32), Allow);
    [
        case(libc::SYS_ftruncate, [], Gate),
        case(libc::SYS_fallocate, [], Gate),
        case(libc::SYS_pwritev2, [(HasAny(5, RWF_NOAPPEND), Gate)], Allow),
        case(
            libc::SYS_fcntl,
            [keeps_appending, (Is(1, libc::F_SETFL as u32), Gate)],
            Allow,
        ),
    ]
}

fn all(numbers: &[i64], action: Action) -> impl Iterator<Item = Case> {
    numbers.iter().map(move |&number| case(number, [], action))
}

/// The calls that open a file by name, each with the index of its flags.
const OPENING: &[(i64, u32)] = &[
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, 1),
    (libc::SYS_openat, 2),
];

fn everywhere(needs: Needs) -> Vec<Case> {
    let mut cases: Vec<Case> = all(UNAVAILABLE, Fail(ENOSYS))
        .chain(all(FORBIDDEN, Fail(EPERM)))
        .collect();
    #[cfg(target_arch = "x86_64")]
    cases.push(case(libc::SYS_uselib, [], Fail(ENOSYS)));

    let new_user = [(HasAny(0, libc::CLONE_NEWUSER as u32), Fail(EPERM))];
    cases.extend([
        case(libc::SYS_clone, new_user, Allow),
        case(libc::SYS_unshare, new_user, Allow),
    ]);

    // Should the gate be killed, a listener of the command's own would get its calls, and could let
    // them through.
    let listens = HasAny(1, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER as u32);
    cases.push(case(
        libc::SYS_seccomp,
        [(listens, Fail(libc::EBUSY))],
        Allow,
    ));

    // The command's process group is the launcher's, and so has members outside.
    let one_group = |number, kind: u32| case(number, [(Is(0, kind), Fail(EPERM))], Allow);
    cases.extend([
        one_group(libc::SYS_setpriority, 1),
        one_group(libc::SYS_ioprio_set, 2),
    ]);

    let refused = FORBIDDEN_REQUESTS
        .iter()
        .map(|&request| (Is(1, request), Fail(EPERM)));
    let requests = CLONE_REQUESTS
        .map(|request| (Is(1, request), Allow))
        .into_iter()
        .chain(refused);
    cases.push(case(
        libc::SYS_ioctl,
        requests.chain([(BTRFS, Fail(libc::ENOTTY))]),
        Allow,
    ));

    for number in [libc::SYS_socket, libc::SYS_socketpair] {
        let families = match needs.features {
            HostFeatures {
                has_namespaces: true,
                ..
            } => FAMILIES.map(|family| (family, Allow)).to_vec(),
            HostFeatures { has_gate: true, .. } if number == libc::SYS_socket => {
                FAMILIES.map(|family| (family, Gate)).to_vec()
            }
            _ => vec![(libc::AF_UNIX, Allow)],
        };
        let (unix, others) = families.split_at(1);
        let is = |&(family, action): &(i32, Action)| (Is(0, family as u32), action);
        // `SOCK_DGRAM` and `SOCK_RAW`, which Unix sockets treat alike.
        let datagrams =
            (!needs.holds_datagrams).then_some((MaskedIs(1, 0xe, 2), Fail(EAFNOSUPPORT)));
        cases.push(case(
            number,
            others
                .iter()
                .map(is)
                .chain(datagrams)
                .chain(unix.iter().map(is)),
            Fail(EAFNOSUPPORT),
        ));
    }
    cases
}

fn with_gate(needs: Needs) -> Vec<Case> {
    let mut cases: Vec<Case> = all(ALWAYS_GATED, Gate).collect();
    let [reading, probing] =
        [needs.gates_reads, needs.gates_probes].map(|gates| if gates { Gate } else { Allow });
    // Without namespaces, the names in `/tmp` are links, and `/tmp` itself is closed. Opens that
    // would mind that have to be redirected.
    let gated = if needs.features.has_namespaces {
        CHANGING
    } else {
        CHANGING | libc::O_NOFOLLOW | libc::O_DIRECTORY
    };
    // An `O_PATH` descriptor gives no access by itself, and the gate could not hand one over.
    cases.extend(OPENING.iter().map(|&(number, flags)| {
        case(
            number,
            [
                (HasAny(flags, libc::O_PATH as u32), Allow),
                (HasAny(flags, gated as u32), Gate),
            ],
            reading,
        )
    }));
    cases.extend(all(&[libc::SYS_execve, libc::SYS_execveat], reading));
    #[cfg(target_arch = "x86_64")]
    cases.push(case(libc::SYS_access, [], probing));
    cases.push(case(libc::SYS_faccessat, [], probing));
    if needs.watches_handlers {
        let watched = WATCHED_SIGNALS.map(|signal| (Is(0, signal as u32), Gate));
        let only_asks = (Is(1, 0), Allow);
        cases.push(case(
            libc::SYS_rt_sigaction,
            [only_asks].into_iter().chain(watched),
            Allow,
        ));
        let attaching = [
            libc::PTRACE_TRACEME,
            libc::PTRACE_ATTACH,
            libc::PTRACE_SEIZE,
        ];
        cases.push(case(
            libc::SYS_ptrace,
            attaching.map(|request| (Is(0, request as _), Gate)),
            Allow,
        ));
    }
    cases.push(case(libc::SYS_kill, [(Is(0, 0), Gate)], Allow));
    cases.push(case(libc::SYS_prctl, [(Is(0, TO_OUTER_GATE), Gate)], Allow));
    cases
}

fn without_gate(needs: Needs) -> Vec<Case> {
    let mut cases = vec![case(
        libc::SYS_kill,
        (!needs.holds_signals).then_some((Is(0, 0), Fail(EPERM))),
        Allow,
    )];
    // A set-user-ID program left in a host folder would give its owner's rights to other users.
    let modes = [
        #[cfg(target_arch = "x86_64")]
        (libc::SYS_chmod, 1),
        (libc::SYS_fchmod, 1),
        (libc::SYS_fchmodat, 2),
        (SYS_FCHMODAT2, 2),
    ];
    cases.extend(
        modes.map(|(number, mode)| {
            case(number, [(HasAny(mode, libc::S_ISUID), Fail(EPERM))], Allow)
        }),
    );
    if !needs.features.has_namespaces {
        // Older versions of Landlock let these through.
        cases.extend(all(
            &[libc::SYS_connect, libc::SYS_truncate],
            Fail(libc::EACCES),
        ));
        let truncates = |flags| {
            MaskedIs(
                flags,
                (libc::O_ACCMODE | libc::O_TRUNC) as u32,
                libc::O_TRUNC as u32,
            )
        };
        let neither = |flags| MaskedIs(flags, libc::O_ACCMODE as u32, libc::O_ACCMODE as u32);
        let refused =
            |flags| [truncates(flags), neither(flags)].map(|test| (test, Fail(libc::EACCES)));
        cases.extend(
            OPENING
                .iter()
                .map(|&(number, flags)| case(number, refused(flags), Allow)),
        );
    }
    cases
}

fn without_pid_namespace(has_gate: bool) -> Vec<Case> {
    let mut cases: Vec<Case> = all(SHARED_IPC, Fail(ENOSYS)).collect();
    let of_another = if has_gate { Gate } else { Fail(EPERM) };
    cases.extend(ADJUSTING.map(|number| case(number, [(Is(0, 0), Allow)], of_another)));
    let of_a_user = |number, kind: u32| {
        case(
            number,
            [(Is(0, kind), Fail(EPERM)), (Is(1, 0), Allow)],
            of_another,
        )
    };
    cases.extend([
        of_a_user(libc::SYS_setpriority, 2),
        of_a_user(libc::SYS_ioprio_set, 3),
    ]);
    if has_gate {
        cases.extend(
            all(&SIGNALLING, Gate).chain(all(&[libc::SYS_kill, libc::SYS_pidfd_send_signal], Gate)),
        );
        // `F_SETOWN` makes a file send signals to another process.
        cases.push(case(
            libc::SYS_fcntl,
            [
                (Is(1, libc::F_SETOWN as u32), Gate),
                (Is(1, F_SETOWN_EX), Fail(EPERM)),
            ],
            Allow,
        ));
        cases.push(case(
            libc::SYS_ioctl,
            OWNER_REQUESTS.map(|request| (Is(1, request), Fail(EPERM))),
            Allow,
        ));
        // The gate could not read a process that has made itself non-dumpable, so that call does
        // nothing.
        cases.push(case(
            libc::SYS_prctl,
            [(Is(0, libc::PR_SET_DUMPABLE as u32), Fail(0))],
            Allow,
        ));
    }
    cases
}

fn without_network_namespace() -> Vec<Case> {
    // Fast Open connects without `connect`.
    let fast_open = |flags| {
        (
            HasAny(flags, libc::MSG_FASTOPEN as u32),
            Fail(libc::EOPNOTSUPP),
        )
    };
    let levels = [libc::IPPROTO_IP, libc::IPPROTO_IPV6].map(|level| (Is(1, level as u32), Gate));
    vec![
        case(libc::SYS_listen, [], Gate),
        case(libc::SYS_sendmsg, [fast_open(2)], Allow),
        case(libc::SYS_sendmmsg, [fast_open(3)], Allow),
        // These are gated only to imitate UDP, so it is harmless that a pointer whose low half is
        // zero is taken for null.
        case(libc::SYS_sendto, [fast_open(3), (Is(4, 0), Allow)], Gate),
        case(libc::SYS_recvfrom, [(Is(4, 0), Allow)], Gate),
        case(libc::SYS_recvmsg, [], Gate),
        case(libc::SYS_setsockopt, levels, Allow),
    ]
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::{UnixDatagram, UnixStream};

    use super::*;
    use crate::linux::sys::Listener;

    /// Whether a pair of each kind can be made under the filter, which holds for one thread.
    fn stream_and_datagram_pairs(holds_datagrams: bool) -> Option<(bool, bool)> {
        let filtered = std::thread::spawn(move || {
            rustix::thread::set_no_new_privs(true).unwrap();
            let needs = Needs {
                features: HostFeatures::ALL,
                gates_reads: false,
                gates_probes: false,
                holds_datagrams,
                holds_signals: true,
                watches_handlers: false,
                journals: false,
            };
            let _listener = Listener::install(&program(needs)).ok()?;
            Some((UnixStream::pair().is_ok(), UnixDatagram::pair().is_ok()))
        });
        filtered.join().unwrap()
    }

    #[test]
    fn unix_datagrams_are_refused_where_landlock_cannot_hold_them() {
        let Some(with_landlock) = stream_and_datagram_pairs(true) else {
            assert!(
                std::env::var_os("CI").is_none() || std::env::var_os(crate::MARKER).is_some(),
                "no seccomp listener"
            );
            return eprintln!("skipped: this process cannot have a seccomp listener");
        };
        assert_eq!(with_landlock, (true, true));
        assert_eq!(stream_and_datagram_pairs(false), Some((true, false)));
    }
}
