//! The host's sockets are out of reach, and the command's own just work.

use std::fs;
use std::io::ErrorKind::WouldBlock;
use std::net::{TcpListener, TcpStream};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener, UnixStream};
use std::path::Path;

use crate::fixture::{has_namespaces, with_sandbox};

/// So that only the sandbox can be what refuses an ordinary user.
fn open_to_all(socket: &Path) {
    fs::set_permissions(socket, fs::Permissions::from_mode(0o777)).unwrap();
}

#[test]
fn the_network_is_a_loopback_of_the_commands_own() {
    with_sandbox(|fixture| {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = server.local_addr().unwrap().port();
        let own_port = if has_namespaces() { port } else { 0 };
        let output = fixture.python(&format!(
            "
import socket
print(errno_of(socket.create_connection, ('127.0.0.1', {port})))
own = socket.create_server(('127.0.0.1', {own_port}))
socket.create_connection(('localhost', own.getsockname()[1])).sendall(b'own')
print(own.accept()[0].recv(3).decode())"
        ));
        assert_eq!(output, "ECONNREFUSED\nown\n");
        server.set_nonblocking(true).unwrap();
        assert_eq!(server.accept().unwrap_err().kind(), WouldBlock);
        TcpStream::connect(("127.0.0.1", port)).unwrap();
    });
}

#[test]
fn a_hosts_stream_socket_is_unreachable_even_under_a_granted_folder() {
    with_sandbox(|fixture| {
        fixture.policy("[filesystem]\nread_only = ['~/project-two']");
        for name in [
            "project/host.sock",
            "project-two/host.sock",
            "outside/host.sock",
        ] {
            let path = fixture.home.join(name);
            let server = UnixListener::bind(&path).unwrap();
            open_to_all(&path);
            let output = fixture.python(&format!(
                "
import socket
errno_of(os.symlink, {path:?}, TMP + '/link')
errno_of(os.link, {path:?}, 'second-name')
names = [{path:?}, TMP + '/link', 'second-name']
errno_of(lambda: names.append(f'/proc/self/fd/{{os.open(names[0], os.O_PATH)}}'))
print([name for name in names if errno_of(socket.socket(socket.AF_UNIX).connect, name) == 'ok'])"
            ));
            assert_eq!(output, "[]\n", "{name}");
            server.set_nonblocking(true).unwrap();
            assert_eq!(server.accept().unwrap_err().kind(), WouldBlock);
            UnixStream::connect(path).unwrap();
        }
    });
}

#[test]
fn a_hosts_datagram_socket_is_unreachable_even_in_the_project() {
    with_sandbox(|fixture| {
        let path = fixture.project.join("host.sock");
        let server = UnixDatagram::bind(&path).unwrap();
        open_to_all(&path);
        let output = fixture.python(
            "
import socket
def client(): return socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
print([errno_of(send) == 'ok' for send in (
    lambda: client().connect('host.sock'),
    lambda: client().sendto(b'x', 'host.sock'),
    lambda: client().sendmsg([b'x'], [], 0, 'host.sock'),
    lambda: socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', 'host.sock'))])",
        );
        assert_eq!(output, "[False, False, False, False]\n");
        server.set_nonblocking(true).unwrap();
        assert_eq!(server.recv(&mut [0]).unwrap_err().kind(), WouldBlock);
        UnixDatagram::unbound()
            .unwrap()
            .send_to(b"x", path)
            .unwrap();
    });
}

#[test]
fn a_hosts_abstract_socket_is_unreachable() {
    with_sandbox(|fixture| {
        let name = fixture.root().to_str().unwrap();
        let address = SocketAddr::from_abstract_name(name).unwrap();
        let _server = UnixListener::bind_addr(&address).unwrap();
        let connect = format!(
            "import socket; print(errno_of(socket.socket(socket.AF_UNIX).connect, '\\0{name}'))"
        );
        assert_eq!(fixture.python(&connect), "ECONNREFUSED\n");
        UnixStream::connect_addr(&address).unwrap();
    });
}

#[test]
fn the_commands_own_unix_sockets_work() {
    with_sandbox(|fixture| {
        let output = fixture.python(
            "
import socket
for name in ['own.sock', os.path.abspath('src/own.sock'), TMP + '/own.sock', '\\0own']:
    server, client = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
    server.bind(name); server.listen(); client.connect(name); client.sendall(b'x')
    assert os.fsdecode(server.getsockname()) == name or name[0] == '\\0'
    print(server.accept()[0].recv(1).decode(), end='')
one, other = socket.socketpair()
socket.send_fds(one, [b'x'], [1])
print(len(socket.recv_fds(other, 1, 1)[1]))",
        );
        assert_eq!(output, "xxxx1\n");
    });
}

#[test]
fn the_commands_own_datagram_sockets_work_where_the_kernel_can_hold_them() {
    with_sandbox(|fixture| {
        let output = fixture.python(
            "
import socket
def new(): return socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
if errno_of(new) == 'EAFNOSUPPORT': print('unavailable'); sys.exit()
for name in [TMP + '/own.sock', '\\0own']:
    server = new(); server.bind(name); new().sendto(b'x', server.getsockname())
    print(server.recv(1).decode())",
        );
        assert!(["x\nx\n", "unavailable\n"].contains(&&*output), "{output}");
    });
}
