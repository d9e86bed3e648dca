//! The analysis of command lines beside their bare parse.
//!
//! `PINFOLD_BENCH_LINES` may name a JSON Lines file of `{"command": ...}` to use in place of the
//! samples here. The lines are analysed, never run.

use std::path::{Path, PathBuf};
use std::time::Duration;

use pinfold_shell::{MAX_SIZE, Machine};

use crate::fixture::Fixture;
use crate::timing::{medians, row, time, time_each, with_peak};

const SAMPLES: &[&str] = &[
    "cargo test 2>&1 | tail -20",
    "grep -rn 'fn main' src --include=*.rs | head -30",
    "sed -n '120,180p' src/lib.rs",
    "git status --short && git diff --stat",
    "git add -A && git commit -m \"$(cat <<'EOF'\nMend the parser\n\nIt lost the last line.\nEOF\n)\"",
    "cd crates/core && for f in src/*.rs; do wc -l \"$f\"; done",
    "find . -name '*.py' -exec grep -l import {} +",
];

/// A machine on which every folder exists and no script does.
struct Plain;

impl Machine for Plain {
    fn home(&self) -> &Path {
        Path::new("/home/user")
    }
    fn variable(&self, _: &str) -> Option<&str> {
        None
    }
    fn is_folder(&self, _: &Path) -> bool {
        true
    }
    fn is_scratch(&self, path: &Path) -> bool {
        path.starts_with("/tmp")
    }
    fn read(&self, _: &Path) -> Option<String> {
        None
    }
    fn checkout_top(&self, _: &Path) -> Option<PathBuf> {
        None
    }
    fn is_origin(&self, _: &str) -> bool {
        true
    }
    fn has_remote(&self, _: &str) -> bool {
        true
    }
}

fn lines() -> Vec<String> {
    let Some(file) = std::env::var_os("PINFOLD_BENCH_LINES") else {
        return SAMPLES.iter().map(ToString::to_string).collect();
    };
    let command = |row: &str| {
        serde_json::from_str::<serde_json::Value>(row).unwrap()["command"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    std::fs::read_to_string(file)
        .unwrap()
        .lines()
        .map(command)
        .collect()
}

pub(crate) fn run() {
    let lines = lines();
    let median = |work: &dyn Fn(&str)| {
        let mut times: Vec<Duration> = lines
            .iter()
            .map(|line| time_each(10, |_| work(line)))
            .collect();
        times.sort_unstable();
        times[times.len() / 2]
    };
    let [parse, analysis] = medians(3, |index| match index {
        0 => median(&|line| _ = std::hint::black_box(pinfold_shell::parses(line))),
        _ => median(&|line| {
            drop(std::hint::black_box(pinfold_shell::analyse(
                line,
                "/home/user/project".as_ref(),
                &Plain,
            )))
        }),
    });
    row(
        &format!("Analysing the median of {} lines", lines.len()),
        analysis,
        ("its bare parse", parse),
        5.0,
    );
    refusals();
}

/// The slowest and the largest whole `check` of a line that is past a limit.
fn refusals() {
    let nested = |open: &str, close: &str| format!("{}x{}", open.repeat(5000), close.repeat(5000));
    let doubling = format!("a=xxxxxxxx; {} echo $a", "a=$a$a;".repeat(100));
    let lines = [
        "x".repeat(40 * MAX_SIZE),
        nested("$(", ")"),
        nested("${x:-", "}"),
        nested("{ ", "; }"),
        "a&&".repeat(80_000) + "a",
        "a;".repeat(100_000),
        doubling,
    ];
    let fixture = Fixture::new();
    let (mut slowest, mut largest) = (Duration::ZERO, 0.0_f64);
    for line in lines {
        let calls = fixture.write(
            "call.json",
            &serde_json::to_string(&pinfold::Call::shell(&line)).unwrap(),
        );
        let ([taken], peak) = with_peak(&fixture, |mut command| {
            command.args(["check", "--batch"]);
            medians(3, |_| {
                time(command.stdin(std::fs::File::open(&calls).unwrap()))
            })
        });
        (slowest, largest) = (slowest.max(taken), largest.max(peak));
    }
    println!(
        "| Refusing a line past a limit, at worst | {slowest:.1?}, {largest:.0} MiB | | | 100 ms, 100 MiB |"
    );
}
