//! `gh`'s requests, with the person's own login. A line reads, and changes only the repositories
//! that it was approved for.

mod graphql;

use hyper::Method;
use hyper::header::{self, HeaderValue};
use pinfold_policy::{ForgeAccess, ForgeChange, RemoteAccess};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use self::graphql::Mutation;
use crate::exchange::{Exchange, Masking};
use crate::message::{Body, Head, Login, Response, Stop, collect, whole};
use crate::programs::output_of;
use crate::routes::Forge;

/// What `gh pr create`, `gh issue create` and their `comment` send.
const POSTING_MUTATIONS: &str = "createPullRequest createIssue addComment updateIssueComment updatePullRequest updateIssue requestReviews \
    requestReviewsByLogin addLabelsToLabelable addAssigneesToAssignable replaceActorsForAssignable";
/// What a mutation may name besides the things of its repository.
const PEOPLE: [&str; 4] = ["User", "Bot", "Team", "Mannequin"];
/// The types that have a `repository` of their own.
const OWNED: &str = "Issue PullRequest IssueComment PullRequestReview PullRequestReviewComment PullRequestReviewThread CommitComment Label Milestone \
    Release Ref Discussion";

/// The login for each of the command's forges, once it has been needed.
pub(crate) struct Forges(Vec<OnceCell<Login>>);

/// A request to one of a forge's services.
pub(crate) struct Route<'a> {
    index: usize,
    forge: &'a Forge,
    /// The start of its REST paths. `None` for GraphQL.
    rest: Option<&'static str>,
}

pub(crate) fn route<'a>(exchange: &'a Exchange, head: &Head) -> Option<Route<'a>> {
    exchange
        .routes
        .forges
        .iter()
        .enumerate()
        .find_map(|(index, forge)| {
            let mut sites = forge.sites.iter().filter(|(site, ..)| *site == head.site);
            sites.find_map(|&(_, rest, graphql)| {
                match head.path.decoded.to_lowercase().trim_end_matches('/') {
                    path if path == graphql && !graphql.is_empty() => Some(Route {
                        index,
                        forge,
                        rest: None,
                    }),
                    path => format!("{path}/")
                        .starts_with(&format!("{rest}/"))
                        .then_some(Route {
                            index,
                            forge,
                            rest: Some(rest),
                        }),
                }
            })
        })
}

/// The refusal of a change, with the access that would let it through.
fn unapproved(forge: &Forge, what: &str, repository: Option<String>, only_posts: bool) -> Stop {
    let had = match &forge.access.changes[..] {
        [] => "only to read".into(),
        changes => format!(
            "only for {}",
            changes
                .iter()
                .map(ToString::to_string)
                .collect::<Vec<_>>()
                .join(" and ")
        ),
    };
    let wanted = repository.map(|repository| {
        let forges = vec![ForgeAccess {
            host: forge.access.host.clone(),
            changes: vec![ForgeChange {
                repository,
                only_posts,
            }],
        }];
        RemoteAccess {
            forges,
            ..RemoteAccess::default()
        }
    });
    Stop::Refused(
        format!(
            "This line may use your login on {} {had}, and so not for {what}.",
            forge.access.host
        ),
        wanted,
    )
}

fn may_change(forge: &Forge, repository: &str, is_post: bool) -> bool {
    forge.access.changes.iter().any(|change| {
        change.repository.eq_ignore_ascii_case(repository) && (is_post || !change.only_posts)
    })
}

fn check_rest(forge: &Forge, head: &Head, start: &str) -> Result<(), Stop> {
    // A server may read `/graphql.json` as the same service.
    if head.only_reads()
        && !head.path.decoded[start.len()..]
            .to_lowercase()
            .starts_with("/graphql")
    {
        return Ok(());
    }
    let wire = head.path.wire.to_lowercase();
    let steps: Vec<&str> = wire
        .get(start.len()..)
        .unwrap_or_default()
        .split('/')
        .collect();
    let ["", "repos", owner, name, rest @ ..] = &steps[..] else {
        return Err(unapproved(
            forge,
            "a change outside any repository",
            None,
            false,
        ));
    };
    let is_post = head.method == Method::POST
        && matches!(
            rest,
            ["issues" | "pulls"]
                | ["issues", _, "comments" | "labels" | "assignees"]
                | ["pulls", _, "requested_reviewers"]
        );
    let repository = format!("{owner}/{name}");
    match may_change(forge, &repository, is_post) {
        true => Ok(()),
        false => Err(unapproved(
            forge,
            "this change",
            Some(repository).filter(|name| !name.contains('%')),
            is_post,
        )),
    }
}

/// The person's login, as their own `gh` has it.
pub(crate) async fn token(exchange: &Exchange, host: &str) -> Result<String, Stop> {
    let mut command = exchange.programs.command("gh");
    command.args(["auth", "token", "--hostname", host]);
    match output_of(command, "").await {
        Ok(token) => Ok(token.trim().into()),
        Err(cause) => Err(Stop::failed(format!(
            "There is no login for {host}: `gh auth token` {cause}. Run `gh auth login` in your own terminal."
        ))),
    }
}

impl Forges {
    pub(crate) fn new(exchange: &Exchange) -> Self {
        Self(
            exchange
                .routes
                .forges
                .iter()
                .map(|_| OnceCell::new())
                .collect(),
        )
    }

    async fn login(&self, exchange: &Exchange, route: &Route<'_>) -> Result<&Login, Stop> {
        let ask = async || {
            Login::new(
                "gh",
                [(
                    "authorization",
                    &*format!("token {}", token(exchange, &route.forge.access.host).await?),
                )],
                &[],
            )
        };
        self.0[route.index].get_or_try_init(ask).await
    }

    pub(crate) async fn serve(
        &self,
        exchange: &Exchange,
        route: Route<'_>,
        mut head: Head,
        mut body: Body,
    ) -> Result<Response, Stop> {
        match route.rest {
            Some(start) => check_rest(route.forge, &head, start)?,
            None if head.method != Method::POST || head.query.is_some() || head.is_encoded() => {
                return Err(Stop::refused("A GraphQL request has to be a plain POST."));
            }
            None => {
                let (request, mutations) =
                    graphql::read(&collect(body).await?).map_err(|cause| {
                        Stop::refused(format!("The GraphQL request cannot be checked: {cause}."))
                    })?;
                for mutation in mutations {
                    self.check_mutation(exchange, &route, &head, &mutation)
                        .await?;
                }
                // The server gets what was checked, and not a text that it might read another way.
                body = as_json(&mut head, &request);
            }
        }
        let mut response = exchange
            .send(
                head.clone(),
                body,
                self.login(exchange, &route).await?,
                Masking::All,
            )
            .await?;
        exchange.hide_redirect(&head, &mut response);
        Ok(response)
    }

    /// An id does not tell what it belongs to, so the forge is asked.
    async fn check_mutation(
        &self,
        exchange: &Exchange,
        route: &Route<'_>,
        head: &Head,
        mutation: &Mutation,
    ) -> Result<(), Stop> {
        let (forge, what) = (route.forge, format!("the mutation {}", mutation.name));
        let is_post = POSTING_MUTATIONS
            .split_whitespace()
            .any(|name| name == mutation.name)
            && !mutation.closes_or_retargets;
        let owned: String = OWNED
            .split_whitespace()
            .map(|kind| format!(" ... on {kind} {{ repository {{ nameWithOwner }} }}"))
            .collect();
        let query = format!(
            "query Owners($ids: [ID!]!) {{ nodes(ids: $ids) {{ __typename ... on Repository {{ nameWithOwner }}{owned} }} }}"
        );
        if mutation.ids.is_empty() || forge.access.changes.is_empty() {
            return Err(unapproved(forge, &what, None, is_post));
        }
        let found = self
            .ask(
                exchange,
                route,
                head,
                &json!({"query": query, "variables": {"ids": mutation.ids}}),
            )
            .await?;
        let mut repositories = Vec::new();
        for (index, id) in mutation.ids.iter().enumerate() {
            let node = &found["data"]["nodes"][index];
            match node["nameWithOwner"]
                .as_str()
                .or(node["repository"]["nameWithOwner"].as_str())
            {
                Some(name) => repositories.push(name.to_owned()),
                None if PEOPLE.iter().any(|kind| node["__typename"] == *kind) => {}
                None => repositories.push(
                    self.repository_with_id(exchange, route, head, id)
                        .await?
                        .ok_or_else(|| unapproved(forge, &what, None, is_post))?,
                ),
            }
        }
        match repositories
            .iter()
            .find(|name| !may_change(forge, name, is_post))
        {
            Some(other) => Err(unapproved(
                forge,
                &format!("{what} in {other}"),
                Some(other.clone()),
                is_post,
            )),
            None if repositories.is_empty() => Err(unapproved(forge, &what, None, is_post)),
            None => Ok(()),
        }
    }

    /// An older server refuses the whole question above, if it lacks one of the types.
    async fn repository_with_id(
        &self,
        exchange: &Exchange,
        route: &Route<'_>,
        head: &Head,
        id: &str,
    ) -> Result<Option<String>, Stop> {
        const QUERY: &str = "query RepositoryInfo($owner: String!, $name: String!) { repository(owner: $owner, name: $name) { id } }";
        for ForgeChange { repository, .. } in &route.forge.access.changes {
            let (owner, name) = repository.split_once('/').unwrap_or_default();
            let found = self
                .ask(
                    exchange,
                    route,
                    head,
                    &json!({"query": QUERY, "variables": {"owner": owner, "name": name}}),
                )
                .await?;
            if found["data"]["repository"]["id"] == id {
                return Ok(Some(repository.clone()));
            }
        }
        Ok(None)
    }

    async fn ask(
        &self,
        exchange: &Exchange,
        route: &Route<'_>,
        head: &Head,
        request: &Value,
    ) -> Result<Value, Stop> {
        let mut head = Head {
            headers: [(header::USER_AGENT, HeaderValue::from_static("pinfold"))]
                .into_iter()
                .collect(),
            ..head.clone()
        };
        let body = as_json(&mut head, request);
        let response = exchange
            .send(head, body, self.login(exchange, route).await?, Masking::All)
            .await?;
        Ok(serde_json::from_slice(&collect(response.into_body()).await?).unwrap_or_default())
    }
}

fn as_json(head: &mut Head, request: &Value) -> Body {
    head.headers.remove(header::CONTENT_LENGTH);
    head.headers.insert(
        header::CONTENT_TYPE,
        HeaderValue::from_static("application/json; charset=utf-8"),
    );
    whole(request.to_string())
}

/// What is sent on has the mutations that were judged.
#[cfg(fuzzing)]
pub(crate) fn fuzz_graphql(body: &[u8]) {
    if let Ok((request, mutations)) = graphql::read(body) {
        let again = graphql::read(request.to_string().as_bytes());
        assert_eq!(again.map(|(_, again)| again.len()), Ok(mutations.len()));
    }
}
