//! Ordinary programs cannot tell that they are confined, whether or not their reads pass the gate.

use crate::fixture::{Fixture, lacks, with_sandbox};

fn with_and_without_gated_reads(needs: &[&str], test: impl Fn(&Fixture)) {
    if lacks(needs) {
        return;
    }
    with_sandbox(|fixture| {
        test(fixture);
        let gated = Fixture::of(fixture.user);
        gated.policy("rules = ['!Read(**/.env)']");
        test(&gated);
    });
}

#[test]
fn arguments_input_and_the_working_directory_arrive_unchanged() {
    with_and_without_gated_reads(&[], |fixture| {
        let command = [
            "run",
            "--",
            "sh",
            "-c",
            "pwd; cat; printf '[%s]' \"$@\"",
            "sh",
            "",
            "a b",
            "--watch",
            "é",
        ];
        let output = fixture.pinfold_reading(&command, b"input\n").ok();
        assert_eq!(
            output,
            format!("{}\ninput\n[][a b][--watch][é]", fixture.project.display())
        );
    });
}

#[test]
fn the_umask_is_inherited_and_followed() {
    with_and_without_gated_reads(&[], |fixture| {
        let script = "umask 027; $PINFOLD run -- sh -ec 'touch a; mkdir b; umask 077; touch c; umask 0; mkfifo d'";
        fixture.launching(script).ok();
        assert_eq!(fixture.host("stat -c %a a b c d"), "640\n750\n600\n666\n");
    });
}

#[test]
fn file_calls_fail_with_the_same_errors_as_outside() {
    with_and_without_gated_reads(&["python3"], |fixture| {
        let calls = "
import os, tempfile
os.chdir(tempfile.mkdtemp(dir='.')); os.makedirs('full/inner'); open('file', 'w')
os.symlink('loop', 'loop'); os.symlink('file', 'link'); os.symlink('absent', 'dangling')
NEW = os.O_WRONLY | os.O_CREAT
for name in ['', '.', 'file', 'file/', 'file/x', 'full', 'full/', 'full/.', 'full/..', 'loop', 'link', 'link/',
             'dangling', 'absent/x', 'absent/../file', 'new/', 'x' * 300]:
    for number, call in enumerate([
        lambda: os.open(name, os.O_RDONLY), lambda: os.open(name, os.O_WRONLY | os.O_NOFOLLOW),
        lambda: os.open(name, NEW | os.O_EXCL), lambda: os.open(name, NEW), lambda: os.open(name, os.O_DIRECTORY),
        lambda: os.symlink('x', name), lambda: os.mkdir(name), lambda: os.rmdir(name), lambda: os.utime(name),
        lambda: os.truncate(name, 0), lambda: os.link('file', name),
    ]):
        try: call(); print(name[:20], number, 'ok')
        except OSError as error: print(name[:20], number, error.strerror)";
        fixture.write("project/calls.py", calls);
        let (inside, outside) = (
            fixture.allows("python3 calls.py"),
            fixture.host("python3 calls.py"),
        );
        let differing: Vec<_> = inside
            .lines()
            .zip(outside.lines())
            .filter(|(one, other)| one != other)
            .collect();
        assert_eq!(differing, [], "inside, then outside");
    });
}

#[test]
fn a_waiting_fifo_stalls_nothing_else() {
    with_and_without_gated_reads(&[], |fixture| {
        let script = "mkfifo a b; echo one > a & cat b > got & touch other; echo two > b; cat a; wait; cat got";
        assert_eq!(
            fixture.allows(&format!("timeout 30 sh -ec '{script}'")),
            "one\ntwo\n"
        );
    });
}

#[test]
fn a_signal_interrupts_opening_a_fifo_and_leaves_no_end_open() {
    with_and_without_gated_reads(&["python3"], |fixture| {
        let output = fixture.python(
            "
import faulthandler, signal
faulthandler.dump_traceback_later(30, exit=True)
signal.signal(signal.SIGALRM, signal.default_int_handler)
os.mkfifo('fifo')
for flags in [os.O_WRONLY, os.O_RDONLY]:
    try: signal.setitimer(signal.ITIMER_REAL, 0.05); os.open('fifo', flags)
    except KeyboardInterrupt: print('interrupted')
print(errno_of(os.open, 'fifo', os.O_WRONLY | os.O_NONBLOCK))",
        );
        assert_eq!(output, "interrupted\ninterrupted\nENXIO\n");
    });
}

#[test]
fn signals_do_not_repeat_an_exclusive_creation() {
    with_and_without_gated_reads(&["python3"], |fixture| {
        fixture.python(
            "
import signal
signal.signal(signal.SIGALRM, lambda *_: None)
signal.siginterrupt(signal.SIGALRM, False)
signal.setitimer(signal.ITIMER_REAL, 0.0005, 0.0005)
for number in range(500):
    os.close(os.open(f'out/{number}', os.O_WRONLY | os.O_CREAT | os.O_EXCL)); os.mkdir(f'out/{number}.d')
signal.setitimer(signal.ITIMER_REAL, 0)",
        );
    });
}

#[test]
fn the_standard_streams_can_be_reopened_by_name() {
    with_and_without_gated_reads(&["bash"], |fixture| {
        let run = "$PINFOLD run -- bash -ec 'cat /dev/stdin > /dev/stdout; cat <(echo two) >> /proc/self/fd/2'";
        assert_eq!(
            fixture
                .launching(&format!("echo one | {run} 2>&1 | cat"))
                .ok(),
            "one\ntwo\n"
        );
        fixture
            .launching(&format!("{run} < ~/outside/notes.txt > ~/outside/log 2>&1"))
            .ok();
        assert_eq!(fixture.read("outside/log").unwrap(), "outside\ntwo\n");
    });
}

#[test]
fn an_empty_standard_input_can_be_reopened_by_name() {
    with_and_without_gated_reads(&[], |fixture| {
        assert_eq!(
            fixture
                .launching("$PINFOLD run -- cat /dev/stdin < /dev/null")
                .ok(),
            ""
        );
    });
}

#[test]
fn a_file_given_as_input_cannot_be_reopened_for_writing() {
    with_and_without_gated_reads(&[], |fixture| {
        let script = "$PINFOLD run -- sh -c 'cat; echo x >> /dev/stdin; chmod 0 /dev/stdin; true' < ~/outside/notes.txt";
        assert_eq!(fixture.launching(script).ok(), "outside\n");
        assert_eq!(
            fixture.host("find ~/outside/notes.txt -perm -400 -exec cat {} +"),
            "outside\n"
        );
    });
}

#[test]
fn devices_and_shared_memory_work() {
    with_and_without_gated_reads(&[], |fixture| {
        let name = fixture.root().file_name().unwrap().display();
        let script = format!(
            "echo > /dev/null; head -qc2 /dev/zero /dev/urandom > /dev/shm/{name}; wc -c <> /dev/shm/{name}"
        );
        assert_eq!(fixture.allows(&script), "4\n");
        fixture.host(&format!("test ! -e /dev/shm/{name}"));
    });
}

#[test]
fn the_command_can_make_terminals_of_its_own() {
    with_and_without_gated_reads(&["script"], |fixture| {
        let output =
            fixture.allows("script -qec 'echo one > $(tty); echo two > /dev/tty' /dev/null");
        assert_eq!(output, "one\r\ntwo\r\n");
    });
}

#[test]
fn zsh_heredocs_work() {
    with_and_without_gated_reads(&["zsh"], |fixture| {
        let script = "cat <<END\none\nEND\ncat =(echo two)";
        assert_eq!(
            fixture.pinfold(&["run", "--", "zsh", "-c", script]).ok(),
            "one\ntwo\n"
        );
    });
}

#[test]
fn process_pools_and_asyncio_work() {
    with_and_without_gated_reads(&["python3"], |fixture| {
        let output = fixture.python(
            "
import asyncio, faulthandler, multiprocessing
faulthandler.dump_traceback_later(30, exit=True)
for method in ['fork', 'forkserver', 'spawn']:
    with multiprocessing.get_context(method).Pool(2) as pool: print(sum(pool.map(abs, [-1, -2])))
async def main():
    child = await asyncio.create_subprocess_exec('echo', 'child', stdout=asyncio.subprocess.PIPE)
    print(await asyncio.to_thread(abs, -4), (await child.communicate())[0].decode(), end='')
asyncio.run(main())",
        );
        assert_eq!(output, "3\n3\n3\n4 child\n");
    });
}

#[test]
fn node_captures_a_childs_output() {
    with_and_without_gated_reads(&["node"], |fixture| {
        let source = "const child = require('child_process');
            process.stdout.write(child.execSync('echo one'));
            child.exec('cat README.md', (_, output) => process.stdout.write(output));";
        assert_eq!(
            fixture.pinfold(&["run", "--", "node", "-e", source]).ok(),
            "one\nhello\n"
        );
    });
}

#[test]
fn a_program_can_be_run_as_soon_as_it_is_written() {
    with_and_without_gated_reads(&[], |fixture| {
        fixture.allows("for n in $(seq 100); do echo '#!/bin/true' > build.sh; ./build.sh; done");
    });
}

#[test]
fn a_caller_that_is_not_dumpable_is_served_and_still_held() {
    with_and_without_gated_reads(&["python3"], |fixture| {
        let output = fixture.python(
            "
import ctypes
PR_SET_DUMPABLE = 4
assert ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0
print(errno_of(open, 'README.md'), errno_of(open, 'new', 'w'), errno_of(os.mkdir, TMP + '/new'))
print(errno_of(open, '.envrc', 'w'))",
        );
        assert_eq!(output, "ok ok ok\nEACCES\n");
    });
}
