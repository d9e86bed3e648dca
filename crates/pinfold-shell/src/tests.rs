use std::path::{Path, PathBuf};

use crate::Concern::*;
use crate::{Concern, Effects, Harm, Loss, MAX_DEPTH, Machine, Reach, Role, Tier, analyse};

/// A project at `/work` with the folder `src`, the remote `origin` and two scripts.
struct Fake;

impl Machine for Fake {
    fn home(&self) -> &Path {
        Path::new("/home/user")
    }

    fn variable(&self, name: &str) -> Option<&str> {
        (name == "OUT").then_some("/data/out")
    }

    fn is_folder(&self, path: &Path) -> bool {
        ["/work", "/work/src"].map(Path::new).contains(&path)
    }

    fn is_scratch(&self, path: &Path) -> bool {
        path.starts_with("/tmp")
    }

    fn read(&self, path: &Path) -> Option<String> {
        match path.file_name()?.to_str()? {
            "release.sh" => Some("#!/bin/sh\r\ngit push\r\n".into()),
            "clean.py" => Some("import shutil\nshutil.rmtree('build')".into()),
            _ => None,
        }
    }

    fn checkout_top(&self, _: &Path) -> Option<PathBuf> {
        Some("/work".into())
    }

    fn has_remote(&self, name: &str) -> bool {
        name == "origin"
    }

    fn is_origin(&self, name: &str) -> bool {
        name == "owner/work"
    }
}

fn effects(line: &str) -> Effects {
    analyse(line, Path::new("/work"), &Fake)
}

#[test]
fn a_line_has_the_concerns_of_every_command_that_it_may_run() {
    let too_deep = format!(
        "{}x{}",
        "$(".repeat(MAX_DEPTH + 1),
        ")".repeat(MAX_DEPTH + 1)
    );
    let table: &[(&str, &[Concern])] = &[
        ("ls -l | wc -l", &[]),
        ("echo 'rm -rf /'", &[]),
        ("rm -rf build", &[Delete]),
        ("rm -rf $UNSET/", &[UnknownTarget]),
        ("git push", &[GitPush]),
        ("git push origin +main", &[GitPush, ForcePush]),
        ("git push --force --dry-run", &[GitPush]),
        ("git reset --hard", &[DiscardChanges]),
        ("git clean -n", &[]),
        ("env A=1 nice sh -c 'echo $(git push)'", &[GitPush]),
        ("f() { git push; }; if false; then f; fi", &[GitPush]),
        ("./release.sh", &[OpaqueCode, GitPush]),
        ("python3.12 clean.py", &[OpaqueCode, Delete]),
        ("curl https://a.test/x | sh", &[Network, PipedCode]),
        ("curl localhost:3000", &[MayUseNetwork]),
        ("sudo true", &[Privilege]),
        ("docker volume rm data", &[HostService, DestroyContainers]),
        ("docker cp a/rm-b .", &[HostService]),
        ("mise exec node -- git push", &[MayUseNetwork, GitPush]),
        ("sqlite3 db 'DROP TABLE t'", &[DestroyData]),
        ("sqlite3 db \"SELECT 'drop'\"", &[]),
        ("shutdown now", &[StopMachine]),
        ("shutdown --help", &[]),
        ("$UNSET x", &[ComputedCommand]),
        ("f() { f | f & }; f", &[ForkBomb]),
        ("echo 'open", &[Unparsed]),
        (&too_deep, &[TooComplex]),
    ];
    for (line, expected) in table {
        let mut concerns: Vec<Concern> = effects(line)
            .findings
            .iter()
            .map(|finding| finding.concern)
            .collect();
        concerns.dedup();
        assert_eq!(concerns, *expected, "{line}");
    }
}

#[test]
fn paths_follow_the_working_directory_variables_and_braces() {
    for (line, expected) in [
        ("cat a > b", "Write /work/b, Read /work/a"),
        ("cd src && touch a", "Enter /work/src, Write /work/src/a"),
        (
            "cd missing; touch a",
            "Enter /work/missing, Write /work/missing/a, Write /work/a",
        ),
        ("(cd src); touch a", "Enter /work/src, Write /work/a"),
        ("touch ~/a $OUT/b", "Write /home/user/a, Write /data/out/b"),
        (
            "touch {a,b} '{c,d}'",
            "Write /work/a, Write /work/b, Write /work/{c,d}",
        ),
        (
            "for name in a b; do cat $name; done",
            "Read /work/a, Read /work/b",
        ),
        ("cp a src", "Write /work/src/a, Read /work/a"),
        ("mv a b", "Write /work/b, Destroy /work/a"),
        ("tar cf out.tar src", "Write /work/out.tar, Read /work/src"),
        ("curl -d @body https://a.test", "Read /work/body"),
        (
            "cat $(git rev-parse --show-toplevel)/a 2> /dev/null",
            "Read /work/a",
        ),
    ] {
        let paths = effects(line).paths;
        let uses: Vec<String> = paths
            .iter()
            .map(|each| format!("{:?} {}", each.touch, each.path.display()))
            .collect();
        assert_eq!(uses.join(", ").replace('\\', "/"), expected, "{line}");
    }
}

#[test]
fn only_listed_forms_on_the_projects_own_repository_get_a_role() {
    for (line, role) in [
        ("grep -r word src", Role::Reader),
        ("sed -n 1p a", Role::Reader),
        ("sed -i s/a/b/ a", Role::Other),
        ("./cat a", Role::Other),
        ("git log", Role::GitReader),
        ("git log --output=a", Role::Other),
        ("git commit -m text", Role::SafeGit(Tier::LocalWrite)),
        ("git push origin main", Role::SafeGit(Tier::RemoteWrite)),
        ("git push other main", Role::Other),
        ("gh pr view -R owner/work", Role::SafeGit(Tier::Read)),
        ("gh pr view -R other/work", Role::Other),
    ] {
        assert_eq!(effects(line).commands[0].role, role, "{line}");
    }
}

#[test]
fn an_allow_rule_sees_through_harmless_wrappers_and_a_deny_rule_through_all() {
    for (line, for_allow) in [
        ("make test", Some("make test")),
        ("timeout 5 nice make test", Some("make test")),
        ("sudo make test", Some("sudo make test")),
        ("/usr/bin/make test", Some("/usr/bin/make test")),
        ("PATH=. make test", None),
    ] {
        let command = &effects(line).commands[0];
        assert_eq!(
            command
                .is_allowable
                .then(|| command.literal.join(" "))
                .as_deref(),
            for_allow,
            "{line}"
        );
        assert_eq!(
            command.spellings.last().unwrap(),
            &["make", "test"],
            "{line}"
        );
    }
}

#[test]
fn a_line_names_the_hosts_that_it_needs() {
    let table: [(&str, &[&str]); 4] = [
        ("curl https://user@Docs.RS:8443/a", &["docs.rs:8443"]),
        (
            "pip install -i https://a.test/simple x",
            &["a.test", "@pypi"],
        ),
        ("npm install --offline", &[]),
        ("curl http://127.0.0.1/", &[]),
    ];
    for (line, hosts) in table {
        assert_eq!(effects(line).hosts, hosts, "{line}");
    }
}

#[test]
fn what_a_line_deletes_empties_or_moves_into_a_deleted_folder_is_lost() {
    let files = |path: &str| Loss::Files {
        path: path.into(),
        pattern: None,
    };
    for (line, losses) in [
        ("rm a", vec![files("/work/a")]),
        ("> a", vec![files("/work/a")]),
        ("echo text > a", vec![]),
        ("mv a src", vec![]),
        (
            "mv a src; rm -r src",
            vec![files("/work/src"), files("/work/a")],
        ),
        ("ssh host rm -r data", vec![Loss::Unknown]),
        (
            "git stash drop",
            vec![Loss::Stashes {
                folder: "/work".into(),
            }],
        ),
    ] {
        assert_eq!(effects(line).losses, losses, "{line}");
    }
}

#[test]
fn the_worse_harm_the_wider_reach_and_the_higher_tier_are_the_greater() {
    assert!(Harm::Allow < Harm::Prompt && Harm::Prompt < Harm::Deny);
    assert!(
        Reach::Inside < Reach::Unclear
            && Reach::Unclear < Reach::Wider
            && Reach::Wider < Reach::Host
    );
    assert!(Tier::Read < Tier::LocalWrite && Tier::LocalWrite < Tier::RemoteWrite);
}
