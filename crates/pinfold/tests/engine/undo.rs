//! What an embedding program changes can be undone.

use std::fs;

use pinfold::{Call, Nobody};

use crate::embedder::{embedded, output, pinfold};

#[test]
fn authorized_writes_lines_and_commands_are_steps() {
    embedded("", |engine| {
        let _write = engine
            .authorize(&engine.evaluate(Call::write("README.md")), &mut Nobody)
            .unwrap();
        fs::write("README.md", "by the caller").unwrap();
        output(&engine, "echo by a line >> README.md");
        assert_eq!(
            engine
                .policy()
                .command("rm")
                .arg("README.md")
                .run()
                .unwrap()
                .status(),
            0
        );
        for (step, text) in [
            ("3", "by the callerby a line\n"),
            ("2", "by the caller"),
            ("1", "hello\n"),
        ] {
            pinfold(&["undo", "--step", step]).ok();
            assert_eq!(fs::read_to_string("README.md").unwrap(), text);
        }
    });
}
