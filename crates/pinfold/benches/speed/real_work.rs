//! What people run all day: unconfined, under Pinfold, and under each other sandbox that is on the
//! `PATH`. Needs `npm`, `cargo`, `go`, and Debian's Python with its tests and pytest.

use std::env;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::fixture::{Fixture, said};
use crate::sandbox::{Bench, SETTLING};
use crate::timing::{medians, time};

const TARGET: f64 = 1.1;
const PEERS: [&str; 3] = ["bwrap", "nono", "sandlock"];

struct Workload {
    name: &'static str,
    /// Run once, on the host.
    set_up: &'static str,
    /// Run on the host before each turn.
    reset: &'static str,
    line: &'static str,
    rounds: usize,
}

const WORKLOADS: [Workload; 6] = [
    Workload {
        name: "`npm ci` of Python's library as 20 packages, warm cache",
        set_up: r#"echo node_modules > .gitignore; echo '{}' > package.json; mkdir packs
            ls -S $LIBRARY/*.py $LIBRARY/*/*.py | split -n r/20 - ../list-
            for list in ../list-*; do
              mkdir ../package; xargs cp --backup=numbered -t ../package < $list
              echo '{"name": "'${list#../}'", "version": "1.0.0"}' > ../package/package.json
              tar -C .. -czf packs/${list#../}.tgz package; rm -r ../package
            done
            npm install --offline --no-audit --no-update-notifier ./packs/*"#,
        reset: "rm -r node_modules",
        line: "npm ci --offline --no-audit --no-update-notifier",
        rounds: 5,
    },
    Workload {
        name: "A clean `cargo build`, with `similar` and `httparse`",
        set_up: r#"cargo init -q --vcs none --name work; echo target > .gitignore; mkdir .cargo target
            printf 'similar = { version = "3", default-features = false, features = ["std"] }\nhttparse = "1"\n' >> Cargo.toml
            CARGO_HOME=$OWN_CARGO cargo vendor --offline > ../vendored; mv ../vendored .cargo/config.toml"#,
        reset: "rm -r target",
        line: "cargo build -q --offline",
        rounds: 5,
    },
    Workload {
        name: "`git checkout` of a commit in which every file of Python's library differs",
        set_up: r#"cp -r $LIBRARY lib; find lib -name __pycache__ -prune -exec rm -r {} +
            git add -A; git commit -qm old; git tag old
            find lib -name '*.py' -type f -exec sed -i '1i # new' {} +; git commit -qam new; git tag new"#,
        reset: "git checkout -q old",
        line: "git checkout -q new",
        rounds: 7,
    },
    Workload {
        name: "`git status` of 20,000 files",
        set_up: r#"for n in $(seq 200); do mkdir $n; (cd $n; touch $(seq 100)); done
            git add -A; git commit -qm all; sleep 1; git status"#,
        reset: "",
        line: "git status",
        rounds: 40,
    },
    Workload {
        name: "pytest, on 6 of Python's own test files",
        set_up: r#"for name in csv glob textwrap fnmatch configparser filecmp; do cp $LIBRARY/test/test_$name.py .; done"#,
        reset: "",
        line: "/usr/bin/python3 -m pytest -q -k 'not ConfigParserTestCaseNonStandardDefaultSection and not cfgparser'",
        rounds: 5,
    },
    Workload {
        name: "A clean `go build`",
        set_up: r#"printf 'module work\n' > go.mod; echo work > .gitignore
            printf 'package main\nimport "fmt"\nfunc main() { fmt.Println() }\n' > main.go"#,
        reset: "rm -rf ~/.cache/go-build/* work",
        line: "go build -a -buildvcs=false",
        rounds: 3,
    },
];

fn own_folder(variable: &str, name: &str) -> PathBuf {
    env::var_os(variable).map_or_else(|| env::home_dir().unwrap().join(name), PathBuf::from)
}

fn with_tools(mut command: Command) -> Command {
    command
        .env("PATH", env::var_os("PATH").unwrap())
        .env("RUSTUP_HOME", own_folder("RUSTUP_HOME", ".rustup"))
        .envs(env::var_os("RUSTUP_TOOLCHAIN").map(|name| ("RUSTUP_TOOLCHAIN", name)));
    command
}

fn on_host(fixture: &Fixture, script: &str) {
    let start = "LIBRARY=$(/usr/bin/python3 -c 'import os; print(os.path.dirname(os.__file__))')";
    let mut shell = with_tools(fixture.program("sh"));
    shell.env("OWN_CARGO", own_folder("CARGO_HOME", ".cargo"));
    said(shell.args(["-ec", &format!("{start}\n{script}")])).ok();
    rustix::fs::sync();
}

/// What starts a command under a peer, with the throwaway folder and `/tmp` writable.
fn under(peer: &str, fixture: &Fixture) -> Command {
    let home = fixture.home.to_str().unwrap();
    let mut command = fixture.program(peer);
    match peer {
        "bwrap" => command
            .args("--unshare-all --ro-bind / / --dev /dev --proc /proc --bind /tmp /tmp".split(' '))
            .args(["--bind", home, home]),
        "nono" => {
            let folders = [
                fixture.project.clone(),
                fixture.home.join(".cache"),
                fixture.home.join(".npm"),
                fixture.home.join(".cargo"),
            ];
            command.args(["run", "--silent", "--allow", "/tmp"]);
            for folder in folders {
                command.arg("--allow").arg(folder);
            }
            let tools = env::split_paths(&env::var_os("PATH").unwrap()).collect::<Vec<_>>();
            let above = tools
                .iter()
                .filter(|folder| folder.is_dir())
                .filter_map(|folder| folder.parent());
            for folder in above.filter(|folder| folder.parent().is_some()) {
                command.arg("--read").arg(folder);
            }
            command
                .arg("--read")
                .arg(own_folder("RUSTUP_HOME", ".rustup"));
            command
                .arg("--read-file")
                .arg(fixture.home.join(".gitconfig"))
        }
        _ => command.args([
            "run",
            "-r",
            "/",
            "-w",
            "/dev/null",
            "-w",
            "/tmp",
            "-w",
            home,
        ]),
    };
    command.arg("--");
    command
}

pub(crate) fn run() {
    println!("\n| Work | Unconfined | Pinfold | {} |", PEERS.join(" | "));
    println!("|---|---|---|---|---|---|");
    for workload in WORKLOADS {
        let Bench { fixture, .. } = &Bench::with_files(0, "");
        fixture.write(
            ".gitconfig",
            "[user]\nname = Bench\nemail = bench@example.com\n[gc]\nauto = 0\n",
        );
        on_host(fixture, "mkdir -p ~/.cache/go-build ~/.npm ~/.cargo");
        on_host(fixture, workload.set_up);
        let starter = |index: usize| {
            with_tools(match index {
                0 => fixture.program("env"),
                1 => fixture.command(&["run", "--"]),
                _ => under(PEERS[index - 2], fixture),
            })
        };
        let works = |index| {
            starter(index)
                .arg("true")
                .output()
                .is_ok_and(|said| said.status.success())
        };
        let is_usable = [true, true, works(2), works(3), works(4)];
        let [bare, others @ ..] = medians::<5>(workload.rounds, |index| {
            if !is_usable[index] {
                return Default::default();
            }
            if !workload.reset.is_empty() {
                on_host(fixture, workload.reset);
            }
            std::thread::sleep(SETTLING);
            time(
                starter(index)
                    .args(["sh", "-c", workload.line])
                    .stderr(Stdio::null()),
            )
        });
        let mut cells = others.map(|time| match time.is_zero() {
            true => "does not run".into(),
            false => format!("{:.2}x", time.div_duration_f64(bare)),
        });
        if others[0].div_duration_f64(bare) > TARGET {
            cells[0] += " (missed)";
        }
        println!("| {} | {bare:.1?} | {} |", workload.name, cells.join(" | "));
    }
}
