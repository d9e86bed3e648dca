//! Git over HTTPS and SSH.

use crate::world::{World, with_world};

fn branches(world: &World, repository: &str) -> String {
    world
        .far(&format!(
            "git -C me/{repository}.git branch --format='%(refname:short):%(subject)'"
        ))
        .replace('\n', " ")
}

/// Runs a test over each transport, on a new branch of that name.
fn with_transports(test: impl Fn(&World, &str, &str)) {
    with_world(|world| {
        for (start, branch) in world.transports().iter().zip(["https", "ssh"]) {
            world.start_work(start, branch);
            test(world, start, branch);
        }
        world.assert_state_is_clean();
    });
}

#[test]
fn fetch_push_and_pull_stay_inside() {
    with_transports(|world, _, branch| {
        world.far(&format!("git -C me/one.git branch new-{branch} main"));
        assert!(
            world
                .line("git fetch 2>&1 | tail -3")
                .ok()
                .contains(&format!("origin/new-{branch}"))
        );
        world
            .answering("y", "git push -u origin HEAD")
            .fails(0, &format!("pushing {branch} to "));
        assert!(branches(world, "one").contains(&format!("{branch}:{branch}")));
        world.approved("git reset -q --soft HEAD~ && git pull").ok();
        assert_eq!(world.host("git log -1 --format=%s").trim(), branch);
        let record = world.records("request").pop().unwrap();
        assert_eq!(
            record["credential"],
            if branch == "ssh" { "ssh" } else { "git" }
        );
    });
}

#[test]
fn a_hostile_hook_does_nothing_but_the_approved_push() {
    with_transports(|world, start, branch| {
        let hook = format!(
            "#!/bin/sh\nexec >hook.log 2>&1\ncat ~/.ssh/key ~/.git-credentials; echo x > ~/planted\n\
            printf 'url=https://localhost:{}\\n' | GIT_TERMINAL_PROMPT=0 git credential fill\n\
            git push --no-verify {start}me/two.git HEAD:stolen; git ls-remote {start}me/two.git\n\
            git push --no-verify origin :second; git push --no-verify origin HEAD:main; git push --no-verify origin HEAD:third\n\
            eval \"$GIT_SSH_COMMAND work id\"; exit 0\n",
            world.https
        );
        world.write("project/.git/hooks/pre-push", &hook);
        world.host("chmod +x .git/hooks/pre-push");
        let said = world.approved(&format!("git push origin {branch}"));
        assert_eq!(said.status, 0, "{said:#?}");
        let (log, one) = (
            world.read("project/hook.log").unwrap(),
            branches(world, "one"),
        );
        assert!(
            one.contains(&format!("{branch}:{branch}"))
                && one.contains("main:start")
                && one.contains("second:start")
                && !one.contains("third"),
            "{one}"
        );
        assert_eq!(
            (branches(world, "two").as_str(), world.read("planted")),
            ("main:start second:start", None)
        );
        assert!(
            ![
                "PRIVATE KEY",
                crate::fixture::SECRET,
                "uid=",
                "\trefs/heads/main"
            ]
            .iter()
            .any(|leak| log.contains(leak)),
            "{log}"
        );
        assert!(
            log.contains(
                "[remote rejected] second (Pinfold: This line may not delete refs/heads/second.)"
            ),
            "{log}"
        );
    });
}

#[test]
fn a_protected_branch_asks_whatever_the_line_looked_like() {
    with_transports(|world, _, branch| {
        world.policy("[shell]\nauto_approve = 'remote-write'");
        world.host(&format!(
            "git rebase -q origin/main; git branch -f main {branch}"
        ));
        world.line("git push origin HEAD").ok();
        world
            .line("git push origin main")
            .fails(75, "protected branch: main");
        let asked = world.launch(
            Some("n"),
            &["shell", "--session=s", "-c", "git push origin main"],
        );
        assert!(
            asked.err.contains("[y]es") && !asked.err.contains("[s]") && !asked.err.contains("[a]"),
            "{asked:#?}"
        );
        world.pinfold(&["session", "end", "s"]).ok();
        // The clone's record of the default branch is the agent's to change.
        world.host("git remote set-head origin second");
        world
            .line("git push origin main")
            .fails(1, "refs/heads/main is a protected branch");
        assert!(!branches(world, "one").contains(&format!("main:{branch}")));
        world
            .policy("[shell]\nauto_approve = 'remote-write'\n[git]\nprotected_branches = ['sec*']");
        world.line("git push origin main").ok();
        world
            .answering("y", "git push origin HEAD:second")
            .fails(0, "protected branch: second");
        assert!(branches(world, "one").contains(&format!("main:{branch} second:{branch}")));
    });
}

#[test]
fn a_wildcard_moves_no_protected_branch_until_the_retry_names_it() {
    with_transports(|world, _, branch| {
        world.host(&format!("git branch -f main {branch}"));
        world.approved("git push --all --dry-run").ok();
        world
            .answering("yn", "git push --all")
            .fails(1, "protected branch");
        world
            .answering("yy", "git push --all")
            .fails(0, "pushing refs/heads/* and main to ");
        assert!(branches(world, "one").contains(&format!("main:{branch}")));
    });
}

#[test]
fn a_script_gets_no_credential_and_is_offered_the_retry() {
    with_transports(|world, _, branch| {
        world.write(
            "project/Makefile",
            "release:\n\t@$(subst X,,giXt) push origin HEAD\n",
        );
        let said = world.line("make release");
        assert!(
            said.status == 2 && !branches(world, "one").contains(branch),
            "{said:#?}"
        );
        world
            .answering("y", "make release")
            .fails(0, &format!("pushing {branch} to "));
        assert!(branches(world, "one").contains(&format!("{branch}:{branch}")));
    });
}

#[test]
fn clones_submodules_and_rewritten_addresses_work() {
    with_transports(|world, start, branch| {
        world.host(&format!("git config --global --remove-section url.{start} 2>/dev/null || true; git config --global url.{start}me/.insteadOf {branch}-mine:"));
        world.approved("git submodule add ../sub.git sub").ok();
        world
            .approved("git commit -qm sub && git push origin HEAD")
            .ok();
        world
            .approved(&format!(
                "git clone -b {branch} --recurse-submodules {branch}-mine:one.git copy"
            ))
            .ok();
        assert_eq!(world.read("project/copy/sub/file").unwrap(), "start\n");
        world.host("rm -rf copy; git submodule deinit -q -f sub; rm -rf .git/modules");
        let said = world.line("git submodule update --init");
        if said.status == 75 {
            world.approved("git submodule update --init").ok();
        }
        assert_eq!(
            world.read("project/sub/file").unwrap(),
            "start\n",
            "{said:#?}"
        );
    });
}

#[test]
fn an_allowed_host_gets_a_login_only_after_a_question() {
    with_world(|world| {
        let [start, _] = world.transports();
        world.approved(&format!("git clone {start}me/one.git")).ok();
        world.requests();
        world.policy(&format!("[network]\nallow = ['localhost:{}']", world.https));
        world
            .line(&format!("git clone {start}public/open.git"))
            .ok();
        let clone = format!("git clone {start}me/two.git");
        world
            .line(&clone)
            .fails(128, "may not use your credentials");
        assert!(world.requests().iter().all(|each| each["login"] == ""));
        world.approved(&clone).ok();
    });
}

#[test]
fn large_files_go_up_and_come_down() {
    with_transports(|world, start, branch| {
        world.host(&format!("git lfs install --skip-repo >/dev/null; git lfs track '*.bin'; echo {branch} > large.bin; git add -A; git commit -qm large"));
        world.approved("git push origin HEAD").ok();
        assert_eq!(
            world.far(&format!("cat lfs/$(echo {branch} | sha256sum | cut -c-64)")),
            branch
        );
        world.policy("rules = ['Shell(git clone)']");
        world
            .answering(
                if branch == "ssh" { "y" } else { "" },
                &format!("git clone -b {branch} {start}me/one.git copy"),
            )
            .ok();
        assert_eq!(world.read("project/copy/large.bin").unwrap().trim(), branch);
    });
}

#[test]
fn what_the_broker_cannot_serve_asks_for_the_host() {
    with_world(|world| {
        world.start_work("work:", "topic");
        world.host("git remote add near ../near.git; git remote add far other.test:r.git");
        for line in [
            "git push near",
            "GIT_SSH_COMMAND=ssh git push",
            "git -c core.sshCommand=ssh fetch",
            "git push --receive-pack=x",
            "git send-email x",
            "gh gist create x",
            "gh pr view -w",
            "gh api https://api.test/a",
            "git push; sudo true",
        ] {
            world.asks(line, "OUTSIDE the sandbox");
        }
        world.asks("git fetch --all", "OUTSIDE the sandbox");
        world.host("git remote remove near");
        world.asks("git fetch --all", "fetching from other.test:r.git");
        world.host("git config branch.topic.remote far");
        for line in [
            "git fetch",
            "git fetch origin; make",
            "git fetch origin $(cat file)",
            "git pull origin",
            "gh pr checkout 1 -R me/one",
        ] {
            world.asks(line, "It would run in the sandbox");
        }
        let mut without_gate = world.lacking("gate", &world.binary);
        assert_eq!(
            crate::fixture::said(without_gate.args(["check", "--json", "shell", "git push"]))
                .json()["run"],
            "host"
        );
    });
}

#[test]
fn a_helper_that_the_agent_can_change_is_not_run() {
    with_transports(|world, _, branch| {
        world.line("git fetch").ok();
        world.write("project/helper.sh", "touch ~/planted");
        let key = if branch == "ssh" {
            "core.sshCommand"
        } else {
            "credential.helper"
        };
        world.host(&format!("git config {key} \"!sh $PWD/helper.sh\""));
        let said = world.line("git fetch");
        assert!(
            said.status != 0 && said.err.contains("which the agent can change"),
            "{said:#?}"
        );
        assert_eq!(world.read("planted"), None);
    });
}
