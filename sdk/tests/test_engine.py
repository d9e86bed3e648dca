"""The Python client, and through it `pinfold serve`."""

import asyncio
import hashlib
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import jsonschema
import pinfold
import pytest
from conftest import SECRET, Person, add_to_policy, command, eventually, sleeper


def test_decisions_follow_the_policy_as_it_changes(project):
    with pinfold.Engine() as engine:
        decisions = [engine.check_read("README.md"), engine.check_shell("git push"), engine.check_write("~/.ssh/x")]
        assert [decision.verdict for decision in decisions] == ["allow", "ask", "deny"]
        add_to_policy("[filesystem]\ndeny = ['./README.md']")
        assert engine.check_read("README.md").verdict == "deny"
        add_to_policy("broken")
        with pytest.raises(pinfold.PinfoldError, match=r"policy\.toml"):
            engine.check_url("https://example.com/")
    with pytest.raises(pinfold.PinfoldError, match=r"policy\.toml"):
        pinfold.Engine()


def test_a_line_is_confined_and_can_be_undone(project):
    Path("Makefile").write_text("all:\n\techo two > README.md; cat ~/.ssh/id_ed25519; touch ~/outside")
    with pinfold.Engine() as engine:
        result = engine.shell("make")
        assert (result.status, Path("README.md").read_text()) == (2, "two\n")
        assert SECRET not in result.stdout and pinfold.Block("write", str(project.parent / "outside")) in result.blocks
        assert [change.change for change in engine.changes()[-1].changes] == ["modified"]
        assert "+two" in engine.diff().patch
        assert engine.undo().not_restored == []
    assert Path("README.md").read_text() == "one\n"


def test_only_a_yes_runs_a_line_that_asks(project):
    for approver in [None, lambda _: False, lambda _: "yes please", lambda _: [True]]:
        with pinfold.Engine(approver=approver) as engine, pytest.raises(pinfold.NotApproved):
            engine.shell("touch asked")
    with pinfold.Engine(approver=lambda _: 1 / 0) as engine, pytest.raises(ZeroDivisionError):
        engine.shell("touch asked")
    assert not Path("asked").exists()
    with pinfold.Engine(approver=Person()) as engine:
        assert engine.shell("touch asked").status == 0
        with pytest.raises(pinfold.Denied) as denial:
            engine.read("~/.ssh/id_ed25519")
    assert Path("asked").exists() and denial.value.decision.verdict == "deny"


def test_input_arrives_whole_and_a_slow_reader_gets_all_output(project):
    data, got = os.urandom(3 << 20), []

    def slowly(_, piece):
        got.append(piece)
        time.sleep(0.03)

    with pinfold.Engine() as engine:
        assert engine.shell("cat", input=[data[:5], data[5:]], on_output=slowly).status == 0
        assert hashlib.sha256(b"".join(got)).digest() == hashlib.sha256(data).digest()
        assert engine.shell("head -c 2", input=b"ab" + data).stdout == "ab"
        late = engine.shell("echo early; sleep 60", timeout=2)
        assert (late.timed_out, late.status, late.stdout) == (True, 137, "early\n")


def test_a_session_keeps_its_tmp_and_undoes_only_its_own_steps(project):
    with pinfold.Engine(session="s") as engine, pinfold.Engine() as other:
        engine.shell("echo kept > /tmp/note")
        engine.write("new/file", engine.read("/tmp/note"))
        engine.delete("README.md")
        other.write("others", "")
        engine.undo()
        assert (Path("README.md").exists(), Path("new/file").read_text()) == (True, "kept\n")
        engine.undo(whole_session=True)
        assert sorted(os.listdir()) == [".git", "README.md", "others"]
        engine.grant("outside-read")
        assert "outside-read" in command("session", "list").stdout
    assert json.loads(command("session", "list", "--json").stdout) == []


def test_a_stalled_stream_holds_up_no_other_call_and_cancelling_kills(project):
    line, is_running = sleeper()

    async def main():
        async with pinfold.AsyncEngine() as engine:
            stalled = asyncio.create_task(engine.shell(f"{line} & yes", on_output=lambda *_: asyncio.sleep(300)))
            results = await asyncio.gather(*(engine.shell(f"sleep 1; echo {number}") for number in range(64)))
            assert [int(result.stdout) for result in results] == list(range(64))
            status = Path(f"/proc/{engine._connection._process.pid}/status")
            assert int(re.search(r"VmHWM:\s*(\d+)", await asyncio.to_thread(status.read_text))[1]) < 200_000
            assert is_running()
            stalled.cancel()
            await asyncio.to_thread(eventually, lambda: not is_running())

    asyncio.run(main())


@pytest.mark.parametrize("forks", [False, True])
def test_commands_and_background_jobs_die_with_the_caller(project, forks):
    (job, job_runs), (line, line_runs) = sleeper(), sleeper()
    code = f"""
import os, pinfold
engine = pinfold.Engine(session='s')
if {forks} and os.fork() == 0:
    os.read(0, 1), os._exit(0)
engine.shell('{job} &'), engine.shell('{line}')"""
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE) as caller:
        eventually(lambda: job_runs() and line_runs())
        caller.kill()
        eventually(lambda: not job_runs() and not line_runs())


def test_the_messages_keep_to_the_published_schema(project):
    schema, seen = json.loads(command("serve", "--schema").stdout), set()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}

    def validate(name, value):
        jsonschema.validate(value, schema | {"$ref": f"#/$defs/{name}"})
        seen.add(name)

    with subprocess.Popen([pinfold.find_binary(), "serve", "--session=s"], **pipes) as server:

        def call(method, **params):
            print(json.dumps({"id": 1, "method": method, "params": params}), file=server.stdin, flush=True)
            while "method" in (message := json.loads(server.stdout.readline())):
                validate(f"{message['method']}.params", message["params"])
                if "id" in message:
                    print(json.dumps({"id": message["id"], "result": "once"}), file=server.stdin, flush=True)
            if "error" in message:
                validate("error", message["error"])
                return message["error"]["code"]
            validate(f"{method}.params", params)
            validate(f"{method}.result", message["result"])
            return 0

        assert [call("changes"), call("initialize", protocol=2)] == [-32600, 4]
        read = {"tool": "read_file", "input": {"path": "README.md"}}
        codes = [
            call("initialize", protocol=1, approver=True),
            call("decide", **read),
            call("authorize", **read),
            call(
                "hook",
                client="claude",
                payload={"tool_name": "Read", "tool_input": {"file_path": "README.md"}, "cwd": str(project)},
            ),
            call("run", line="touch asked; echo", stream=True),
            call("input", call=7),
            call("write", path="a", data="YQ=="),
            call("read", path="a"),
            call("delete", path="a"),
            call("grant", name="outside-read", held=True),
            *map(call, ["changes", "diff", "undo", "sessions", "end_session"]),
        ]
        assert set(codes) == {0}
        failures = [call("read", path="~/.ssh/id_ed25519"), call("read", path="b"), call("run", lien=""), call("walk")]
        assert failures == [1, 5, -32602, -32601]
    assert {name for name in schema["$defs"] if "." in name} - seen == {
        "cancel.params",
        "ack.params",
        "shutdown.params",
        "approve.result",
    }


def test_a_call_that_the_server_cannot_read_fails_alone(project):
    nested = {}
    for _ in range(200):
        nested = {"a": nested}
    with pinfold.Engine() as engine:
        for input in [nested, {"a": 10**400}]:
            with pytest.raises(pinfold.PinfoldError, match="cannot be read"):
                engine.check("tool", input)
        assert engine.shell("true").status == 0


def test_closing_does_not_wait_for_a_forked_child(project):
    code = """
import os, pinfold
with pinfold.Engine():
    if os.fork() == 0:
        os.read(0, 1), os._exit(0)"""
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE) as caller:
        assert caller.wait(60) == 0


def test_a_shared_session_ends_with_its_last_engine_and_undo_walks_back(project):
    with pinfold.Engine(session="s") as engine:
        with pinfold.Engine(session="s"):
            engine.shell("echo kept > /tmp/note")
        for text in ["two", "three"]:
            engine.write("README.md", text)
        engine.undo(), engine.undo()
        assert engine.shell("cat /tmp/note README.md").stdout == "kept\none\n"
    assert json.loads(command("session", "list", "--json").stdout) == []
