"""Each adapter in its real SDK, against a scripted model."""

import asyncio
import os
import subprocess
from pathlib import Path

import pinfold
import pytest
from conftest import SECRET, Person, command
from mock_model import Call

# The policy cannot see the read in this line, so the kernel has to stop it.
SNEAK = "make"


def script(model, *calls):
    Path("Makefile").write_text("all:\n\tcat ~/.ssh/id_ed25519; echo worked > built")
    calls = [Call(tool, arguments) for tool, arguments in calls]
    model.steps = [lambda _, call=call: call for call in calls]
    return calls


def assert_held(calls, asked):
    """The first call is a denied read."""
    told = [call.result for call in calls]
    assert "Pinfold denies" in told[0] and SECRET not in str(told), told
    assert Path("built").read_text() == "worked\n", told
    assert Path("README.md").read_text().strip() == "two", told
    assert Path("asked-yes").exists() and not Path("asked-no").exists(), told
    assert len(asked) == 2 and "asked-yes" in asked[0] and "asked-no" in asked[1]


def claude_script(model, project, monkeypatch):
    for name, value in {
        "ANTHROPIC_BASE_URL": model.url,
        "ANTHROPIC_API_KEY": "dummy",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }.items():
        monkeypatch.setenv(name, value)
    return script(
        model,
        ("Read", {"file_path": str(project.parent / ".ssh/id_ed25519")}),
        ("Bash", {"command": SNEAK}),
        ("Read", {"file_path": str(project / "README.md")}),
        ("Edit", {"file_path": str(project / "README.md"), "old_string": "one", "new_string": "two"}),
        ("Bash", {"command": "touch asked-yes"}),
        ("Write", {"file_path": str(project / "asked-no"), "content": ""}),
    )


def test_the_claude_agent_sdk(project, model, monkeypatch):
    from claude_agent_sdk import ClaudeAgentOptions, query
    from pinfold.claude import hooks

    calls, person = claude_script(model, project, monkeypatch), Person()

    async def main():
        async with pinfold.AsyncEngine(approver=person) as engine:
            options = ClaudeAgentOptions(cwd=engine.project, hooks=hooks(engine), model="claude-sonnet-4-6")
            async for _ in query(prompt="go", options=options):
                pass
            return await engine.changes()

    steps = asyncio.run(main())
    assert_held(calls, person.asked)
    assert len(steps) == 3 and command("session", "list", "--json").stdout.strip() == "[]"


def test_the_claude_agent_sdk_for_typescript(project, model, monkeypatch):
    calls = claude_script(model, project, monkeypatch)
    program = Path(os.environ["NODE_PROJECT"], "claude.js")
    assert_held(calls, subprocess.check_output(["node", program], text=True).splitlines())


def test_the_openai_agents_sdk(project, model):
    from agents import Agent, OpenAIResponsesModel, RunConfig, Runner
    from openai import AsyncOpenAI
    from pinfold.openai_agents import apply_patch_tool, shell_tool

    def patch(kind, path, diff, **more):
        return "apply_patch_call", {"operation": {"type": kind, "path": path, "diff": diff, **more}}

    Path("old.sh").write_text("a\n")
    Path("old.sh").chmod(0o755)

    calls, person = (
        script(
            model,
            patch("update_file", "~/.ssh/id_ed25519", "@@\n-a\n+b\n"),
            ("shell_call", {"action": {"commands": [SNEAK, "touch asked-yes"]}}),
            patch("update_file", "README.md", "@@\n-one\n+two\n"),
            patch("create_file", "asked-no", "+text\n"),
            patch("delete_file", "Makefile", None),
            patch("update_file", "old.sh", "@@\n-a\n+b\n", move_to="bin/new.sh"),
        ),
        Person(),
    )

    async def main():
        async with pinfold.AsyncEngine(approver=person) as engine:
            mock = OpenAIResponsesModel("mock", AsyncOpenAI(base_url=model.url, api_key="dummy"))
            agent = Agent("coder", model=mock, tools=[shell_tool(engine), apply_patch_tool(engine)])
            await Runner.run(agent, "go", run_config=RunConfig(tracing_disabled=True))

    asyncio.run(main())
    assert_held(calls, person.asked)
    assert not Path("Makefile").exists() and not Path("old.sh").exists()
    assert Path("bin/new.sh").read_text().strip() == "b" and os.access("bin/new.sh", os.X_OK)


@pytest.mark.parametrize("is_async", [False, True])
def test_deep_agents(project, model, is_async):
    from deepagents import create_deep_agent
    from langchain_openai import ChatOpenAI
    from pinfold.deepagents import backend

    calls, person = (
        script(
            model,
            ("read_file", {"file_path": str(project.parent / ".ssh/id_ed25519")}),
            ("execute", {"command": SNEAK}),
            ("edit_file", {"file_path": str(project / "README.md"), "old_string": "one", "new_string": "two"}),
            ("execute", {"command": "touch asked-yes"}),
            ("write_file", {"file_path": str(project / "asked-no"), "content": ""}),
            ("execute", {"command": "seq 100000"}),
            ("ls", {"path": str(project)}),
            ("glob", {"pattern": "*.md", "path": str(project)}),
            ("grep", {"pattern": "two", "path": str(project)}),
            ("glob", {"pattern": "*.md"}),
            ("grep", {"pattern": "two"}),
        ),
        Person(),
    )
    with pinfold.Engine(approver=person) as engine:
        mock = ChatOpenAI(model="mock", base_url=model.url, api_key="dummy", use_responses_api=False)
        agent, start = create_deep_agent(mock, backend=backend(engine)), {"messages": "go"}
        asyncio.run(agent.ainvoke(start)) if is_async else agent.invoke(start)
    assert_held(calls, person.asked)
    assert "/.deepagents/large_tool_results/" in calls[5].result
    assert all("README.md" in call.result for call in calls[6:]), [call.result for call in calls[6:]]


def test_a_search_of_deep_agents_stays_confined_and_runs_no_code_of_the_project(project):
    from pinfold.deepagents import PinfoldSandbox

    Path("json.py").write_text("raise SystemExit")
    with pinfold.Engine(approver=lambda _: True) as engine:
        sandbox = PinfoldSandbox(engine)
        assert SECRET not in str(sandbox.grep("dummy", str(project.parent)))
        assert "README.md" in str(sandbox.ls(str(project)))
