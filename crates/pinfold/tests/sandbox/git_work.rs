//! Git's everyday work succeeds, from every kind of checkout and beside files that it may not read.

use crate::fixture::{Fixture, SECRET, said, with_sandbox};

const EVERYDAY: &str = "
    echo one > work.txt; git add -A; git commit -qm one
    echo two >> work.txt; git commit -qam two
    echo three >> work.txt; git diff --stat; git stash -q; git stash pop -q
    git checkout -qb topic; git commit -qam three; git status --short";

/// Does the everyday work with `folder` as the project, and finds it on the host.
#[track_caller]
fn works_in(fixture: &Fixture, folder: &str) {
    let folder = fixture.home.join(folder);
    let work = said(fixture.script(EVERYDAY).current_dir(&folder));
    assert!(
        work.status == 0 && work.err.lines().all(|line| line.starts_with("pinfold:")),
        "{work:#?}"
    );
    let log = fixture.host(&format!(
        "cd {folder:?}; git fsck --no-dangling; git log -3 --format=%s topic"
    ));
    assert_eq!(log, "three\ntwo\none\n");
}

#[track_caller]
fn refused_in(fixture: &Fixture, folder: &str, files: &[&str]) {
    for file in files {
        let attempt = said(
            fixture
                .script(&format!("echo >> {file} || echo no"))
                .current_dir(fixture.home.join(folder)),
        );
        assert_eq!(attempt.ok(), "no\n", "{file}");
    }
}

#[test]
fn git_works_from_the_root() {
    with_sandbox(|fixture| {
        works_in(fixture, "project");
        fixture.allows(
            "git checkout -q main; git merge -q topic; git tag v1; git gc -q; git branch -d topic",
        );
    });
}

#[test]
fn everyday_work_is_never_blocked() {
    with_sandbox(|fixture| {
        let (said, report) = fixture.reporting(&[], &format!("set -e; {EVERYDAY}"));
        assert_eq!((said.status, fixture.blocks_in(&report)), (0, vec![]));
    });
}

#[test]
fn git_works_from_a_subdirectory_while_the_rest_of_the_checkout_is_read_only() {
    with_sandbox(|fixture| {
        works_in(fixture, "project/src");
        refused_in(
            fixture,
            "project/src",
            &["../README.md", "../.git/hooks/pre-commit", "../.git/config"],
        );
    });
}

#[test]
fn git_works_in_a_linked_worktree_while_the_main_checkout_stays_unwritable() {
    with_sandbox(|fixture| {
        fixture.host("git worktree add -q ../linked");
        works_in(fixture, "linked");
        let main = [
            "~/project/README.md",
            "~/project/.git/hooks/pre-commit",
            "~/project/.git/config",
        ];
        refused_in(fixture, "linked", &main);
        let pointers = [
            ".git",
            "$(git rev-parse --git-dir)/commondir",
            "$(git rev-parse --git-dir)/config.worktree",
        ];
        refused_in(fixture, "linked", &pointers);
    });
}

#[test]
fn git_works_in_a_submodule_while_the_main_checkout_stays_unwritable() {
    with_sandbox(|fixture| {
        fixture.host("git clone -q . ../library; git -c protocol.file.allow=always submodule add -q ~/library part");
        works_in(fixture, "project/part");
        let parts = [
            ".git",
            "../.git/modules/part/hooks/pre-commit",
            "../.git/modules/part/config",
        ];
        refused_in(fixture, "project/part", &parts);
        refused_in(
            fixture,
            "project/part",
            &["../README.md", "../.git/hooks/pre-commit"],
        );
        refused_in(
            fixture,
            "project",
            &["part/.git", ".git/modules/part/hooks/pre-commit"],
        );
    });
}

#[test]
fn pushing_upstream_and_checking_out_with_tracking_set_the_branch() {
    with_sandbox(|fixture| {
        fixture.host(
            "git init -q --bare build/remote.git; git remote set-url origin $PWD/build/remote.git",
        );
        fixture.allows(
            "git checkout -qb topic; git push -qu origin topic; git push -q origin topic:other",
        );
        fixture.allows("git checkout -q --track origin/other");
        let upstreams = fixture.host("git rev-parse --abbrev-ref topic@{u} other@{u}");
        assert_eq!(upstreams, "origin/topic\norigin/other\n");
    });
}

#[test]
fn new_repositories_can_be_made_used_and_removed() {
    with_sandbox(|fixture| {
        let commit = "git commit -q --allow-empty -m first";
        fixture.allows(&format!(
            "git init -q new; cd new; {commit}; git init -q --bare ../bare.git"
        ));
        fixture.allows("git -C new push -q ../bare.git main; git clone -q bare.git copy; git clone -q . $TMPDIR/copy");
        assert_eq!(
            fixture.host("git -C copy log --format=%s; git -C new config core.filemode"),
            "first\ntrue\n"
        );
        fixture.allows("rm -rf new copy bare.git");

        let empty = Fixture::empty(fixture.user);
        empty.allows(&format!("git init -q; {commit}"));
        empty.allows("git init -q");
        assert_eq!(empty.host("git log --format=%s"), "first\n");
    });
}

#[test]
fn git_works_beside_a_tracked_denied_file_and_leaves_no_marks() {
    with_sandbox(|usual| {
        for (hash, version) in [("sha1", 2), ("sha1", 4), ("sha256", 2), ("sha256", 4)] {
            for change in ["true", "echo changed >> key.pem"] {
                let fixture = Fixture::empty(usual.user);
                fixture.write("project/key.pem", SECRET);
                fixture.host(&format!(
                    "git init -q --object-format={hash}; git add -A; git commit -qm start
                     git update-index --index-version {version}; {change}"
                ));
                let state = "git ls-files -v key.pem; git status --porcelain; git rev-parse HEAD:key.pem; cat key.pem";
                let before = fixture.host(state);
                fixture.policy("[filesystem]\ndeny = ['**/*.pem']");
                works_in(&fixture, "project");
                fixture.refuses(&["cat key.pem"]);
                assert_eq!(
                    fixture.host(state),
                    before,
                    "{hash}, index version {version}, after `{change}`"
                );
            }
        }
    });
}

#[test]
fn a_skip_worktree_mark_of_the_users_own_is_kept() {
    with_sandbox(|fixture| {
        fixture.policy("[filesystem]\ndeny = ['./README.md', './build.sh']");
        fixture.host("git update-index --skip-worktree README.md");
        works_in(fixture, "project");
        assert_eq!(
            fixture.host("git ls-files -v | grep -v ^H"),
            "S README.md\n"
        );
    });
}

#[test]
fn git_works_beside_untracked_denied_files() {
    with_sandbox(|fixture| {
        fixture.policy("[filesystem]\ndeny = ['./token [1].txt', '**/*.pem']");
        fixture.write("project/token [1].txt", SECRET);
        fixture.write("project/src/key.pem", SECRET);
        let excludes = fixture.read("project/.git/info/exclude");
        works_in(fixture, "project");
        fixture.allows("touch loose; git stash -qu; git stash pop -q; git clean -fdq");
        assert_eq!(
            fixture.host("git status --porcelain"),
            "?? src/key.pem\n?? \"token [1].txt\"\n"
        );
        assert_eq!(fixture.read("project/.git/info/exclude"), excludes);
    });
}

#[test]
fn git_works_beside_an_untracked_denied_file_in_a_repository_without_an_exclude_file() {
    with_sandbox(|fixture| {
        fixture.policy("[filesystem]\ndeny = ['**/*.pem']");
        fixture.write("project/key.pem", SECRET);
        fixture.host("rm -r .git/info");
        works_in(fixture, "project");
    });
}

#[test]
fn git_works_beside_a_denied_folder_whether_tracked_untracked_or_ignored() {
    with_sandbox(|usual| {
        for folder in ["vendor", "private", "secrets"] {
            let fixture = Fixture::of(usual.user);
            fixture.policy(&format!("[filesystem]\ndeny = ['./{folder}']"));
            fixture.write(&format!("project/{folder}/key.txt"), SECRET);
            fixture.allows(EVERYDAY);
            assert_eq!(
                fixture.host("git ls-files vendor private secrets"),
                "vendor/cache/keep\nvendor/lib.c\n"
            );
            assert_eq!(fixture.host("git ls-files -v | grep -v ^H || true"), "");
        }
    });
}
