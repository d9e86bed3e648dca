//! What real tools do, undone.

use crate::fixture::{Fixture, lacks, with_sandbox};
use crate::tree::{Tree, assert_same};

/// Undo never removes an object.
fn without_new_objects(mut tree: Tree, before: &Tree) -> Tree {
    tree.retain(|path, _| before.contains_key(path) || !path.starts_with(".git/objects"));
    tree.remove(std::path::Path::new(".git/index"));
    tree
}

#[track_caller]
fn is_undone(fixture: &Fixture, script: &str) {
    const GIT: &str =
        "git status --porcelain --ignored; git stash list; git for-each-ref; git ls-files --stage";
    let (git, before) = (fixture.host(GIT), fixture.tree());
    fixture.confined(&format!("set -e; {script}")).ok();
    assert_ne!(fixture.tree(), before, "{script}");
    // A prompt or an editor does this all the time, and it writes the index.
    fixture.host("git status >/dev/null 2>&1 || true");
    fixture.pinfold(&["undo"]).ok();
    assert_same(
        &without_new_objects(before.clone(), &before),
        &without_new_objects(fixture.tree(), &before),
        script,
    );
    assert_eq!(fixture.host(GIT), git, "{script}");
    fixture.host("git fsck --full --strict");
}

#[test]
fn gits_destructive_commands_are_undone() {
    with_sandbox(|fixture| {
        fixture.host(
            "git checkout -qb side; for n in 1 2; do echo $n > side$n; git add side$n; git commit -qm $n; done
             git checkout -q main; echo more >> README.md; git commit -qm more README.md
             echo stashed >> build.sh; git stash -q -- build.sh; echo staged > new; git add new",
        );
        for script in [
            "git reset -q --hard HEAD~1",
            "git clean -qfdx",
            "git stash drop -q",
            "git add -A; git commit -qm all",
            "git stash -q; git checkout -q side; git rebase -q main",
            "git branch -qD side; git stash clear; git reflog expire --expire=now --all; git gc -q --prune=now",
            "git config branch.main.remote origin",
        ] {
            is_undone(fixture, script);
        }
    });
}

#[test]
fn an_undone_commit_keeps_its_objects() {
    with_sandbox(|fixture| {
        let commit = fixture
            .confined("git commit -qam work; git rev-parse HEAD")
            .ok();
        fixture.pinfold(&["undo"]).ok();
        assert_ne!(fixture.host("git rev-parse HEAD"), commit);
        fixture.host(&format!("git cat-file -e {commit}"));
    });
}

#[test]
fn editors_formatters_and_migrations_are_undone() {
    if lacks(&["gofmt", "python3"]) {
        return;
    }
    with_sandbox(|fixture| {
        let sql = |statements: &str| {
            format!(
                "python3 -c \"import sqlite3; db = sqlite3.connect('app.db'); db.executescript('{statements}'); db.close()\""
            )
        };
        fixture.host(&sql(
            "pragma journal_mode=wal; create table t(a); insert into t values(randomblob(2000000))",
        ));
        fixture.write("project/main.go", "package main\nfunc  main( ) { }\n");
        is_undone(fixture, "sed -i s/dummy/other/ .env README.md src/main.rs");
        is_undone(fixture, "gofmt -w main.go");
        is_undone(
            fixture,
            &sql("alter table t add column b; update t set a = 1; vacuum"),
        );
    });
}

#[test]
fn deleting_everything_is_undone() {
    with_sandbox(|fixture| {
        // The repository's hooks and settings are protected, and so stay.
        is_undone(
            fixture,
            "rm -rf ./* .[!.]* 2>/dev/null || true; test ! -e .git/objects",
        );
        fixture.policy("profile = \"open\"\n[filesystem]\nread_write = [\"./\"]");
        is_undone(fixture, "rm -rf ./* .[!.]*; test -z \"$(ls -A)\"");
    });
}

#[test]
fn a_new_repository_goes_whole_unless_the_person_has_used_it() {
    with_sandbox(|fixture| {
        const NEW: &str = "git init -q new; cd new; echo a > a; git add a; git commit -qm a";
        is_undone(fixture, NEW);
        assert!(!fixture.project.join("new").exists());

        fixture.confined(NEW).ok();
        fixture.host("cd new; git commit -q --allow-empty -m mine");
        fixture
            .pinfold(&["undo"])
            .fails(1, "new/.git: the folder holds other things");
        fixture.host("cd new; git fsck --full; git cat-file -e HEAD:a");
    });
}
