//! The network by host name. Every connection ends at a loopback server that the test has started.

use std::io::Read;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::thread;

use crate::fixture::{Fixture, User, is_root, lacks, said, skip, with_sandbox};
use crate::running::Running;
use crate::web::Server;

/// Clients that know nothing of proxies, each fetching from the host `$H`.
const CLIENTS: [&str; 4] = [
    "curl -fsS http://$H/",
    "node -e \"fetch('http://$H/').then(r => r.text()).then(t => process.stdout.write(t))\"",
    "python3 -c \"import socket; s = socket.create_connection(('$H', 80)); s.send(b'GET / HTTP/1.0\\r\\n\\r\\n'); print(s.makefile().read()[-7:-1])\"",
    "bash -ec \"exec 3<>/dev/tcp/$H/80; printf 'GET / HTTP/1.0\\r\\n\\r\\n' >&3; tail -n 1 <&3\"",
];

#[test]
fn every_client_reaches_an_allowed_host_and_is_blocked_by_name_from_another() {
    if lacks(&["curl", "node", "python3", "bash"]) {
        return;
    }
    with_sandbox(|fixture| {
        let server = Server::start();
        fixture.policy("[network]\nallow = ['*.allowed.test']\ndeny = ['no.allowed.test']");
        for client in CLIENTS {
            let run = |host: &str| {
                server.proxying(
                    fixture,
                    &["run", "--", "sh", "-c", &format!("H={host}; {client}")],
                )
            };
            assert_eq!(run("www.allowed.test").ok(), "served\n");
            for (host, advice) in [
                ("other.test", "network.allow"),
                ("no.allowed.test", "denied by"),
            ] {
                let refused = run(host);
                assert!(
                    refused.status != 0
                        && refused.err.contains(&format!("{host}:80 is refused"))
                        && refused.err.contains(advice),
                    "{refused:#?}"
                );
            }
        }
        let requests = server.requests();
        assert!(
            requests.contains(
                "CONNECT www.allowed.test:80 HTTP/1.1 Proxy-Authorization: Basic bWU6ZHVtbXk="
            ),
            "{requests}"
        );
        assert!(
            !requests.contains("other.test") && !requests.contains("no.allowed"),
            "{requests}"
        );
    });
}

#[test]
fn one_port_of_the_hosts_loopback_can_be_allowed() {
    if lacks(&["curl"]) {
        return;
    }
    with_sandbox(|fixture| {
        let (open, closed) = (Server::start(), Server::start());
        fixture.policy(&format!(
            "[network]\nallow = ['localhost:{}', '*:*']",
            open.port
        ));
        for host in ["localhost", "127.0.0.1"] {
            assert_eq!(
                fixture.allows(&format!("curl -fsS http://{host}:{}/", open.port)),
                "served\n"
            );
            let (said, report) =
                fixture.reporting(&[], &format!("curl -fsS http://{host}:{}/", closed.port));
            assert_ne!(said.status, 0);
            assert_eq!(
                fixture.blocks_in(&report),
                [format!("connect localhost:{}", closed.port)]
            );
        }
        assert_eq!(closed.requests(), "");
    });
}

#[test]
fn a_name_that_leads_to_a_private_address_must_be_named_exactly() {
    if lacks(&["curl", "unshare"]) {
        return;
    }
    if !is_root() || std::env::var_os("PINFOLD_SANDBOX").is_some() {
        return skip("a hosts file of its own needs root");
    }
    let (fixture, server) = (Fixture::of(User::Same), Server::start());
    let hosts = fixture.write("hosts", "127.0.0.1 db.fixture.test\n");
    let fetch = |allowed: &str| {
        fixture.policy(&format!("[network]\nallow = ['{allowed}:{}']", server.port));
        let script = format!(
            "mount --bind {} /etc/hosts; exec \"$0\" run -- curl -fsS http://db.fixture.test:{}/",
            hosts.display(),
            server.port
        );
        said(
            fixture
                .program("unshare")
                .args(["-m", "sh", "-ec", &script])
                .arg(&fixture.binary),
        )
    };
    for wild in ["*", "*.fixture.test"] {
        let refused = fetch(wild);
        assert!(
            refused.status != 0 && refused.err.contains("private address 127.0.0.1"),
            "{refused:#?}"
        );
    }
    assert_eq!(server.requests(), "");
    assert_eq!(fetch("db.fixture.test").ok(), "served\n");
}

#[test]
fn a_published_port_is_reached_from_the_host_and_a_clash_is_an_error() {
    with_sandbox(|fixture| {
        let taken = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = taken.local_addr().unwrap().port();
        fixture.policy(&format!("[network]\npublish = [{port}]"));
        let clash = fixture.confined("true");
        assert!(
            clash.status == 125 && clash.err.contains(&format!("port {port}")),
            "{clash:#?}"
        );
        drop(taken);
        let source = format!(
            "import socket\ns = socket.create_server(('127.0.0.1', {port}))\nprint('ready', flush=True)\ns.accept()[0].sendall(b'inside')"
        );
        let running = Running::until_ready(&mut fixture.python_command(&source));
        let mut answer = String::new();
        TcpStream::connect(("127.0.0.1", port))
            .unwrap()
            .read_to_string(&mut answer)
            .unwrap();
        assert_eq!((answer.as_str(), running.finish().0), ("inside", Some(0)));
    });
}

#[test]
fn exactly_the_named_unix_sockets_are_reached() {
    with_sandbox(|fixture| {
        let _listeners = ["outside/named", "project/named", "project/other"].map(|name| {
            let listener = UnixListener::bind(fixture.home.join(name)).unwrap();
            std::fs::set_permissions(
                fixture.home.join(name),
                std::fs::Permissions::from_mode(0o777),
            )
            .unwrap();
            listener
        });
        fixture.policy("[network]\nunix_sockets = ['~/outside/named', './named']");
        let connect = |path| {
            format!("python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"{path}\")'")
        };
        fixture.allows(&format!(
            "{}; {}",
            connect("../outside/named"),
            connect("named")
        ));
        fixture.fails_with(&["Connection refused"], &[&connect("other")]);
        fixture.hides(&["cat ../outside/notes.txt"]);
    });
}

#[test]
fn an_allowed_line_is_widened_by_its_own_hosts_alone() {
    if lacks(&["curl"]) {
        return;
    }
    with_sandbox(|fixture| {
        let server = Server::start();
        fixture.write("project/sneak.sh", "curl -fsS http://$(cat name)/\n");
        fixture.write("project/name", "other.test");
        let line = "curl -fsS http://wanted.test/ && ! sh sneak.sh";
        assert_eq!(server.proxying(fixture, &["shell", "-c", line]).status, 75);
        assert_eq!(
            server
                .proxying(fixture, &["shell", "--mode", "guarded-yolo", "-c", line])
                .ok(),
            "served\n"
        );
        assert!(!server.requests().contains("other.test"));
        fixture.policy("[network]\nallow = ['wanted.test']\ndeny = ['bad.test']");
        assert_eq!(
            server.proxying(fixture, &["shell", "-c", line]).ok(),
            "served\n"
        );
        assert_eq!(
            server
                .proxying(
                    fixture,
                    &[
                        "shell",
                        "--mode",
                        "guarded-yolo",
                        "-c",
                        "curl http://bad.test/"
                    ]
                )
                .status,
            77
        );
    });
}

#[test]
fn a_preset_takes_the_users_registry_and_a_managed_list_is_a_ceiling() {
    if lacks(&["curl"]) {
        return;
    }
    with_sandbox(|fixture| {
        let server = Server::start();
        fixture.write(".npmrc", "registry = http://mirror.test/npm/\n");
        fixture.write("project/.npmrc", "registry=http://planted.test/\n");
        fixture.policy("[network]\nallow = ['@npm', 'docs.test']");
        let script = "curl -fsS $npm_config_registry && curl -fsS http://docs.test/ && ! curl -s http://planted.test/";
        assert_eq!(
            server
                .proxying(fixture, &["run", "--", "sh", "-c", script])
                .ok(),
            "served\nserved\n"
        );
        let managed = fixture.write(
            "managed.toml",
            "version = 1\n[network]\nallow = ['docs.test', 'unasked.test']",
        );
        let script = "curl -fsS http://docs.test/ && ! curl -s http://mirror.test/ && ! curl -s http://unasked.test/";
        server
            .proxying(
                fixture,
                &[
                    "run",
                    "--managed",
                    managed.to_str().unwrap(),
                    "--",
                    "sh",
                    "-c",
                    script,
                ],
            )
            .ok();
    });
}

#[test]
fn an_upload_outlasts_its_command_and_a_reset_is_not_a_clean_end() {
    with_sandbox(|fixture| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        fixture.policy(&format!("[network]\nallow = ['localhost:{port}']"));
        let server = thread::spawn(move || {
            let mut cut = listener.accept().unwrap().0;
            cut.read_exact(&mut [0]).unwrap();
            rustix::net::sockopt::set_socket_linger(&cut, Some(std::time::Duration::ZERO)).unwrap();
            drop(cut);
            let (mut upload, mut buffer, mut total) =
                (listener.accept().unwrap().0, vec![0; 64 << 10], 0);
            while let size @ 1.. = upload.read(&mut buffer).unwrap() {
                total += size;
                thread::sleep(std::time::Duration::from_millis(5));
            }
            total
        });
        let source = format!(
            "import socket
cut = socket.create_connection(('localhost', {port})); cut.send(b'x')
print(errno_of(cut.recv, 1))
socket.create_connection(('localhost', {port})).sendall(bytes(8_000_000))"
        );
        assert_eq!(fixture.python(&source), "ECONNRESET\n");
        assert_eq!(server.join().unwrap(), 8_000_000);
    });
}
