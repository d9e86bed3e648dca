//! Private registries, with the tokens in the person's own settings.

use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use crate::fixture::{SECRET, User, skip};
use crate::world::{World, with_world};

struct Verdaccio(Child);

impl Drop for Verdaccio {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn a_token_in_npmrc_installs_and_never_publishes() {
    let program = Path::new(&std::env::var("PINFOLD_TEST_MANAGERS").unwrap_or_default())
        .join("verdaccio/bin/verdaccio");
    if !program.exists() {
        return skip("run `.ci/install-managers FOLDER`, and set PINFOLD_TEST_MANAGERS to it");
    }
    with_world(|world| {
        let address = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap();
        let settings = "storage: storage\nauth: {htpasswd: {file: htpasswd}}\nweb: {enable: false}\npackages: {'**': {access: $authenticated, publish: $authenticated}}";
        std::fs::write(world.far.join("verdaccio.yaml"), settings).unwrap();
        let mut server = Command::new(&program);
        server
            .args(["-c", "verdaccio.yaml", "-l", &address.to_string()])
            .current_dir(&world.far);
        let _server = Verdaccio(
            server
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        );
        assert!((0..1200).any(|_| {
            TcpStream::connect(address)
                .inspect_err(|_| std::thread::sleep(std::time::Duration::from_millis(100)))
                .is_ok()
        }));
        let user = format!(
            r#"curl -sSfX PUT -H 'content-type: application/json' -d '{{"name": "me", "password": "dummy"}}' http://{address}/-/user/org.couchdb.user:me"#
        );
        let reply: serde_json::Value = serde_json::from_str(&world.far(&user)).unwrap();
        let token = reply["token"].as_str().unwrap();
        world.write(".npmrc", &format!("\u{feff}@me:registry = http://{address}/\r\n//{address}/:_authToken=\"{token}\"\r\n"));
        world.variables.extend(
            ["npm_config_update_notifier", "npm_config_audit"].map(|name| (name, "false".into())),
        );
        world.write(
            "project/dep/package.json",
            r#"{"name": "@me/dep", "version": "1.0.0"}"#,
        );
        world.by_hand(
            "echo {} > package.json; cd dep; npm publish 2>&1; sed -i s/1.0.0/2.0.0/ package.json",
        );
        world.policy("[network]\nallow = ['@npm']");

        let said =
            world.run("npm install @me/dep; env; cat $npm_config_userconfig; ! cat ~/.npmrc");
        assert!(
            !said.ok().contains(token)
                && world
                    .read("project/node_modules/@me/dep/package.json")
                    .is_some()
        );
        let publish =
            format!("cd dep; npm publish --//{address}/:_authToken=pinfold_registry_placeholder");
        world.run(&publish).fails(1, "serves only downloads");
        assert_eq!(
            world.far("ls storage/@me/dep"),
            "dep-1.0.0.tgz\npackage.json"
        );
    });
}

fn serve_wheel(world: &World) -> String {
    world.far(
        r#"mkdir -p files/simple/dep files/packages dep-1.dist-info; touch dep.py dep-1.dist-info/RECORD
        printf 'Metadata-Version: 2.1\nName: dep\nVersion: 1\n' > dep-1.dist-info/METADATA
        printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' > dep-1.dist-info/WHEEL
        python3 -m zipfile -c files/packages/dep-1-py3-none-any.whl dep.py dep-1.dist-info
        echo '<a href="../../packages/dep-1-py3-none-any.whl">dep</a>' > files/simple/dep/index"#,
    );
    format!("localhost:{}/files/simple/", world.https)
}

#[test]
fn a_password_in_pip_conf_or_netrc_serves_only_the_registry() {
    with_world(|world| {
        let (index, site) = (serve_wheel(world), format!("localhost:{}", world.https));
        let pip = "/usr/bin/python3 $(echo /usr/share/python-wheels/pip-*.whl)/pip --disable-pip-version-check download -q --no-cache-dir dep";
        let others = format!(
            "curl -s -o /dev/null -w '%{{http_code}}' https://{site}/account; curl -s -o /dev/null -w ' %{{http_code}}' -d x https://{site}/files/simple/"
        );
        world.write(
            ".config/pip/pip.conf",
            &format!("[global]\nindex-url = https://me:{SECRET}@{index}\n"),
        );
        world.policy("[network]\nallow = ['@pypi']");
        assert_eq!(
            world.run(&format!("{pip}; rm dep-1*.whl; {others}")).ok(),
            "401 401"
        );

        world.host("rm ~/.config/pip/pip.conf");
        world.write(
            ".netrc",
            &format!("machine localhost\n  login me\n  password {SECRET}\n"),
        );
        world.policy(&format!("[network]\nallow = ['{site}']"));
        assert_eq!(
            world
                .run(&format!(
                    "{pip} -i https://{index}; rm dep-1*.whl; {others}"
                ))
                .ok(),
            "401 401"
        );
        world.assert_state_is_clean();
    });
}

#[test]
fn cargo_downloads_with_its_stored_token() {
    with_world(|world| {
        // The toolchain may be closed to other users.
        if world.user == User::Ordinary {
            return;
        }
        let start = format!("https://localhost:{}/files", world.https);
        world.far(&format!(
            r#"mkdir -p files/index/3/d files/dep/1.0.0 dep-1.0.0/src; touch dep-1.0.0/src/lib.rs
            printf '[package]\nname = "dep"\nversion = "1.0.0"\n' > dep-1.0.0/Cargo.toml; tar czf files/dep/1.0.0/download dep-1.0.0
            echo '{{"dl": "{start}", "auth-required": true}}' > files/index/config.json
            echo '{{"name": "dep", "vers": "1.0.0", "deps": [], "features": {{}}, "cksum": "'$(sha256sum < files/dep/1.0.0/download | cut -c-64)'"}}' > files/index/3/d/dep"#
        ));
        world.write(
            ".cargo/config.toml",
            &format!("[registries.our-own]\nindex = 'sparse+{start}/index/'\n"),
        );
        world.write(
            ".cargo/credentials.toml",
            &format!("[registries.our-own]\ntoken = '{SECRET}'\n"),
        );
        world.write("project/Cargo.toml", "[package]\nname = 'user'\n[workspace]\n[dependencies]\ndep = { version = '1', registry = 'our-own' }\n");
        world.write("project/src/lib.rs", "");
        world.policy("[network]\nallow = ['@cargo']");
        world.variables.push((
            "PATH",
            format!(
                "{}:/usr/bin:/bin",
                Path::new(env!("CARGO")).parent().unwrap().display()
            ),
        ));
        world.run("cargo fetch").ok();
        assert!(
            world
                .requests()
                .iter()
                .any(|each| each["url"] == "/files/dep/1.0.0/download" && each["login"] == SECRET)
        );
    });
}

#[test]
fn a_token_stays_out_of_replies_and_variables_and_a_preparation_is_on_record() {
    with_world(|world| {
        let site = format!("localhost:{}", world.https);
        world.write(
            ".npmrc",
            &format!("registry=https://{site}/\n//{site}/:_authToken=${{CORP_NPM}}\n"),
        );
        world.variables.push(("CORP_NPM", SECRET.into()));
        world.policy("[network]\nallow = ['@npm']");
        let echoed = world
            .run(&format!("env; curl -sS https://{site}/echo"))
            .ok();
        assert!(echoed.contains("Bearer ***"), "{echoed}");

        let declaration = format!(
            "version = 1\nprepare = [{{ command = 'curl', args = ['-sSf', 'https://{site}/step'] }}]"
        );
        world.write("project/.pinfold-prepare.toml", &declaration);
        world.launch(Some("y"), &["prepare"]).fails(0, "");
        let record = world.records("request").pop().unwrap();
        assert_eq!(
            (&record["path"], &record["credential"]),
            (&"/step".into(), &".npmrc".into())
        );
    });
}
