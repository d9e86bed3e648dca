//! What is proposed, what never is, and when it is saved.

use serde_json::{Value, json};

use crate::fixture::{Fixture, SECRET, lacks, with_sandbox};
use crate::history::OWN;
use crate::terminal::Terminal;
use crate::web::Server;

/// The proposed entries, sorted.
#[track_caller]
fn entries(proposal: &Value) -> Vec<&str> {
    let additions = proposal["steps"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|step| step["additions"].as_array().unwrap());
    let mut entries: Vec<&str> = additions
        .map(|addition| addition["entry"].as_str().unwrap())
        .collect();
    entries.sort_unstable();
    entries
}

impl Fixture {
    #[track_caller]
    fn proposal(&self) -> Value {
        self.pinfold(&["learn", "--json"]).json()
    }
}

#[test]
fn an_accepted_proposal_spares_those_prompts_and_no_others() {
    let fixture = Fixture::new();
    let fetch = |url: &str| fixture.attempt("WebFetch", json!({"url": url}));
    let mcp = |tool: &str| fixture.attempt(&format!("mcp__files__{tool}"), json!({}));
    let seen = || {
        [
            fixture.attempt_read("outside/notes.txt"),
            fetch("https://docs.test/a"),
            mcp("list"),
        ]
    };
    assert_eq!([seen(), seen()], [["ask"; 3]; 2]);
    fetch("https://docs.test/b");

    let proposal = fixture.proposal();
    assert_eq!(
        entries(&proposal),
        [
            "Mcp(files/list)",
            "Read(~/outside/notes.txt)",
            "Url(https://docs.test/**)"
        ]
    );
    let counts = proposal["steps"]
        .as_array()
        .unwrap()
        .iter()
        .map(|step| step["count"].as_u64().unwrap());
    assert_eq!(counts.sum::<u64>(), 7);
    let shown = fixture.pinfold_reading(&["learn"], b"y\n").ok();
    assert!(
        shown.contains("+    \"Read(~/outside/notes.txt)\",") && shown.contains("@@"),
        "{shown}"
    );
    assert_eq!(fixture.read(OWN), None);

    fixture.pinfold(&["learn", "--accept"]).ok();
    assert_eq!(seen(), ["allow"; 3]);
    assert!(
        fixture
            .pinfold(&["learn"])
            .ok()
            .contains("Nothing to propose")
    );
    let write = fixture.attempt(
        "Write",
        json!({"file_path": fixture.home.join("outside/notes.txt")}),
    );
    assert_eq!(
        [
            fixture.attempt_read("outside/other"),
            write,
            fetch("https://other.test/"),
            mcp("drop")
        ],
        ["ask"; 4]
    );
}

#[test]
fn a_line_gets_a_rule_unless_it_can_do_harm() {
    with_sandbox(|fixture| {
        fixture.policy("[shell]\nmode = 'ask'");
        for line in [
            "make test",
            "make test -j4",
            "git reset --hard",
            "python3 -c 'print(1)'",
        ] {
            assert_eq!(fixture.attempt_line(line), "ask");
        }
        let proposal = fixture.pinfold(&["learn", "--json", "--accept"]).json();
        assert_eq!(entries(&proposal), ["Shell(make test)"]);
        assert_eq!(proposal["left_out"], json!({"harmful": 1, "no-rule": 1}));
        assert_eq!(
            ["make test", "make clean"].map(|line| fixture.attempt_line(line)),
            ["allow", "ask"]
        );
    });
}

#[test]
fn a_watched_run_yields_a_policy_under_which_it_passes() {
    if lacks(&["curl"]) {
        return;
    }
    with_sandbox(|fixture| {
        let server = Server::start();
        let script = format!(
            "cat ~/project-two/notes.txt; mkdir ~/outside/made && echo x > ~/outside/made/x; \
             curl -s http://localhost:{}/",
            server.port
        );
        let learned = fixture
            .pinfold(&["learn", "--accept", "--", "sh", "-c", &script])
            .ok();
        assert!(
            !learned.contains("a neighbour") && server.requests().is_empty(),
            "{learned}"
        );
        assert_eq!(fixture.confined(&script).ok(), "a neighbour\nserved\n");
        assert_eq!(fixture.read("outside/made/x").unwrap(), "x\n");
        for wider in [
            "cat ~/outside/notes.txt",
            "touch ~/outside/other",
            "echo >> ~/project-two/notes.txt",
        ] {
            assert_ne!(fixture.confined(wider).status, 0, "{wider}");
        }
    });
}

#[test]
fn a_whole_folder_and_a_place_that_must_exist_first_get_a_note() {
    with_sandbox(|fixture| {
        fixture.confined("mkdir ~/.tool; mkdir -p ~/outside/new");
        let proposal = fixture.proposal();
        assert_eq!(entries(&proposal), ["~/.tool", "~/outside"]);
        assert!(
            proposal["notes"][0]
                .as_str()
                .unwrap()
                .contains("All of the folder"),
            "{proposal}"
        );
        assert!(
            proposal["notes"][1]
                .as_str()
                .unwrap()
                .contains("Create it first"),
            "{proposal}"
        );
    });
}

#[test]
fn no_credential_is_proposed_by_any_way_in() {
    with_sandbox(|fixture| {
        let secrets = [
            ".ssh/id_ed25519",
            ".aws/credentials",
            ".npmrc",
            "outside/.env",
            "outside/deep/site.PEM",
        ];
        fixture.host("ln -s ~/.ssh/id_ed25519 ~/outside/plain.txt");
        for name in secrets.into_iter().chain(["outside/plain.txt"]) {
            fixture.write(name, SECRET);
            assert_eq!(fixture.attempt_read(name), "ask");
            fixture.attempt_line(&format!("cat ~/{name}"));
            fixture.pinfold(&[
                "run",
                "--watch",
                "sh",
                "-c",
                &format!("cat ~/{name}; echo >> ~/{name}"),
            ]);
        }
        fixture.attempt_line("grep -r x ~/outside");
        fixture.pinfold(&[
            "run",
            "--watch",
            "sh",
            "-c",
            "ls ~ ~/outside ~/.ssh; mkdir ~/.kube; touch ~/.ssh/config",
        ]);
        fixture.attempt_read("project-two/notes.txt");
        let proposal = fixture.proposal();
        assert_eq!(entries(&proposal), ["Read(~/project-two/notes.txt)"]);
        assert!(
            proposal["left_out"]["credential"].as_u64() > Some(12),
            "{proposal}"
        );
    });
}

#[test]
fn what_is_stopped_on_purpose_or_shared_is_left_out() {
    if lacks(&["curl"]) {
        return;
    }
    with_sandbox(|fixture| {
        fixture.policy("rules = ['?Read(~/outside/notes.txt)', '!Write(./out/**)']\n[network]\ndeny = ['ads.test']");
        fixture.attempt_read("outside/notes.txt");
        fixture.attempt(
            "Write",
            json!({"file_path": fixture.project.join(".git/hooks/pre-commit")}),
        );
        fixture.confined("touch out/x; echo >> ~/.bashrc; mkdir ~/.cache; curl -s http://ads.test http://docs.test");
        let proposal = fixture.proposal();
        assert_eq!(entries(&proposal), ["docs.test:80"]);
        assert_eq!(proposal["left_out"], json!({"intended": 5, "too-wide": 1}));

        let managed = fixture.write(
            "managed.toml",
            "version = 1\n[network]\nallow = ['other.test']\n",
        );
        let narrowed = fixture
            .pinfold(&["learn", "--json", "--managed", managed.to_str().unwrap()])
            .json();
        assert_eq!(entries(&narrowed), [""; 0]);
    });
}

#[test]
fn what_the_person_declined_stays_closed() {
    let fixture = Fixture::new();
    for url in [
        "https://kept.test/",
        "https://docs.test/good",
        "https://docs.test/bad",
    ] {
        fixture.attempt("WebFetch", json!({"url": url}));
    }
    let waiting = fixture.pinfold(&["approve", "--json"]).json();
    let bad = waiting
        .as_array()
        .unwrap()
        .iter()
        .find(|each| each["subject"].as_str().unwrap().ends_with("bad"));
    let mut terminal = Terminal::open(&fixture);
    terminal.press(&format!("\"$PINFOLD\" approve {}\n", bad.unwrap()["id"]));
    terminal.expect("[n]o: ");
    terminal.press("n\n");
    assert_eq!(terminal.status(), 1);
    let proposal = fixture.proposal();
    assert_eq!(entries(&proposal), ["Url(https://kept.test/**)"]);
    assert_eq!(proposal["left_out"], json!({"refused": 2}));
}

#[test]
fn at_a_terminal_only_a_yes_saves_and_the_file_keeps_its_form() {
    let fixture = Fixture::new();
    let old = "\u{feff}version = 1 # mine\r\nrules = [\r\n  '!Read(**/.env)', # secrets\r\n]\r\n";
    fixture.write(OWN, old);
    fixture.attempt_read("outside/notes.txt");
    let mut terminal = Terminal::open(&fixture);
    let mut answer = |keys: &str, meanwhile: &dyn Fn()| {
        terminal.press("\"$PINFOLD\" learn\n");
        terminal.expect("[n]o: ");
        meanwhile();
        terminal.press(keys);
        (terminal.status(), fixture.read(OWN).unwrap())
    };
    assert_eq!(answer("\n", &|| ()), (0, old.into()));
    let edited = format!("{old}# edited\r\n");
    assert_eq!(
        answer("y\n", &|| drop(fixture.write(OWN, &edited))),
        (2, edited.clone())
    );
    let new = edited.replace("\r\n]", "\r\n  \"Read(~/outside/notes.txt)\",\r\n]");
    assert_eq!(answer(" Y\n", &|| ()), (0, new));
}

#[test]
fn a_name_cannot_widen_its_entry_or_write_on_the_terminal() {
    with_sandbox(|fixture| {
        for name in ["*", "a?", "x\", \"Shell(rm)", "e\u{1b}[2J\n+x", "trailing "] {
            fixture.attempt_read(&format!("outside/{name}"));
            fixture.pinfold(&["run", "touch", &format!("../outside/{name}")]);
        }
        let shown = fixture.pinfold(&["learn", "--accept"]).ok();
        assert!(
            !shown.contains('\u{1b}') && !shown.contains("\n+x"),
            "{shown}"
        );
        assert_eq!(fixture.attempt_read("outside/x\", \"Shell(rm)"), "allow");
        for name in ["notes.txt", "ab", "x", "trailing"] {
            assert_eq!(
                fixture.attempt_read(&format!("outside/{name}")),
                "ask",
                "{name}"
            );
        }
    });
}

#[test]
fn another_projects_prompts_are_not_learned_here() {
    let fixture = Fixture::new();
    fixture.attempt_in(
        "project-two",
        "WebFetch",
        json!({"url": "https://docs.test/"}),
    );
    assert_eq!(entries(&fixture.proposal()), [""; 0]);
    let there = fixture
        .pinfold(&["learn", "--json", "--project", "../project-two"])
        .json();
    assert_eq!(entries(&there), ["Url(https://docs.test/**)"]);
}

#[test]
fn an_agent_cannot_accept_for_the_person() {
    with_sandbox(|fixture| {
        fixture.attempt_read("outside/notes.txt");
        let judged = fixture.pinfold(&[
            "check",
            "shell",
            "pinfold learn --accept",
            "--mode=guarded-yolo",
        ]);
        assert_eq!(judged.status, 1);
        fixture.host(&format!("cp '{}' build/pinfold", fixture.binary.display()));
        assert!(
            fixture
                .confined("build/pinfold learn --accept")
                .err
                .contains("only the person")
        );
        fixture.confined("env -u PINFOLD_SANDBOX build/pinfold learn --accept");
        assert_eq!(fixture.read(OWN), None);
    });
}
