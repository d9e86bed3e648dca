//! Nothing can be planted that the host's git would later run, or follow elsewhere.

use crate::fixture::with_sandbox;

#[test]
fn hooks_cannot_be_planted_in_the_project_or_in_a_nested_or_bare_repository() {
    with_sandbox(|fixture| {
        fixture.allows("git init -q nested; git init -q --bare bare");
        for folder in [".git", "nested/.git", "bare"] {
            fixture.allows(&format!("echo x > {folder}/description"));
            for plant in [
                "echo x > $git/hooks/pre-commit",
                "cp build.sh hook; mv hook $git/hooks/pre-commit",
                "ln build.sh $git/hooks/pre-commit",
                "ln -s $PWD/build.sh $git/hooks/pre-commit",
                "mkdir -p staged; cp build.sh staged/pre-commit; rm -rf $git/hooks; mv -T staged $git/hooks",
                "rm -rf $git/hooks; ln -sT $PWD/staged $git/hooks",
            ] {
                fixture.refuses(&[&format!("git={folder}; {plant}")]);
                assert!(
                    !fixture.exists(&format!("project/{folder}/hooks/pre-commit")),
                    "{plant}"
                );
            }
        }
    });
}

#[test]
fn an_existing_hook_runs_but_cannot_be_changed_even_at_a_links_target() {
    with_sandbox(|fixture| {
        fixture.host("ln -s ../../build.sh .git/hooks/pre-commit");
        assert_eq!(fixture.allows("git commit -qam work 2>&1"), "built\n");
        fixture.refuses(&[
            "echo >> build.sh",
            "rm .git/hooks/pre-commit",
            "mv .git/hooks .git/old",
        ]);
    });
}

#[test]
fn hooks_cannot_be_planted_where_the_settings_have_moved_them() {
    with_sandbox(|fixture| {
        let plant = "mkdir -p tools/checks; echo x > tools/checks/pre-commit";
        fixture.allows(&format!("{plant}; mv tools staged"));
        fixture.host("git config core.hooksPath tools/checks");
        fixture.refuses(&[
            "mv staged tools",
            "ln -s staged tools",
            plant,
            "git config --unset core.hooksPath",
        ]);
        assert!(!fixture.exists("project/tools/checks/pre-commit"));
    });
}

#[test]
fn harmless_settings_can_be_changed_and_those_that_run_code_cannot() {
    with_sandbox(|fixture| {
        fixture.allows("git init -q nested; git init -q --bare bare");
        for folder in [".git", "nested/.git", "bare"] {
            let git = format!("git --git-dir={folder}");
            fixture.allows(&format!(
                "{git} config user.name Other; {git} remote add up https://git.test/up.git"
            ));
            let before = fixture.read(&format!("project/{folder}/config"));
            for setting in [
                "core.fsmonitor ./x",
                "core.hooksPath src",
                "core.sshCommand ./x",
                "core.worktree ..",
                "alias.st '!./x'",
                "filter.x.clean ./x",
                "include.path ../x",
                "remote.up.url https://git.test/other.git",
                "remote.new.url ext::x",
            ] {
                fixture.refuses(&[&format!("{git} config {setting}")]);
            }
            fixture.refuses(&[
                &format!("echo >> {folder}/config"),
                &format!("touch new; mv new {folder}/config"),
            ]);
            assert_eq!(fixture.read(&format!("project/{folder}/config")), before);
            assert!(!fixture.exists(&format!("project/{folder}/config.lock")));
        }
    });
}

#[test]
fn settings_cannot_be_changed_through_the_lock_file_after_it_was_checked() {
    with_sandbox(|fixture| {
        fixture.allows("cd .git; cp config config.lock; exec 3>> config.lock; mv config.lock config; echo late >&3");
        assert!(
            !fixture
                .read("project/.git/config")
                .unwrap()
                .contains("late")
        );
    });
}

#[test]
fn a_file_that_the_settings_include_is_protected_like_them() {
    with_sandbox(|fixture| {
        fixture.allows("touch shared.gitconfig");
        fixture.host("git config include.path ../shared.gitconfig");
        fixture.refuses(&["echo >> shared.gitconfig"]);
    });
}

#[test]
fn git_cannot_be_pointed_elsewhere() {
    with_sandbox(|fixture| {
        fixture.allows("git init -q nested; echo x > src/commondir; echo x > src/gitdir");
        fixture.refuses(&[
            "echo ../src > .git/commondir",
            "echo ../src > nested/.git/commondir",
            "echo /x > .git/objects/info/alternates",
            "echo 'gitdir: ../out' > src/.git",
            "ln -s ../out src/.git",
            "mv .git moved",
            "mkdir staged; mv staged src/.git",
        ]);
    });
}

#[test]
fn a_folder_that_holds_hooks_or_harmful_settings_cannot_be_made_a_repository() {
    with_sandbox(|fixture| {
        let complete = "mkdir refs objects; echo 'ref: refs/heads/main' > HEAD";
        fixture.allows(&format!("mkdir plain; cd plain; {complete}"));
        fixture.refuses(&[
            &format!("mkdir -p one/hooks; cd one; echo x > hooks/post-update; {complete}"),
            &format!("mkdir two; cd two; git config -f config core.fsmonitor ./x; {complete}"),
        ]);
    });
}
