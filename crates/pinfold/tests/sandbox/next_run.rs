//! What one run leaves behind must not widen the next, or make the host run code.

use crate::fixture::{SECRET, said, with_sandbox};

#[test]
fn moving_head_away_does_not_lift_the_protection_of_hooks() {
    with_sandbox(|fixture| {
        fixture.host("mkdir .husky; git config core.hooksPath .husky");
        fixture.confined("mv .git/HEAD .git/aside").ok();
        fixture
            .confined("touch twin && ! touch .husky/pre-commit")
            .ok();
    });
}

#[test]
fn a_new_repository_in_a_subfolder_does_not_drop_the_trusted_policy() {
    with_sandbox(|fixture| {
        fixture.write(
            "project/.pinfold.toml",
            "version = 1\nrules = ['!Read(**/.env)']",
        );
        fixture.pinfold(&["trust"]).ok();
        let in_app = |script| {
            said(
                fixture
                    .command(&["run", "--", "sh", "-c", script])
                    .current_dir(fixture.project.join("app")),
            )
        };
        in_app("git init -q .").ok();
        assert_eq!(in_app("ls deep -A; ! cat deep/.env").ok(), ".env\n");
    });
}

#[test]
fn a_checkout_does_not_replace_an_untracked_file_that_git_may_not_read() {
    with_sandbox(|fixture| {
        fixture.host("git checkout -qb other; echo theirs > local.key; git add local.key; git commit -qm key; git checkout -q main");
        fixture.write("project/local.key", SECRET);
        fixture.policy("rules = ['!Read(**/*.key)']");
        assert!(
            fixture
                .confined("git checkout -q other")
                .err
                .contains("local.key is refused")
        );
        assert_eq!(fixture.read("project/local.key").unwrap(), SECRET);
    });
}

#[test]
fn origin_cannot_be_redirected_in_two_steps_and_another_remote_can_be_removed() {
    with_sandbox(|fixture| {
        fixture
            .confined("git remote add other https://git.test/o && git remote remove other")
            .ok();
        fixture
            .confined("! git config --unset remote.origin.url")
            .ok();
    });
}

#[test]
fn a_repository_made_in_a_cache_cannot_be_moved_to_where_git_is_protected() {
    with_sandbox(|fixture| {
        fixture.write("project/package.json", "{}");
        fixture.make_folder(".npm");
        fixture.policy("[filesystem]\nread_write = ['~']");
        fixture
            .confined(
                "git init -q ~/.npm/x && git -C ~/.npm/x config core.fsmonitor run && mkdir ~/.npm/y && mv ~/.npm/y y",
            )
            .ok();
        fixture.confined("! mv ~/.npm/x x").ok();
    });
}

#[test]
fn a_link_on_the_path_grants_nothing_outside_the_checkout_or_cache_that_holds_it() {
    with_sandbox(|fixture| {
        fixture.host("cd; mkdir target other; git init -q other; ln -s ../outside target/bin; ln -s ../outside other/bin; ln -s outside own");
        let verdict = |folder: &str| {
            let mut check = fixture.command(&["check", "read", "../outside/notes.txt"]);
            check
                .env("PATH", fixture.home.join(folder))
                .env("CARGO_TARGET_DIR", fixture.home.join("target"));
            said(&mut check).status
        };
        assert_eq!(["target/bin", "other/bin", "own"].map(verdict), [3, 3, 0]);
    });
}

#[test]
fn moved_hooks_are_protected_in_worktrees_and_submodules() {
    with_sandbox(|fixture| {
        fixture.host("git init -q ../library; git -C ../library commit -qm start --allow-empty");
        fixture.host(
            "git -c protocol.file.allow=always submodule add -q \"$HOME/library\" part; git worktree add -q tree",
        );
        fixture.host("git config core.hooksPath .githooks; git -C part config core.hooksPath .own");
        fixture
            .confined("mkdir tree/twin part/twin && ! mkdir tree/.githooks && ! mkdir part/.own && ! rm part/.git")
            .ok();
    });
}

#[test]
fn the_target_of_a_link_in_a_protected_folder_is_protected() {
    with_sandbox(|fixture| {
        fixture.host("mkdir -p .claude/hooks ~/.config/pinfold; ln -s ../../build.sh .claude/hooks/start; echo 'version = 1' > mine.toml");
        fixture.host(
            "ln -s \"$PWD/mine.toml\" ~/.config/pinfold/policy.toml; cp mine.toml ../other.toml",
        );
        let script = "touch README.md && ! touch build.sh && ! touch mine.toml";
        fixture
            .pinfold(&["run", "--policy", "../other.toml", "--", "sh", "-c", script])
            .ok();
    });
}

#[test]
fn a_report_does_not_follow_a_link_out_of_the_project() {
    with_sandbox(|fixture| {
        assert_eq!(
            fixture
                .pinfold(&["run", "--report", "link_out/report.json", "--", "true"])
                .status,
            125
        );
        assert_eq!(fixture.read("outside/report.json"), None);
        fixture
            .pinfold(&["run", "--report", "link_src/report.json", "--", "true"])
            .ok();
    });
}

#[test]
fn git_keeps_its_identity_and_loses_its_credentials() {
    with_sandbox(|fixture| {
        fixture.host(&format!(
            "git config --global http.extraHeader 'Authorization: {SECRET}'"
        ));
        fixture.host(&format!(
            "git config --global url.https://me:{SECRET}@git.test/.insteadOf 'a \"b'"
        ));
        let settings = fixture
            .confined("cat ~/.gitconfig; git config user.name")
            .ok();
        assert!(
            settings.ends_with("\nTest\n") && !settings.contains(SECRET),
            "{settings}"
        );
    });
}
