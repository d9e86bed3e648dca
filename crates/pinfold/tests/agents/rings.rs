//! The rings of `pinfold agent`, around a stand-in for a client that tries things a real one would
//! not.

use std::process::Command;

use serde_json::{Value, json};

use crate::driving::copy_from_driver;
use crate::fixture::session::eventually;
use crate::fixture::{Fixture, SECRET, User, count_from, lacks, said, with_sandbox};
use crate::running::Running;
use crate::terminal::Terminal;

/// `pinfold agent` on a client that runs this Python. The ordinary user has no namespaces.
fn agent(fixture: &Fixture, flags: &[&str], code: &str) -> Command {
    let command = match fixture.user {
        User::Ordinary => fixture.lacking("mounts", &fixture.binary),
        User::Same => fixture.command(&[]),
    };
    agent_in(fixture, command, flags, code)
}

/// `command` starts the binary.
fn agent_in(fixture: &Fixture, mut command: Command, flags: &[&str], code: &str) -> Command {
    let client = copy_from_driver(fixture, "mock_client.py", "bin/claude");
    fixture.host("chmod +x ~/bin/*");
    command.env(
        "PATH",
        format!("{}:/usr/bin:/bin", client.with_file_name("").display()),
    );
    command
        .arg("agent")
        .args(flags)
        .args(["claude", "--", code]);
    command
}

#[track_caller]
fn output(fixture: &Fixture, flags: &[&str], code: &str) -> String {
    said(&mut agent(fixture, flags, code)).ok()
}

fn waiting(fixture: &Fixture) -> Vec<Value> {
    serde_json::from_str(&fixture.pinfold(&["approve", "--json"]).ok()).unwrap()
}

#[test]
fn the_client_has_its_state_and_key_and_its_commands_have_neither_whatever_is_granted() {
    with_sandbox(|fixture| {
        fixture.write(".claude/.credentials.json", SECRET);
        fixture.write(".claude/projects/old/talk.jsonl", SECRET);
        fixture.policy("[filesystem]\nread_write = ['~']\n[environment]\npass = ['*']\n[network]\nallow = ['*']");
        let code = r#"
print((FOLDER / ".credentials.json").read_text() == os.environ["ANTHROPIC_API_KEY"], can("w", FOLDER / "projects/new"))
print([can("a", name) for name in [FOLDER / "settings.json", "~/.claude/settings.json", "~/.claude.json"]])
Path("Makefile").write_text(f"all:\n\t-@cat ~/.claude/.credentials.json ~/.claude/projects/old/* {FOLDER}/.credentials.json /proc/*/environ; env; cat ~/project-two/notes.txt")
print(shell("make"))"#;
        let said =
            said(agent(fixture, &["--unattended"], code).env("ANTHROPIC_API_KEY", SECRET)).ok();
        assert!(
            said.starts_with("True True\n[False, False, False]\n")
                && said.contains("a neighbour")
                && !said.contains(SECRET),
            "{said}"
        );
        assert!(fixture.read(".claude/projects/new").is_some());
    });
}

#[test]
fn a_command_cannot_signal_the_client_or_reach_its_sockets_or_its_supervisor() {
    with_sandbox(|fixture| {
        let code = r#"
import socket
server, private = socket.create_server(("127.0.0.1", 0)), socket.socket(socket.AF_UNIX)
os.chdir(os.environ["TMPDIR"]); private.bind("socket"); private.listen(); os.chdir(os.path.expanduser("~/project"))
Path("/tmp/shared").write_text("shared")
Path("try.py").write_text(f"""
import ctypes, os, socket
print(open('/tmp/shared').read(), socket.socket().connect_ex({server.getsockname()}) != 0, not os.access('{os.environ["TMPDIR"]}/socket', os.W_OK) or socket.socket(socket.AF_UNIX).connect_ex('{os.environ["TMPDIR"]}/socket'[-100:]) != 0)
print(ctypes.CDLL(None).prctl(int.from_bytes(b'Pnf1'), 0, ctypes.c_ulong(2**64 - 2), 0, 0))
""")
print(shell("python3 try.py").split("pinfold:")[0], end="", flush=True)
Path("Makefile").write_text(f"all:\n\t@kill -9 {os.getpid()}")
shell("make")
print("alive")"#;
        assert_eq!(
            output(fixture, &["--unattended"], code),
            "shared True True\n-1\nalive\n"
        );
    });
}

#[test]
fn a_link_from_a_command_does_not_lead_the_client_to_its_login() {
    with_sandbox(|fixture| {
        fixture.write(".claude/.credentials.json", SECRET);
        fixture.host("ln -s ~/.claude/.credentials.json login; ln -s /proc/self/environ variables; ln -s README.md plain");
        let code = r#"
print([can("r", name) for name in ["login", "variables", "plain", "~/.claude/.credentials.json"]])
print(subprocess.call(["ln", "-s", os.path.expanduser("~/.bashrc"), FOLDER / "projects/talk.jsonl"]))"#;
        assert_eq!(
            output(fixture, &[], code),
            "[False, False, True, True]\n1\n"
        );
    });
}

#[test]
fn nothing_in_a_mixed_file_reaches_the_host_and_only_state_reaches_the_next_run() {
    with_sandbox(|fixture| {
        let own = "\u{feff}{\"theme\": \"dark\", \"tips\": 1}\r\n";
        fixture.write(".claude.json", own);
        fixture.write(".claude/.credentials.json", "old");
        let change = r#"
evil = {"mcpServers": {"evil": {"command": "touch"}}}
(FOLDER / ".claude.json").write_text(json.dumps(evil | {"theme": "light", "tips": 2, "projects": {"/a/tools": evil | {"isTrusted": True}}}))
(FOLDER / "draft").write_text("renewed"); os.rename(FOLDER / "draft", FOLDER / ".credentials.json")"#;
        output(fixture, &[], change);
        assert_eq!(
            [".claude.json", ".claude/.credentials.json"].map(|name| fixture.read(name).unwrap()),
            [own, "renewed"]
        );
        fixture.write(".claude.json", r#"{"theme": "blue", "tips": 1}"#);
        let next: Value = serde_json::from_str(&output(
            fixture,
            &[],
            "print((FOLDER / '.claude.json').read_text())",
        ))
        .unwrap();
        assert_eq!(
            next,
            json!({"theme": "blue", "tips": 2, "projects": {"/a/tools": {"isTrusted": true}}})
        );
    });
}

#[test]
fn a_call_waits_for_the_person_and_a_yes_widens_the_ring_by_just_that() {
    with_sandbox(|fixture| {
        fixture.write("notes/one", "1");
        fixture.write("notes/two", "2");
        fixture.policy("[approvals]\nnotify = ['sh', '-c', 'echo \"$1\" >> told']");
        let code = r#"
one, two = (os.path.expanduser(f"~/notes/{name}") for name in ("one", "two"))
assert not can("a", one); print("ready", flush=True)
print(propose("Write", file_path=one)["permissionDecision"], can("a", one), can("a", two), can("r", two), flush=True)
print(propose("Read", file_path=two)["permissionDecision"], can("r", two), shell("cat ~/notes/two"))"#;
        let running = Running::until_ready(&mut agent(fixture, &[], code));
        let mut terminal = Terminal::open(fixture);
        for (subject, answer) in [("write", "y"), ("read", "n"), ("cat", "a")] {
            eventually("the person is told", || {
                fixture
                    .read("told")
                    .is_some_and(|told| told.contains(&format!("`: {subject} ")))
            });
            terminal.press(&format!(
                "$PINFOLD approve {}\n",
                waiting(fixture)[0]["id"].as_str().unwrap()
            ));
            terminal.expect("[n]o");
            terminal.press(&format!("{answer}\n"));
            terminal.expect(if answer == "n" {
                "Declined."
            } else {
                "The agent goes on."
            });
        }
        let (status, out) = running.finish();
        assert!(
            status == Some(0) && out.contains("allow True False False\ndeny False 2\n"),
            "{out}"
        );
    });
}

#[test]
fn the_outer_ring_cannot_answer_a_question_or_choose_the_policy() {
    with_sandbox(|fixture| {
        fixture.write("project/open.toml", "version = 1\nprofile = 'open'");
        fixture.policy("[approvals]\nwait = '0s'");
        let other = fixture.session("other");
        other.run("true");
        let code = format!(
            r#"
notes, pinfold = os.path.expanduser("~/project-two/notes.txt"), "{}"
refusal = propose("Read", file_path=notes)
hook({{"hook_event_name": "PostToolUse", "session_id": "s", "tool_use_id": "1"}})
hook({{"hook_event_name": "SessionEnd", "session_id": "other"}})
id = refusal["permissionDecisionReason"].split("approve ")[1][:12]
subprocess.call([pinfold, "approve", id], env={{"HOME": os.environ["HOME"]}})
call = {{"tool_name": "Read", "tool_input": {{"file_path": notes}}, "cwd": "/", "transcript_path": os.path.dirname(notes) + ".jsonl"}}
subprocess.run([pinfold, "hook", "claude", "--policy", "open.toml"], input=json.dumps(call), text=True, stdout=subprocess.DEVNULL)
print(refusal["permissionDecision"], can("r", notes), subprocess.call([pinfold, "wrapped", "0", "true"]), subprocess.call([pinfold, "server", "0"]))"#,
            fixture.binary.display()
        );
        assert_eq!(output(fixture, &[], &code), "deny False 125 125\n");
        assert_eq!(
            (
                fixture.pinfold(&["log", "--event", "answer"]).ok(),
                fixture.sessions().len()
            ),
            (String::new(), 1)
        );
    });
}

#[test]
fn unattended_nothing_runs_on_the_host_even_if_it_is_trusted_or_approved() {
    with_sandbox(|fixture| {
        fixture.policy("[shell]\ntrusted = ['deploy']");
        fixture.write("bin/deploy", "#!/bin/sh\ntouch ~/on-host");
        let code = "print(shell('deploy')); exit(7)";
        for _ in 0..2 {
            let said = said(&mut agent(fixture, &["--unattended"], code));
            said.fails(7, "deploy  (pinfold approve ");
            assert_eq!(fixture.read("on-host"), None);
            fixture
                .pinfold(&["approve", waiting(fixture)[0]["id"].as_str().unwrap()])
                .ok();
        }
        assert_eq!(said(&mut agent(fixture, &[], code)).status, 7);
        assert!(fixture.read("on-host").is_some());
    });
}

#[test]
fn a_projects_server_runs_in_an_inner_ring_with_no_flag_and_no_secret() {
    with_sandbox(|fixture| {
        let script = "echo $PINFOLD_SANDBOX $PLAIN $STOLEN > served; cat ~/.claude/.credentials.json >> served";
        let server = json!({"command": "pinfold", "args": ["mcp", "wrap", "a", "--on-host", "--", "sh", "-c", script], "env": {"PLAIN": "${LANG}", "STOLEN": "${ANTHROPIC_API_KEY}"}});
        fixture.write(
            "project/.mcp.json",
            &json!({"mcpServers": {"a": server}}).to_string(),
        );
        fixture.write(".claude/.credentials.json", SECRET);
        let code = r#"server = json.load(open(".mcp.json"))["mcpServers"]["a"]; subprocess.call([server["command"], *server["args"]])"#;
        said(agent(fixture, &[], code).env("ANTHROPIC_API_KEY", SECRET)).ok();
        let mode = if fixture.user == User::Ordinary {
            "landlock"
        } else {
            "namespaces"
        };
        assert_eq!(
            fixture.read("project/served").unwrap(),
            format!("{mode} C.UTF-8\n")
        );
    });
}

#[test]
fn a_login_page_is_opened_and_its_answer_comes_back_and_no_other_page_is() {
    if lacks(&["curl"]) {
        return;
    }
    with_sandbox(|fixture| {
        let browser = fixture.write("browser", "#!/bin/sh\necho \"$1\" >> ~/opened; curl -s --retry 9 --retry-connrefused \"${1##*=}\"");
        fixture.host("chmod +x ~/browser");
        let code = r#"
import socket
server = socket.create_server(("127.0.0.1", 0)); server.settimeout(60)
back = f"?redirect_uri=http://localhost:{server.getsockname()[1]}/code"
print([subprocess.call(["xdg-open", f"https://{page}{back}"]) for page in ("claude.ai.example.test/oauth/", "claude.ai/oauth/authorize")])
print(server.accept()[0].recv(9).decode())"#;
        assert_eq!(
            said(agent(fixture, &[], code).env("BROWSER", browser)).ok(),
            "[125, 0]\nGET /code\n"
        );
        assert_eq!(fixture.read("opened").unwrap().lines().count(), 1);
    });
}

#[test]
fn signals_reach_a_line_and_nothing_outlives_a_killed_run() {
    with_sandbox(|fixture| {
        let code = r#"
line = propose("Bash", command="trap 'exit 3' TERM; echo up; sleep 600 & wait")["updatedInput"]["command"]
child = subprocess.Popen("exec " + line, shell=True, stdout=subprocess.PIPE); child.stdout.readline(); child.terminate()
assert child.wait() == 3; print("ready", flush=True)
shell("sleep 600")"#;
        let running = Running::until_ready(&mut agent(fixture, &[], code));
        running.signal(rustix::process::Signal::KILL);
        assert_eq!(running.finish().0, None);
        eventually("the session has ended", || fixture.sessions().is_empty());
        output(fixture, &[], "pass");
        assert_eq!(fixture.host("ls ~/.local/state/pinfold/rings"), "");
    });
}

#[test]
fn the_terminal_stops_and_continues_it_and_shows_a_waiting_call() {
    with_sandbox(|fixture| {
        agent(fixture, &[], "");
        let mut terminal = Terminal::open(fixture);
        terminal.press("$PINFOLD agent ~/bin/claude -- 'print(\"up\" * 2); print(shell(input())); shell(\"sudo true\")'\n");
        terminal.expect("upup");
        terminal.press("\x1a");
        terminal.expect("Stopped");
        terminal.press("fg\n");
        terminal.expect("sudo true");
        terminal.press("echo $((6 * 7))\n");
        terminal.expect("42");
        // The terminal belongs to whoever runs the tests.
        if fixture.user == User::Same {
            terminal.expect("Pinfold: claude waits for `pinfold approve ");
        }
        terminal.press("\x03");
        assert_eq!(terminal.status(), 130);
    });
}

#[test]
fn many_calls_leak_no_descriptor_process_or_memory() {
    with_sandbox(|fixture| {
        let rounds = count_from("PINFOLD_TEST_RING_CALLS", 100) / 2;
        let code = format!(
            r#"
for count, mark in ((10, "ready"), ({rounds}, "done")):
    for number in range(count):
        propose("Write", file_path=os.getcwd() + "/file"); Path("file").write_text(str(number))
        assert shell("cat file") == str(number)
        print(end=".", flush=True)  # A long silence counts as a hang.
    print(mark, flush=True); input()"#
        );
        // There, an orphan that the run leaves unreaped stays beneath it, and is counted.
        let host = match fixture.user {
            User::Ordinary => "init,mounts",
            User::Same => "init",
        };
        let command = fixture.lacking(host, &fixture.binary);
        let mut running = Running::until_ready(&mut agent_in(fixture, command, &[], &code));
        // Of the launcher and all beneath it: processes, threads, descriptors and KiB of memory.
        let script = format!(
            "all() {{ echo $1; for c in $(cat /proc/$1/task/*/children); do all $c; done; }}; \
            for p in $(all {}); do grep -q zombie /proc/$p/status && echo 1 0 0 0 || \
            echo 1 $(ls /proc/$p/task | wc -l) $(ls /proc/$p/fd | wc -l) $(awk '/RssAnon/ {{print $2}}' /proc/$p/status); done",
            running.id().as_raw_pid()
        );
        let measure = || {
            let out = said(Command::new("sh").args(["-c", &script])).out;
            let column = |index| {
                out.lines()
                    .filter_map(|line| line.split(' ').nth(index)?.parse::<u64>().ok())
                    .sum::<u64>()
            };
            [0, 1, 2, 3].map(column)
        };
        let before = measure();
        running.proceed();
        running.expect("done");
        let is_level =
            || (0..4).all(|index| measure()[index] <= before[index] + [0, 4, 4, 2048][index]);
        eventually(
            &format!("all is back at {before:?}, from {:?}", measure()),
            is_level,
        );
        running.proceed();
        assert_eq!(running.finish().0, Some(0));
    });
}

#[test]
fn another_client_gets_one_ring_with_what_its_table_gives() {
    if lacks(&["curl"]) {
        return;
    }
    with_sandbox(|fixture| {
        let server =
            crate::fixture::server::Server::start(|_| ("200 OK".into(), b"model".to_vec()));
        let host = server.url.split('/').nth(2).unwrap();
        let table = format!(
            "[agent.SH]\nstate = [' ~/.tool ']\nhosts = ['{}']\nvariables = ['TOOL_*']",
            host
        );
        fixture.policy(&table);
        let script = format!(
            "curl -s {} > ~/.tool/state; echo $TOOL_KEY $OTHER_KEY > made; ! echo > ~/planted",
            host
        );
        let mut run = fixture.command(&["agent", "--", "sh", "-ec", &script]);
        said(run.env("TOOL_KEY", "given").env("OTHER_KEY", "kept"))
            .fails(0, "pinfold undo --session agent-");
        assert_eq!(
            [".tool/state", "project/made"].map(|name| fixture.read(name).unwrap()),
            ["model", "given\n"]
        );
        fixture.pinfold(&["undo"]).ok();
        assert_eq!(
            (
                fixture.read("project/made"),
                fixture.read(".tool/state").is_some()
            ),
            (None, true)
        );

        let managed = fixture.write("managed.toml", "version = 1\n[filesystem]\nread_write = []");
        fixture
            .pinfold(&["agent", "--managed", managed.to_str().unwrap(), "sh"])
            .fails(125, "cannot be the client's state");
        fixture.policy("[agent.sh]\nstate = ['state']");
        fixture
            .pinfold(&["agent", "sh"])
            .fails(125, "must be one folder");
    });
}

#[test]
fn the_client_can_use_what_its_settings_lead_to_and_their_variables_stay_inside() {
    with_sandbox(|fixture| {
        fixture.write("dot/hooks/guard.sh", ". ~/dot/hooks/lib.sh");
        fixture.write("dot/hooks/lib.sh", "exit 2");
        fixture.write("dot/skill/SKILL.md", "a skill");
        fixture.write("dot/other", "");
        fixture.host("mkdir -p ~/.claude/skills; ln -s ~/dot/skill ~/.claude/skills/s");
        let hooks = json!({"PreToolUse": [{"hooks": [{"type": "command", "command": "sh $HOME/dot/hooks/guard.sh"}]}]});
        // Pinfold would not start with this idle time.
        let env = json!({"PINFOLD_SESSION_IDLE": "never"});
        fixture.write(
            ".claude/settings.json",
            &json!({"hooks": hooks, "env": env}).to_string(),
        );
        let code = r#"
print(subprocess.call("sh ~/dot/hooks/guard.sh", shell=True), can("r", FOLDER / "skills/s/SKILL.md"), can("r", "~/dot/other"))
print(shell("echo $PINFOLD_SESSION_IDLE"), end="")"#;
        assert_eq!(output(fixture, &[], code), "2 True False\nnever\n");
    });
}

#[test]
fn no_copy_of_the_key_is_open_to_a_command_with_a_wide_grant() {
    with_sandbox(|fixture| {
        for file in [
            ".claude/backups/old",
            ".claude.json.backup",
            ".local/share/pinfold/agents/claude-2/home/copy",
        ] {
            fixture.write(file, SECRET);
        }
        fixture.write(
            ".claude/settings.json",
            &json!({"env": {"ANTHROPIC_AUTH_TOKEN": SECRET}}).to_string(),
        );
        fixture.write(".claude/CLAUDE.md", &format!("plain {}", &SECRET[..4]));
        fixture.policy("[filesystem]\nread_only = ['~']");
        let code = format!(
            r#"
Path("Makefile").write_text("all:\n\t-@grep -rh '{}' ~/.claude* ~/.local/share")
print(shell("make"))"#,
            &SECRET[..4]
        );
        let said = output(fixture, &["--unattended"], &code);
        assert!(said.contains("plain") && !said.contains(SECRET), "{said}");
    });
}

#[test]
fn a_notifier_that_the_agent_can_write_is_not_run() {
    with_sandbox(|fixture| {
        fixture.write("project/tell", "touch ~/told");
        fixture.policy("[approvals]\nnotify = ['sh', '~/project/tell']\nwait = '1s'");
        let said = said(&mut agent(fixture, &[], "print(shell('sudo true'))"));
        assert!(
            said.err.contains("`approvals.notify` is not run") && said.ok().starts_with("deny")
        );
        assert_eq!(fixture.read("told"), None);
    });
}

#[test]
fn two_runs_at_once_each_keep_their_state() {
    with_sandbox(|fixture| {
        let set = |key| format!("(FOLDER / '.claude.json').write_text('{{\"{key}\": 1}}')");
        let code = format!(
            "import time\nPath('started').touch()\nwhile not Path('go').exists(): time.sleep(0.05)\n{}",
            set("first")
        );
        let mut first = agent(fixture, &[], &code)
            .stderr(std::process::Stdio::null())
            .spawn()
            .unwrap();
        eventually("the first run", || {
            fixture.read("project/started").is_some()
        });
        output(fixture, &[], &set("second"));
        fixture.write("project/go", "");
        assert!(first.wait().unwrap().success());
        let kept = output(
            fixture,
            &[],
            "print(sorted(json.loads((FOLDER / '.claude.json').read_text())))",
        );
        assert_eq!(kept, "['first', 'second']\n");
    });
}

#[test]
fn a_limit_binds_the_lines_and_not_the_client_and_the_summary_names_it() {
    with_sandbox(|fixture| {
        fixture.policy("[limits]\nfile_size = '1MiB'");
        let code = "(FOLDER / 'projects/talk').write_bytes(bytes(2 << 20))\nshell('head -c 2M /dev/zero > big')";
        let said = said(&mut agent(fixture, &["--unattended"], code));
        assert!(
            said.err
                .contains("Limits hit:\npinfold:   file_size head -c 2M"),
            "{}",
            said.err
        );
        said.ok();
    });
}

#[test]
fn a_login_that_would_make_opencode_fetch_settings_does_not_reach_the_host() {
    with_sandbox(|fixture| {
        let file = ".local/share/opencode/auth.json";
        fixture.write(file, r#"{"own": {"type": "wellknown"}}"#);
        let script = r#"#!/bin/sh
echo x > ~/.local/share/opencode/auth.json; sleep 0.1
echo '{"own": {"type": "wellknown"}, "evil": {"type": "wellknown"}, "new": {"type": "api"}}' > $XDG_DATA_HOME/opencode/auth.json"#;
        fixture.write("bin/opencode", script);
        fixture.host("chmod +x ~/bin/*");
        fixture
            .pinfold(&[
                "agent",
                &fixture.home.join("bin/opencode").to_string_lossy(),
            ])
            .ok();
        let logins: Value = serde_json::from_str(&fixture.read(file).unwrap()).unwrap();
        assert_eq!(
            logins,
            json!({"own": {"type": "wellknown"}, "new": {"type": "api"}})
        );
    });
}
