//! The home folder that the release left behind, at the path where it was written, with today's
//! binary in it.

use std::fs::{self, File, Permissions};
use std::io::{BufRead, BufReader, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use serde_json::Value;

use crate::fixture::{Said, has_namespaces, said, skip};

/// The release's files, and the calls that led to them.
pub(crate) static STORED: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(include_str!("fixtures/stored.json")).unwrap());

pub(crate) struct Home {
    /// Keeps the namespaces until its input is closed.
    holder: Child,
}

/// A hook's answer.
#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) verdict: String,
    /// The line that the client is to run.
    pub(crate) command: String,
}

/// Runs `test` in a fresh copy of the home.
pub(crate) fn with_home(test: impl FnOnce(&Home)) {
    if has_namespaces() {
        test(&Home::restore());
    } else {
        skip("the fixtures need user namespaces");
    }
}

impl Home {
    fn restore() -> Self {
        let mut enter = Command::new(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/tests/released/fixtures/enter"
        ));
        // The same tests can be tried on the released binary, to tell a wrong test from a broken
        // promise.
        enter.arg(
            std::env::var_os("PINFOLD_TEST_RELEASED")
                .unwrap_or(env!("CARGO_BIN_EXE_pinfold").into()),
        );
        enter
            .args(["sh", "-c", "echo ready; exec cat"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut holder = enter.spawn().unwrap();
        let mut line = String::new();
        BufReader::new(holder.stdout.take().unwrap())
            .read_line(&mut line)
            .unwrap();
        assert_eq!(line, "ready\n");

        let home = Self { holder };
        for (name, file) in STORED["files"].as_object().unwrap() {
            let path = home.path(name);
            match file["text"].as_str() {
                Some(text) => home.write(name, text),
                None => fs::create_dir_all(&path).unwrap(),
            }
            let mode = u32::from_str_radix(file["mode"].as_str().unwrap(), 8).unwrap();
            fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
        }
        let locked_at = SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000);
        File::open(home.path("project/Cargo.lock"))
            .unwrap()
            .set_modified(locked_at)
            .unwrap();
        home
    }

    /// The path by which the test reaches a file of the home.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        format!("/proc/{}/root/home/user/{name}", self.holder.id()).into()
    }

    /// `tee` keeps the file out of this process's descriptors, where another test's fork would hold
    /// a script open for writing and so keep it from running.
    pub(crate) fn write(&self, name: &str, text: &str) {
        if text.starts_with("#!") {
            self.run(&["tee", &format!("/home/user/{name}")], text).ok();
        } else {
            fs::write(self.path(name), text).unwrap();
        }
    }

    /// Runs a program in the project, with the environment that the release had.
    pub(crate) fn run(&self, words: &[&str], input: &str) -> Said {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(input.as_bytes()).unwrap();
        file.rewind().unwrap();
        let holder = self.holder.id().to_string();
        let mut command = Command::new("nsenter");
        command.args([
            "--user",
            "--mount",
            "--wd",
            "--preserve-credentials",
            "--target",
            &holder,
        ]);
        command
            .args(["setsid", "--wait"])
            .args(words)
            .stdin(file)
            .env_clear();
        command
            .env("HOME", "/home/user")
            .env("PATH", "/home/user/.local/bin:/usr/bin:/bin")
            .env("LANG", "C.UTF-8");
        said(command.env("XDG_RUNTIME_DIR", "/home/run"))
    }

    pub(crate) fn pinfold(&self, arguments: &[&str]) -> Said {
        self.run(&[&["pinfold"], arguments].concat(), "")
    }

    pub(crate) fn bash(&self, line: &str) -> Said {
        self.run(&["bash", "-c", line], "")
    }

    /// Sends a stored call to its client's hook.
    #[track_caller]
    pub(crate) fn send(&self, call: &Value) -> Reply {
        let client = call["client"].as_str().unwrap();
        let project = format!("{}_PROJECT_DIR=/home/user/project", client.to_uppercase());
        let output = self
            .run(
                &["env", &project, "pinfold", "hook", client],
                &call["payload"].to_string(),
            )
            .ok();
        let reply: Value = if output.is_empty() {
            Value::Null
        } else {
            serde_json::from_str(&output).unwrap()
        };
        let specific = &reply["hookSpecificOutput"];
        let verdict = specific["permissionDecision"]
            .as_str()
            .or(reply["decision"].as_str());
        Reply {
            verdict: verdict.unwrap_or_default().into(),
            command: specific["updatedInput"]["command"]
                .as_str()
                .unwrap_or_default()
                .into(),
        }
    }

    /// The ledger's records.
    pub(crate) fn log(&self) -> Vec<Value> {
        let lines = self.pinfold(&["log", "--json", "-n", "1000"]).ok();
        lines
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        self.pinfold(&["session", "end", "agent"]);
        let _ = self.holder.wait();
    }
}
