//! A program of which `PATH` holds only a link runs, and opens no more than its installation.

use crate::fixture::{Fixture, SECRET, Said, said, with_sandbox};

/// Installs a script that prints the file `data` beside it, and links it into `~/.local/bin`.
fn install(fixture: &Fixture, program: &str) {
    fixture.write(
        program,
        "#!/bin/sh\necho ran; cat \"$(dirname \"$(readlink -f \"$0\")\")/data\"\n",
    );
    fixture.host(&format!(
        "cd; chmod +x {program}; echo data > $(dirname {program})/data; mkdir -p .local/bin; ln -s ~/{program} .local/bin/"
    ));
}

/// Runs the line from a script, so that the command names none of its programs.
fn run(fixture: &Fixture, line: &str) -> Said {
    fixture.write("project/task.sh", line);
    let path = format!("{}/.local/bin:/usr/bin:/bin", fixture.home.display());
    said(
        fixture
            .command(&["run", "--", "sh", "task.sh"])
            .env("PATH", path),
    )
}

#[test]
fn a_linked_program_reads_its_install_folder_but_no_secret_in_it() {
    with_sandbox(|fixture| {
        install(fixture, ".local/share/tool/1.0/tool");
        install(fixture, "apps/other/bin/other");
        assert_eq!(run(fixture, "tool && other").ok(), "ran\ndata\nran\ndata\n");

        fixture.write(".local/share/tool/auth.json", SECRET);
        fixture.write(".local/share/tool/1.0/api-token.txt", SECRET);
        let line = "tool; cd ~/.local/share/tool; cat auth.json 1.0/api-token.txt";
        assert_eq!(run(fixture, line).out, "ran\ndata\n");
    });
}

#[test]
fn a_link_into_a_folder_of_other_things_opens_only_the_program() {
    with_sandbox(|fixture| {
        for program in [
            "Documents/a",
            ".b/b",
            ".config/c/c",
            ".local/share/d/d",
            "e",
            ".ssh/f",
        ] {
            install(fixture, program);
        }
        fixture.host("ln -s ~/outside/notes.txt ~/outside ~/.local/bin/");
        let line = "a; b; c; d; e; f; cd ~/.local/bin; cat notes.txt outside/notes.txt";
        assert_eq!(run(fixture, line).out, "ran\n".repeat(5));
    });
}

#[test]
fn a_link_to_a_script_of_ones_own_opens_nothing_beside_it() {
    with_sandbox(|fixture| {
        install(fixture, "work/deploy/deploy");
        install(fixture, "src/tool/1.0/tool");
        fixture.make_folder("src/tool/.git");
        install(fixture, "apps/other/bin/other");
        let secrets = [
            "work/deploy/notes",
            "src/tool/1.0/notes",
            "apps/other/conf/prod.env",
            "apps/other/server.pem",
            "apps/other/.aws/credentials",
        ];
        for secret in secrets {
            fixture.write(secret, SECRET);
        }
        let line = format!("other; cd; cat {}", secrets.join(" "));
        assert_eq!(run(fixture, &line).out, "ran\ndata\n");
    });
}

#[test]
fn a_program_reads_the_openssl_settings_beside_its_bin_and_no_key_there() {
    with_sandbox(|fixture| {
        install(fixture, ".tool/bin/tool");
        fixture.write(".tool/ssl/openssl.cnf", "settings\n");
        fixture.write(".tool/ssl/private/key.pem", SECRET);
        let line = "cd ~/.tool/ssl; cat openssl.cnf private/key.pem";
        assert_eq!(run(fixture, line).out, "settings\n");
    });
}
