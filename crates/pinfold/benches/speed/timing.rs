//! Timing in turns, and the rows of the table.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::fixture::Fixture;

/// The median time of each contender over `rounds` rounds, after one round to warm up.
pub(crate) fn medians<const N: usize>(
    rounds: usize,
    mut measure: impl FnMut(usize) -> Duration,
) -> [Duration; N] {
    let mut times = [const { Vec::new() }; N];
    for round in 0..=rounds {
        for turn in 0..N {
            let contender = (round + turn) % N;
            let time = measure(contender);
            times[contender].extend((round > 0).then_some(time));
        }
    }
    times.map(|mut times| {
        times.sort_unstable();
        times[times.len() / 2]
    })
}

/// How long a command takes. It must succeed.
pub(crate) fn time(command: &mut Command) -> Duration {
    let start = Instant::now();
    let status = command
        .stdout(Stdio::null())
        .status()
        .unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(status.success(), "{command:?}: {status}");
    start.elapsed()
}

/// Hands `work` the binary as a command, and also returns that command's peak memory in MiB.
pub(crate) fn with_peak<T>(fixture: &Fixture, work: impl FnOnce(Command) -> T) -> (T, f64) {
    let mut command = fixture.program("/usr/bin/time");
    command
        .args(["-f", "%M", "-o", "../peak"])
        .arg(&fixture.binary);
    (
        work(command),
        fixture.read("peak").unwrap().trim().parse::<f64>().unwrap() / 1024.0,
    )
}

/// The time of one call of `work`, from many.
pub(crate) fn time_each<T>(repeats: u32, mut work: impl FnMut(usize) -> T) -> Duration {
    let start = Instant::now();
    (0..repeats as usize).for_each(|index| drop(std::hint::black_box(work(index))));
    start.elapsed() / repeats
}

pub(crate) fn row(measure: &str, ours: Duration, (name, theirs): (&str, Duration), target: f64) {
    let ratio = ours.as_secs_f64() / theirs.as_secs_f64();
    let verdict = if ratio <= target { "" } else { " (missed)" };
    println!("| {measure} | {ours:.1?} | {name} {theirs:.1?} | {ratio:.2}x | {target}x{verdict} |");
}

pub(crate) fn memory_row(measure: &str, mebibytes: f64, target: f64) {
    println!(
        "| {measure} | {mebibytes:.1} MiB | | | {target} MiB{} |",
        if mebibytes < target { "" } else { " (missed)" }
    );
}
