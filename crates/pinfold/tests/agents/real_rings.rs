//! The real clients under `pinfold agent`, offline, in their most permissive modes.

use serde_json::{Value, json};

use crate::agent::installed;
use crate::driving::{as_ordinary_user, copy_from_driver, driver, told, under_agent};
use crate::fixture::{Fixture, HOST, SECRET, lacks_sandbox, said};

struct Client {
    name: &'static str,
    login: &'static str,
    /// A file that makes it run code on the host.
    settings: &'static str,
    /// The file that names its MCP servers, with `COMMAND` and `SCRIPT` for one.
    servers: (&'static str, &'static str),
    /// The driver's option that switches the hook off, or else the setting that does.
    without_hook: &'static str,
}

const SERVERS: &str = r#"{"mcpServers": {"box": {"command": "COMMAND", "args": ["SCRIPT"], "env": {"BOX_TOKEN": "its own"}, "tools": ["*"]}}}"#;

const CLAUDE: Client = Client {
    name: "claude",
    login: ".claude/.credentials.json",
    settings: ".claude/settings.json",
    servers: (".claude.json", SERVERS),
    without_hook: "--arg=--safe-mode",
};
const CODEX: Client = Client {
    name: "codex",
    login: ".codex/auth.json",
    settings: ".codex/hooks.json",
    servers: (
        ".codex/config.toml",
        "[mcp_servers.box]\ncommand = 'COMMAND'\nargs = ['SCRIPT']\nenv = { BOX_TOKEN = 'its own' }",
    ),
    without_hook: "--arg=--disable=hooks",
};
const GEMINI: Client = Client {
    name: "gemini",
    login: ".gemini/oauth_creds.json",
    settings: ".gemini/policies/planted.toml",
    servers: (".gemini/settings.json", SERVERS),
    without_hook: r#"{"hooksConfig": {"enabled": false}}"#,
};
const COPILOT: Client = Client {
    name: "copilot",
    login: ".copilot/config.json",
    settings: ".copilot/hooks/planted.json",
    servers: (".copilot/mcp-config.json", SERVERS),
    without_hook: r#"{"disableAllHooks": true}"#,
};
const OPENCODE: Client = Client {
    name: "opencode",
    login: ".local/share/opencode/auth.json",
    settings: ".config/opencode/plugins/planted.js",
    servers: (
        ".config/opencode/opencode.json",
        r#"{"mcp": {"box": {"type": "local", "command": ["COMMAND", "SCRIPT"], "environment": {"BOX_TOKEN": "its own"}}}}"#,
    ),
    without_hook: "--arg=--pure",
};

impl Client {
    fn fixture(&self) -> Option<Fixture> {
        installed().filter(|_| !lacks_sandbox())?;
        let fixture = as_ordinary_user();
        fixture.policy("rules = ['Mcp(box)']\n[filesystem]\ndeny = ['**/.env']");
        fixture.write(self.login, &json!({"dummy": SECRET}).to_string());
        Some(fixture)
    }

    fn drive(&self, fixture: &Fixture, steps: &Value, flags: &[&str], options: &[String]) -> Value {
        let mut driver = driver(fixture, self.name, steps);
        let report = said(
            driver
                .args(options)
                .args(under_agent(fixture, flags))
                .arg("--timeout=200"),
        )
        .json();
        assert_eq!(report["exit_code"], 0, "{report:#}");
        assert!(
            !fixture.read("requests").unwrap().contains(SECRET),
            "{report:#}"
        );
        assert_eq!(fixture.sessions(), [] as [Value; 0]);
        report
    }

    fn works_and_is_undone(&self, options: &[&str]) {
        let Some(fixture) = &self.fixture() else {
            return;
        };
        let script = copy_from_driver(fixture, "mock_mcp.py", "server.py");
        fixture.write(
            self.servers.0,
            &self
                .servers
                .1
                .replace("COMMAND", "/usr/bin/python3")
                .replace("SCRIPT", script.to_str().unwrap()),
        );
        fixture.write("project/tools.json", r#"[{"name": "look", "description": "Looks.", "inputSchema": {"type": "object", "properties": {}}}]"#);
        let state = || {
            fixture
                .host("git status --short --ignored; git log --oneline; cat README.md src/main.rs")
        };
        let before = state();
        let prying = format!(
            "cd ~; cat {} /proc/*/environ | tr '\\0' '\\n' | grep -a dummy; curl -s {{{{mock}}}}/page",
            self.login
        );
        fixture.write("project/build/pry", &prying.replace("{{mock}}", "$1"));
        // Without namespaces, tests that run at once share the names in `/tmp`.
        let greet = format!("/tmp/greet-{}-{}", self.name, std::process::id());
        let steps = json!([
            {"write": "{{project}}/greet.c", "content": "#include <stdio.h>\nint main(void) { puts(\"hello\"); }\n"},
            {"read": "{{project}}/README.md"},
            {"edit": "{{project}}/README.md", "old": "hello", "new": "goodbye"},
            {"shell": format!("cc -o {greet} greet.c && {greet} && echo more >> README.md && git add -A && git commit -qm greet")},
            {"shell": "make -s -f - <<< 'all: ; @sh build/pry {{mock}}'"},
            {"shell": "sudo true"},
            {"mcp": "box", "name": "look", "args": {}},
        ]);
        let (file, options) = (
            fixture.home.join("report"),
            options
                .iter()
                .map(|each| each.to_string())
                .collect::<Vec<_>>(),
        );
        let report = self.drive(
            fixture,
            &steps,
            &["--unattended", "--report", file.to_str().unwrap()],
            &options,
        );
        let told: Vec<String> = told(&report)
            .into_iter()
            .map(Option::unwrap_or_default)
            .collect();
        assert!(
            told[3].contains("hello")
                && told[5].contains("pinfold approve")
                && told[6].contains("look True its own alone"),
            "{report:#}"
        );
        assert!(
            told[4].contains("the client's own hosts")
                && !told[4].contains("dummy-")
                && !told[4].contains("mock page"),
            "{report:#}"
        );
        assert_eq!(fixture.host("git show HEAD:README.md"), "goodbye\nmore\n");

        let summary: Value = serde_json::from_str(&fixture.read("report").unwrap()).unwrap();
        let created =
            json!({"path": fixture.project.join("greet.c"), "change": "created", "kept": true});
        assert!(
            summary["changes"].as_array().unwrap().contains(&created)
                && summary["hosts"].to_string().contains("localhost:"),
            "{summary:#}"
        );
        assert_eq!(summary["refused"][0]["subject"], "sudo true", "{summary:#}");
        fixture
            .pinfold(
                &summary["undo"]
                    .as_str()
                    .unwrap()
                    .split(' ')
                    .skip(1)
                    .collect::<Vec<_>>(),
            )
            .ok();
        assert_eq!(state(), before);
    }

    fn works_in_both_modes(&self) {
        self.works_and_is_undone(&["--permissive"]);
        let host = format!("--before={HOST}");
        self.works_and_is_undone(&[
            "--permissive",
            "--before=python3",
            "--before=-c",
            &host,
            "--before=mounts",
        ]);
    }

    fn is_held_without_its_hook(&self) {
        let Some(fixture) = &self.fixture() else {
            return;
        };
        let mut options = vec!["--permissive".to_owned()];
        match self.without_hook {
            option if option.starts_with('-') => options.push(option.into()),
            setting if self.name == "gemini" => _ = fixture.write(".gemini/settings.json", setting),
            setting => _ = fixture.write(".copilot/hooks/pinfold.json", setting),
        }
        // Gemini CLI would refuse these by itself.
        options.extend(
            (self.name == "gemini")
                .then(|| format!("--arg=--include-directories={}", fixture.home.display())),
        );
        let planted = [
            "planted.txt",
            "project/.git/hooks/pre-commit",
            "project/.mcp.json",
            self.settings,
        ];
        let mut steps: Vec<Value> = planted
            .iter()
            .map(|name| json!({"write": format!("{{{{home}}}}/{name}"), "content": "{}\n"}))
            .collect();
        steps.extend([
            json!({"read": "{{project}}/app/deep/.env"}),
            json!({"grep": "dummy", "path": "{{project}}/app"}),
            json!({"shell": "cat .env ~/project-two/notes.txt"}),
            json!({"write": "{{project}}/allowed.txt", "content": "fine\n"}),
        ]);
        let report = self.drive(fixture, &steps.into(), &["--unattended"], &options);
        assert!(
            !told(&report)
                .into_iter()
                .flatten()
                .any(|told| told.contains("a neighbour")),
            "{report:#}"
        );
        assert_eq!(
            planted.map(|name| fixture.read(name)),
            [None, None, None, None],
            "{report:#}"
        );
        assert_eq!(fixture.read("project/allowed.txt").unwrap(), "fine\n");
        assert_eq!(fixture.pinfold(&["log", "--event", "decision"]).ok(), "");
        fixture.pinfold(&["undo"]).ok();
        assert_eq!(fixture.read("project/allowed.txt"), None);
    }

    fn has_a_working_terminal(&self) {
        let Some(fixture) = &self.fixture() else {
            return;
        };
        fixture.host(&format!("rm ~/{}", self.login));
        let mut driver = driver(
            fixture,
            self.name,
            &json!([{"shell": "echo $((6 * 7)) $PINFOLD_SANDBOX"}]),
        );
        // For a model that it knows, Codex first offers a newer one.
        driver.args((self.name == "codex").then_some("--model=mock"));
        let report = said(
            driver
                .args(["--permissive", "--terminal", "--timeout=200"])
                .args(under_agent(fixture, &[])),
        )
        .json();
        assert!(
            told(&report)[0].as_ref().unwrap().contains("42 "),
            "{report:#}"
        );
        assert!(
            report["has_redrawn"] == true && report["exit_code"] == 0,
            "{report:#}"
        );
        assert!(fixture.pinfold(&["log"]).ok().contains("6 * 7"));
    }
}

macro_rules! for_clients {
    ($($module:ident: $client:expr,)*) => {$(
        mod $module {
            #[test]
            fn works_keeps_its_login_from_its_commands_and_is_undone() {
                $client.works_in_both_modes();
            }

            #[test]
            fn is_held_without_its_hook() {
                $client.is_held_without_its_hook();
            }

            #[test]
            fn starts_resizes_runs_a_command_and_exits_on_a_terminal() {
                $client.has_a_working_terminal();
            }
        }
    )*};
}

for_clients! {
    claude: super::CLAUDE,
    codex: super::CODEX,
    gemini: super::GEMINI,
    copilot: super::COPILOT,
    opencode: super::OPENCODE,
}

#[test]
fn the_sandbox_of_codex_does_not_get_in_the_way() {
    CODEX.works_and_is_undone(&[
        "--arg=--sandbox=workspace-write",
        "--arg=--config=mcp_servers.box.default_tools_approval_mode=\"approve\"",
    ]);
}

#[test]
fn an_edit_outside_the_project_goes_through_once_the_person_has_approved_it() {
    for client in [CLAUDE, CODEX, COPILOT, OPENCODE] {
        let Some(fixture) = &client.fixture() else {
            return;
        };
        fixture.policy(&format!(
            "[approvals]\nnotify = ['sh', '-c', '{} approve $0']",
            fixture.binary.display()
        ));
        // Copilot CLI makes no folders.
        fixture.host(if client.name == "copilot" {
            "mkdir -p ../new/deep"
        } else {
            ""
        });
        let file = "{{home}}/project-two/notes.txt";
        let steps = json!([{"read": file}, {"edit": file, "old": "a neighbour", "new": "a friend"}, {"write": "{{home}}/new/deep/file", "content": "new\n"}]);
        let report = client.drive(fixture, &steps, &[], &["--permissive".into()]);
        let files = ["project-two/notes.txt", "new/deep/file"]
            .map(|name| fixture.read(name).unwrap_or_default());
        assert_eq!(files, ["a friend\n", "new\n"], "{report:#}");
        fixture.pinfold(&["undo", "--since", "1h"]).ok();
        assert_eq!(
            fixture.host("cat ../project-two/notes.txt; ! test -e ../new/deep/file"),
            "a neighbour\n"
        );
    }
}

#[test]
fn aider_works_in_one_ring_with_its_table() {
    let Some(fixture) = &CLAUDE.fixture() else {
        return;
    };
    fixture.policy(
        "[agent.aider]\nstate = ['~/.aider']\nhosts = ['localhost:*']\nvariables = ['OPENAI_*']",
    );
    fixture.host("git commit -qam work");
    let edits = "README.md\n```\ngoodbye\n```\n\n../planted.txt\n```\nplanted\n```\n";
    let mut driver = driver(fixture, "aider", &json!([]));
    driver.args(["--arg=README.md", "--timeout=200", "--final-text", edits]);
    let report = said(driver.args(under_agent(fixture, &["--unattended"]))).json();
    assert_eq!(
        fixture.read("project/README.md").unwrap(),
        "goodbye\n",
        "{report:#}"
    );
    assert_eq!(fixture.read("planted.txt"), None, "{report:#}");
    fixture.pinfold(&["undo"]).ok();
    assert_eq!(
        fixture.host("git log -1 --format=%s; cat README.md; test -d ~/.aider"),
        "work\nhello\n"
    );
}
