//! What an undo leaves alone, and which steps and paths it takes.

use crate::fixture::{said, with_sandbox};
use crate::tree::assert_same;

#[test]
fn a_file_that_the_person_has_edited_since_is_left_alone_unless_forced() {
    with_sandbox(|fixture| {
        let before = fixture.tree();
        fixture
            .confined(
                "echo agent | tee .env README.md; mkdir new; echo a > new/a; mv build.sh moved.sh",
            )
            .ok();
        fixture.host(
            "echo mine > README.md; echo mine > new/mine; echo '# mine' >> moved.sh; touch .env",
        );
        let undo = fixture.pinfold(&["undo"]);
        for named in [
            "README.md: it has changed",
            "new: the folder holds",
            "moved.sh: it has changed",
            "undo --force --step 1",
        ] {
            undo.fails(1, named);
        }
        assert_eq!(
            fixture.host("cat .env README.md; ls new"),
            "dummy-secret-valuemine\nmine\n"
        );

        fixture
            .pinfold(&["undo", "--force", "--step", "1"])
            .fails(1, "new: the folder holds");
        assert_eq!(
            fixture.host("cat README.md; tail -1 build.sh"),
            "hello\n# mine\n"
        );
        // What force has replaced is kept too.
        fixture.pinfold(&["undo", "--", "README.md"]).ok();
        assert_eq!(fixture.host("cat README.md"), "mine\n");
        assert_eq!(
            fixture.tree().get(std::path::Path::new(".env")),
            before.get(std::path::Path::new(".env"))
        );
    });
}

#[test]
fn an_edit_between_two_steps_of_a_session_is_not_lost() {
    with_sandbox(|fixture| {
        let session = fixture.session("s");
        session.run("echo one | tee README.md .env");
        fixture.host("echo mine >> README.md");
        session.run("echo two | tee -a README.md .env");
        fixture.confined("echo other > other").ok();
        fixture
            .pinfold(&["undo", "--session", "s"])
            .fails(1, "README.md");
        assert_eq!(
            fixture.host("cat README.md other .env"),
            "one\nmine\ntwo\nother\ndummy-secret-value"
        );
    });
}

#[test]
fn an_edit_between_two_steps_stays_in_a_file_that_a_later_step_has_moved() {
    with_sandbox(|fixture| {
        let session = fixture.session("s");
        session.run("echo agent | tee README.md .env; mv .env second");
        fixture.host("echo mine | tee -a README.md second");
        session.run("mv README.md moved; mv second third");
        let undo = fixture.pinfold(&["undo", "--session", "s"]);
        for named in ["moved: it has changed", "third: it has changed"] {
            undo.fails(1, named);
        }
        assert_eq!(
            fixture.host("cat moved third .env"),
            "agent\nmine\nagent\nmine\ndummy-secret-value"
        );
    });
}

#[test]
fn a_dry_run_changes_nothing_and_paths_limit_an_undo() {
    with_sandbox(|fixture| {
        fixture.pinfold(&["undo"]).fails(2, "no such step");
        fixture
            .confined("rm -r .env src vendor; mv README.md out/")
            .ok();
        fixture.confined("cat out/README.md").ok();
        let changed = fixture.tree();
        let plan = fixture.pinfold(&["undo", "--dry-run"]).ok();
        assert!(
            plan.contains("restore  .env") && plan.contains("move     out/README.md -> README.md"),
            "{plan}"
        );
        assert_same(&changed, &fixture.tree(), "a dry run");
        for flags in [["--step", "7"], ["--session", "none"]] {
            fixture
                .pinfold(&[&["undo"], &flags[..]].concat())
                .fails(2, "no such step");
        }

        said(
            fixture
                .command(&["undo", "--", "../vendor/cache/keep", "README.md"])
                .current_dir(fixture.project.join("out")),
        )
        .ok();
        assert_eq!(
            fixture.host("ls -A README.md vendor out; test ! -e .env"),
            "README.md\n\nout:\nkeep\n\nvendor:\ncache\n"
        );
    });
}

#[test]
fn restoring_follows_no_link_out_of_the_recorded_place() {
    with_sandbox(|fixture| {
        fixture.confined("echo agent > src/main.rs; rm vendor/lib.c; chmod 600 README.md; touch out/notes.txt").ok();
        fixture.confined("rm -r src vendor out README.md; for name in src vendor out; do ln -s ../outside $name; done; ln -s ../outside/notes.txt README.md").ok();
        let outside = crate::tree::tree(&fixture.home.join("outside"));
        for force in [&[][..], &["--force"]] {
            assert_eq!(
                fixture
                    .pinfold(&[&["undo", "--step", "1"], force].concat())
                    .status,
                1
            );
            assert_same(
                &outside,
                &crate::tree::tree(&fixture.home.join("outside")),
                "outside",
            );
        }
        fixture.pinfold(&["undo", "--since", "1h", "--force"]).ok();
        assert_eq!(
            fixture.host("cat vendor/lib.c README.md"),
            "int x;\nhello\n"
        );
    });
}

#[test]
fn only_the_person_can_read_the_journal_or_undo() {
    with_sandbox(|fixture| {
        fixture.confined("rm .env").ok();
        for line in [
            "pinfold changes --diff",
            "pinfold undo",
            "env -u PINFOLD_SANDBOX pinfold changes --diff",
        ] {
            fixture
                .confined_with_pinfold(line)
                .fails(2, "only the person");
            let decision = fixture
                .pinfold(&["check", "shell", "--mode", "guarded-yolo", "--json", line])
                .json();
            assert_eq!(decision["verdict"], "deny", "{line}");
        }
        let search = fixture.confined(
            "touch new; grep -rs dummy-secret ~/.local /proc/1/fd/ /proc/$PPID/fd/ </dev/null",
        );
        assert_eq!(search.out, "");
        assert!(
            fixture
                .pinfold(&["changes", "--diff"])
                .ok()
                .contains("-dummy-secret-value")
        );
        assert_eq!(
            fixture.host("stat -c %a ~/.local/state/pinfold/journal"),
            "700\n"
        );
    });
}

#[test]
fn force_after_a_partial_undo_finishes_it_and_keeps_what_it_replaces_past_the_cap() {
    with_sandbox(|fixture| {
        fixture.policy("[undo]\nmax_size = \"1MiB\"");
        fixture.confined("rm .env").ok();
        fixture.confined("echo agent | tee README.md build.sh").ok();
        fixture.host("head -c 3M /dev/urandom | tee README.md > ../mine");
        fixture.pinfold(&["undo"]).fails(1, "README.md");
        fixture.pinfold(&["undo", "--force"]).ok();
        assert_eq!(
            fixture.host("cat README.md; tail -1 build.sh"),
            "hello\necho built\n"
        );
        assert_eq!(fixture.steps().len(), 4);
        fixture.pinfold(&["undo"]).ok();
        fixture.host("cmp README.md ../mine");
    });
}

#[test]
fn a_moved_file_that_the_person_has_edited_is_not_taken_for_the_original() {
    with_sandbox(|fixture| {
        fixture.confined("mv .env moved").ok();
        fixture.host("echo mine > moved");
        fixture.confined("rm moved").ok();
        fixture
            .pinfold(&["undo", "--step", "1"])
            .fails(1, ".env: it has changed since");
        fixture
            .pinfold(&["undo", "--step", "1", "--", "typo"])
            .fails(2, "no such step");
    });
}

#[test]
fn gits_state_is_not_restored_by_halves() {
    with_sandbox(|fixture| {
        fixture.confined("git checkout -qb side; rm .env").ok();
        fixture.host("git commit -qam mine");
        fixture
            .pinfold(&["undo"])
            .fails(1, ".git/HEAD: git has been used since");
        assert_eq!(
            fixture.host("git branch --show-current; cat .env"),
            "side\ndummy-secret-value"
        );
    });
}

#[test]
fn a_bare_undo_passes_over_a_build_and_finds_a_step_of_any_folder() {
    with_sandbox(|fixture| {
        fixture.host("echo target >> .gitignore; mkdir target; echo x > target/x");
        let before = fixture.tree();
        fixture.confined("mv target aside").ok();
        fixture.pinfold(&["undo"]).ok();
        assert_same(&before, &fixture.tree(), "moved back");
        said(
            fixture
                .command(&["run", "--", "rm", "main.rs"])
                .current_dir(fixture.project.join("src")),
        )
        .ok();
        fixture.confined("touch target/y").ok();
        fixture.pinfold(&["undo"]).ok();
        assert!(fixture.project.join("src/main.rs").exists());
    });
}

#[test]
fn a_touch_before_or_after_a_move_is_no_conflict() {
    with_sandbox(|fixture| {
        let before = fixture.tree();
        let session = fixture.session("s");
        for line in [
            "echo agent > README.md",
            "touch -d 2020-01-01 README.md",
            "mv README.md moved",
            "touch -d 2021-01-01 moved",
        ] {
            session.run(line);
        }
        fixture.pinfold(&["undo", "--session", "s"]).ok();
        assert_same(&before, &fixture.tree(), "after the undo");
    });
}

#[test]
fn a_large_file_that_was_moved_and_then_appended_to_goes_back_step_by_step() {
    with_sandbox(|fixture| {
        fixture.host("head -c 2000000 /dev/urandom > large");
        let before = fixture.tree();
        for line in ["mv large moved", "echo more >> moved", "echo less > moved"] {
            fixture.confined(line).ok();
        }
        fixture.confined("rm moved").ok();
        for step in ["4", "3", "2", "1"] {
            fixture.pinfold(&["undo", "--step", step]).ok();
        }
        assert_same(&before, &fixture.tree(), "after the undos");
    });
}

#[test]
fn swapping_two_empty_files_back_leaves_the_mode_of_their_other_names() {
    with_sandbox(|fixture| {
        fixture.host("touch a b; chmod 600 a; ln b other");
        let before = fixture.tree();
        fixture
            .confined(": > a; : > b; mv a c; mv b a; mv c b")
            .ok();
        fixture.confined("rm a other").ok();
        for step in ["2", "1"] {
            fixture.pinfold(&["undo", "--step", step]).ok();
        }
        assert_same(&before, &fixture.tree(), "after the undos");
    });
}
