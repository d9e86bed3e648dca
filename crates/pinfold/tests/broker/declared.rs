//! `[[credential]]`.

use serde_json::{Value, json};

use crate::fixture::session::eventually;
use crate::fixture::{Fixture, SECRET};
use crate::world::{World, with_world};

pub(crate) const CURL: &str = r#"curl -sS -H "Authorization: Bearer $TRACKER""#;

/// Declares the credential `tracker`, with the rest of its table and of the policy.
pub(crate) fn declare(world: &mut World, rest: &str) {
    let from = if rest.starts_with("from =") {
        ""
    } else {
        "from = { env = 'TRACKER' }"
    };
    world.policy(&format!("[[credential]]\nname = 'tracker'\nhosts = ['localhost:{}', 'api.test']\nvariable = 'TRACKER'\n{from}\n{rest}", world.https));
    world.variables.extend([
        ("TRACKER", SECRET.into()),
        ("URL", format!("https://localhost:{}", world.https)),
    ]);
}

fn fields(requests: &[Value], name: &str) -> Vec<String> {
    requests
        .iter()
        .map(|each| {
            each[name]
                .as_str()
                .map_or(each[name].to_string(), Into::into)
        })
        .collect()
}

#[test]
fn the_secret_goes_out_in_headers_only_and_does_not_come_back() {
    with_world(|world| {
        declare(world, "allow = ['* /**']");
        let script = format!(
            r#"{CURL} -i --http2 $URL/a; {CURL} -i --http1.1 "$URL/b?key=$TRACKER"; curl -sSi -u "me:$TRACKER" $URL/c; {CURL} --compressed $URL/gzip"#
        );
        let out = world.run(&script).ok();
        assert!(
            out.contains("HTTP/2 200")
                && out.contains("HTTP/1.1 200")
                && out.matches(r#""ok":true"#).count() == 3,
            "{out}"
        );
        assert!(
            !out.contains("bWU6ZHVtbXk") && out.lines().last().unwrap().contains("}Bearer "),
            "{out}"
        );
        let requests = world.requests();
        assert_eq!(
            fields(&requests, "login"),
            ["Bearer ", "Bearer ", "me:", "Bearer "].map(|start| format!("{start}{SECRET}"))
        );
        assert_eq!(requests[1]["url"], "/b?key=pinfold_tracker_placeholder");
        assert!(requests.iter().all(
            |each| each["connection"] == requests[0]["connection"] && each["version"] == "2.0"
        ));
        let record = &world.records("request")[1];
        let told =
            ["credential", "method", "host", "path", "status"].map(|name| record[name].clone());
        assert_eq!(
            json!(told),
            json!([
                "tracker",
                "GET",
                format!("localhost:{}", world.https),
                "/b",
                200
            ])
        );
        world.assert_state_is_clean();
    });
}

#[test]
fn bodies_events_and_websockets_are_streamed() {
    with_world(|world| {
        declare(world, "allow = ['* /**']");
        let upload = world
            .run(&format!("head -c 20000000 /dev/zero | {CURL} -T - $URL/up"))
            .json();
        assert_eq!(upload["size"], 20_000_000);
        let client = r#"
            const [https, headers] = [require("https"), { authorization: `Bearer ${process.env.TRACKER}` }];
            https.get(`${process.env.URL}/events`, { headers }, (reply) => {
              let text = "";
              reply.on("data", (more) => (text += more).endsWith("\n\n") && (console.log(text.trim()), reply.destroy()));
            });
            https.get(`${process.env.URL}/ws`, { headers: { ...headers, connection: "Upgrade", upgrade: "websocket" } })
              .on("upgrade", (_, socket) => socket.on("data", (text) => console.log(`${text}`)).write("ping"));"#;
        world.write("project/client.cjs", client);
        let out = world.run("timeout 60 node client.cjs").ok();
        assert!(
            out.contains("data: Bearer ") && out.contains("ping Bearer "),
            "{out}"
        );
        assert!(
            world
                .requests()
                .contains(&json!({"method": "upgrade", "login": format!("Bearer {SECRET}")}))
        );
    });
}

#[test]
fn every_runtime_trusts_the_runs_authority() {
    with_world(|world| {
        declare(world, "");
        let python = "import os, urllib.request as u, requests, httpx\nurl, h = os.environ['URL'], {'Authorization': os.environ['TRACKER']}\n\
            u.urlopen(u.Request(url + '/urllib', headers=h)); requests.get(url + '/requests', headers=h); httpx.get(url + '/httpx', headers=h)";
        let go = r#"package main; import ("net/http"; "os")
            func main() { r, _ := http.NewRequest("GET", os.Getenv("URL")+"/go", nil); r.Header.Set("Authorization", os.Getenv("TRACKER"))
            if _, err := http.DefaultClient.Do(r); err != nil { panic(err) } }"#;
        let java = r#"class Get { public static void main(String[] a) throws Exception {
            var c = java.net.URI.create(System.getenv("URL") + "/java").toURL().openConnection();
            c.setRequestProperty("Authorization", System.getenv("TRACKER")); c.getInputStream(); } }"#;
        for (name, text) in [("get.py", python), ("get.go", go), ("Get.java", java)] {
            world.write(&format!("project/{name}"), text);
        }
        // Go's standard library takes long to build, so all runs share one cache.
        let cache = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("go");
        world.far(&format!(
            "GOCACHE={} CGO_ENABLED=0 go build -o ../home/project/get ../home/project/get.go",
            cache.display()
        ));
        let node = r#"node -e 'fetch(process.env.URL + "/node", {headers: {authorization: process.env.TRACKER}})'"#;
        world
            .run(&format!(
                "/usr/bin/python3 get.py; {node}; ./get; java Get.java"
            ))
            .ok();
        let requests = world.requests();
        assert_eq!(
            fields(&requests, "url"),
            ["/urllib", "/requests", "/httpx", "/node", "/go", "/java"]
        );
        assert_eq!(fields(&requests, "login"), [SECRET; 6]);
    });
}

#[test]
fn a_request_beyond_the_list_is_refused_however_it_is_spelled() {
    with_world(|world| {
        declare(world, "allow = ['GET /v1/**', 'POST /v1/search']");
        let refused = [
            "-X DELETE $URL/v1/a",
            "-d x $URL/v1/other",
            "$URL/v10",
            "$URL/v1/../admin",
            "$URL/v1/%2e%2e/admin",
            "$URL/v1/..%2fadmin",
            "$URL/v1/..%5cadmin",
            "-H 'Host: other.test' $URL/v1/a",
            "--http1.1 -H 'Host: other.test' $URL/v1/a",
            "-H 'X-HTTP-Method-Override: DELETE' $URL/v1/a",
            "-d x $URL/v1/search/more",
        ];
        let script: String = refused
            .iter()
            .map(|words| format!("{CURL} --path-as-is -o /dev/null -w '%{{http_code}} ' {words}\n"))
            .collect();
        let said = world.run(&script);
        assert_eq!(said.out, "403 ".repeat(refused.len()));
        assert!(
            said.err
                .contains(r#"add "DELETE /v1/a" to its `allow` list"#),
            "{said:#?}"
        );
        assert_eq!(world.requests(), [] as [Value; 0]);
        assert_eq!(world.records("block")[0]["access"], "request");
        world
            .run(&format!(
                "{CURL} -f --path-as-is $URL/x/../v1/./a; {CURL} -fd x $URL/v1/search"
            ))
            .ok();
        assert_eq!(fields(&world.requests(), "url"), ["/v1/a", "/v1/search"]);
    });
}

#[test]
fn the_secret_follows_no_redirect_and_goes_to_no_untrusted_server() {
    with_world(|world| {
        declare(
            world,
            &format!("[network]\nallow = ['localhost:{}']", world.other),
        );
        world
            .run(&format!("{CURL} -f --location-trusted $URL/redirect"))
            .ok();
        assert_eq!(
            fields(&world.requests(), "login"),
            [
                format!("Bearer {SECRET}"),
                "Bearer pinfold_tracker_placeholder".into()
            ]
        );
        world.variables.retain(|(name, _)| !name.contains("SSL"));
        let said = world.run(&format!("{CURL} $URL/a"));
        assert!(said.out.contains("certificate"), "{said:#?}");
        assert_eq!(world.requests(), [] as [Value; 0]);
    });
}

#[test]
fn the_hosts_proxy_carries_the_request() {
    with_world(|world| {
        declare(world, "");
        world
            .variables
            .push(("https_proxy", format!("http://127.0.0.1:{}", world.other)));
        assert_eq!(
            world.run(&format!("{CURL} https://api.test/a")).json()["ok"],
            true
        );
        assert_eq!(fields(&world.requests(), "url"), ["api.test:443", "/a"]);
    });
}

#[test]
fn a_source_is_read_when_needed_and_its_failure_sends_nothing() {
    with_world(|world| {
        world.write("token", &format!("\u{feff}{SECRET} \r\n"));
        world.write("project/get.sh", "echo mine");
        for from in ["file = '~/token'", "command = ['cat', 'token']"] {
            declare(world, &format!("from = {{ {from} }}"));
            world.variables.retain(|(name, _)| *name != "TRACKER");
            assert_eq!(world.run(&format!("{CURL} $URL/a")).json()["ok"], true);
        }
        world.requests();
        let failing = [
            ("env = 'UNSET'", "UNSET is not set"),
            ("file = '~/none'", "cannot be read"),
            ("command = ['false']", "has failed"),
            (
                "command = ['sh', '-c', 'sh $HOME/project/later.sh']",
                "the agent can change",
            ),
            (
                "command = ['sh', '~/project/get.sh']",
                "the agent can change",
            ),
        ];
        for (from, cause) in failing {
            declare(world, &format!("from = {{ {from} }}"));
            world.run(&format!("{CURL} -f $URL/a")).fails(22, cause);
        }
        declare(world, "from = { command = ['touch', 'asked'] }");
        world.run("true").ok();
        assert_eq!((world.requests().len(), world.read("asked")), (0, None));
    });
}

#[test]
fn a_background_job_keeps_its_broker_and_the_broker_ends_with_it() {
    with_world(|world| {
        declare(world, "");
        let session = world.session("s");
        let job = format!(
            "{CURL} $URL/early; (while [ ! -e go ]; do sleep 0.05; done; {CURL} -X PUT $URL/refused; {CURL} $URL/late > late) >/dev/null 2>&1 &"
        );
        crate::fixture::said(session.script(&[], &job).envs(world.variables.clone())).ok();
        world.write("project/go", "");
        eventually("the job is answered", || {
            world
                .read("project/late")
                .is_some_and(|text| text.contains("true"))
        });
        eventually("its block is recorded", || {
            world
                .records("block")
                .iter()
                .any(|each| each["access"] == "request")
        });
        let own = format!("URL=https://localhost:{}", world.https);
        drop(session);
        eventually("the broker has ended", || {
            world
                .far(&format!("grep -lsaxz {own} /proc/[0-9]*/environ || true"))
                .is_empty()
        });
    });
}

#[test]
fn an_untrusted_project_adds_none_and_a_mistake_is_named() {
    let fixture = Fixture::new();
    let table = |rest: &str| format!("[[credential]]\nname = 'tracker'\n{rest}");
    let good = table("hosts = ['api.test']\nfrom = { env = 'TRACKER' }");
    let names = || fixture.pinfold(&["policy", "show", "--json"]).json()["credentials"].clone();
    fixture.write(
        "project/.pinfold/policy.toml",
        &format!("version = 1\n{good}"),
    );
    assert_eq!(names(), json!([]));
    fixture.policy(&good);
    assert_eq!(
        names(),
        json!([{"name": "tracker", "hosts": ["api.test"], "variable": "TRACKER", "allow": ["GET /**", "HEAD /**"]}])
    );
    assert!(
        fixture
            .pinfold(&["status"])
            .out
            .contains("tracker: GET /**, HEAD /** at api.test")
    );
    for (rest, cause) in [
        ("hosts = ['*.test']\nfrom = { env = 'A' }", "no wildcard"),
        ("hosts = ['a.test']", "needs `from`"),
        (
            "hosts = ['a.test']\nfrom = { env = 'A' }\nallow = ['/a']",
            "a method and a path",
        ),
    ] {
        fixture.policy(&table(rest));
        fixture.pinfold(&["policy", "show"]).fails(2, cause);
    }
}

#[test]
fn a_managed_list_narrows_the_requests_and_hosts() {
    with_world(|world| {
        declare(world, "allow = ['* /**']");
        let ceiling = format!(
            "version = 1\n[[credential]]\nname = 'any'\nhosts = ['localhost:{}']\nallow = ['GET /v1/**']",
            world.https
        );
        let managed = world.write("managed.toml", &ceiling);
        let managed = managed.to_str().unwrap();
        let script = format!(
            "for words in $URL/v1/a $URL/v2/a \"-d x $URL/v1/a\"; do {CURL} -o /dev/null -w '%{{http_code}} ' $words; done"
        );
        let said = world.launch(
            None,
            &["run", "--managed", managed, "--", "sh", "-c", &script],
        );
        assert_eq!(said.out, "200 403 403 ", "{said:#?}");
        let shown = world
            .pinfold(&["policy", "show", "--json", "--managed", managed])
            .json();
        assert_eq!(
            shown["credentials"][0]["hosts"],
            json!([format!("localhost:{}", world.https)])
        );
    });
}
