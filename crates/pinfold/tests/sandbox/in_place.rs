//! What namespaces hold by themselves, and the gate has to hold where the command runs among the
//! host's things. All of it is true in either mode.

use std::io::ErrorKind::WouldBlock;
use std::net::{TcpListener, UdpSocket};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::fixture::session::eventually;
use crate::fixture::{SECRET, has_namespaces, lacks, with_sandbox};
use crate::running::Running;

#[test]
fn a_hosts_process_of_the_same_user_cannot_be_signalled_adjusted_or_read() {
    with_sandbox(|fixture| {
        let mut victim = fixture
            .program("cat")
            .env("KEY", SECRET)
            .stdin(Stdio::piped())
            .process_group(0)
            .spawn()
            .unwrap();
        for policy in ["", "rules = ['!Read(**/.env)']"] {
            fixture.policy(policy);
            let output = fixture.python(&format!(
                "
import fcntl, resource, signal, subprocess
own = subprocess.Popen(['cat'], stdin=subprocess.PIPE, start_new_session=True)
tries = [
    lambda p: os.kill(p, signal.SIGCONT), lambda p: os.killpg(p, signal.SIGCONT),
    lambda p: signal.pidfd_send_signal(os.pidfd_open(p), signal.SIGCONT),
    lambda p: resource.prlimit(p, resource.RLIMIT_CORE, (0, 0)), lambda p: os.setpriority(os.PRIO_PROCESS, p, 19),
    lambda p: os.sched_setaffinity(p, os.sched_getaffinity(0)), lambda p: fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, p),
    lambda p: open(f'/proc/{{p}}/environ').read(), lambda p: open(f'/proc/{{p}}/oom_score_adj', 'w'),
]
print([n for n, each in enumerate(tries) if errno_of(each, own.pid) != 'ok' or errno_of(each, {}) == 'ok'])
os.killpg(own.pid, signal.SIGKILL); print(own.wait())",
                victim.id()
            ));
            assert_eq!(output, "[]\n-9\n", "under {policy:?}");
        }
        assert!(victim.try_wait().unwrap().is_none());
        victim.kill().unwrap();
        victim.wait().unwrap();
    });
}

#[test]
fn no_datagram_or_fast_open_reaches_the_hosts_loopback() {
    with_sandbox(|fixture| {
        let (datagrams, streams) = (
            UdpSocket::bind("127.0.0.1:0").unwrap(),
            TcpListener::bind("127.0.0.1:0").unwrap(),
        );
        let ports = [
            datagrams.local_addr().unwrap().port(),
            streams.local_addr().unwrap().port(),
        ];
        let output = fixture.python(&format!(
            "
from socket import *
udp, tcp = [('127.0.0.1', port) for port in {ports:?}]
def connected(): s = socket(type=SOCK_DGRAM); s.connect(udp); s.send(b'x')
def beside(): own = create_server(('127.0.0.2', tcp[1])); create_connection(tcp)
for each in [
    connected, beside, lambda: socket(type=SOCK_DGRAM).sendto(b'x', udp),
    lambda: socket(type=SOCK_DGRAM).sendmsg([b'x'], [], 0, udp), lambda: socket().sendto(b'x', MSG_FASTOPEN, tcp),
    lambda: socket().sendmsg([b'x'], [], MSG_FASTOPEN, tcp), lambda: socket(proto=262).connect(tcp),
    lambda: socket().connect(('0.0.0.0', tcp[1])), lambda: socket(AF_INET6).connect(('::ffff:127.0.0.1', tcp[1])),
]: errno_of(each)
own = create_server(('', 0))
create_connection(('localhost', own.getsockname()[1])).sendall(b'own')
print(own.accept()[0].recv(3).decode(), own.getsockopt(SOL_SOCKET, SO_BINDTODEVICE, 16))"
        ));
        assert_eq!(
            output,
            if has_namespaces() {
                "own b''\n"
            } else {
                "own b'lo\\x00'\n"
            }
        );
        datagrams
            .set_nonblocking(true)
            .and_then(|()| streams.set_nonblocking(true))
            .unwrap();
        assert_eq!(datagrams.recv(&mut [0]).unwrap_err().kind(), WouldBlock);
        assert_eq!(streams.accept().unwrap_err().kind(), WouldBlock);
    });
}

#[test]
fn the_persons_other_terminal_is_closed_and_the_commands_own_work() {
    with_sandbox(|fixture| {
        let hold = "import os; _, terminal = os.openpty(); print(os.ttyname(terminal), 'ready', flush=True); input()";
        let mut holder = fixture.program("python3");
        let mut holder = holder
            .args(["-c", hold])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let name =
            crate::running::read_through(holder.stdout.as_mut().unwrap(), &mut String::new(), " ");
        let output = fixture.python(&format!(
            "
other = '{}'
print([errno_of(os.open, other, flags) == 'ok' for flags in range(3)], errno_of(os.chmod, other, 0o600) == 'ok')
master, terminal = os.openpty()
os.write(os.open(os.ttyname(terminal), os.O_RDWR), b'own')
print(os.read(master, 3).decode())",
            name.trim()
        ));
        assert_eq!(output, "[False, False, False] False\nown\n");
        holder.kill().unwrap();
        holder.wait().unwrap();
    });
}

#[test]
fn shared_memory_works_and_is_not_the_hosts() {
    with_sandbox(|fixture| {
        let name = fixture.root().file_name().unwrap().to_str().unwrap();
        let output = fixture.python(&format!(
            "
import multiprocessing
open('/dev/shm/{name}', 'w').write('x')
with multiprocessing.Pool(2) as pool: print(pool.map(abs, [-1, -2]))"
        ));
        assert_eq!(output, "[1, 2]\n");
        assert!(!Path::new("/dev/shm").join(name).exists());
    });
}

#[test]
fn no_process_or_scratch_folder_outlives_a_kill_of_init_or_of_the_whole_group() {
    if lacks(&["setsid"]) {
        return;
    }
    with_sandbox(|fixture| {
        let scratch = fixture.make_folder("../scratch");
        for kills_group in [false, true] {
            let script = "mkdir -p $TMPDIR/a/b; chmod 0 $TMPDIR/a; setsid sh -c 'echo ready; exec sleep 99' & read x";
            let running = Running::until_ready(
                fixture
                    .script(script)
                    .env("TMPDIR", &scratch)
                    .process_group(0),
            );
            let child_of = |parent: Pid| {
                let children =
                    std::fs::read_to_string(format!("/proc/{parent}/task/{parent}/children"))
                        .unwrap();
                // The cleaner of `/tmp` starts after init.
                Pid::from_raw(children.split_whitespace().next().unwrap().parse().unwrap()).unwrap()
            };
            match (kills_group, child_of(running.id())) {
                (true, _) => kill_process_group(running.id(), Signal::KILL),
                (false, first) => kill_process(
                    if has_namespaces() {
                        first
                    } else {
                        child_of(first)
                    },
                    Signal::KILL,
                ),
            }
            .unwrap();
            assert_eq!(running.finish().0, (!kills_group).then_some(125));
            eventually("the scratch folder is gone", || {
                scratch.read_dir().unwrap().next().is_none()
            });
        }
    });
}

#[test]
fn a_granted_folder_cannot_be_replaced_by_a_link() {
    with_sandbox(|fixture| {
        fixture.make_folder("empty");
        fixture.policy("[filesystem]\nread_write = ['~/empty']");
        fixture.allows("touch ~/empty/new; rm ~/empty/new");
        fixture.fails_with(
            &["Device or resource busy", "Read-only file system"],
            &["rmdir ~/empty", "rmdir $TMPDIR"],
        );
    });
}

#[test]
fn a_socket_outlasts_its_makers_copy_and_a_refusal_and_tmpfile_works() {
    with_sandbox(|fixture| {
        let output = fixture.python(
            "
import ctypes, socket
server, client, (wait, go), (listens, tell) = socket.socket(), socket.socket(), os.pipe(), os.pipe()
server.bind(('127.0.0.1', 0))
address = server.getsockname()
if os.fork() == 0:
    os.read(wait, 1); server.listen(); os.write(tell, b'x'); server.accept()[0].sendall(b'own'); os._exit(0)
server.close(); socket.socket()
print(errno_of(client.connect, address))
os.write(go, b'x'); os.read(listens, 1); client.connect(address)
print(client.recv(3).decode(), ctypes.CDLL(None).tmpfile() != 0)",
        );
        assert_eq!(output, "ECONNREFUSED\nown True\n");
    });
}

#[test]
fn no_name_in_the_hosts_tmp_leads_on_to_a_link_that_a_command_made() {
    with_sandbox(|fixture| {
        let name = fixture
            .root()
            .file_name()
            .unwrap()
            .to_str()
            .unwrap()
            .to_owned();
        let [made, moved] = ["made", "moved"].map(|how| format!("/tmp/{name}-{how}"));
        let script = format!(
            "ln -s ~/outside/notes.txt {made} && touch {moved} && ln -s ~/outside/notes.txt $TMPDIR/{name} &&
             mv -T $TMPDIR/{name} {moved} && touch ready; until [ -e go ]; do sleep 0.05; done"
        );
        let mut command = fixture.script(&script).spawn().unwrap();
        eventually("the links are made", || fixture.exists("project/ready"));
        let shown = [made, moved].map(|link| Path::new(&link).is_symlink());
        fixture.write("project/go", "");
        assert!(command.wait().unwrap().success());
        assert_eq!(shown, [false, false]);
    });
}
