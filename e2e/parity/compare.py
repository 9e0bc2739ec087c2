"""Says where the candidate's view of a reply differs from the peer's."""

import json
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from .reply import ABSENT
from .view import View

# Fields that the peer leaves out when empty: a value in one is a difference, not an addition.
OMITTED_IF_EMPTY = {
    "Session", "Policies", "Roles", "ServiceIdentities", "ExpirationTime", "Kind", "Upstreams",
    "TaggedAddresses", "ServiceTaggedAddresses",
}  # fmt: skip
USER_MAPS = {"Meta", "NodeMeta", "ServiceMeta", "Header"}
LONGEST_VALUE = 300


def differences(peer: View, candidate: View) -> list[str]:
    if "error" in peer:
        return [f"the peer failed: {peer['error']}"]
    if "error" in candidate:
        return [f"the candidate failed: {candidate['error']}"]
    return list(compare(peer, candidate, "", closed=False))


def compare(want: Any, got: Any, path: str, closed: bool) -> Iterator[str]:
    """`closed` marks the user's own data, to which a newer Consul would add nothing."""
    if isinstance(want, dict) and isinstance(got, dict):
        added = [k for k in got if k not in want and (closed or not is_addition(k, got[k]))]
        for key in [*want, *added]:
            inner = closed or key.rpartition(".")[2] in USER_MAPS
            yield from compare(want.get(key, ABSENT), got.get(key, ABSENT), f"{path}.{key}", inner)
    elif isinstance(want, list) and isinstance(got, list):
        for index, (wanted, given) in enumerate(zip_longest(want, got, fillvalue=ABSENT)):
            yield from compare(wanted, given, f"{path}.{index}", closed)
    elif type(want) is not type(got) or want != got:  # Python holds that True == 1.
        yield f"{path[1:]}: the peer gave {render(want)}, the candidate {render(got)}"


def is_addition(key: str, value: Any) -> bool:
    """Whether a newer Consul might have added this field."""
    return key[:1].isupper() and not (key in OMITTED_IF_EMPTY and value)


def render(value: Any) -> str:
    text = "nothing" if value == ABSENT else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= LONGEST_VALUE else f"{text[:LONGEST_VALUE]}..."
