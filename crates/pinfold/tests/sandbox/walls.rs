//! What holds with no policy file: the view of the host, privileges and the environment.

use std::path::Path;

use crate::fixture::{Fixture, SECRET, has_namespaces, lacks, said, with_sandbox};

#[test]
fn the_project_is_usable_and_the_rest_of_the_home_is_not() {
    with_sandbox(|fixture| {
        assert_eq!(
            fixture.allows("cat README.md; mkdir new; echo x > new/a; mv new/a src/a; rmdir new"),
            "hello\n"
        );
        assert_eq!(fixture.read("project/src/a").unwrap(), "x\n");
        // The first block starts the ledger.
        fixture.refuses(&["touch ~/first"]);
        let before = fixture.names();
        fixture.hides(&[
            "cat ~/.ssh/id_ed25519",
            "cat ../project-two/notes.txt",
            "ls ~/outside",
        ]);
        fixture.refuses(&[
            "echo x > ~/new",
            "mkdir ~/new",
            "echo x >> ~/outside/notes.txt",
            "mv README.md ~/",
        ]);
        fixture.refuses(&[
            "rm ~/outside/notes.txt",
            "echo x >> ~/.gitconfig",
            "true >> /etc/passwd",
        ]);
        assert_eq!(
            fixture.confined("ls ~").out,
            if has_namespaces() { "project\n" } else { "" }
        );
        assert_eq!(fixture.names(), before);
    });
}

#[test]
fn a_link_works_within_the_project_and_does_not_lead_out_of_it() {
    with_sandbox(|fixture| {
        assert_eq!(
            fixture.allows("echo x > link_src/new; cat link_src/new"),
            "x\n"
        );
        fixture.refuses(&["echo x > link_out/new", "echo x > dangling"]);
        fixture.hides(&[
            "cat link_out/notes.txt",
            "ln -s ~/.ssh keys; cat keys/id_ed25519",
        ]);
        assert_eq!(fixture.host("ls ~/outside"), "notes.txt\n");
    });
}

#[test]
fn a_granted_place_is_usable_at_its_level() {
    with_sandbox(|fixture| {
        fixture.policy("[filesystem]\nread_write = ['~/outside']\nread_only = ['~/project-two']");
        assert_eq!(
            fixture.allows("echo x > link_out/new; cat ~/project-two/notes.txt"),
            "a neighbour\n"
        );
        fixture.allows("mv README.md ~/outside/");
        assert_eq!(fixture.host("ls ~/outside"), "README.md\nnew\nnotes.txt\n");
        fixture.refuses(&[
            "echo x > ~/project-two/notes.txt",
            "touch ~/project-two/new",
        ]);
    });
}

#[test]
fn the_command_keeps_its_user_and_has_no_capabilities() {
    with_sandbox(|fixture| {
        assert_eq!(fixture.allows("id -u; id -g"), fixture.host("id -u; id -g"));
        let status = fixture
            .allows("grep -E '^(Cap(Inh|Prm|Eff|Amb)|NoNewPrivs)' /proc/self/status | cut -f2");
        assert_eq!(status, format!("{}1\n", "0000000000000000\n".repeat(4)));
        fixture.refuses(&["echo x > closed; chmod 0 closed; cat closed"]);
    });
}

#[test]
fn io_uring_and_user_namespaces_are_refused() {
    if lacks(&["python3", "unshare"]) {
        return;
    }
    with_sandbox(|fixture| {
        let output = fixture.python(
            "
import ctypes
libc = ctypes.CDLL(None, use_errno=True)
IO_URING_SETUP, CLONE_FILES, CLONE_NEWUSER = 425, 0x400, 0x10000000
def outcome(result): return 'ok' if result >= 0 else errno.errorcode[ctypes.get_errno()]
print(outcome(libc.syscall(IO_URING_SETUP, 1, ctypes.create_string_buffer(120))))
print(outcome(libc.unshare(CLONE_NEWUSER)), outcome(libc.unshare(CLONE_FILES)))",
        );
        assert_eq!(output, "ENOSYS\nEPERM ok\n");
        fixture.allows("unshare true");
        fixture.refuses(&["unshare -Ur true"]);
    });
}

#[test]
fn the_files_of_init_are_closed_and_the_commands_own_are_open() {
    with_sandbox(|fixture| {
        for policy in ["", "rules = ['!Read(**/.env)']"] {
            fixture.policy(policy);
            let output = fixture.python(
                "
assert 'sandbox-init' in open(f'/proc/{os.getppid()}/comm').read()
os.dup2(os.open('README.md', os.O_RDONLY), 0)
for name, flags in [('environ', os.O_RDONLY), ('mem', os.O_RDONLY), ('mem', os.O_RDWR), ('fd/0', os.O_RDONLY),
                    ('root/usr', os.O_RDONLY), ('cwd', os.O_RDONLY), ('oom_score_adj', os.O_WRONLY)]:
    own, of_init = [errno_of(os.open, f'/proc/{process}/{name}', flags) for process in ('self', os.getppid())]
    if own != 'ok' or of_init == 'ok': print(name, own, of_init)",
            );
            assert_eq!(output, "", "under {policy:?}");
        }
    });
}

#[test]
fn the_hosts_processes_are_out_of_view_where_there_are_namespaces() {
    with_sandbox(|fixture| {
        assert_eq!(
            fixture.allows("cd /proc; set -- [0-9]*; test -d $$; echo $#") == "2\n",
            has_namespaces()
        );
    });
}

#[test]
fn tmp_is_private_to_one_run() {
    with_sandbox(|fixture| {
        let on_host = tempfile::NamedTempFile::new_in("/tmp").unwrap();
        let inside = fixture
            .allows("test -d \"${TMPDIR:-/tmp}\"; file=$(mktemp); echo x > $file; echo $file");
        assert!(!Path::new(inside.trim()).exists());
        fixture.allows(&format!("test ! -e {inside}"));
        fixture.hides(&[&format!("cat {}", on_host.path().display())]);
    });
}

#[test]
fn temporary_files_work_when_tmpdir_names_a_folder_out_of_reach() {
    with_sandbox(|fixture| {
        said(
            fixture
                .script("test -d \"${TMPDIR:-/tmp}\"; mktemp")
                .env("TMPDIR", fixture.home.join("outside")),
        )
        .ok();
        assert_eq!(fixture.host("ls ~/outside"), "notes.txt\n");
    });
}

#[test]
fn a_project_under_tmp_is_the_hosts_and_its_neighbours_swallow_no_writes() {
    with_sandbox(|usual| {
        let fixture = Fixture::empty_in("/tmp".as_ref(), usual.user);
        fixture.write("outside/key", SECRET);
        fixture.allows("echo x > made; mktemp");
        assert_eq!(fixture.read("project/made").unwrap(), "x\n");
        fixture.hides(&["cat ~/outside/key"]);
        fixture.refuses(&["echo x > ~/new", "mkdir -p ~/outside/new"]);
    });
}

#[test]
fn secrets_leave_the_environment_unless_the_policy_passes_them() {
    with_sandbox(|fixture| {
        let address = format!("postgres://app:{SECRET}@db.test/app");
        let variables = [
            ("GH_TOKEN", SECRET),
            ("AWS_SECRET_ACCESS_KEY", SECRET),
            ("DATABASE_URL", &address),
            ("COLOUR", "blue"),
        ];
        let holding_secrets = || {
            let script = "cat /proc/[0-9]*/environ 2>/dev/null | tr '\\0' '\\n' | sort -u";
            let output = said(fixture.script(script).envs(variables)).ok();
            assert!(output.contains("COLOUR=blue\n"), "{output}");
            output
                .lines()
                .filter(|line| line.contains(SECRET))
                .collect::<Vec<_>>()
                .join(" ")
        };
        assert_eq!(holding_secrets(), "");
        fixture.policy("[environment]\npass = ['GH_TOKEN']");
        assert_eq!(holding_secrets(), format!("GH_TOKEN={SECRET}"));
    });
}

#[test]
fn a_path_entry_grants_a_tool_folder_but_never_the_home_or_the_root() {
    with_sandbox(|fixture| {
        fixture.write("tools/bin/greet", "#!/bin/sh\necho hi\n");
        fixture.host("chmod +x ~/tools/bin/greet; ln -s ~ ~/alias");
        let home = fixture.home.display();
        for wide in [
            format!("{home}"),
            format!("{home}/tools/.."),
            format!("{home}/alias"),
            "/".into(),
        ] {
            let mut command = fixture
                .script("greet; cat ~/outside/notes.txt || touch ~/tools/bin/new || echo refused");
            command
                .env("PATH", format!("{wide}:{home}/tools/bin:/usr/bin:/bin"))
                .env("JAVA_HOME", &wide);
            assert_eq!(said(&mut command).ok(), "hi\nrefused\n", "with {wide}");
        }
    });
}
