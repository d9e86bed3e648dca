//! Any git index, and any damaged step, is read or refused. An undo is planned, and never made.
#![no_main]

use std::fs;
use std::path::Path;

use pinfold_journal::git::Index;
use pinfold_journal::{Journal, Selection, Step};

/// The input is a step's log up to here, and its seal from here on.
const SEPARATOR: &[u8] = b"\nafter\n";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Some(mut index) = Index::parse(bytes) {
        for entry in index.entries.iter_mut().step_by(2) {
            entry.set_skipped(true);
        }
        let written = index.to_bytes();
        let again = Index::parse(&written).expect("a rewritten index can be read");
        let names = |index: &Index| Vec::from_iter(index.entries.iter().map(|it| it.name.to_vec()));
        assert_eq!(names(&again), names(&index));
    }
    if !bytes.starts_with(b"pinfold journal") {
        return;
    }
    let end = bytes
        .windows(SEPARATOR.len())
        .position(|part| part == SEPARATOR);
    let (log, after) = bytes.split_at(end.unwrap_or(bytes.len()));
    let folder = Path::new("journal").join("0".repeat(32)).join("1");
    fs::create_dir_all(&folder).unwrap();
    let project = Journal::at("journal").projects().next().unwrap();
    fs::write(folder.join("log"), log).unwrap();
    fs::write(
        folder.join("after"),
        after.get(SEPARATOR.len()..).unwrap_or_default(),
    )
    .unwrap();
    if let Ok(Some(step)) = project.step(1) {
        step.header.time();
        let _ = step.changes();
        let _ = Step::write_patch(&[step], Path::new("/"), &mut std::io::sink());
        let _ = project.plan_undo(&Selection::default(), &[], false);
    }
});
