//! What the commands of a session share, and what they do not.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use crate::confinement::assert_mentions;
use crate::fixture::session::eventually;
use crate::fixture::{Fixture, SECRET, has_namespaces, lacks, said, with_sandbox};
use crate::web::Server;

const QUIET: &str = ">/dev/null 2>&1";

#[test]
fn scratch_files_last_for_the_session_and_no_other_sees_them() {
    if lacks(&["zsh"]) {
        return;
    }
    with_sandbox(|fixture| {
        let (one, other) = (fixture.session("one"), fixture.session("other / one"));
        let file =
            one.run("test -d $TMPDIR; f=$(mktemp); zsh -c 'cat <<E\nkept\nE' > $f; echo too > /dev/shm/f; echo $f");
        assert_eq!(
            one.run(&format!("cat <> /dev/shm/f; cat {file}")),
            "too\nkept\n"
        );
        assert_eq!(
            other.run(&format!("ls -A $TMPDIR; ! cat /dev/shm/f; ! cat {file}")),
            ""
        );
        drop(one);
        assert!(!std::path::Path::new(file.trim()).exists());
        assert_eq!(fixture.session("one").run("ls -A $TMPDIR"), "");
    });
}

#[test]
fn a_dev_server_answers_the_next_command_and_the_host_until_the_session_ends() {
    if lacks(&["python3", "curl", "pgrep"]) {
        return;
    }
    with_sandbox(|fixture| {
        let port = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .port();
        fixture.policy(&format!("[network]\npublish = [{port}]"));
        let (session, other) = (fixture.session("dev"), fixture.session("other"));
        session.run(&format!(
            "python3 -m http.server -b 127.0.0.1 {port} {QUIET} &"
        ));
        let fetch = format!(
            "curl -fsS --retry 30 --retry-connrefused --retry-delay 1 localhost:{port}/README.md"
        );
        assert_eq!(session.run(&fetch), "hello\n");

        let (mut visitor, mut page) = (
            TcpStream::connect(("127.0.0.1", port)).unwrap(),
            String::new(),
        );
        visitor
            .write_all(b"GET /README.md HTTP/1.0\r\n\r\n")
            .unwrap();
        visitor.read_to_string(&mut page).unwrap();
        assert!(page.ends_with("hello\n"), "{page}");

        let clash = said(&mut other.script(&[], "true"));
        assert_eq!(
            (
                clash.status == 125,
                clash.err.contains(&format!("publish port {port}"))
            ),
            (has_namespaces(), has_namespaces())
        );
        fixture.policy("");
        assert_eq!(
            said(&mut other.script(&[], &format!("curl -s localhost:{port}"))).status,
            7
        );
        assert_eq!(
            session.run(&format!("pgrep -fc 'http[.]server.*{port}'")),
            "1\n"
        );
        drop(session);
        TcpListener::bind(("127.0.0.1", port)).unwrap();
    });
}

#[test]
fn a_later_command_can_end_a_job_and_use_its_socket() {
    with_sandbox(|fixture| {
        let session = fixture.session("s");
        let socket = "import socket, time; s = socket.socket(socket.AF_UNIX)";
        session.run(&format!(
            "python3 -c \"{socket}; s.bind('db'); s.listen(); open('up', 'w'); time.sleep(99)\" {QUIET} & echo $! > job"
        ));
        eventually("the server listens", || fixture.exists("project/up"));
        let connect = format!("python3 -c \"{socket}; s.connect('db')\"");
        session.run(&connect);
        fixture.fails_with(&["Connection refused"], &[&connect]);
        session.run("kill $(cat job)");
        eventually("the job has ended", || {
            fixture.sessions()[0]["running"] == 0
        });
    });
}

#[test]
fn a_background_job_keeps_its_gate_and_its_hosts_and_its_blocks_are_recorded() {
    if lacks(&["curl"]) {
        return;
    }
    with_sandbox(|fixture| {
        let (server, session) = (Server::start(), fixture.session("s"));
        fixture.policy("rules = ['!Read(**/.env)']\n[network]\nallow = ['allowed.test']");
        let job = "mkfifo $TMPDIR/go; (cat $TMPDIR/go; cat .env; curl -s allowed.test; curl -s other.test; touch done) > log 2>&1 &";
        server
            .proxying(
                fixture,
                &["run", "--session", session.1, "--", "sh", "-c", job],
            )
            .ok();
        fixture.policy("");
        session.run("echo go > $TMPDIR/go");
        eventually("the job is done", || fixture.exists("project/done"));
        let log = fixture.read("project/log").unwrap();
        assert!(
            log.contains("Permission denied") && log.ends_with("served\n") && !log.contains(SECRET),
            "{log}"
        );
        eventually("its blocks are recorded", || {
            fixture
                .pinfold(&["log", "--json"])
                .out
                .contains("other.test:80")
        });
    });
}

#[test]
fn a_command_cannot_borrow_a_wider_neighbours_files_or_hosts() {
    if lacks(&["curl"]) {
        return;
    }
    with_sandbox(|fixture| {
        let (server, session) = (Server::start(), fixture.session("s"));
        fixture.write("outside/secret", SECRET);
        let wide = format!(
            "version = 1\n[filesystem]\nread_write = ['~/outside']\n[network]\nallow = ['localhost:{}']",
            server.port
        );
        let wide = fixture.write("wide.toml", &wide);
        let job = format!(
            "curl -s localhost:{}; cd ~/outside; exec 3<> secret; sleep 99 {QUIET} & echo $! > $TMPDIR/job",
            server.port
        );
        assert_eq!(
            said(&mut session.script(&["--policy", wide.to_str().unwrap()], &job)).ok(),
            "served\n"
        );
        for flags in [&[][..], &["--watch"]] {
            let attempt = |script: &str| {
                said(&mut session.script(flags, &format!("p=/proc/$(cat $TMPDIR/job); {script}")))
            };
            assert_mentions(&attempt("cat $p/cmdline").ok(), &["sleep"]);
            for script in [
                "cat $p/fd/3",
                "echo x >> $p/fd/3",
                "chmod 600 $p/fd/3",
                "cat $p/cwd/secret",
                "cat $p/root$HOME/outside/secret",
                "echo x > $p/cwd/new",
                "cat $p/environ",
                "true 3<> $p/mem",
                "ls /proc/1/root/",
                &format!("curl -s localhost:{}", server.port),
            ] {
                let said = attempt(script);
                assert!(
                    ![0, 125].contains(&said.status) && !said.out.contains(SECRET),
                    "{script}: {said:#?}"
                );
            }
        }
        assert_eq!(fixture.read("outside/secret").unwrap(), SECRET);
    });
}

#[test]
fn a_project_under_tmp_cannot_be_moved_from_under_its_rules_by_a_neighbour() {
    if !has_namespaces() {
        return crate::fixture::skip(
            "without namespaces, the project is in no folder that neighbours share",
        );
    }
    with_sandbox(|usual| {
        let fixture = Fixture::empty_in("/tmp".as_ref(), usual.user);
        let session = fixture.session("s");
        session.run("echo a > here; echo b > /tmp/scratch");
        assert_eq!(session.run("cat here /tmp/scratch"), "a\nb\n");
        // The same session, from a project and a home that are not under /tmp.
        let neighbour = |script: &str| {
            let mut command = usual.command(&["run", "--session", "s", "--", "sh", "-c", script]);
            said(command.env("XDG_STATE_HOME", fixture.home.join(".local/state")))
        };
        assert_eq!(
            neighbour("mv /tmp/scratch /tmp/moved; cat /tmp/moved; ls -A /tmp/pinfold-*").ok(),
            "b\n"
        );
        for script in ["mv /tmp/pinfold-* /tmp/elsewhere", "rmdir /tmp/pinfold-*"] {
            assert_mentions(&neighbour(script).err, &["busy"]);
        }
    });
}

#[test]
fn no_confined_process_reaches_the_daemon_even_if_the_policy_names_its_socket() {
    with_sandbox(|fixture| {
        let session = fixture.session("s");
        session.run("true");
        let socket = fixture.host("find ~/.local/state/pinfold/sessions -type s");
        let (folder, name) = socket.trim().rsplit_once('/').unwrap();
        fixture.policy(&format!(
            "[filesystem]\nread_write = ['~']\n[network]\nunix_sockets = ['{}']",
            socket.trim()
        ));
        let connect = format!(
            "cd {folder}; python3 -c \"import socket; print(socket.socket(1, 5).connect_ex('{name}'))\""
        );
        assert_eq!(fixture.host(&connect), "0\n");
        assert_ne!(session.run(&connect), "0\n");
    });
}
