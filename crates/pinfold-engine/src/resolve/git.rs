//! Asks git about a repository, without running anything that the repository names.

use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, thread};

use pinfold_policy::{Access, Policy, Target};

/// A repository can make git wait, as with a FIFO for an ignore file.
const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_OUTPUT: u64 = 16 << 20;

/// Settings that would run a program, or hide a change.
const OVERRIDES: [(&str, &str); 6] = [
    ("core.fsmonitor", "false"),
    ("core.hooksPath", "/dev/null"),
    ("core.untrackedCache", "false"),
    ("core.alternateRefsCommand", ""),
    ("log.showSignature", "false"),
    ("status.submoduleSummary", "false"),
];

/// `PATH` without the folders in which a confined command could put a program.
pub fn host_search_path(policy: &Policy) -> OsString {
    let is_fixed = |folder: &PathBuf| {
        let Ok(names) = Target::resolve(folder, "program".as_ref()) else {
            return false;
        };
        let is_writable = |name: &Path| {
            policy
                .files
                .judge_real(Access::Write, name, None)
                .is_granted()
        };
        folder.is_absolute()
            && !is_writable(names.real())
            && !names.spellings().iter().any(|name| is_writable(name))
    };
    let folders = policy
        .context
        .variable("PATH")
        .into_iter()
        .flat_map(env::split_paths)
        .filter(is_fixed);
    env::join_paths(folders.chain(["/usr/bin", "/bin"].map(PathBuf::from))).unwrap_or_default()
}

pub(crate) struct Git<'a> {
    policy: &'a Policy,
    folder: &'a Path,
    search_path: OsString,
    overrides: Vec<(String, &'static str)>,
}

impl<'a> Git<'a> {
    /// Git in `folder`, for questions that read no file of the working tree.
    pub(crate) fn plain(folder: &'a Path, policy: &'a Policy) -> Self {
        let overrides = OVERRIDES.map(|(key, value)| (key.into(), value)).into();
        Self {
            policy,
            folder,
            search_path: host_search_path(policy),
            overrides,
        }
    }

    /// Git in `folder`, with every content filter that its settings name turned off.
    pub(super) fn at(folder: &'a Path, policy: &'a Policy) -> Option<Self> {
        let mut git = Self::plain(folder, policy);
        for key in git
            .ask(&["config", "-z", "--list", "--name-only"])?
            .split('\0')
        {
            if key.starts_with("filter.")
                && let Some((filter, _)) = key.rsplit_once('.')
            {
                // A name that is not UTF-8 cannot be overridden.
                if filter.contains('\u{fffd}') {
                    return None;
                }
                git.overrides.extend(
                    ["clean", "smudge", "process"].map(|part| (format!("{filter}.{part}"), "")),
                );
                git.overrides.push((format!("{filter}.required"), "false"));
            }
        }
        Some(git)
    }

    /// The output, if git succeeds in time.
    pub(crate) fn ask(&self, arguments: &[&str]) -> Option<String> {
        let context = &self.policy.context;
        let mut command = Command::new("git");
        command.args(arguments).current_dir(self.folder).env_clear();
        command
            .env("PATH", &self.search_path)
            .env("HOME", &context.home);
        command.envs(
            ["XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"]
                .iter()
                .filter_map(|name| Some((name, context.variable(name)?))),
        );
        // No index is written, and a partial clone fetches nothing.
        command.envs([
            ("GIT_OPTIONAL_LOCKS", "0"),
            ("GIT_NO_LAZY_FETCH", "1"),
            ("GIT_ALLOW_PROTOCOL", "none"),
            ("LC_ALL", "C"),
        ]);
        command.env("GIT_CONFIG_COUNT", self.overrides.len().to_string());
        for (index, (key, value)) in self.overrides.iter().enumerate() {
            command
                .env(format!("GIT_CONFIG_KEY_{index}"), key)
                .env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        let (has_succeeded, output) = output_of(command)?;
        has_succeeded.then_some(output)
    }
}

/// Whether a program succeeded, and its output; `None` if it takes too long or says too much.
pub(crate) fn output_of(mut command: Command) -> Option<(bool, String)> {
    let mut child = command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .ok()?;
    let (stdout, (done, output)) = (child.stdout.take()?, mpsc::channel());
    let reader = thread::spawn(move || {
        let mut bytes = Vec::new();
        let _ = done.send(
            stdout
                .take(MAX_OUTPUT)
                .read_to_end(&mut bytes)
                .map(|_| bytes),
        );
    });
    match output.recv_timeout(TIMEOUT) {
        Ok(Ok(bytes)) if (bytes.len() as u64) < MAX_OUTPUT => {
            // This process may go on to start a sandbox, for which it must have one thread again.
            let _ = reader.join();
            Some((
                child.wait().ok()?.success(),
                String::from_utf8_lossy(&bytes).into_owned(),
            ))
        }
        _ => {
            let _ = child.kill();
            let _ = child.wait();
            None
        }
    }
}
