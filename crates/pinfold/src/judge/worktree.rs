//! Claude Code keeps git within the worktree that it has made for a session or a subagent. It
//! cannot see into a wrapped line, so the hook does that in its place.

use pinfold_engine::request::{Fact, Request};

const WORKTREES: &str = ".claude/worktrees";

/// A git command that starts in such a worktree, and moves to the main checkout or another
/// worktree.
pub(super) fn left_by(request: &Request) -> Option<Fact> {
    let Request::Shell(line) = request else {
        return None;
    };
    let own = line.cwd.ancestors().find(|folder| {
        folder
            .parent()
            .is_some_and(|above| above.ends_with(WORKTREES))
    })?;
    let shared = own.ancestors().nth(3)?;
    let commands = line.effects.commands.iter();
    commands
        .filter(|command| command.spellings.iter().any(|words| words[0] == "git"))
        .filter_map(|command| command.folder.as_ref())
        .find(|folder| folder.starts_with(shared) && !folder.starts_with(own))
        .map(|folder| Fact::LeavesWorktree(folder.clone()))
}
