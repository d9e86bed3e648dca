//! Worktrees, submodules, clones and hook managers are set up inside the sandbox, with at most one
//! question, and plant nothing unasked.

use std::path::Path;

use crate::confinement::assert_mentions;
use crate::fixture::{Fixture, Said, lacks, said, skip, with_sandbox};
use crate::terminal::Terminal;

const SKILL: &str = ".claude/skills/x/SKILL.md";

impl Fixture {
    /// Submits a line with nobody to ask.
    fn unasked(&self, line: &str) -> Said {
        said(&mut self.command(&["shell", "-c", line]))
    }

    /// Submits a line that succeeds inside the sandbox after one yes, and returns the question.
    #[track_caller]
    fn after_one_yes(&self, line: &str) -> String {
        let question = self.unasked(line);
        question.fails(75, "");
        assert!(!question.err.contains("OUTSIDE"), "{question:#?}");
        self.write("line", line);
        let mut terminal = Terminal::open(self);
        terminal.press("\"$PINFOLD\" shell -c \"$(cat ~/line)\"; echo \"[ended $?\" '[n]o:' ''\n");
        terminal.expect("\n");
        let question = terminal.expect("[n]o: ");
        terminal.press("y\n");
        let after = terminal.expect("[n]o: ");
        assert!(after.contains("[ended 0"), "{question}{after}");
        question
    }

    /// Copies a package that CI has installed into the project. Whether there was one.
    fn has_package(&self, name: &str) -> bool {
        let folder = std::env::var("PINFOLD_TEST_MANAGERS").unwrap_or_default();
        let package = Path::new(&folder).join(format!("{name}/lib/node_modules/{name}"));
        if !package.exists() {
            skip(&format!("{name} is not installed"));
            return false;
        }
        self.host(&format!(
            "mkdir -p node_modules/.bin; cp -r {package:?} node_modules/"
        ));
        true
    }
}

fn commit_skill(fixture: &Fixture) {
    fixture.write(&format!("project/{SKILL}"), "own\n");
    fixture.write(&format!("project/src/{SKILL}"), "nested\n");
    fixture.host("git add .claude src; git commit -qm skills");
}

#[test]
fn a_worktree_is_added_used_removed_and_pruned_unasked() {
    with_sandbox(|fixture| {
        commit_skill(fixture);
        fixture.unasked("git worktree add -q -b topic trees/one && cd trees/one && git commit -q --allow-empty -m new").ok();
        assert_eq!(
            fixture.host("cd trees/one; git status -s; git log -1 --format=%s topic"),
            "new\n"
        );
        fixture.unasked("git worktree remove trees/one").ok();
        fixture.allows("git worktree add -q two; rm -r two; git worktree prune");
        fixture.allows("git worktree add -q $TMPDIR/three; git worktree remove $TMPDIR/three");
        fixture.host("git worktree add -q ../gone; rm -r ../gone; git worktree add -q ../kept");
        fixture.confined("git worktree prune");
        assert_eq!(fixture.host("ls .git/worktrees"), "kept\n");
    });
}

#[test]
fn a_worktree_outside_the_project_takes_one_question_about_its_place() {
    with_sandbox(|fixture| {
        assert_mentions(
            &fixture.after_one_yes("git worktree add -q ../beside"),
            &["home/beside"],
        );
        assert_eq!(fixture.host("git -C ../beside status -sb"), "## beside\n");
        fixture.after_one_yes("git worktree remove ../beside");
        assert!(!fixture.exists("beside") && !fixture.exists("project/.git/worktrees"));
    });
}

#[test]
fn a_worktree_with_hooks_of_its_own_takes_one_question_that_names_them() {
    with_sandbox(|fixture| {
        fixture.host("git config core.hooksPath checks");
        assert_ne!(fixture.confined("git worktree add -q one").status, 0);
        assert!(!fixture.exists("project/one/.git"));
        assert_mentions(
            &fixture.after_one_yes("git worktree add -q two"),
            &["two/checks"],
        );
        fixture.refuses(&["mkdir two/checks"]);
    });
}

#[test]
fn a_program_named_git_cannot_write_a_pointer_that_leads_elsewhere() {
    with_sandbox(|fixture| {
        fixture.allows("cp /bin/sh git; git worktree add -q real; mkdir -p .git/worktrees/x a; ln -s ../src a/link");
        let write = |file: &str, text: &str| {
            let before = fixture.read(&format!("project/{file}"));
            let (_, report) = fixture.reporting(
                &[],
                &format!("./git -c 'echo {text} > {file}; touch out/next'"),
            );
            (
                fixture.read(&format!("project/{file}")) != before,
                fixture.blocks_in(&report).is_empty(),
            )
        };
        for (file, text) in [
            ("a/.git", "gitdir: ../src"),
            ("a/.git", "gitdir: ../.git/worktrees/real"),
            ("a/.git", "gitdir: link/../../.git/modules/a"),
            ("real/.git", "gitdir: ../.git/modules/a"),
            (".git/worktrees/real/commondir", "../../../src"),
            (".git/worktrees/x/gitdir", "~/outside/.git"),
            (".git/commondir", "../.."),
        ] {
            assert_eq!(write(file, text), (false, false), "{file}: {text}");
        }
        write(".git/worktrees/x/commondir", "../../../src");
        assert_eq!(
            fixture.read("project/.git/worktrees/x/commondir").unwrap(),
            "../..\n"
        );
        assert_eq!(write("a/.git", "gitdir: ../.git/modules/a"), (true, true));
        fixture.refuses(&["rm .git/worktrees/real/commondir"]);
    });
}

#[test]
fn submodules_are_checked_out_unasked_and_get_no_hooks() {
    with_sandbox(|fixture| {
        fixture.host(
            "git config --global protocol.file.allow always; git clone -q --bare . build/library.git
             git submodule -q add $PWD/build/library.git libs/part; git commit -qm part
             git submodule -q deinit --all; rm -rf .git/modules",
        );
        fixture
            .unasked("git submodule update --init --recursive")
            .ok();
        assert_eq!(
            fixture.host("cd libs/part; git status -s; cat README.md"),
            "hello\n"
        );
        fixture.refuses(&[
            "echo x > .git/modules/libs/part/hooks/post-checkout",
            "git -C libs/part config core.worktree ../../../../src",
            "git config submodule.libs/part.update '!./x'",
        ]);
        fixture.write(
            "project/.gitmodules",
            "[submodule \"w\"]\nurl = https://git.test/w.git\n",
        );
        fixture
            .unasked("git submodule update --init")
            .fails(75, "Connects to the network: git.test");
    });
}

#[test]
fn copies_of_the_projects_skills_pass_and_other_content_does_not() {
    with_sandbox(|fixture| {
        commit_skill(fixture);
        fixture
            .unasked("git clone -q . copy && git archive HEAD | tar -x -C out")
            .ok();
        assert_eq!(
            fixture.host(&format!(
                "git -C copy status -s; cat out/{SKILL} out/src/{SKILL}"
            )),
            "own\nnested\n"
        );
        for rest in ["", "; touch next"] {
            let (_, report) = fixture.reporting(
                &[],
                &format!("rm -f out/{SKILL}; echo planted > out/{SKILL}{rest}"),
            );
            assert_eq!(fixture.blocks_in(&report).len(), 1);
            assert_ne!(
                fixture.read(&format!("project/out/{SKILL}")).as_deref(),
                Some("planted\n")
            );
        }
        fixture.refuses(&[
            "echo x > out/.claude/skills/x/new.md",
            "mkdir out/.claude/skills/y",
        ]);
    });
}

#[test]
fn a_checkout_with_other_skills_takes_one_question_that_finishes_it() {
    with_sandbox(|fixture| {
        commit_skill(fixture);
        fixture.host(&format!("git clone -q --bare . build/other.git; git branch old; echo new > {SKILL}; git commit -qam new"));
        for (line, folder) in [
            ("git worktree add -q -b topic one old", "one"),
            ("git clone -q build/other.git", "other"),
        ] {
            assert_mentions(
                &fixture.after_one_yes(line),
                &[&format!("{folder}/.claude/skills")],
            );
            assert_eq!(
                fixture.host(&format!(
                    "cd {folder}; git status -s; cat {SKILL} src/{SKILL}"
                )),
                "own\nnested\n"
            );
        }
        fixture
            .unasked("git clone https://git.test/far.git")
            .fails(75, "far/.claude/skills");
    });
}

#[test]
fn husky_takes_one_question_and_none_when_it_only_repeats_itself() {
    if lacks(&["npm"]) {
        return;
    }
    with_sandbox(|fixture| {
        if !fixture.has_package("husky") {
            return;
        }
        fixture.host("ln -s ../husky/bin.js node_modules/.bin/husky");
        fixture.write(
            "project/package.json",
            r#"{"scripts": {"prepare": "husky"}}"#,
        );
        fixture.write("project/.husky/pre-commit", "echo checked\n");
        assert_mentions(
            &fixture.after_one_yes("npm run prepare"),
            &["git hooks", "pre-commit"],
        );
        assert_eq!(
            fixture.unasked("git commit -qam work 2>&1").ok(),
            "checked\n"
        );
        let again = fixture.unasked("npm run prepare && git config core.hooksPath .husky/_");
        assert_eq!((again.status, &*again.err), (0, ""));
        let before = fixture.read("project/.husky/_/h");
        let (_, report) = fixture.reporting(&[], "echo planted > .husky/_/h");
        assert_eq!(
            (
                fixture.read("project/.husky/_/h"),
                fixture.blocks_in(&report).len()
            ),
            (before, 1)
        );
        fixture.refuses(&[
            "git config core.hooksPath src",
            "echo x > .husky/pre-commit",
        ]);
    });
}

#[test]
fn lefthook_takes_one_question_and_its_install_script_none_after_that() {
    with_sandbox(|fixture| {
        if !fixture.has_package("lefthook") {
            return;
        }
        fixture.host("mv node_modules/lefthook/node_modules/*/bin/lefthook .");
        fixture.write(
            "project/lefthook.yml",
            "pre-commit:\n  commands:\n    a:\n      run: touch ran\n",
        );
        assert_mentions(
            &fixture.after_one_yes("./lefthook install"),
            &["git hooks", "pre-commit"],
        );
        let (again, report) = fixture.reporting(&[], "./lefthook install && git commit -qam work");
        assert_eq!(
            (again.status, fixture.blocks_in(&report)),
            (0, vec![]),
            "{again:#?}"
        );
        assert!(fixture.exists("project/ran"));
    });
}

#[test]
fn pre_commit_takes_one_question_and_then_runs_inside() {
    if lacks(&["pre-commit"]) {
        return;
    }
    with_sandbox(|fixture| {
        fixture.write(
            "project/.pre-commit-config.yaml",
            "repos: [{repo: local, hooks: [{id: a, name: a, entry: touch ran, language: system}]}]",
        );
        assert_mentions(
            &fixture.after_one_yes("pre-commit install"),
            &["git hooks", "pre-commit"],
        );
        fixture.unasked("git add -A && git commit -qm work").ok();
        assert!(fixture.exists("project/ran"));
    });
}

#[test]
fn no_pointer_leads_into_a_git_folder_that_can_be_swapped_for_a_link() {
    with_sandbox(|fixture| {
        fixture.allows("git init -q c; mkdir -p c/.git/modules");
        fixture.refuses(&["git init -q --separate-git-dir $PWD/c/.git/modules/x sub"]);
        assert!(!fixture.exists("project/sub/.git"));
    });
}

#[test]
fn a_submodule_keeps_its_links_and_goes_with_its_worktree() {
    with_sandbox(|fixture| {
        fixture.host(
            "git config --global protocol.file.allow always
             git init -q build/library; ln -s target build/library/link
             git -C build/library add link; git -C build/library commit -qm link
             git submodule -q add $PWD/build/library part; git commit -qm part",
        );
        let (run, report) = fixture.reporting(
            &[],
            "git worktree add -q tree && git -C tree submodule -q update --init &&
             readlink tree/part/link && git worktree remove --force tree",
        );
        assert_eq!(run.ok(), "target\n");
        assert_eq!(fixture.blocks_in(&report).len(), 0);
        assert!(!fixture.exists("project/.git/worktrees/tree"));
    });
}
