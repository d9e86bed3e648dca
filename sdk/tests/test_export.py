"""`pinfold log export`, decoded with OpenTelemetry's own package."""

import os
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pinfold
import pytest
from conftest import add_to_policy, command, eventually
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = ExportLogsServiceRequest.FromString(self.rfile.read(int(self.headers["Content-Length"])))
        is_up = self.server.is_up and self.path == "/v1/logs"
        if is_up:
            self.server.records += request.resource_logs[0].scope_logs[0].log_records
            self.server.last = self.headers, attributes(request.resource_logs[0].resource)
        self.send_response(200 if is_up else 503)
        self.end_headers()


def attributes(message):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in message.attributes}


@pytest.fixture
def collector():
    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.is_up, server.records = True, []
    server.export = ["log", "export", f"--endpoint=http://127.0.0.1:{server.server_port}"]
    server.numbers = lambda: [attributes(record)["pinfold.seq"] for record in server.records]
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.shutdown()


def decide(count):
    with pinfold.Engine() as engine:
        for _ in range(count):
            engine.authorize("read_file", {"path": "README.md"})


def test_records_arrive_with_their_fields(project, collector):
    command("shell", "-c", "cat ~/.ssh/id_ed25519")
    variables = {"OTEL_EXPORTER_OTLP_HEADERS": "authorization=Bearer%20dummy", "OTEL_RESOURCE_ATTRIBUTES": "team=a"}
    assert command(*collector.export, env=os.environ | variables).stdout == "Records sent: 1.\n"
    (record,), (headers, resource) = collector.records, collector.last
    assert (record.body.string_value, record.severity_text) == ("cat ~/.ssh/id_ed25519", "WARN")
    assert record.event_name == "pinfold.decision" and record.time_unix_nano > 1e18
    assert attributes(record)["pinfold.verdict"] == "deny"
    assert (headers["authorization"], resource["team"], resource["service.name"]) == ("Bearer dummy", "a", "pinfold")


def test_retention_waits_for_a_collector_that_is_down(project, collector):
    add_to_policy("[ledger]\nmax_size = '16KiB'")
    collector.is_up = False
    decide(1)
    assert command(*collector.export).returncode == 1
    decide(59)
    collector.is_up = True
    assert [command(*collector.export).returncode for _ in range(2)] == [0, 0]
    assert collector.numbers() == list(range(1, 61))
    decide(10)
    assert len(command("log").stdout.splitlines()) < 40 and command("log", "--verify").returncode == 0

    decide(200)
    told = command(*collector.export)
    assert told.returncode == 1 and "NOT SENT" in told.stderr and collector.numbers()[-1] == 270


def test_following_outlasts_the_collector_and_a_removed_ledger(project, collector):
    collector.is_up = False
    decide(2)
    with subprocess.Popen([pinfold.find_binary(), *collector.export, "--follow"], stderr=subprocess.PIPE) as follower:
        try:
            assert b"503" in follower.stderr.readline()
            assert "another export" in command(*collector.export).stderr
            collector.is_up = True
            eventually(lambda: collector.numbers() == [1, 2])
            shutil.rmtree(project.parent / ".local/state/pinfold/ledger")
            decide(3)
            eventually(lambda: collector.numbers() == [1, 2, 1, 2, 3])
        finally:
            follower.kill()


def test_only_the_users_own_file_deletes_records_and_a_first_export_tells_of_a_loss(project, collector):
    collector.is_up = False
    decide(20)
    assert command(*collector.export).returncode == 1
    small = "[ledger]\nmax_size = '1KiB'"
    (project / "small.toml").write_text(f"version = 1\n{small}")
    for _ in range(2):
        command("shell", "--policy=small.toml", "-c", "true")
    assert len(command("log").stdout.splitlines()) == 22
    add_to_policy(small)
    decide(2)
    collector.is_up = True
    told = command(*collector.export)
    assert told.returncode == 1 and "NOT SENT" in told.stderr
    assert [command(*collector.export, "--forget").returncode for _ in range(2)] == [0, 2]
