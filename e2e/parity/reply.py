"""Replies over HTTP, DNS and the command line, and paths into them."""

import hashlib
import io
import json
import re
import tarfile
from dataclasses import dataclass, field
from typing import Any

ABSENT = "<absent>"


class StepError(Exception):
    """There is no reply to compare."""


@dataclass
class Reply:
    status: int | str
    text: str
    body: Any
    headers: dict[str, str] = field(default_factory=dict)  # Names in lower case.
    seconds: float = 0.0


def parse_body(data: bytes) -> Any:
    if data.startswith(b"\x1f\x8b"):
        return parse_snapshot(data)
    text = data.decode(errors="backslashreplace")
    try:
        return json.loads(text)
    except ValueError:
        return text


def parse_snapshot(data: bytes) -> Any:
    try:
        with tarfile.open(fileobj=io.BytesIO(data)) as tar:
            files = {m.name: f.read() for m in tar if (f := tar.extractfile(m))}
        meta = json.loads(files["meta.json"])
        sums = {f"{hashlib.sha256(files[n]).hexdigest()}  {n}" for n in ("meta.json", "state.bin")}
        return {
            "members": list(files),
            "meta": meta,
            "size is right": meta["Size"] == len(files["state.bin"]),
            "sums are right": sums == set(files["SHA256SUMS"].decode().splitlines()),
        }
    except (tarfile.TarError, EOFError, KeyError, TypeError, ValueError) as error:
        return f"not a snapshot archive: {error!r}"


def parse_dig(text: str) -> Reply:
    header = re.search(r"status: (\w+).*\n;; flags:([a-z ]*);", text)
    if not header:
        raise StepError(f"no DNS reply: {text.strip()}")
    body: dict[str, Any] = {"flags": header[2].strip()}
    for section in ("answer", "authority", "additional"):
        found = re.search(rf";; {section.upper()} SECTION:\n((?:.+\n)+)", text)
        records = [" ".join(line.split()) for line in found[1].splitlines()] if found else []
        if section == "additional":  # Consul repeats a node's TXT records for each instance.
            records = list(set(records))
        body[section] = sorted(
            re.sub(r"( SOA \S+ \S+) \d+", r"\1 <serial>", record)
            for record in records
            if '"consul-version=' not in record
        )
    return Reply(header[1], text, body)


def walk(value: Any, path: list[str]) -> Any:
    if not path:
        return value
    key, rest = path[0], path[1:]
    if isinstance(value, dict):
        if key == "*":
            return {name: walk(item, rest) for name, item in value.items()}
        return walk(value[key], rest) if key in value else ABSENT
    if isinstance(value, list):
        if key == "*":
            return [walk(item, rest) for item in value]
        if key.isdigit() and int(key) < len(value):
            return walk(value[int(key)], rest)
    return ABSENT


def extract(reply: Reply, path: str) -> Any:
    if path.startswith("@"):
        value = reply.headers.get(path[1:].lower(), ABSENT)
        return int(value) if value.isdigit() else value
    if path.startswith("~"):
        found = re.search(path[1:], reply.text)
        return found[1] if found else ABSENT
    return walk(reply.body, path.split(".") if path else [])


def relation(reply: Reply, *operands: Any) -> str:
    left, right = (extract(reply, x) if isinstance(x, str) else x for x in operands)
    if not (isinstance(left, int) and isinstance(right, int)):
        return "not numbers"
    return "less" if left < right else "greater" if left > right else "equal"


def satisfies(reply: Reply, until: int | str) -> bool:
    if isinstance(until, int):
        return reply.status == until
    return until[1:] not in reply.text if until.startswith("!") else until in reply.text
