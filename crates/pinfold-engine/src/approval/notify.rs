//! Tells the person that a question waits.

use std::io::Write;
use std::process::{Command, Stdio};

use pinfold_policy::Policy;

use super::question::Question;
use crate::mask::Mask;
use crate::resolve::host_search_path;
use crate::text::inert;

const MAX_SHOWN: usize = 200;

/// Whether there was any way to reach the person.
pub(crate) fn notify(policy: &Policy, id: &str, via: &str, question: &Question) -> bool {
    let subject = inert(Mask::of(policy).apply(&question.subject));
    let subject: String = subject.chars().take(MAX_SHOWN).collect();
    let text = format!("{via} waits for `pinfold approve {id}`: {subject}");
    let has_desktop = ["DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS"]
        .iter()
        .any(|name| policy.context.variable(name).is_some());
    let is_started = match policy.notifier() {
        Some(words) => {
            !words.is_empty()
                && policy.writable_file_in(words.iter().copied()).is_none()
                && start(policy, &[&words[..], &[id, &text]].concat())
        }
        None => {
            has_desktop
                && start(
                    policy,
                    &["notify-send", "--", "Pinfold", &without_markup(&text)],
                )
        }
    };
    show_on_terminal(policy, &text).is_some() || is_started
}

/// `notify-send` expands escapes, and its server some HTML.
fn without_markup(text: &str) -> String {
    text.replace('\\', "\\\\")
        .replace('&', "&amp;")
        .replace('<', "&lt;")
}

fn start(policy: &Policy, words: &[&str]) -> bool {
    let mut command = Command::new(policy.context.expand_home(words[0].as_ref()));
    command
        .args(&words[1..])
        .current_dir(&policy.context.home)
        .env("PATH", host_search_path(policy));
    let started = command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn();
    started
        .map(|mut child| std::thread::spawn(move || child.wait()))
        .is_ok()
}

/// The client draws the screen, so this rings the bell and covers only its top line.
fn show_on_terminal(policy: &Policy, text: &str) -> Option<()> {
    let mut options = std::fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(
        &mut options,
        rustix::fs::OFlags::NOCTTY.bits() as i32,
    );
    let mut terminal = options
        .append(true)
        .open(policy.context.ring.as_ref()?.terminal.as_ref()?)
        .ok()?;
    let line = format!("\x07\x1b7\x1b[H\x1b[?7l\x1b[0;7mPinfold: {text}\x1b[K\x1b[?7h\x1b8");
    terminal.write_all(line.as_bytes()).ok()
}
