"""Play the topics against real Consul and a candidate, and compare the replies.

Needs Linux, dig, and root or unprivileged user namespaces.
"""

import argparse
import json
import os
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .compare import differences
from .player import transcript
from .sandbox import interrupted, isolate_process
from .topic import Topic, action, load
from .view import View

TOPICS = Path(__file__).parent / "topics"

PARALLEL_TOPICS = 3
PEER_ATTEMPTS = 5
DIFFERENCES_SHOWN = 20


def main() -> int:
    paths = {path.stem: path for path in sorted(TOPICS.glob("*.jsonl"))}
    parser = argparse.ArgumentParser(prog="parity", description=__doc__)
    parser.add_argument("--peer", required=True, type=executable, metavar="CONSUL_BINARY")
    parser.add_argument("-v", "--verbose", action="store_true", help="print the peer's replies")
    parser.add_argument("--cluster", action="store_true", help="play through a client of 3 servers")
    parser.add_argument("candidate", type=executable, metavar="CANDIDATE_BINARY")
    parser.add_argument("names", nargs="*", default=[], metavar="TOPIC", help="only these topics")
    args = parser.parse_args()

    if unknown := [name for name in args.names if name not in paths]:
        parser.error(f"no topic {', '.join(unknown)}; there are {', '.join(paths)}")
    names = args.names or sorted(paths)
    topics = [load(paths[name], args.cluster) for name in names]
    total = sum(len(topic.steps) for topic in topics)
    if not total:
        parser.error(f"no steps in {TOPICS}")
    if not shutil.which("dig"):
        parser.error("dig is not installed")
    try:
        isolate_process()
    except OSError as error:
        sys.exit(f"parity: cannot create a network namespace: {error}")
    for signum in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(signum, lambda *_: interrupted.set())

    with ThreadPoolExecutor(PARALLEL_TOPICS) as pool:
        results = list(pool.map(lambda topic: run(topic, args), topics))
    for _, report in results:
        for line in report:
            print(line)
    for topic, (matches, _) in zip(topics, results, strict=True):
        print(f"  {topic.name}: {matches}/{len(topic.steps)}")
    matched = sum(matches for matches, _ in results)
    print(f"parity: {matched}/{total} steps match")
    return 0 if matched == total else 1


def run(topic: Topic, args: argparse.Namespace) -> tuple[int, list[str]]:
    """The number of steps that match, and the lines to print."""
    peer = peer_transcript(args.peer, topic)
    candidate = transcript(args.candidate, topic, peer)
    matches, report = 0, []
    last_error: list[str] = []
    for (number, step), want, got in zip(topic.steps, peer, candidate, strict=True):
        title = f"{topic.name}.jsonl:{number}: {action(step)}"
        found = differences(want, got)
        if args.verbose:
            report += [title, f"  => {json.dumps(want, ensure_ascii=False)}"]
        if not found:
            matches += 1
        elif found != last_error:  # A dead agent is reported once, not for every step.
            report += [f"FAIL {title}", *(f"  {line}" for line in found[:DIFFERENCES_SHOWN])]
            if len(found) > DIFFERENCES_SHOWN:
                report.append(f"  ... and {len(found) - DIFFERENCES_SHOWN} more")
        last_error = found if "error" in want or "error" in got else []
    return matches, report


def peer_transcript(binary: str, topic: Topic) -> list[View]:
    """Consul sometimes misses an alias check's first update. Only the peer gets another try."""
    for _ in range(PEER_ATTEMPTS):
        views = transcript(binary, topic)
        if interrupted.is_set() or not any("error" in view for view in views):
            break
    return views


def executable(name: str) -> str:
    path = shutil.which(name)
    if path is None:
        raise argparse.ArgumentTypeError(f"{name} is not an executable")
    return os.path.abspath(path)


if __name__ == "__main__":
    sys.exit(main())
