//! A session's commands and file tools have one `/tmp`, with and without user namespaces.

use std::path::{Path, PathBuf};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::agent::CLIENTS;
use crate::connection::Connection;
use crate::fixture::session::eventually;
use crate::fixture::{Fixture, SECRET, has_namespaces, said, with_sandbox};

/// Runs `test` with what the host is to lack, and a path in `/tmp` that no other test uses.
fn in_each_mode(test: impl Fn(&Fixture, &[&str], &str)) {
    with_sandbox(|fixture| {
        let name = format!("/tmp/one-{}", fixture.root().file_name().unwrap().display());
        test(fixture, &[], &name);
        if has_namespaces() {
            test(fixture, &["namespaces"], &name);
        }
    });
}

#[track_caller]
fn run(fixture: &Fixture, lacks: &[&str], flags: &[&str], script: &str) -> String {
    let mut command = match lacks {
        [] => fixture.command(&[]),
        _ => fixture.lacking(&lacks.join(","), &fixture.binary),
    };
    said(
        command
            .arg("run")
            .args(flags)
            .args(["--", "sh", "-ec", script]),
    )
    .ok()
}

fn is_gone(path: impl AsRef<Path>) -> bool {
    path.as_ref().symlink_metadata().is_err()
}

#[test]
fn a_literal_path_in_tmp_works_and_leaves_nothing_behind() {
    in_each_mode(|fixture, lacks, name| {
        let script = format!(
            "t={name}; echo a > $t; test -s $t; cat $t; mv $t $t.2; test ! -e $t; rm $t.2; test ! -e $t.2
             mkdir -p $t/a/b; cp /bin/echo $t/a/b/say; $t/a/b/say b; ls $t/a; rm -rf $t; test ! -e $t
             mkdir $t; rmdir $t; cp /bin/echo $t; $t c; cd /tmp; echo d > ${{t#/tmp/}}.3; cat $t.3
             ls /tmp | grep -c one-; stat -f -c %T $t"
        );
        let disk = fixture.host("stat -f -c %T /var/tmp");
        assert_eq!(
            run(fixture, lacks, &[], &script),
            format!("a\nb\nb\nc\nd\n2\n{disk}")
        );
        assert!(is_gone(name) && is_gone(format!("{name}.3")));
    });
}

#[test]
fn the_hosts_files_and_another_sessions_stay_closed_and_a_kill_leaves_nothing() {
    in_each_mode(|fixture, lacks, name| {
        let (one, _other) = (fixture.session("one"), fixture.session("other"));
        let hosts = format!("{name}.host");
        fixture.host(&format!("echo {SECRET} > {hosts}"));
        let first = ["--session", "one"];
        run(fixture, lacks, &first, &format!("echo mine > {name}"));
        let look = format!("cat {hosts} {name} 2> /dev/null || true");
        let seen = [first, ["--session", "other"]].map(|flags| run(fixture, lacks, &flags, &look));
        let read = |path: &str| json!({"tool": "read", "input": {"path": path}});
        let verdicts = fixture.decide(&[read(&hosts), read(name)], &first);
        std::fs::remove_file(hosts).unwrap();
        assert_eq!(seen, ["mine\n", ""]);
        assert_eq!(
            [&verdicts[0]["verdict"], &verdicts[1]["verdict"]],
            ["ask", "allow"]
        );

        let folder = pinfold_policy::session_tmp(&fixture.home.join(".local/state/pinfold"), "one");
        assert!(folder.is_dir());
        kill_process(Pid::from_raw(one.daemon()).unwrap(), Signal::KILL).unwrap();
        eventually("the files are gone", || {
            is_gone(name) && is_gone(folder.parent().unwrap())
        });
    });
}

/// The path that a rewritten call ends up with, which ends in `name`'s last step.
#[track_caller]
fn path_in(input: &Value, name: &str) -> PathBuf {
    let text = input.to_string().replace("\\n", " ");
    let mut words = text.split(['"', ' ']);
    words
        .find(|word| word.ends_with(name))
        .unwrap_or_else(|| panic!("{input}"))
        .into()
}

#[test]
fn every_clients_file_tools_share_tmp_with_the_shell_and_follow_no_link_out() {
    in_each_mode(|fixture, lacks, name| {
        let flags = ["--session", "the-agent"];
        for client in CLIENTS {
            let agent = fixture.agent(client);
            let call = |kind: &str, path: &str| {
                let patch = format!("*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch");
                agent.send(&match (client, kind) {
                    ("codex", "read") => agent.with("view_image", json!({"path": path})),
                    ("codex", _) => agent.with("apply_patch", json!({"command": patch})),
                    ("gemini", "grep") => {
                        agent.with(kind, json!({"dir_path": path, "pattern": "x"}))
                    }
                    ("copilot", "grep") => {
                        agent.with(kind, json!({"paths": [path], "pattern": "x"}))
                    }
                    (_, "grep") | ("copilot", _) => {
                        agent.with(kind, json!({"path": path, "pattern": "x"}))
                    }
                    ("opencode", _) => agent.with(kind, json!({"filePath": path})),
                    _ => agent.with(kind, json!({"file_path": path})),
                })
            };
            // With namespaces, it is the file tool that starts the session.
            if !lacks.is_empty() {
                run(fixture, lacks, &flags, "true");
            }
            let written = call("write", name);
            assert_eq!(written.verdict, "allow", "{client}: {written:?}");
            let file = path_in(&written.input, name);
            fixture.host(&format!("echo tool > {}", file.display()));
            let script = format!(
                "cat {name}; echo shell > {}; ln -s ~/outside/notes.txt {name}.out",
                file.display()
            );
            assert_eq!(run(fixture, lacks, &flags, &script), "tool\n");
            for kind in ["read", "edit", "grep"] {
                let answer = call(kind, name);
                assert_eq!(answer.verdict, "allow", "{client} {kind}: {answer:?}");
                assert_eq!(
                    std::fs::read(path_in(&answer.input, name)).unwrap(),
                    b"shell\n"
                );
            }
            for kind in ["read", "write"] {
                assert!(
                    !call(kind, &format!("{name}.out")).is_let_through(),
                    "{client} {kind}"
                );
            }
            drop(agent);
            assert!(is_gone(file) && is_gone(name));
        }
    });
}

#[test]
fn the_mcp_servers_file_tools_share_tmp_with_the_shell() {
    in_each_mode(|fixture, lacks, name| {
        let (_session, flags) = (fixture.session("s"), ["--session", "s"]);
        if !lacks.is_empty() {
            run(fixture, lacks, &flags, "true");
        }
        let mut server = Connection::open(fixture, &["mcp", "serve", "--session", "s"], false);
        let file = format!("{name}/a/file");
        server
            .call("write_file", json!({"path": file, "content": "tool\n"}))
            .unwrap();
        let script = format!("cat {file}; echo shell > {file}; ln -s {file} {name}.link");
        assert_eq!(run(fixture, lacks, &flags, &script), "tool\n");
        let read = server.call("read_file", json!({"path": format!("{name}.link")}));
        assert_eq!(read.unwrap(), "shell\n");
        let listed = server
            .call("list_directory", json!({"path": "/tmp"}))
            .unwrap();
        assert!(listed.contains(&name["/tmp/".len()..]), "{listed}");
    });
}
