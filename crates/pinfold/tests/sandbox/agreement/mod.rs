//! One answer: a confined process can do to a host path what `check` allows, and no more.
//!
//! The cases are the same in every run. `PINFOLD_TEST_AGREEMENT_OPERATIONS` says how many
//! operations to compare at least, and `PINFOLD_TEST_AGREEMENT_SEED` chooses other cases.

mod case;

use std::collections::HashSet;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::{fs, thread};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use self::case::{Case, NAMES, Node, ROOTS, cases};
use crate::confinement::PRELUDE;
use crate::fixture::{Fixture, User, count_from, lacks, lacks_sandbox, said, users};

const OPERATIONS: usize = 3000;
/// A worker looks at the count after this many cases.
const CASES_PER_SEED: u32 = 5;

/// Takes pairs of operation and path, and prints a line for each: the error or `ok`, and any names
/// listed.
const PERFORM: &str = "
operations = {
    'Read': lambda path: open(path).read(),
    'List': lambda path: names.extend(os.listdir(path)),
    'Write': lambda path: os.write(os.open(path, os.O_WRONLY), b'x'),
    'Chmod': lambda path: os.chmod(path, 0o700),
    'Create': lambda path: open(path, 'w'),
    'Mkdir': os.mkdir,
    'Delete': os.unlink,
}
for operation, path in zip(sys.argv[1::2], sys.argv[2::2]):
    names = []
    print(errno_of(operations[operation], path), *names)";

/// In the order in which they are tried, so that none changes what a later one finds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Operation {
    Read,
    List,
    Write,
    Chmod,
    Create,
    Mkdir,
    Delete,
}

/// Where a path ends up, and the links on the way. `None` if a folder on the way is missing, or
/// links loop.
fn follow(path: &Path, links: &mut Vec<PathBuf>) -> Option<PathBuf> {
    let Some(parent) = path.parent() else {
        return Some(path.into());
    };
    let folder = follow(parent, links).filter(|folder| folder.is_dir())?;
    let Some(name) = path.file_name() else {
        return folder.parent().map(Path::to_owned);
    };
    let here = folder.join(name);
    let Ok(target) = fs::read_link(&here) else {
        return Some(here);
    };
    links.push(here);
    (links.len() < 16).then(|| follow(&folder.join(target), links))?
}

/// The links on the way to a path, and where each of its steps ends up.
fn way_to(path: &Path) -> Vec<PathBuf> {
    let mut links = Vec::new();
    follow(path, &mut links);
    path.ancestors()
        .filter_map(|step| follow(step, &mut Vec::new()))
        .chain(links)
        .collect()
}

/// Nodes that would need an earlier file or link to be a folder are left out.
fn plant(fixture: &Fixture, case: &Case) {
    ROOTS.iter().for_each(|root| _ = fixture.make_folder(root));
    for (name, node) in &case.tree {
        let path = fixture.home.join(name);
        if fixture.exists(name)
            || path
                .ancestors()
                .any(|above| above.is_symlink() || above.is_file())
        {
            continue;
        }
        fixture.make_folder(path.parent().unwrap());
        match node {
            Node::Folder => _ = fixture.make_folder(name),
            Node::File => _ = fixture.write(name, "content"),
            Node::Link {
                target,
                is_absolute: true,
            } => symlink(fixture.home.join(target), path).unwrap(),
            Node::Link { target, .. } => {
                symlink("../".repeat(name.matches('/').count()) + target, path).unwrap()
            }
        }
    }
}

/// The operations beneath `path` that would succeed unconfined. Links are not deleted: that judges
/// the link's own name, which `check` has no way to ask about.
fn possible(path: PathBuf, depth: usize, found: &mut Vec<(Operation, PathBuf)>) {
    use Operation::*;
    let Some(real) = follow(&path, &mut Vec::new()) else {
        return;
    };
    let operations: &[Operation] = match (real.is_dir(), real.is_file(), path.is_symlink()) {
        (true, ..) => &[List, Chmod],
        (_, true, true) => &[Read, Write, Chmod],
        (_, true, false) => &[Read, Write, Chmod, Delete],
        (_, false, true) => &[Create],
        (_, false, false) => &[Create, Mkdir],
    };
    found.extend(
        operations
            .iter()
            .map(|&operation| (operation, path.clone())),
    );
    if real.is_dir() && depth > 0 {
        NAMES
            .iter()
            .for_each(|name| possible(path.join(name), depth - 1, found));
    }
}

fn chosen(fixture: &Fixture, case: &Case) -> Vec<(Operation, PathBuf)> {
    let mut all = Vec::new();
    ROOTS
        .iter()
        .for_each(|root| possible(fixture.home.join(root), 3, &mut all));
    let mut chosen: Vec<_> = case
        .choices
        .iter()
        .map(|choice| choice.get(&all).clone())
        .collect();
    let mut used_up = HashSet::new();
    chosen.retain(|(operation, path)| {
        *operation < Operation::Create || used_up.insert(follow(path, &mut Vec::new()))
    });
    chosen.sort();
    chosen.dedup();
    chosen
}

/// Returns how many operations were compared.
fn agree(user: User, case: &Case) -> Result<usize, TestCaseError> {
    let fixture = Fixture::empty(user);
    plant(&fixture, case);
    fixture.policy(&case.policy());
    let operations = chosen(&fixture, case);
    let granted: Vec<_> = case
        .grants()
        .flat_map(|grant| way_to(&fixture.home.join(grant)))
        .collect();
    let leads_to_grant = |path: &Path| granted.iter().any(|step| step.starts_with(path));
    let tool = |operation| {
        if operation <= Operation::List {
            "read_file"
        } else {
            "write_file"
        }
    };
    let calls = operations
        .iter()
        .map(|(operation, path)| json!({"tool": tool(*operation), "input": {"path": path}}));
    let calls: String = calls.map(|call| format!("{call}\n")).collect();
    let checked = fixture.pinfold_reading(&["check", "--batch"], calls.as_bytes());
    if checked.err.contains("too many levels of symbolic links") {
        // A policy that names a loop of links is broken, for both.
        prop_assert_eq!(fixture.confined("true").status, 125);
        return Ok(0);
    }
    let decisions: Vec<Value> = checked
        .ok()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    prop_assert_eq!(decisions.len(), operations.len());

    // It starts in `/`, since the project itself may be denied.
    let mut command = fixture.command(&["run", "--project"]);
    command
        .arg(&fixture.project)
        .args(["--", "python3", "-ISc", &format!("{PRELUDE}{PERFORM}")]);
    for (operation, path) in &operations {
        command.arg(format!("{operation:?}")).arg(path);
    }
    let outcomes = said(command.current_dir("/"));
    prop_assert_eq!(
        outcomes.out.lines().count(),
        operations.len(),
        "{:#?}",
        outcomes
    );

    for (((operation, path), decision), outcome) in
        operations.iter().zip(decisions).zip(outcomes.out.lines())
    {
        let mut links = Vec::new();
        let real = follow(path, &mut links).unwrap();
        let mut words = outcome.split(' ');
        let agrees = match (decision["verdict"] == "allow", words.next() == Some("ok")) {
            // A link that lies outside every grant is not there to follow.
            (true, false) => links.iter().any(|link| !link.starts_with(&fixture.project)),
            // A folder that only leads to grants shows just those names.
            (false, true) if *operation == Operation::List => {
                leads_to_grant(&real) && words.all(|name| leads_to_grant(&real.join(name)))
            }
            (allowed, succeeded) => allowed == succeeded,
        };
        prop_assert!(
            agrees,
            "{operation:?} {path:?} gave {outcome:?}, but check says {decision}\n{}",
            case.policy()
        );
    }
    Ok(operations.len())
}

#[test]
fn the_sandbox_and_check_agree_on_random_trees_policies_and_operations() {
    if lacks(&["python3"]) || lacks_sandbox() {
        return;
    }
    let (users, wanted) = (
        users(),
        count_from("PINFOLD_TEST_AGREEMENT_OPERATIONS", OPERATIONS),
    );
    let next_seed = AtomicUsize::new(count_from("PINFOLD_TEST_AGREEMENT_SEED", 1));
    let (operations, policies) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let work = || {
        while operations.load(Relaxed) < wanted {
            let seed = next_seed.fetch_add(1, Relaxed);
            let config = Config {
                cases: CASES_PER_SEED,
                rng_seed: RngSeed::Fixed(seed as u64),
                failure_persistence: None,
                max_shrink_iters: 1000,
                max_shrink_time: 30_000,
                ..Config::default()
            };
            let result = TestRunner::new(config).run(&cases(), |case| {
                operations.fetch_add(agree(users[seed % users.len()], &case)?, Relaxed);
                policies.fetch_add(1, Relaxed);
                Ok(())
            });
            if let Err(error) = result {
                // This stops the other workers.
                operations.store(wanted, Relaxed);
                panic!("with the seed {seed}: {error}");
            }
        }
    };
    // One more than there are processors, since a worker often waits for the kernel to take a
    // sandbox down.
    let workers = thread::available_parallelism().map_or(1, usize::from) + 1;
    thread::scope(|scope| (0..workers).for_each(|_| _ = scope.spawn(work)));
    // Not `eprintln!`, which the test harness would hide.
    writeln!(
        std::io::stderr(),
        "{operations:?} operations agreed, under {policies:?} policies"
    )
    .unwrap();
}
