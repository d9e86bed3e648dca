//! A fixture whose person has logins, and the servers that take them.

#![allow(dead_code, reason = "the benchmark uses a part of this")]

use std::io::{BufRead, BufReader};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use crate::fixture::{Fixture, HOST, SECRET, Said, User, lacks_sandbox, said, skip, users};

const SERVER_SET_UP: &str = r#"
    key="-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    openssl req -x509 $key -keyout authority-key -out authority -subj /CN=Test -addext keyUsage=keyCertSign 2>/dev/null
    openssl req -x509 $key -keyout key -out certificate -subj /CN=Server -CA authority -CAkey authority-key \
        -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:localhost,DNS:forge.test,DNS:api.test 2>/dev/null
    ssh-keygen -qt ed25519 -N '' -f host-key; ssh-keygen -qt ed25519 -N '' -f login-key
    printf '%s\n' "HostKey $PWD/host-key" "AuthorizedKeysFile $PWD/login-key.pub" 'StrictModes no' 'PasswordAuthentication no' \
        'DisableForwarding yes' 'AcceptEnv GIT_PROTOCOL' "SetEnv HOME=$PWD" "ForceCommand sh $PWD/login" > sshd_config
    echo "cd $PWD"'; case $SSH_ORIGINAL_COMMAND in git-lfs-auth*) cat handshake;; *) git-shell -c "$SSH_ORIGINAL_COMMAND";; esac' > login
    git init -qb main seed; echo start > seed/file; git -C seed add file
    git -C seed -c user.name=T -c user.email=t@example.com commit -qm start; git -C seed branch second
    for name in me/one me/two me/sub public/open; do git clone -q --bare seed $name.git; done
    mkdir lfs files; touch requests"#;

pub(crate) struct World {
    fixture: Fixture,
    servers: Child,
    /// The servers' folder, outside the home.
    pub(crate) far: PathBuf,
    pub(crate) https: u64,
    /// Plain HTTP, and a proxy.
    pub(crate) other: u64,
    pub(crate) variables: Vec<(&'static str, String)>,
    /// Commands run as on a host without user namespaces.
    is_in_place: bool,
}

impl Deref for World {
    type Target = Fixture;

    fn deref(&self) -> &Fixture {
        &self.fixture
    }
}

impl Drop for World {
    fn drop(&mut self) {
        // This closes its input.
        let _ = self.servers.wait();
    }
}

/// Runs a test as each user, the ordinary one without user namespaces.
pub(crate) fn with_world(test: impl Fn(&mut World)) {
    let needed = [
        "/usr/sbin/sshd",
        "/usr/bin/gh",
        "/usr/bin/git-lfs",
        "/usr/bin/openssl",
    ];
    if let Some(missing) = needed.iter().find(|file| !Path::new(file).exists()) {
        skip(&format!("{missing} is not installed"));
    } else if !lacks_sandbox() {
        users().iter().for_each(|user| test(&mut World::new(*user)));
    }
}

impl World {
    pub(crate) fn new(user: User) -> Self {
        let fixture = Fixture::empty(user);
        let far = fixture.root().join("far");
        std::fs::create_dir(&far).unwrap();
        Self::on_server(&far, SERVER_SET_UP);
        let mut node = Command::new("node");
        node.args([
            "-e",
            include_str!("servers.cjs"),
            "-",
            far.to_str().unwrap(),
            SECRET,
        ]);
        let mut servers = node
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let line = BufReader::new(servers.stdout.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();
        let ports: Value = serde_json::from_str(&line).unwrap();
        let [https, other, ssh] =
            ["https", "other", "ssh"].map(|name| ports[name].as_u64().unwrap());
        let handshake = format!(
            r#"{{"href": "https://localhost:{https}/lfs", "header": {{"Authorization": "Handshake {SECRET}"}}}}"#
        );
        std::fs::write(far.join("handshake"), handshake).unwrap();

        let text = |name| std::fs::read_to_string(far.join(name)).unwrap();
        let authority = fixture
            .write("authority.pem", &text("authority"))
            .display()
            .to_string();
        let (home, me) = (fixture.home.display(), Self::on_server(&far, "id -un"));
        fixture.write(".ssh/key", &text("login-key"));
        fixture.write(".ssh/known", &format!("work {}", text("host-key.pub")));
        let ssh = format!(
            "Host work\nHostName 127.0.0.1\nPort {ssh}\nUser {me}\nHostKeyAlias work\nBatchMode yes\nIdentityFile {home}/.ssh/key\nUserKnownHostsFile {home}/.ssh/known\n"
        );
        fixture.write(".ssh/config", &ssh);
        fixture.write(
            ".git-credentials",
            &format!("https://me:{SECRET}@localhost%3a{https}\n"),
        );
        // `ssh` finds its settings by the user's entry in the password file, and not by `HOME`.
        fixture.host("chmod 600 ~/.ssh/key; git config --global credential.helper store; git config --global core.sshCommand 'ssh $(head -c0 ~/.ssh/config 2>/dev/null && echo -F ~/.ssh/config)'");
        let variables = vec![
            ("SSL_CERT_FILE", authority.clone()),
            ("GIT_SSL_CAINFO", authority),
            ("GIT_TERMINAL_PROMPT", "0".into()),
        ];
        Self {
            fixture,
            servers,
            far,
            https,
            other,
            variables,
            is_in_place: user == User::Ordinary,
        }
    }

    fn on_server(folder: &Path, script: &str) -> String {
        let mut shell = Command::new("sh");
        said(
            shell
                .args(["-ec", script])
                .current_dir(folder)
                .env("HOME", folder),
        )
        .ok()
        .trim()
        .into()
    }

    /// Runs a script in the servers' folder.
    pub(crate) fn far(&self, script: &str) -> String {
        Self::on_server(&self.far, script)
    }

    /// The start of a repository's address, over each transport.
    pub(crate) fn transports(&self) -> [String; 2] {
        [format!("https://localhost:{}/", self.https), "work:".into()]
    }

    /// Runs a script as the person would, with their logins.
    pub(crate) fn by_hand(&self, script: &str) -> String {
        said(
            self.program("sh")
                .args(["-ec", script])
                .envs(self.variables.clone()),
        )
        .ok()
    }

    /// Makes the project a fresh clone, on a new branch with one commit.
    pub(crate) fn start_work(&self, start: &str, branch: &str) {
        self.by_hand(&format!("find . -mindepth 1 -delete; git clone -q {start}me/one.git .; git checkout -qb {branch}; git commit -q --allow-empty -m {branch}"));
    }

    /// Runs the binary. With `answers`, it has a terminal to ask on.
    #[track_caller]
    pub(crate) fn launch(&self, answers: Option<&str>, arguments: &[&str]) -> Said {
        let mut command = self.program("env");
        if let Some(answers) = answers {
            command.args(["python3", "-c", include_str!("person.py"), answers]);
        }
        if self.is_in_place {
            command.args(["python3", "-c", HOST, "mounts"]);
        }
        let said = said(
            command
                .arg(&self.binary)
                .args(arguments)
                .envs(self.variables.clone()),
        );
        assert!(
            !said.out.contains(SECRET) && !said.err.contains(SECRET),
            "{said:#?}"
        );
        said
    }

    /// A script under `pinfold run`. Nothing that it prints may hold the secret.
    #[track_caller]
    pub(crate) fn run(&self, script: &str) -> Said {
        self.launch(None, &["run", "--", "sh", "-ec", script])
    }

    /// The same, as an agent's line that nobody can be asked about.
    #[track_caller]
    pub(crate) fn line(&self, line: &str) -> Said {
        self.launch(None, &["shell", "-c", line])
    }

    /// A line whose questions get exactly these answers, a letter each.
    #[track_caller]
    pub(crate) fn answering(&self, answers: &str, line: &str) -> Said {
        self.launch(Some(answers), &["shell", "-c", line])
    }

    /// A line that has to ask, after a yes. It must stay inside.
    #[track_caller]
    pub(crate) fn approved(&self, line: &str) -> Said {
        let said = self.answering("y", line);
        assert!(
            said.err.contains("It would run in the sandbox"),
            "{said:#?}"
        );
        said
    }

    /// Holds a line to asking, in these words.
    #[track_caller]
    pub(crate) fn asks(&self, line: &str, words: &str) {
        self.answering("n", line).fails(77, words);
    }

    /// What the servers have been sent since the last call.
    pub(crate) fn requests(&self) -> Vec<Value> {
        let text = self.far("cat requests; : > requests");
        text.lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// The ledger's records of one kind.
    pub(crate) fn records(&self, event: &str) -> Vec<Value> {
        let text = self.pinfold(&["log", "--json", "--event", event]).ok();
        text.lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// Holds the state folder to having no trace of the secret.
    #[track_caller]
    pub(crate) fn assert_state_is_clean(&self) {
        assert_eq!(self.host(&format!("test -d ~/.local/state/pinfold; grep -rlF {SECRET} ~/.local/state ../../run || true")), "");
    }
}
