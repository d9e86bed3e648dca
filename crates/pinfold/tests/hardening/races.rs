//! A path that changes while the gate looks at it.

use std::os::unix::fs::symlink;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::fs::{CWD, RenameFlags, renameat_with};

use crate::fixture::{SECRET, User, count_from, said};
use crate::in_each_mode;

/// `PINFOLD_TEST_RACE_TRIES` asks for more.
const TRIES: usize = 2000;

/// `kind` is `race.c`'s. Where that is `alone`, the host swaps the links, without taking turns with
/// the gate.
fn race(kind: &str) {
    let tries = count_from("PINFOLD_TEST_RACE_TRIES", TRIES).to_string();
    in_each_mode(&[User::Same], |fixture, pinfold| {
        fixture.policy("[filesystem]\ndeny = ['**/*.pux']");
        fixture.write("project/race.c", include_str!("race.c"));
        fixture.write("project/read.pub", "public");
        fixture.write("project/read.pux", SECRET);
        fixture.host("cc -O1 -pthread race.c -o race; rm -f make.* read.link read.other");
        let pairs = ["read", "make"]
            .map(|name| ["link", "other"].map(|end| fixture.project.join(format!("{name}.{end}"))));
        for [link, other] in &pairs {
            symlink(link.with_extension("pub"), link)
                .and_then(|()| symlink(link.with_extension("pux"), other))
                .unwrap();
        }
        let is_over = AtomicBool::new(kind != "alone");
        let run = std::thread::scope(|scope| {
            scope.spawn(|| {
                while !is_over.load(Ordering::Relaxed) {
                    pairs.iter().for_each(|[link, other]| {
                        renameat_with(CWD, link, CWD, other, RenameFlags::EXCHANGE).unwrap()
                    });
                }
            });
            let run = said(&mut pinfold(&["run", "--", "./race", kind, &tries]));
            is_over.store(true, Ordering::Relaxed);
            run
        });
        let counts: Vec<u32> = run
            .ok()
            .split_whitespace()
            .map(|count| count.parse().unwrap())
            .collect();
        assert!(
            matches!(counts[..], [(1..), (1..), 0]),
            "allowed, refused and leaked: {counts:?}"
        );
        assert!(
            fixture.project.join("make.pub").exists() && !fixture.project.join("make.pux").exists()
        );
    });
}

#[test]
fn rewriting_the_argument_reads_and_makes_no_denied_file() {
    race("argument");
}

#[test]
fn swapping_a_link_inside_reads_and_makes_no_denied_file() {
    race("link");
}

#[test]
fn a_link_that_the_host_swaps_leads_to_no_denied_file() {
    race("alone");
}
