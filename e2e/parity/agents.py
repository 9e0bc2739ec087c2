"""The agents that a topic is played against: one alone, or a client of three servers."""

import contextlib
import http.client
import json
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .reply import ABSENT, StepError, parse_body, walk
from .sandbox import HOST, interrupted, spawned

Config = dict[str, Any]

NODE = "n1"
SERVERS = {"s1": "127.0.0.101", "s2": "127.0.0.102", "s3": "127.0.0.103"}
HTTP_PORT, DNS_PORT = 8500, 8600

# The parts of a topic's configuration that servers need too. The rest is the client's own.
DATACENTER_KEYS = {"acl", "connect", "primary_datacenter"}
# Lets the tester read a server's own Raft figures when ACLs are on.
SERVER_TOKEN = "parity"
# Only a failure spends it, so it allows for a starved machine.
WAIT_SECONDS = 60


@contextlib.contextmanager
def dev_agent(binary: str, config: Config, home: Path) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        agents = Agents(binary, home, stack)
        agents.start(NODE, HOST, config, "-dev")
        agents.wait_for("a leader", lambda: knows_leader(HOST))
        if "acl" not in config:
            agents.wait_for("its node in the catalog", lambda: is_synced(NODE, HOST, "consul"))
        yield


@contextlib.contextmanager
def cluster(binary: str, config: Config, home: Path) -> Iterator[None]:
    common = {"retry_join": list(SERVERS.values()), "retry_interval": "200ms"}
    server = {key: value for key, value in config.items() if key in DATACENTER_KEYS}
    server |= {"server": True, "bootstrap_expect": len(SERVERS), "ports": {"serf_wan": -1}}
    if "acl" in server:
        tokens = server["acl"].get("tokens", {}) | {"agent_master": SERVER_TOKEN}
        server["acl"] = server["acl"] | {"tokens": tokens}
    # Elects in a few seconds, yet a busy machine seldom costs the leader its place mid-topic.
    server |= {"performance": {"raft_multiplier": 3}}
    with contextlib.ExitStack() as stack:
        agents = Agents(binary, home, stack)
        for name, address in SERVERS.items():
            agents.start(name, address, common | server, f"-data-dir={name}.data")
        agents.wait_for("a leader", lambda: all(map(knows_leader, SERVERS.values())))
        agents.start(NODE, HOST, common | config, f"-data-dir={NODE}.data")
        agents.wait_for("the client to join", lambda: knows_leader(HOST))
        if "acl" not in config:
            agents.wait_for("every node in the catalog", is_cluster_synced)
        else:
            agents.wait_for("ACLs to be ready", are_acls_ready)
        yield


@dataclass
class Agents:
    binary: str
    home: Path
    stack: contextlib.ExitStack

    def __post_init__(self) -> None:
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self.give_up = time.monotonic() + WAIT_SECONDS

    def start(self, name: str, address: str, config: Config, mode: str) -> None:
        text = json.dumps(config | {"disable_update_check": True})
        (self.home / f"{name}.json").write_text(text, encoding="utf-8")
        argv = [self.binary, "agent", mode, "-node", name, "-bind", address, "-client", address]
        argv += ["-config-file", f"{name}.json"]
        log = self.stack.enter_context((self.home / f"{name}.log").open("wb"))
        process = spawned(argv, self.home, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self.processes[name] = self.stack.enter_context(process)

    def wait_for(self, what: str, condition: Callable[[], bool]) -> None:
        while not condition():
            for name, process in self.processes.items():
                if process.poll() is not None:
                    raise self.failure(name, f"{name} did not start (exit {process.poll()})")
            if time.monotonic() > self.give_up or interrupted.is_set():
                raise self.failure(list(self.processes)[-1], f"waited in vain for {what}")
            time.sleep(0.1)

    def failure(self, name: str, cause: str) -> StepError:
        tail = (self.home / f"{name}.log").read_text(errors="replace").splitlines()[-5:]
        return StepError("\n    ".join([cause, *tail]))


def get(address: str, path: str, token: str = "") -> Any:
    """The reply's body, or None without one."""
    with contextlib.closing(http.client.HTTPConnection(address, HTTP_PORT, 10)) as connection:
        try:
            connection.request("GET", path, headers={"X-Consul-Token": token})
            return parse_body(connection.getresponse().read())
        except (OSError, http.client.HTTPException):
            return None


def knows_leader(address: str) -> bool:
    return str(get(address, "/v1/status/leader")).endswith(":8300")


def is_synced(name: str, address: str, *services: str) -> bool:
    """The agent has copied its node, services and checks to the catalog."""
    node = get(address, f"/v1/catalog/node/{name}")
    checks = walk(get(address, f"/v1/health/node/{name}"), ["*", "CheckID"])
    try:
        return (
            "lan" in node["Node"]["TaggedAddresses"]
            and {*services, *get(address, "/v1/agent/services")} <= set(node["Services"])
            and {"serfHealth", *get(address, "/v1/agent/checks")} <= set(checks)
        )
    except (KeyError, TypeError):
        return False


def are_acls_ready() -> bool:
    """Each agent of Consul 1.7 starts in a legacy mode, which it leaves in its own time."""
    replies = [get(address, "/v1/acl/policies") for address in (HOST, *SERVERS.values())]
    return all(reply is not None and "legacy mode" not in str(reply) for reply in replies)


def leader_once_replicated() -> str:
    """Waits until every server has applied what is committed now. Returns the leader's address."""
    give_up = time.monotonic() + WAIT_SECONDS
    committed = None
    while time.monotonic() < give_up and not interrupted.is_set():
        raft = {
            address: walk(get(address, "/v1/agent/self", SERVER_TOKEN), ["Stats", "raft"])
            for address in SERVERS.values()
        }
        leaders = [address for address in raft if walk(raft[address], ["state"]) == "Leader"]
        if len(leaders) == 1 and ABSENT not in raft.values():
            committed = committed or int(raft[leaders[0]]["commit_index"])
            if all(int(server["applied_index"]) >= committed for server in raft.values()):
                return f"{leaders[0]}:8300"
        time.sleep(0.02)
    raise StepError("the servers did not catch up with a leader")


def is_cluster_synced() -> bool:
    raft = get(HOST, "/v1/operator/raft/configuration")
    return (
        is_synced(NODE, HOST)
        and all(is_synced(name, address, "consul") for name, address in SERVERS.items())
        and walk(raft, ["Servers", "*", "Voter"]) == [True] * len(SERVERS)
    )
