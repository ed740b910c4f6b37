"""Rewrites ../fixtures/traced-FAMILY.jsonl, or explains one job."""

import argparse
import importlib
import json
import sys
from pathlib import Path

from measure import measure

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"
FAMILIES = [
    "yolo",
    "text",
    "decoders",
    "fused_experts",
    "separate_experts",
    "vision",
    "tuning",
    "losses",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("family", choices=FAMILIES)
    parser.add_argument(
        "--explain",
        metavar="JOB",
        type=json.loads,
        help="print every allocation and free of this job (a row's `job`); write nothing",
    )
    options = parser.parse_args()
    # By name, so that one family does not need the libraries of the others.
    family = importlib.import_module(options.family)
    row_of = getattr(family, "row_of", measure)
    if options.explain:
        row = row_of(options.explain, family.build(options.explain), explain=True)
        print(json.dumps(row))
        return
    lines = []
    for job in family.jobs():
        lines.append(json.dumps(row_of(job, family.build(job))) + "\n")
        sys.stderr.write(lines[-1])
    name = options.family.replace("_", "-")
    (FIXTURES / f"traced-{name}.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    main()
