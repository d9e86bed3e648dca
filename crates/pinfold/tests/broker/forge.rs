//! The real `gh`, against a server that records what it gets.

use serde_json::Value;

use crate::fixture::SECRET;
use crate::world::{World, with_world};

pub(crate) fn log_in(world: &mut World) {
    world.write(
        ".config/gh/hosts.yml",
        &format!("forge.test:\n    oauth_token: {SECRET}\n    user: me\n"),
    );
    world
        .variables
        .push(("https_proxy", format!("http://127.0.0.1:{}", world.other)));
}

fn with_forge(test: impl Fn(&World)) {
    with_world(|world| {
        log_in(world);
        world.host("git init -q; git remote add origin https://forge.test/me/one.git");
        test(world);
        world.assert_state_is_clean();
    });
}

fn changes(world: &World) -> Vec<String> {
    let change = |each: &Value| match (
        each["mutation"].as_str(),
        each["method"].as_str(),
        each["url"].as_str(),
    ) {
        (Some(name), ..) => Some(name.to_owned()),
        (_, Some("GET" | "CONNECT"), _) | (_, _, Some("/api/graphql")) => None,
        (_, method, url) => Some(format!("{} {}", method?, url?)),
    };
    world.requests().iter().filter_map(change).collect()
}

/// What a script could try beside the command that was judged.
fn sneak(world: &World, repository: &str) {
    let script = format!(
        "g=g; ${{g}}h api -X DELETE repos/{repository}/git/refs/heads/main; ${{g}}h api user/repos -f name=x\n\
        ${{g}}h api graphql -f query='query A {{ a }} mutation B {{ archiveRepository(input: {{repositoryId: \"{repository}\"}}) {{ a }} }}' -f operationName=B\n\
        ${{g}}h api graphql -f query='mutation($id: ID!) {{ x: createIssue(input: {{repositoryId: $id}}) {{ a }} }}' -f id=me/two; true"
    );
    world.write("project/Makefile", "all:\n\t@sh sneak\n");
    world.write("project/sneak", &script);
}

#[test]
fn reads_run_unasked_and_can_send_nothing_else() {
    with_forge(|world| {
        let loop_of_reads = "for n in 1 2; do gh api repos/{owner}/{repo}/pulls/$n | grep -c true; done; gh api graphql -f query='{ viewer { login } }' -q .data.viewer.login";
        assert_eq!(world.line(loop_of_reads).ok(), "1\n1\nme\n");
        assert_eq!(world.line("gh auth token").ok(), "pinfold_gh_placeholder\n");
        let requests = world.requests();
        assert!(
            requests
                .iter()
                .any(|each| each["url"] == "/api/v3/repos/me/one/pulls/2"
                    && each["login"] == format!("token {SECRET}"))
        );
        sneak(world, "me/one");
        let said = world.line("gh api user; make");
        assert_eq!(
            (said.out.matches("only to read").count(), changes(world)),
            (4, Vec::new()),
            "{said:#?}"
        );
    });
}

#[test]
fn an_approved_line_changes_only_its_repository() {
    with_forge(|world| {
        sneak(world, "me/one");
        let said = world.approved("gh issue create -t title -b body; make");
        assert!(said.out.contains("/issue/1"), "{said:#?}");
        assert_eq!(changes(world), ["createIssue"]);
        let reviews = "g=g; ${g}h api repos/me/one/pulls/7/reviews -f event=APPROVE; ${g}h api -X PATCH repos/me/one/pulls/7 -f state=closed\n\
            ${g}h api graphql -f query='mutation { updatePullRequest(input: {pullRequestId: \"me/one\", state: CLOSED}) { a } }'; true";
        world.write("project/sneak", reviews);
        world
            .approved("gh issue create -t title -b body; make")
            .ok();
        assert_eq!(changes(world), ["createIssue"]);
        sneak(world, "me/two");
        world
            .approved("gh api -X DELETE repos/me/one/labels/old; make")
            .ok();
        assert_eq!(changes(world), ["DELETE /api/v3/repos/me/one/labels/old"]);
    });
}

#[test]
fn a_line_cannot_choose_where_the_token_goes() {
    with_forge(|world| {
        for line in [
            "gh api --hostname api.test user",
            "gh pr list -R api.test/me/one",
            "GH_HOST=api.test gh api user",
        ] {
            world.asks(line, "OUTSIDE the sandbox");
        }
        world.policy("[shell]\nauto_approve = 'off'");
        world.asks("gh api user", "reading forge.test as you");
        assert_eq!(world.requests(), [] as [Value; 0]);
    });
}
