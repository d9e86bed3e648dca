use pinfold_policy::Verdict::{Allow, Ask, Deny};
use serde_json::json;

use crate::call::Call;
use crate::decision::{Code, Decision};
use crate::policy::{Policy, PolicyBuilder};
use crate::request::Fact;

fn decide(builder: PolicyBuilder, call: &Call, facts: &[Fact]) -> Decision {
    let policy = builder.build().unwrap().assume_sandbox(true);
    let mut resolved = policy.resolve(call);
    resolved.facts = facts.to_vec();
    policy.decide_resolved(&resolved)
}

fn operation(started_by_person: bool, is_enrolled: bool) -> Fact {
    Fact::HostOperation {
        what: "a build".into(),
        started_by_person,
        is_enrolled,
    }
}

#[test]
fn no_fact_lifts_a_deny_rule() {
    let exemptions = [
        Fact::ClientTool,
        Fact::ClientFiles,
        Fact::JudgedByServer,
        Fact::ReadOnlyHint,
        Fact::Preflight,
        operation(true, true),
    ];
    let open = || Policy::builder().toml("version = 1\n[mcp]\nauto_read_only = true");
    for fact in exemptions {
        let (call, facts) = (Call::tool("helper", json!({})), [fact]);
        assert_eq!(decide(open(), &call, &facts).verdict(), Allow, "{facts:?}");
        assert_eq!(
            decide(open().rule("!Tool(helper)"), &call, &facts).verdict(),
            Deny,
            "{facts:?}"
        );
    }
}

#[test]
fn a_restriction_beats_an_exemption_in_either_order() {
    let mut facts = [Fact::JudgedByServer, Fact::DefinitionChanged("0123".into())];
    for _ in 0..2 {
        let decision = decide(Policy::builder(), &Call::mcp("files", "read"), &facts);
        assert_eq!(
            (decision.verdict(), decision.code()),
            (Ask, Code::McpChanged)
        );
        facts.reverse();
    }
}

#[test]
fn a_question_that_a_fact_raises_is_a_deny_where_nobody_may_be_asked() {
    let unattended = || {
        Policy::builder()
            .profile("restricted-unattended")
            .rule("Mcp(files)")
    };
    let call = Call::mcp("files", "read");
    assert_eq!(decide(unattended(), &call, &[]).verdict(), Allow);
    assert_eq!(
        decide(
            unattended(),
            &call,
            &[Fact::DefinitionChanged("0123".into())]
        )
        .verdict(),
        Deny
    );
}

#[test]
fn an_agents_operation_needs_enrolment_and_a_preparation_always_asks() {
    let allowing = || Policy::builder().rule("Tool(build)");
    let call = Call::tool("build", json!({}));
    assert_eq!(
        decide(allowing(), &call, &[operation(false, true)]).verdict(),
        Allow
    );
    assert_eq!(
        decide(allowing(), &call, &[operation(false, false)]).code(),
        Code::NotEnrolled
    );
    assert_eq!(
        decide(allowing(), &call, &[Fact::Preparation]).code(),
        Code::PreparationAsk
    );
}

#[test]
fn a_resolved_call_gets_the_same_decision_whatever_happens_to_the_files() {
    let project = tempfile::tempdir().unwrap();
    let policy = Policy::builder()
        .project(project.path())
        .build()
        .unwrap()
        .assume_sandbox(true);
    std::fs::write(project.path().join("notes"), "work").unwrap();
    let resolved = policy.resolve(&Call::shell("rm notes"));
    std::fs::remove_file(project.path().join("notes")).unwrap();
    assert_eq!(policy.decide_resolved(&resolved).verdict(), Ask);
    assert_eq!(policy.decide(&Call::shell("rm notes")).verdict(), Allow);
}
