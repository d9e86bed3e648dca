//! A command cannot keep a block from being reported.

use rustix::process::{Pid, Signal, kill_process};

use crate::confinement::assert_mentions;
use crate::fixture::with_sandbox;
use crate::running::Running;

#[test]
fn looks_for_missing_files_crowd_out_no_block_and_a_list_that_is_cut_says_so() {
    with_sandbox(|fixture| {
        fixture.policy("[filesystem]\ndeny = ['**/.env']");
        let flood = |count: u32, mode: &str| {
            let source = format!(
                "import os\nfor n in range({count}):\n try: os.open(f'../outside/{{n}}', os.{mode})\n except OSError: pass"
            );
            let (_, report) =
                fixture.reporting(&[], &format!("python3 -ISc \"{source}\"; cat .env"));
            let is_cut = report["not_held"]
                .as_array()
                .unwrap()
                .iter()
                .any(|gap| gap["id"] == "unlisted-blocks");
            (fixture.blocks_in(&report), is_cut)
        };
        let (blocks, is_cut) = flood(5100, "O_RDONLY");
        assert!(
            blocks.contains(&"read ~/project/.env".into()) && !is_cut,
            "{blocks:?}"
        );
        let (blocks, is_cut) = flood(5100, "O_CREAT | os.O_WRONLY");
        assert_eq!(
            blocks
                .iter()
                .filter(|block| block.starts_with("write "))
                .count(),
            5001
        );
        assert!(blocks.contains(&"read ~/project/.env".into()) && is_cut);
    });
}

#[test]
fn the_blocks_of_a_command_are_recorded_even_if_its_session_breaks_down() {
    with_sandbox(|fixture| {
        let session = fixture.session("s");
        let running =
            Running::until_ready(&mut session.script(&[], "! touch ~/planted; echo ready; read _"));
        kill_process(Pid::from_raw(session.daemon()).unwrap(), Signal::KILL).unwrap();
        assert_eq!(running.finish().0, Some(125));
        assert_mentions(
            &fixture.pinfold(&["log", "--event", "block", "--json"]).ok(),
            &["home/planted"],
        );
    });
}
