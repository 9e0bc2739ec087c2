"""Reduces a reply to what is compared: the parts that a step names, less what varies by run."""

import json
import re
from dataclasses import dataclass
from typing import Any

from .reply import ABSENT, Reply, extract, relation
from .topic import UUID, Step

View = dict[str, Any]

HEADERS = ["X-Consul-Index", "X-Consul-KnownLeader", "X-Consul-LastContact", "Allow", "Location"]

# Fields whose value differs from run to run: only whether they are set is compared.
VOLATILE = {
    "CreateIndex", "ModifyIndex", "Index", "LTime", "Hash", "ContentHash", "SerialNumber",
    "X-Consul-Index", "X-Consul-LastContact", "X-Consul-ContentHash",
}  # fmt: skip
# Fields that only some versions have, and that the rule for added fields does not cover.
VERSIONED = {"consul-version", "consul-virtual", "DefaultAddr", "DefaultPort", "Legacy"}
MASKS = [
    (re.compile(r"(?s)-----BEGIN ([A-Z ]+)-----.*?-----END \1-----\n?"), r"<\1>"),
    (re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d)"), "<time>"),
    (re.compile(r"\b(?:[0-9a-f]{2}:){15,}[0-9a-f]{2}\b"), "<fingerprint>"),
    (re.compile(r"\b((?:Create|Modify)Index:?) +[1-9]\d*"), r"\1 <set>"),
]


def relative_to_leader(body: Any, leader: str) -> Any:
    """Any server may lead, so what is compared is whether a reply names the one that does."""
    if isinstance(body, list):
        return [relative_to_leader(item, leader) for item in body]
    if not isinstance(body, dict):
        return "<the leader>" if body == leader else body
    if {"Address", "Leader"} <= body.keys():
        is_right = body["Leader"] is (body["Address"] == leader)
        return body | {"Leader": "<right>" if is_right else "<wrong>"}
    return {key: relative_to_leader(item, leader) for key, item in body.items()}


@dataclass
class Viewer:
    saved: dict[str, Any]
    uuids: set[str]

    def mask(self, text: str) -> str:
        """Hide what differs between runs; a saved identifier shows as its name."""
        for name, value in self.saved.items():
            if isinstance(value, str) and len(value) >= 36 and value not in self.uuids:
                text = text.replace(value, f"<{name}>")
        for pattern, replacement in MASKS:
            text = pattern.sub(replacement, text)
        return UUID.sub(lambda found: found[0] if found[0] in self.uuids else "<uuid>", text)

    def normalise(self, value: Any, omit: set[str], name: str = "") -> Any:
        if isinstance(value, dict):
            if "consul" in (value.get("Service"), value.get("ServiceName")):
                omit = omit | {"Meta", "ServiceMeta"}  # Version and protocol numbers.
            return {
                self.mask(key): self.normalise(item, omit, key.rpartition(".")[2])
                for key, item in value.items()
                if key not in omit
            }
        if isinstance(value, list):
            return [self.normalise(item, omit, name) for item in value]
        if name in VOLATILE and value and value is not True and value != ABSENT:
            return "<number>" if isinstance(value, int) else "<string>"
        return self.mask(value) if isinstance(value, str) else value

    def view(self, step: Step, reply: Reply) -> View:
        failed = "http" in step and int(reply.status) >= 400
        view: View = {"status": "failure" if failed and step.get("fails") else reply.status}
        if "http" in step and not step.get("fails"):
            usual = HEADERS if not failed or reply.status in (404, 405) else []
            names = [n for n in usual + step.get("show", []) if n.lower() in reply.headers]
            view["headers"] = {name: reply.headers[name.lower()] for name in names}
            if not failed and reply.headers.get("content-type", "").startswith("application/json"):
                view["headers"]["Content-Type"] = "application/json"
        omit = VERSIONED | set(step.get("omit", []))
        if "sort" in step and isinstance(items := extract(reply, step["sort"]), list):
            items.sort(key=lambda item: json.dumps(item, sort_keys=True))
        if "mentions" in step:
            view["mentions"] = {text: text in reply.text for text in step["mentions"]}
        elif "pick" in step:
            view["body"] = {path: extract(reply, path) for path in step["pick"]}
        elif step.get("count"):
            view["body"] = {k: len(v) if isinstance(v, list) else v for k, v in reply.body.items()}
        elif not failed or isinstance(reply.body, (dict, list)):
            view["body"] = reply.body
        if "order" in step:
            view["order"] = [relation(reply, *pair) for pair in step["order"]]
        if "slow" in step:
            view["slow"] = reply.seconds >= step["slow"]
        normalised: View = self.normalise(view, omit)
        return normalised
