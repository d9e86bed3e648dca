//! What `changes`, notes and prompts say.

use serde_json::json;

use crate::fixture::{said, with_sandbox};
use crate::tree::{assert_same, tree};

#[test]
fn a_step_names_its_command_session_record_and_each_kind_of_change() {
    with_sandbox(|fixture| {
        const LINE: &str = "echo x > .env; mv vendor third; chmod -x build.sh; touch new /tmp/scratch README.md; unlink out/keep; touch gone; unlink gone";
        let _session = fixture.session("s");
        fixture
            .pinfold(&["shell", "--session", "s", "-c", "true"])
            .ok();
        fixture
            .pinfold(&["shell", "--session", "s", "-c", LINE])
            .ok();
        let steps = fixture.steps();
        let record: serde_json::Value = fixture.pinfold(&["log", "--json", "-n", "1"]).json();
        assert_eq!(steps.len(), 1);
        assert_eq!(
            json!([
                steps[0]["version"],
                steps[0]["session"],
                steps[0]["subject"],
                steps[0]["record"]
            ]),
            json!([1, "s", LINE, record["seq"]])
        );
        assert_eq!(
            fixture.last_changes(),
            [
                "modified .env",
                "mode build.sh",
                "created new",
                "deleted out/keep",
                "renamed third from vendor"
            ]
        );
        assert!(
            fixture
                .pinfold(&["changes"])
                .ok()
                .contains("renamed  vendor -> third")
        );
        assert_eq!(
            fixture
                .pinfold(&["changes", "--json", "--session", "other"])
                .ok(),
            ""
        );
    });
}

#[test]
fn the_diff_is_a_patch_that_git_applies_both_ways() {
    with_sandbox(|fixture| {
        fixture.host(r"printf 'a\r\nb\rc\nend' > crlf; head -c 999 /dev/urandom > blob; printf '\0' >> blob; printf 'caf\351\n' > latin; : > empty; seq 50 > long");
        let before = fixture.tree();
        fixture.confined(r#"printf 'a\r\nb\rd\nend' > crlf; printf '\0x' >> blob; echo x >> latin; rm empty; echo new > 'é "q" name'; sed -i '3d;40s/$/x/' long"#).ok();
        fixture.confined("mv README.md 'read me'; chmod -x build.sh; rm link_src; echo file > link_src; ln -s x link; : > none; echo again >> latin; mv long longer").ok();
        let (after, patch) = (fixture.tree(), fixture.pinfold(&["changes", "--diff"]));
        assert_eq!((patch.status, &*patch.err), (0, ""));
        let apply = |flags: &str, git: &str| {
            fixture.host(&format!(
                "{} changes --diff {flags} > ../patch; git apply {git} ../patch",
                fixture.binary.display()
            ))
        };
        apply("", "-R");
        // Some versions of git make a plain file of a link that they bring back in reverse.
        fixture.host("ln -sfn src link_src");
        assert_same(&before, &fixture.tree(), "applied in reverse");
        fixture.host("git apply ../patch");
        assert_same(&after, &fixture.tree(), "applied");
        // The second step has kept what the first one left.
        assert!(
            fixture
                .pinfold(&["changes", "--diff", "--step", "1"])
                .ok()
                .contains("\n+x\n")
        );
    });
}

#[test]
fn a_file_with_two_names_comes_back_with_both() {
    with_sandbox(|fixture| {
        fixture.host("ln .env out/twin");
        for script in [
            "echo changed > .env",
            "rm .env",
            "sed -i s/dummy// .env",
            "chmod 600 .env; : > .env; rm .env",
            "rm .env out/twin",
        ] {
            let before = fixture.tree();
            fixture.confined(script).ok();
            fixture.pinfold(&["undo"]).ok();
            assert_same(&before, &fixture.tree(), script);
            fixture.host("test .env -ef out/twin");
        }
    });
}

#[test]
fn the_note_names_only_what_git_could_not_restore() {
    with_sandbox(|fixture| {
        for quiet in [
            "rm README.md",
            "echo x > vendor/lib.c",
            "echo more >> .env",
            "touch new; rm new",
            "echo x > build/out.o; echo y > build/out.o",
        ] {
            assert_eq!(fixture.confined(quiet).err, "", "{quiet}");
        }
        let note = fixture
            .confined("rm .env build.sh; git checkout -q src")
            .err;
        let number = &fixture.steps().pop().unwrap()["step"];
        assert!(
            note.contains("bring back: ./.env, ./src/main.rs.")
                && note.contains(&format!("`pinfold undo --step {number}`")),
            "{note}"
        );
        assert_eq!(note.lines().count(), 1);
    });
}

#[test]
fn a_prompt_about_losing_work_says_whether_it_could_be_undone() {
    with_sandbox(|fixture| {
        let shell = |line| fixture.pinfold(&["shell", "-c", line]);
        shell("git reset --hard").fails(75, "could be undone with `pinfold undo`");
        shell("git reset --hard; sudo true").fails(75, "could NOT be undone: it runs on the host");
        said(
            fixture
                .lacking("gate", &fixture.binary)
                .args(["shell", "-c", "git reset --hard"]),
        )
        .fails(75, "could NOT be undone");
        fixture.policy("[undo]\nenabled = false");
        shell("git reset --hard").fails(75, "could NOT be undone: undo.enabled is off");
        fixture.confined("rm .env").ok();
        assert!(fixture.steps().is_empty());
    });
}

#[test]
fn a_command_that_no_gate_saw_is_a_step_that_says_so() {
    with_sandbox(|fixture| {
        said(
            fixture
                .lacking("gate", &fixture.binary)
                .args(["run", "--", "touch", "one"]),
        )
        .ok();
        fixture
            .pinfold(&["shell", "--profile", "open", "-c", "touch two"])
            .ok();
        assert_eq!(
            fixture
                .steps()
                .iter()
                .map(|step| &step["journalled"])
                .collect::<Vec<_>>(),
            [false, false]
        );
        fixture.pinfold(&["undo"]).fails(2, "no such step");
        fixture
            .pinfold(&["undo", "--step", "1"])
            .fails(1, "no gate");
        fixture
            .pinfold(&["undo", "--step", "2"])
            .fails(1, "it ran on the host");
    });
}

#[test]
fn a_rebuilt_folder_is_one_line_if_git_ignores_it() {
    with_sandbox(|fixture| {
        fixture.host(
            "printf 'node_modules\ncache/\ndata/\n' >> .gitignore; mkdir -p node_modules/a target cache/deep data
             for file in node_modules/a/x target/x cache/deep/x cache/CACHEDIR.TAG data/x vendor/cache/CACHEDIR.TAG; do echo x > $file; done",
        );
        fixture.confined("touch data/CACHEDIR.TAG; rm -r .gitignore node_modules target cache data vendor/cache; mkdir .tox; echo '*' > .tox/.gitignore; touch .tox/x").ok();
        let changes = fixture.last_changes();
        let lost: Vec<&String> = changes
            .iter()
            .filter(|line| line.ends_with("(not kept)"))
            .collect();
        assert_eq!(
            lost,
            [
                "created .tox (not kept)",
                "deleted cache (not kept)",
                "deleted node_modules (not kept)"
            ]
        );
        assert!(
            !changes
                .iter()
                .any(|line| line.contains("node_modules/") || line.contains(".tox/")),
            "{changes:?}"
        );
        fixture
            .pinfold(&["undo"])
            .fails(1, "node_modules: a build or an install");
        fixture.host("cat target/x data/x vendor/cache/keep .gitignore");
    });
}

#[test]
fn other_writable_places_are_covered_and_caches_are_not() {
    with_sandbox(|fixture| {
        fixture.policy("[filesystem]\nread_write = [\"~/outside\"]");
        fixture.make_folder(".npm");
        let before = (fixture.tree(), tree(&fixture.home.join("outside")));
        fixture.confined("set -e; npm --version 2>/dev/null || true; touch ~/.npm/x; mv ~/outside/notes.txt .; mv .env ~/outside; mv src /tmp/gone; rm -r /tmp/gone; mv secrets ~/.npm; : > ~/.npm/secrets/key.txt").ok();
        assert!(
            !fixture
                .last_changes()
                .iter()
                .any(|line| line.contains(".npm") || line.contains("gone"))
        );
        fixture.pinfold(&["undo"]).ok();
        assert_same(&before.0, &fixture.tree(), "the project");
        assert_same(&before.1, &tree(&fixture.home.join("outside")), "outside");
    });
}

#[test]
fn work_is_not_taken_for_a_rebuilt_folder() {
    with_sandbox(|fixture| {
        fixture.host(
            "echo target >> .gitignore; mkdir -p src/target app/venv; echo x > src/target/m.rs; git add -f src/target
             printf '*\\n!*/\\n!*.py\\n' > app/.gitignore; echo x > app/venv/m.py; sleep 2.1",
        );
        fixture.confined("touch secrets/CACHEDIR.TAG").ok();
        let before = fixture.tree();
        fixture.confined("rm -r src/target app/venv secrets").ok();
        fixture.pinfold(&["undo"]).ok();
        assert_same(&before, &fixture.tree(), "undone");
    });
}
