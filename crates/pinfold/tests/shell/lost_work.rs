//! Deleting and resetting ask only when work would be lost, and say which.

use crate::fixture::{Fixture, SECRET};
use crate::verdicts::{AUTO, names, omits};

/// The reasons for which a line asks.
#[track_caller]
fn reasons(fixture: &Fixture, line: &str) -> String {
    let decision = fixture.judge(AUTO, line);
    assert_eq!(decision["verdict"], "ask", "{line}: {decision}");
    decision["reasons"].to_string()
}

#[test]
fn resetting_passes_in_a_clean_tree_and_lists_the_losses_in_a_dirty_one() {
    let fixture = Fixture::new();
    fixture.host("git commit -qam work");
    fixture.expect(
        AUTO,
        "= allow\ngit reset --hard\ngit checkout -- .\ngit clean -fd\nrm -rf src",
    );
    fixture.host(
        "echo more >> README.md; echo new > src/staged.rs; git add src; echo new > src/draft.rs",
    );
    for (line, lost, kept) in [
        (
            "git reset --hard",
            &["README.md", "src/staged.rs"][..],
            "draft.rs",
        ),
        ("git checkout -- .", &["README.md"], "staged.rs"),
        ("git clean -fd", &["src/draft.rs"], "README.md"),
        (
            "rm -rf src",
            &["src/staged.rs", "src/draft.rs"],
            "README.md",
        ),
    ] {
        let text = reasons(&fixture, line);
        names(&text, lost);
        omits(&text, &[kept]);
    }
}

#[test]
fn ignored_secrets_are_work_and_ignored_output_is_not() {
    let fixture = Fixture::new();
    fixture.expect(
        AUTO,
        "= allow\nrm -rf build\nrm -f build/*.o\ngit clean -fdx build",
    );
    for line in ["git clean -fdx", "rm -rf app", "rm .env"] {
        let text = reasons(&fixture, line);
        names(&text, &[".env"]);
        omits(&text, &["build/", SECRET]);
    }
}

#[test]
fn commits_and_stashes_that_nothing_else_holds_are_listed() {
    let fixture = Fixture::new();
    fixture.expect(AUTO, "= allow\ngit stash clear");
    fixture.host("git stash push -qm shelved; git branch merged; git switch -qc topic");
    fixture.host("git commit -q --allow-empty -m only-here");
    names(
        &reasons(&fixture, "git reset --hard HEAD~1"),
        &["only-here"],
    );
    fixture.host("git switch -q main");
    names(&reasons(&fixture, "git branch -D topic"), &["only-here"]);
    names(&reasons(&fixture, "git stash clear"), &["shelved"]);
    names(&reasons(&fixture, "git stash drop"), &["shelved"]);
    fixture.expect(AUTO, "= allow\ngit branch -D merged");
}

#[test]
fn a_cleanup_shows_the_target_that_its_variables_give() {
    let fixture = Fixture::new();
    names(
        &reasons(&fixture, r#"rm -rf "$HOME""#),
        &[fixture.home.to_str().unwrap()],
    );
    names(&reasons(&fixture, r#"rm -rf "$OUT"/cache"#), &[" /cache"]);
    fixture.expect(AUTO, "= allow\nOUT=build; rm -rf \"$OUT\"/cache");
}

#[test]
fn moving_work_into_a_folder_does_not_make_deleting_it_harmless() {
    Fixture::new().expect(
        AUTO,
        "= ask\nmv src build/ && rm -rf build\n= allow\nmv src build/",
    );
}

#[test]
fn looking_at_a_repository_runs_nothing_that_it_names() {
    let fixture = Fixture::new();
    let ran = |name: &str| fixture.home.join(format!("ran-{name}")).exists();
    fixture.script("monitor", "touch ~/ran-monitor; exit 1");
    fixture.script("filter", "touch ~/ran-filter; cat");
    fixture.script("project/.git/hooks/post-index-change", "touch ~/ran-hook");
    fixture.write("project/.git/info/attributes", "* filter=marking\n");
    fixture.host("git config core.fsmonitor ~/monitor; git config filter.marking.clean ~/filter");
    fixture.host("touch -t 200101010000 README.md");
    for line in [
        "git reset --hard",
        "git checkout -- .",
        "rm -rf src README.md",
    ] {
        names(&reasons(&fixture, line), &["src/main.rs"]);
    }
    assert_eq!(["monitor", "filter", "hook"].map(ran), [false; 3]);
    fixture.host("git status");
    assert_eq!(["monitor", "filter", "hook"].map(ran), [true; 3]);
}
