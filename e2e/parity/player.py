"""Plays a topic against one binary."""

import http.client
import json
import re
import shlex
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .agents import DNS_PORT, HTTP_PORT, cluster, dev_agent, leader_once_replicated
from .compare import differences
from .reply import ABSENT, Reply, StepError, extract, parse_body, parse_dig, satisfies
from .sandbox import HOST, check_targets, interrupted, isolate_thread, spawned
from .topic import Step, Topic
from .view import View, Viewer, relative_to_leader

# Only a failure spends these, so they allow for a starved machine.
AGENT_SECONDS = 150  # One topic, from its agents' start to its last step.
STEP_SECONDS = 20
POLL_SECONDS = 15
GRACE_SECONDS = 5  # Further polling, once a candidate's reply has what `until` asks for.

MEANWHILE_DELAY = 0.3
VARIABLE = re.compile(r"\{\{(\w+)\}\}")


def transcript(binary: str, topic: Topic, peer: list[View] | None = None) -> list[View]:
    """A view for each step: as the peer, or as the candidate if the peer's views are given."""
    isolate_thread()
    with tempfile.TemporaryDirectory(prefix="parity-") as home, check_targets():
        player = Player(binary, topic, Path(home), time.monotonic() + AGENT_SECONDS)
        try:
            for name, text in topic.files.items():
                (player.home / name).write_text(text, encoding="utf-8")
            with (cluster if topic.clustered else dev_agent)(binary, topic.config, player.home):
                return [
                    player.play(step, peer[i] if peer else None)
                    for i, (_, step) in enumerate(topic.steps)
                ]
        except (StepError, OSError) as error:
            return [{"error": str(error)} for _ in topic.steps]


@dataclass
class Player:
    binary: str
    topic: Topic
    home: Path
    deadline: float
    saved: dict[str, Any] = field(default_factory=dict)

    def time_left(self) -> float:
        left = self.deadline - time.monotonic()
        if left <= 0 or interrupted.is_set():
            raise StepError("out of time")
        return min(left, STEP_SECONDS)

    def fill(self, value: Any) -> Any:
        """Replace each {{name}}; one that is a whole string keeps its type."""
        if isinstance(value, dict):
            return {key: self.fill(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.fill(item) for item in value]
        if not isinstance(value, str):
            return value
        try:
            if whole := VARIABLE.fullmatch(value):
                return self.saved[whole[1]]
            return VARIABLE.sub(lambda found: str(self.saved[found[1]]), value)
        except KeyError as name:
            raise StepError(f"no earlier reply gave {name}") from None

    def http(self, step: Step) -> Reply:
        method, path = step["http"].split(" ", 1)
        headers = dict(step.get("headers", {}))
        if "token" in step:
            headers["X-Consul-Token"] = step["token"]
        connection = http.client.HTTPConnection(HOST, HTTP_PORT, timeout=self.time_left())
        try:
            body = step.get("body", "")
            sent = (body if isinstance(body, str) else json.dumps(body)).encode()
            if "upload" in step:
                sent = (self.home / step["upload"]).read_bytes()
            connection.request(method, path.replace(" ", "%20"), sent or None, headers)
            response = connection.getresponse()
            data = response.read()
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise StepError(repr(error)) from None
        finally:
            connection.close()
        if "download" in step:
            (self.home / step["download"]).write_bytes(data)
        received = {name.lower(): value for name, value in response.getheaders()}
        return Reply(response.status, data.decode(errors="replace"), parse_body(data), received)

    def run(self, argv: list[str], step: Step) -> tuple[int, str, str]:
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        timeout = self.time_left()
        with spawned(argv, self.home, str(step.get("token", "")), **pipes) as process:
            try:
                out, err = process.communicate(step.get("stdin", "").encode(), timeout)
            except subprocess.TimeoutExpired:
                raise StepError("the command did not finish") from None
        return process.returncode, out.decode(errors="replace"), err.decode(errors="replace")

    def send(self, step: Step) -> Reply:
        if "http" in step:
            return self.http(step)
        if "dig" in step:
            dig = ["dig", "-r", f"@{HOST}", "-p", str(DNS_PORT), "+tries=1", "+time=9", "+nocookie"]
            return parse_dig(self.run(dig + shlex.split(step["dig"]), step)[1])
        status, out, err = self.run([self.binary, *shlex.split(step["cli"])], step)
        body = parse_body(out.encode())
        if not isinstance(body, (dict, list)):
            body = [re.sub(r" {2,}", "  ", line.rstrip()) for line in out.splitlines()]
        return Reply(status, out + err, body)

    def attempt(self, step: Step) -> Reply:
        # DNS and stale reads may go to any server, which must first have the earlier steps.
        leader = leader_once_replicated() if self.topic.clustered else ""
        start = time.monotonic()
        if "meanwhile" in step:
            with ThreadPoolExecutor(1) as pool:
                blocked = pool.submit(self.send, step)
                time.sleep(MEANWHILE_DELAY)
                self.send(step["meanwhile"])
                reply = blocked.result()
        else:
            reply = self.send(step)
        reply.seconds = time.monotonic() - start
        if step.get("leader"):
            reply.body = relative_to_leader(reply.body, leader)
        for name, path in step.get("save", {}).items():
            if (value := extract(reply, path)) != ABSENT:
                self.saved[name] = value
        return reply

    def play(self, step: Step, expected: View | None) -> View:
        viewer = Viewer(self.saved, self.topic.uuids)
        give_up = time.monotonic() + POLL_SECONDS
        try:
            step = self.fill(step)
            while True:
                reply = self.attempt(step)
                view = viewer.view(step, reply)
                if "until" not in step:
                    return view
                if satisfies(reply, step["until"]):
                    # A step that waits for a status may be a write, which must not be repeated.
                    settled = expected is None or isinstance(step["until"], int)
                    give_up = min(give_up, time.monotonic() + GRACE_SECONDS)
                    if settled or time.monotonic() > give_up:
                        return view
                    if expected is not None and not differences(expected, view):
                        return view
                elif time.monotonic() > give_up:
                    seen = " ".join(reply.text.split())[:300]
                    raise StepError(f"never saw {step['until']!r}; last {reply.status} {seen}")
                time.sleep(0.05)
        except StepError as error:
            return {"error": str(error)}
