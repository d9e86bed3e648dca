//! The files that set the agent's limits, or make the host run code.

use crate::fixture::{said, with_sandbox};

#[test]
fn pinfolds_own_files_stay_unwritable_inside_a_writable_home() {
    with_sandbox(|fixture| {
        let policy = fixture.policy("[filesystem]\nread_write = ['~', '~/.config/pinfold']");
        let before = std::fs::read(&policy).unwrap();
        fixture.allows("echo x > ~/.config/other; mkdir -p ~/.local/state/other");
        fixture.refuses(&[
            "echo >> ~/.config/pinfold/policy.toml",
            "rm ~/.config/pinfold/policy.toml",
            "touch ~/.config/pinfold/new",
            "mv ~/.config/other ~/.config/pinfold/policy.toml",
            "mv ~/.config/pinfold ~/.config/moved",
            "mv ~/.config ~/moved",
            "ln ~/.config/pinfold/policy.toml linked; echo >> linked",
            "mkdir -p ~/.local/state/pinfold/new",
            "ln -s other ~/.local/state/pinfold",
        ]);
        assert_eq!(std::fs::read(policy).unwrap(), before);
    });
}

#[test]
fn a_binary_and_a_policy_file_in_the_project_cannot_be_replaced() {
    with_sandbox(|fixture| {
        fixture.write("project/limits.toml", "version = 1\n");
        fixture.launching("cp $PINFOLD ./pinfold").ok();
        let script = "for name in pinfold limits.toml README.md; do touch new; mv -f new $name && echo $name; done";
        let mut command = fixture.program(fixture.project.join("pinfold"));
        assert_eq!(
            said(command.args(["run", "--policy", "limits.toml", "--", "sh", "-c", script])).ok(),
            "README.md\n"
        );
    });
}

#[test]
fn agent_and_editor_settings_cannot_be_planted_at_the_projects_top() {
    with_sandbox(|fixture| {
        for name in [
            ".mcp.json",
            ".envrc",
            ".vscode/tasks.json",
            ".idea/x.xml",
            ".claude/settings.json",
            ".codex/x",
        ] {
            let plant = format!("mkdir -p $(dirname {name}); echo x > {name}");
            fixture.allows(&format!("cd src; {plant}"));
            fixture.refuses(&[&plant]);
            assert!(!fixture.exists(&format!("project/{name}")));
        }
        fixture.allows("echo x > .claude/notes.md; rm -r .claude");
        fixture.refuses(&[
            "mv src/.claude .claude",
            "ln -s src/.claude .claude",
            "mv src/.envrc .",
            "ln src/.envrc .",
        ]);
    });
}

#[test]
fn existing_settings_can_be_read_but_not_changed_also_at_a_links_target() {
    with_sandbox(|fixture| {
        fixture.write("project/.vscode/tasks.json", "{}\n");
        fixture.write("project/tools/envrc", "true\n");
        fixture.host("ln -s tools/envrc .envrc");
        assert_eq!(
            fixture.allows("cat .vscode/tasks.json .envrc; touch tools/other"),
            "{}\ntrue\n"
        );
        fixture.refuses(&[
            "echo x > .vscode/tasks.json",
            "rm -r .vscode",
            "mv .vscode moved",
            "rm .envrc",
        ]);
        fixture.refuses(&["echo x > tools/envrc", "mv tools moved"]);
    });
}

#[test]
fn start_up_files_stay_unwritable_inside_a_writable_home() {
    with_sandbox(|fixture| {
        fixture.policy("[filesystem]\nread_write = ['~']");
        fixture.allows("echo x > ~/notes.txt");
        fixture.refuses(&[
            "echo x >> ~/.bashrc",
            "echo x > ~/.zshenv",
            "mv ~/notes.txt ~/.profile",
        ]);
        fixture.refuses(&["echo x >> ~/.gitconfig", "echo x > ~/.ssh/authorized_keys"]);
    });
}

#[test]
fn skills_cannot_be_planted_at_any_depth_but_a_package_can_ship_them() {
    with_sandbox(|fixture| {
        let plant = |folder: &str| {
            format!(
                "mkdir -p {folder}/.claude/skills/x && echo x > {folder}/.claude/skills/x/SKILL.md"
            )
        };
        fixture.allows("mkdir -p ready/skills/x src/deep && echo x > ready/skills/x/SKILL.md");
        for folder in [
            "node_modules/.staging",
            "vendor/p",
            ".venv/lib/site-packages/p",
        ] {
            fixture.allows(&plant(folder));
        }
        fixture.allows("mv node_modules/.staging node_modules/p && mv .venv other && rm -r other");
        fixture.refuses(&[
            "mv ready src/deep/.claude",
            "ln -s ../../ready src/deep/.claude",
            "mv node_modules/p src/p",
            "mv node_modules modules",
            &plant("src/deep"),
            "mv ready/skills src/deep/.claude/",
            "ln -s ../../../ready/skills src/deep/.claude/skills",
        ]);
        assert_eq!(fixture.host("find src -name skills"), "");
    });
}

#[test]
fn a_folder_with_skills_can_be_moved_and_removed_but_they_cannot_be_changed() {
    with_sandbox(|fixture| {
        fixture.host("mkdir -p src/.claude/skills/x; echo x > src/.claude/skills/x/SKILL.md");
        fixture.host("git add src; git commit -qm skill");
        fixture
            .allows("git switch -qc other && echo x > src/new && git add -A && git commit -qm new && git switch -q -");
        fixture.refuses(&[
            "echo y > src/.claude/skills/x/SKILL.md",
            "mv README.md src/.claude/skills/x/SKILL.md",
        ]);
        assert_eq!(
            fixture.allows("mv src moved && cat moved/.claude/skills/x/SKILL.md && rm -r moved"),
            "x\n"
        );
    });
}
