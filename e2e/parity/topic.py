"""Topic files, whose format e2e/README.md describes."""

import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Step = dict[str, Any]

ACTIONS = {"http", "dig", "cli"}
OPTIONS = {
    "body", "upload", "download", "headers", "token", "stdin", "save", "until", "meanwhile",
    "pick", "omit", "mentions", "sort", "count", "fails", "show", "order", "slow", "leader",
}  # fmt: skip
UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
BUILT_IN_UUIDS = {f"00000000-0000-0000-0000-00000000000{n}" for n in (1, 2)}


@dataclass
class Topic:
    name: str
    clustered: bool
    config: dict[str, Any]
    files: dict[str, str]
    steps: list[tuple[int, Step]]  # With their line numbers.
    uuids: set[str]  # Those the topic spells out, which are compared as they are.


def load(path: Path, clustered: bool) -> Topic:
    source = path.read_text(encoding="utf-8")
    topic = Topic(path.stem, clustered, {}, {}, [], BUILT_IN_UUIDS | set(UUID.findall(source)))
    for number, line in enumerate(source.splitlines(), 1):
        if not line.strip() or line.startswith("#"):
            continue
        try:
            entry = json.loads(line)
        except ValueError as error:
            sys.exit(f"parity: {path}:{number}: {error}")
        in_cluster = entry.pop("cluster", {})
        if not in_cluster.keys() <= OPTIONS:
            sys.exit(f"parity: {path}:{number}: want only known options in cluster")
        if clustered:
            entry |= in_cluster
        if not topic.steps and entry.keys() <= {"config", "files"}:
            topic.config, topic.files = entry.get("config", {}), entry.get("files", {})
        elif len(entry.keys() & ACTIONS) == 1 and entry.keys() <= ACTIONS | OPTIONS:
            topic.steps.append((number, entry))
        else:
            sys.exit(f"parity: {path}:{number}: want one of http, dig, cli, and known options")
    return topic


def action(step: Step) -> str:
    (kind,) = step.keys() & ACTIONS
    return f"{kind} {step[kind]}"
