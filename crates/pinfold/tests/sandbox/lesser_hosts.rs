//! The sandbox starts by itself on a host that refuses namespaces, in each way that hosts do.

use std::process::{Command, Stdio};

use crate::confinement::assert_mentions;
use crate::fixture::{
    Fixture, HOST, SECRET, Said, has_namespaces, lacks, said, skip, with_sandbox,
};

impl Fixture {
    pub(crate) fn pinfold_lacking(&self, lack: &str, arguments: &[&str]) -> Said {
        said(self.lacking(lack, &self.binary).args(arguments))
    }
}

/// As `with_sandbox`, on a host that has all that the test is to take away.
pub(crate) fn with_everything(test: impl Fn(&Fixture)) {
    match lacks(&["python3"]) {
        true => {}
        false if has_namespaces() => with_sandbox(test),
        false => skip("this host has no namespaces to take away"),
    }
}

/// Runs those tests of this program whose names hold one of the `words`.
fn rerun(lack: &str, words: &[&str]) {
    if lacks(&["python3"]) {
        return;
    }
    if !has_namespaces() {
        return skip("this host has no namespaces to take away");
    }
    let need_namespaces = [
        "lesser_hosts::",
        "ungated::",
        "a_project_under_tmp_cannot_be_moved",
    ];
    let mut suite = Command::new("python3");
    suite
        .args(["-c", HOST, lack])
        .arg(std::env::current_exe().unwrap())
        .args(words);
    suite.args(need_namespaces.iter().flat_map(|name| ["--skip", name]));
    // Its standard error is where a test says that it was skipped.
    let Said { status, out, .. } = said(suite.stderr(Stdio::inherit()));
    assert!(status == 0 && !out.contains(" 0 passed"), "{out}");
}

#[test]
fn the_whole_suite_passes_without_user_namespaces() {
    rerun("namespaces", &[]);
}

#[test]
fn descriptors_and_sockets_work_in_a_container_that_lets_the_gate_copy_none() {
    // One test mounts a file, and Landlock takes a datagram socket that the gate has made for the
    // host's.
    let left_out = [
        "--skip",
        "a_name_that_leads_to_a_private_address",
        "--skip",
        "the_commands_own_datagram",
    ];
    rerun(
        "container",
        &[
            &[
                "sockets::",
                "network::",
                "transparency::",
                "in_place::",
                "signing::",
            ][..],
            &left_out,
        ]
        .concat(),
    );
}

#[test]
fn landlock_takes_over_however_the_namespaces_are_refused() {
    with_everything(|fixture| {
        fixture.policy("[filesystem]\ndeny = ['**/.env']\nread_only = ['./vendor']");
        let script = "echo $PINFOLD_SANDBOX; echo x > made; exec 2>&-; cat .env ~/.ssh/*; touch vendor/new ~/new; true";
        for lack in ["namespaces", "mounts", "proc", "container"] {
            for session in [&[][..], &["--session", "s"]] {
                let _session = fixture.session("s");
                let run = fixture.pinfold_lacking(
                    lack,
                    &[&["run"], session, &["--", "sh", "-c", script]].concat(),
                );
                assert!(!run.err.contains(SECRET));
                assert_eq!(run.ok(), "landlock\n", "without {lack}");
                fixture.host("rm made; test ! -e vendor/new; test ! -e ~/new");
            }
        }
    });
}

#[test]
fn status_and_the_report_say_what_is_not_held_and_how_to_get_it_back() {
    with_everything(|fixture| {
        assert_eq!(
            fixture.pinfold(&["status", "--json"]).json()["not_held"],
            serde_json::json!([])
        );
        let status = fixture.pinfold_lacking("namespaces", &["status"]).ok();
        assert_mentions(
            &status,
            &[
                "active (landlock)",
                "sysctl user.max_user_namespaces=",
                "Not held: A port",
            ],
        );
        let report = fixture.pinfold_lacking(
            "namespaces",
            &["run", "--report", "../report", "--", "true"],
        );
        report.ok();
        let report: serde_json::Value =
            serde_json::from_str(&fixture.read("report").unwrap()).unwrap();
        let ids: Vec<_> = report["not_held"]
            .as_array()
            .unwrap()
            .iter()
            .map(|gap| &gap["id"])
            .collect();
        assert_eq!(ids, ["names", "process-list", "loopback"]);
    });
}

#[test]
fn without_landlock_nothing_runs_confined_and_every_command_asks() {
    with_everything(|fixture| {
        let run = fixture.pinfold_lacking("landlock", &["run", "--", "touch", "ran"]);
        assert_eq!(run.status, 125, "{run:#?}");
        assert_mentions(&run.err, &["no Landlock", "lsm="]);
        assert_eq!(
            fixture
                .pinfold_lacking("landlock", &["shell", "-c", "touch ran"])
                .status,
            75
        );
        assert!(!fixture.exists("project/ran"));
        let status = fixture.pinfold_lacking("landlock", &["status", "--json"]);
        assert_eq!(
            (status.status, &status.json()["sandbox"]),
            (1, &false.into())
        );
        fixture.pinfold(&["shell", "-c", "touch ran"]).ok();
    });
}
