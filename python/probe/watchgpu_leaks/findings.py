"""The facts of one leak, as the watcher gets them. lib/formats/probe.ts reads them."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any, NamedTuple

from .graphs import CAN_SEE_SAVED
from .user_code import Line

LONGEST_NAME, LONGEST_PATH = 200, 400


class Finding(NamedTuple):
    # The same in every rank, and from one report to the next.
    key: str
    kind: str
    memory: str
    holder: str | None
    kept_at: Line | None
    made_at: Line | None
    # Bytes a step.
    rate: float
    # Bytes since it began to grow.
    kept: float
    # Ends of epochs through which it has grown.
    epochs: int
    alike: int = 0
    is_bounded: bool = False
    holds_graph: bool = False
    holds_activations: bool = False
    holds_views: bool = False
    outweighs_graph: bool = False

    def to_json(self, unit: str) -> dict[str, Any]:
        return {
            "key": clip(self.key, LONGEST_NAME),
            "kind": self.kind,
            "memory": self.memory,
            "holder": self.holder and clip(self.holder, LONGEST_NAME),
            "keptAt": line_to_json(self.kept_at),
            "madeAt": line_to_json(self.made_at),
            "growthBytes": max(0, round(self.rate)),
            "per": unit,
            "keptBytes": max(0, round(self.kept)),
            "epochs": self.epochs,
            "alike": self.alike,
            "isBounded": self.is_bounded,
            "holdsGraph": self.holds_graph,
            "holdsActivations": self.holds_activations,
            "holdsViews": self.holds_views,
            "outweighsGraph": self.outweighs_graph,
        }


def with_unseen_tensors(
    named: list[Finding], unexplained: list[Finding]
) -> list[Finding]:
    """Where a graph's tensors cannot be seen, growth that nothing explains is taken for theirs."""
    graph = next((finding for finding in named if finding.holds_graph), None)
    if graph is None or CAN_SEE_SAVED:
        return named + unexplained
    whole = graph._replace(rate=0)
    for rest in unexplained[:1]:
        whole = graph._replace(
            outweighs_graph=False, memory=rest.memory, rate=rest.rate, kept=rest.kept
        )
    return [whole if finding is graph else finding for finding in named]


def merged(findings: Iterable[Finding]) -> list[Finding]:
    """Holders that one line feeds are one leak."""
    by_line: dict[object, Finding] = {}
    for finding in findings:
        key = (finding.memory, finding.kept_at or finding.key)
        first = by_line.setdefault(key, finding)
        if first is not finding:
            alike = first.alike + finding.alike + 1
            by_line[key] = first._replace(
                rate=first.rate + finding.rate,
                kept=first.kept + finding.kept,
                alike=alike,
            )
    return list(by_line.values())


def clip(text: str, longest: int) -> str:
    """The end of a name or a path says most."""
    return text if len(text) <= longest else f"...{text[-longest:]}"


def line_to_json(line: Line | None) -> dict[str, Any] | None:
    if line is None:
        return None
    return {"file": clip(os.path.normpath(line.file), LONGEST_PATH), "line": line.line}
