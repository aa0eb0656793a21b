"""Reports as JUnit, JSON and HTML. One of ours may be written again without --force."""

import argparse
import json
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from pcsimp_ros.cli import results
from pcsimp_ros.cli.console import printable
from pcsimp_ros.cli.outputs import check_output
from pcsimp_ros.cli.results import Outcome
from pcsimp_ros.errors import SettingError
from pcsimp_ros.evaluation import page
from pcsimp_ros.io.atomic import staged

KINDS = ("junit", "json", "html")
_OUR_MARK = re.compile(rb'(<testsuite [^>]*name=|"generator": |"generator" content=)"pcsimp')
_MARK_WITHIN = 1024
"""Each of our reports has the mark within so many bytes of its start."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds the flags for the reports that every command on recordings can write."""
    parser.add_argument("--junit", type=Path, metavar="FILE", help="Write the result as JUnit XML.")
    parser.add_argument("--json", type=Path, metavar="FILE", help="Write the figures as JSON.")


def check_paths(options: argparse.Namespace, others: Collection[Path]) -> None:
    """Refuses a report that would replace an input, an output or a file that is no report."""
    paths = [path for kind in KINDS if (path := getattr(options, kind, None))]
    resolved = [path.resolve() for path in [*paths, *others]]
    for path in paths:
        check_output(path, others, force=options.force or _is_report(path))
        if resolved.count(path.resolve()) > 1:
            raise SettingError(f"{path} is named twice; give each report a name of its own")


def _is_report(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(_MARK_WITHIN)
    return not start or bool(_OUR_MARK.search(start))


def save(path: Path, text: str) -> None:
    """Writes a report whose path has been checked."""
    with staged(path, replace=True) as draft:
        draft.write_text(text, encoding="utf-8")


def as_json(values: dict[str, Any]) -> str:
    """Returns the text of a JSON report."""
    return json.dumps({"generator": "pcsimp", **values}, indent=2) + "\n"


def write(options: argparse.Namespace, outcomes: Sequence[Outcome]) -> None:
    """Writes each report that was asked for."""
    title = f"pcsimp {options.command}"
    for kind, render in zip(KINDS, (_junit, _json, _html), strict=True):
        if path := getattr(options, kind, None):
            save(path, render(title, outcomes))


def _junit(title: str, outcomes: Sequence[Outcome]) -> str:
    suite = ElementTree.Element("testsuite", name=title)
    for outcome in outcomes:
        checks = outcome.result.checks or {title: None}
        for name, failure in checks.items():
            case = ElementTree.SubElement(
                suite,
                "testcase",
                classname=printable(outcome.name),
                name=printable(name),
                time=f"{outcome.seconds / len(checks):.3f}",
            )
            if problem := outcome.error or failure:
                tag = "error" if outcome.error else "failure"
                ElementTree.SubElement(case, tag, message=printable(problem))
            if outcome.transcript.said:
                ElementTree.SubElement(case, "system-err").text = "\n".join(outcome.transcript.said)
    suite.set("tests", str(len(suite)))
    suite.set("failures", str(len(suite.findall("testcase/failure"))))
    suite.set("errors", str(len(suite.findall("testcase/error"))))
    return ElementTree.tostring(suite, "utf-8", xml_declaration=True).decode() + "\n"  # type: ignore[no-any-return]


def _json(title: str, outcomes: Sequence[Outcome]) -> str:
    entries = [
        {
            "name": outcome.name,
            "status": outcome.status.value.lower(),
            "seconds": outcome.seconds,
            **{name.replace(" ", "_"): count for name, count in outcome.result.figures.items()},
            "problems": outcome.problems,
            "lines": outcome.transcript.shown,
            "notes": outcome.transcript.said,
        }
        for outcome in outcomes
    ]
    return as_json({"command": title, "recordings": entries})


def _html(title: str, outcomes: Sequence[Outcome]) -> str:
    parts = [page.paragraph(results.summary(outcomes)), page.table(results.table(outcomes))]
    for outcome in outcomes:
        if outcome.problems:
            parts.append(page.heading(printable(outcome.name)))
            parts += [page.paragraph(printable(problem)) for problem in outcome.problems]
            parts += [page.picture(name, png) for name, png in outcome.result.pictures.items()]
    return page.document(title, parts)
