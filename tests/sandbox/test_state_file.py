import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest

from armdeploy.core.problems import Refused
from armdeploy.sandbox import Behaviour, Sandbox, Settings
from tests.sandbox.client import HOME, MASK, Client, database, deployment, on_blob, pipeline, secure

SERVE = """
import pathlib, sys, threading
from armdeploy.sandbox import Sandbox
sandbox = Sandbox(state_file=pathlib.Path(sys.argv[1]))
sandbox.add_factory(*sys.argv[2:])
sandbox.on_write = lambda key, properties: threading.Event().wait() if key == "pipelines/held" else None
print(sandbox.url, flush=True)
sys.stdin.read()
"""


@pytest.fixture
def state_file(tmp_path):
    return tmp_path / "state.sqlite"


@contextmanager
def opened(state_file, settings=None):
    with Sandbox(settings, state_file) as sandbox:
        yield Client(sandbox.url), sandbox.add_factory(*HOME)


def everything(client):
    lists = [client.items(name) for name in ("pipelines", "triggers", "linkedservices")]
    return client.get().body, lists, client.deployments("GET").body, client.operations()


def test_state_reads_the_same_after_a_restart(state_file):
    with opened(state_file) as (client, factory):
        client.deploy(deployment(client.resource("pipelines/Load", pipeline())))
        client.create({"triggers/Arrival": on_blob(), "pipelines/Gone": {}, "globalParameters/default": {"a": {}}})
        client.create({"linkedservices/Sql": database(password=secure("hunter2"))})
        client.delete("pipelines/Gone")
        factory.start("Arrival")
        before = everything(client)
    with opened(state_file) as (client, factory):
        assert everything(client) == before
        assert factory.subscription("Arrival") == "Enabled"
        assert "referenced by Arrival" in client.delete("pipelines/Load").message
        client.delete("")
    with opened(state_file) as (client, factory):
        assert factory.contents() == {}


def test_state_survives_a_kill_and_is_not_shared(state_file):
    command = [sys.executable, "-c", SERVE, state_file, *HOME]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        client = Client(server.stdout.readline().strip())
        client.create({"pipelines/Load": pipeline()})
        client.submit(deployment(client.resource("pipelines/Held", {})), "cut")
        with pytest.raises(Refused, match=r"Another sandbox is using .*state\.sqlite"):
            Sandbox(state_file=state_file)
        server.kill()
    with opened(state_file) as (client, factory):
        assert factory.contents() == {"pipelines/load": pipeline()}
        assert client.deployments("GET", "cut").properties["provisioningState"] == "Canceled"


@pytest.mark.parametrize("behaviour", [Behaviour(), Behaviour.opposite()])
def test_no_secret_reaches_the_disk(state_file, behaviour):
    header = "[concat('Bearer ', parameters('key'))]"
    with opened(state_file, Settings(behaviour=behaviour)) as (client, factory):
        client.create({"pipelines/Direct": pipeline(key=secure("hunter2"))})
        body = deployment(
            client.resource("pipelines/Call", pipeline(header=header)),
            client.resource("linkedServices/Sql", database("[concat('Server=db;Password=', parameters('key'))]")),
            client.resource("linkedServices/Open", database("[parameters('open')]")),
            client.resource("linkedServices/Odd", database("[parameters('key')]")),
            parameters={"key": {"type": "secureString"}, "open": {"type": "secureString"}},
            values={"key": {"value": "hunter2"}, "open": {"value": "Server=db"}},
            outputs={"careless": {"type": "string", "value": header}},
        )
        assert client.deploy(body)["status"] == "Succeeded"
        assert client.get("pipelines/Call").properties["header"] == "Bearer hunter2"
    stored = b"".join(path.read_bytes() for path in state_file.parent.iterdir())
    assert b"Server=db" in stored
    assert b"hunter2" not in stored
    with opened(state_file) as (client, factory):
        assert factory.contents()["pipelines/call"]["header"] == MASK
        assert factory.contents()["linkedservices/open"] == database("Server=db")


@pytest.mark.parametrize(
    ("statement", "code"),
    [
        ("PRAGMA user_version = 99", "newer-sandbox-state"),
        ("PRAGMA application_id = 0", "damaged-sandbox-state"),
        ("UPDATE state SET body = '{'", "damaged-sandbox-state"),
        ("UPDATE state SET body = '[1, 2]' WHERE kind = 'factory'", "damaged-sandbox-state"),
        ("UPDATE state SET body = '[]' WHERE kind = 'document'", "damaged-sandbox-state"),
        ("DELETE FROM state WHERE kind = 'factory'", "damaged-sandbox-state"),
        (None, "damaged-sandbox-state"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_by_name(state_file, statement, code):
    with opened(state_file) as (_, factory):
        factory.put("pipelines", "Load", {})
    if statement:
        with closing(sqlite3.connect(state_file, isolation_level=None)) as database:
            database.execute(statement)
    else:
        state_file.write_text("not a database")
    with pytest.raises(Refused, match=r"state\.sqlite") as refusal:
        Sandbox(state_file=state_file)
    [problem] = refusal.value.problems
    assert problem.code == code
    assert "delete the file" in problem.hint.lower()


def test_a_missing_folder_is_refused(tmp_path):
    with pytest.raises(Refused, match="Cannot keep the sandbox's state"):
        Sandbox(state_file=tmp_path / "missing" / "state.sqlite")
