//! The journal on, against off. Needs `cc`, `make`, `npm` and Python.

use std::process::Stdio;

use crate::fixture::Fixture;
use crate::sandbox::{Bench, SETTLING};
use crate::timing::{medians, memory_row, row, time, with_peak};

const LINES: &str = "a line of text in a file of the usual kind\n";
const REWRITE: &str = "import glob, os\nfor name in glob.glob('tree/*/*/*'):\n    open(name, 'w').write(os.urandom(860).hex())";

/// Times a confined command both ways, each time after `preparation` on the host.
fn compare(
    fixture: &Fixture,
    measure: &str,
    rounds: usize,
    preparation: &str,
    words: &[&str],
    target: f64,
) {
    let policies = ["true", "false"].map(|value| {
        fixture.write(
            &format!("{value}.toml"),
            &format!("version = 1\n[undo]\nenabled = {value}\n"),
        )
    });
    let [on, off] = medians(rounds, |index| {
        if !preparation.is_empty() {
            fixture.host(preparation);
            rustix::fs::sync();
        }
        std::thread::sleep(SETTLING);
        let flags = ["run", "--policy", policies[index].to_str().unwrap(), "--"];
        time(
            fixture
                .command(&[&flags, words].concat())
                .env("PATH", std::env::var_os("PATH").unwrap())
                .stderr(Stdio::null()),
        )
    });
    row(measure, on, ("no journal", off), target);
}

fn builds(fixture: &Fixture) {
    fixture.host(
        r#"for n in $(seq 60); do printf '#include <stdio.h>\nint f%s(void) { return puts("x"); }\n' $n > f$n.c; done
           printf 'all: $(patsubst %%.c,%%.o,$(wildcard *.c))\n\tar rc all.a $^\n' > Makefile
           printf 'node_modules\n*.o\n*.a\n' > .gitignore; echo '{}' > package.json; mkdir packs
           for n in $(seq 10); do
             mkdir ../package; cp -r tree/0/$n tree/0/1$((n - 1)) ../package 2>/dev/null || true
             echo '{"name": "p'$n'", "version": "1.0.0"}' > ../package/package.json; tar -C .. -czf packs/$n.tgz package; rm -r ../package
           done"#,
    );
    time(
        fixture
            .program("sh")
            .args([
                "-c",
                "npm install --offline --no-update-notifier --no-audit ./packs/*",
            ])
            .env("PATH", std::env::var_os("PATH").unwrap()),
    );
    compare(
        fixture,
        "Journal: `make` of 60 C files",
        9,
        "touch *.c",
        &["make", "-j2"],
        1.05,
    );
    compare(
        fixture,
        "Journal: `npm ci` of 2,000 files",
        9,
        "true",
        &[
            "npm",
            "ci",
            "--offline",
            "--no-audit",
            "--no-update-notifier",
        ],
        1.05,
    );
}

pub(crate) fn run() {
    let Bench { fixture, .. } = &Bench::with_files(2000, &LINES.repeat(40));
    compare(fixture, "Journal: launch", 300, "", &["/bin/true"], 1.05);
    compare(
        fixture,
        "Journal: rewriting 2,000 small files",
        15,
        "true",
        &["python3", "-c", REWRITE],
        1.5,
    );
    builds(fixture);
    fixture.host("head -c 1G /dev/zero > big");
    compare(
        fixture,
        "Journal: appending a line to 1 GiB",
        50,
        "",
        &["sh", "-c", "echo line >> big"],
        1.5,
    );

    let Bench { fixture, .. } = &Bench::with_files(20_000, &LINES.repeat(40));
    compare(
        fixture,
        "Journal: deleting 20,000 files",
        7,
        "cp -r tree copy",
        &["rm", "-r", "copy"],
        1.5,
    );
    let touch = |mut command: std::process::Command| {
        time(command.args(["run", "--", "sh", "-c", "date +%N >> one"]))
    };
    memory_row(
        "Peak memory of a command, with 160,000 files in the journal",
        with_peak(fixture, touch).1,
        10.0,
    );

    let Bench { fixture, .. } = &Bench::with_files(200_000, "");
    compare(
        fixture,
        "Journal: launch, 200,000 files",
        300,
        "",
        &["/bin/true"],
        1.05,
    );
}
