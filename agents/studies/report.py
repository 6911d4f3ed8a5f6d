"""Figures, verdicts and the HTML report, from the stored tables alone."""

import base64
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from brica_env.errors import InputError
from brica_env.io.files import write_atomically

from ..reporting.plots import save_figure
from ..reporting.progress import NOTHING_HELD_OUT
from ..reporting.tables import labelled, markdown, write_table
from ..runs.storage import DamagedError, read_json, write_json
from .claims import INCONCLUSIVE, NEGLIGIBLE, NOT_REPLICATED, REPLICATED
from .study import Study
from .table import ABOUT, StudyTable

NO_EVIDENCE = "Quick preset: its figures are not comparable, and no evidence for any claim."
Verdict = dict[str, Any]


def write_report(studies: Sequence[Study], out: Path) -> list[Verdict]:
    """Analyse some studies, and return their verdicts.

    `results.csv`, `claims.json` and `report.html` also cover the folder's other studies, as they
    were last analysed.
    """
    analyses = {study.name: _analyse(study, out / study.name) for study in studies}
    verdicts = _in_order([claim for analysis in analyses.values() for claim in analysis["claims"]])
    for path in sorted(out.glob(f"*/{ABOUT}")):
        if path.parent.name not in analyses:
            analyses |= _stored_analysis(path.parent)
    claims = _in_order([claim for analysis in analyses.values() for claim in analysis["claims"]])
    sections = [_section(out / name) | analysis for name, analysis in analyses.items()]
    tables = [StudyTable(out / name).frame("rows") for name in analyses]
    write_table(out / "results.csv", pd.concat(tables, ignore_index=True))
    write_json(out / "claims.json", claims)
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    page = templates.get_template("report.html").render(
        claims=claims, sections=sections, tally=tally(claims), effect=effect_text, quick=NO_EVIDENCE
    )
    write_atomically(out / "report.html", page)
    return verdicts


def redraw(studies: Sequence[Study], out: Path) -> list[Verdict]:
    """`write_report` for a folder that already holds the studies' tables."""
    for study in studies:
        if not StudyTable(out / study.name).runs:
            raise InputError(f"{out} has no tables of {study.name}; run it first")
    return write_report(studies, out)


def _analyse(study: Study, folder: Path) -> dict[str, Any]:
    """Draw a study's figure, judge its claims, and store what the report shows of it."""
    table = StudyTable(folder)
    table.require_whole()
    results = table.frame("rows")
    about = table.about
    evidence = about["preset"] != "quick"
    figure = study.figure(results)
    context = {"study": study.name, "preset": about["preset"], "evidence": evidence}
    context |= {key: about[key] for key in ("changes", "unfinished")}
    if "held_out" in results and results["held_out"].notna().all():
        figure.supxlabel(NOTHING_HELD_OUT, size="small")
    if not evidence:  # The checks are still shown, but they decide nothing.
        figure.suptitle(NO_EVIDENCE, color="#b3261e", size=10)
        context["verdict"] = INCONCLUSIVE
    save_figure(figure, [folder / "figure.png", folder / "figure.pdf"])
    stated = study.claims(results) if callable(study.claims) else study.claims
    summary = (
        {title: labelled(t) for title, t in study.tables(results).items()} if study.tables else {}
    )
    if summary:
        notice = "" if evidence else f"{NO_EVIDENCE}\n\n"
        write_atomically(folder / "tables.md", notice + markdown(summary))
    for name, text in study.files(results).items() if study.files else ():
        write_atomically(folder / name, text)
    analysis = {
        "title": study.title,
        "claims": [claim.evaluate(results) | context for claim in stated],
        "tables": {
            title: [list(map(str, row)) for row in (cells.columns, *cells.to_numpy())]
            for title, cells in summary.items()
        },
    }
    write_json(folder / "analysis.json", analysis)
    return analysis


def _stored_analysis(folder: Path) -> dict[str, dict[str, Any]]:
    """By the study's name, or nothing if it has not been analysed."""
    if not (folder / "figure.png").exists():
        return {}
    StudyTable(folder).require_whole()
    with suppress(DamagedError):
        return {folder.name: read_json(folder / "analysis.json")}
    claims = []
    with suppress(DamagedError):  # Release 0.1.0 kept the verdicts here alone.
        claims = [c for c in read_json(folder.parent / "claims.json") if c["study"] == folder.name]
    return {folder.name: {"title": folder.name, "claims": claims, "tables": {}}}


def _section(folder: Path) -> dict[str, Any]:
    """A study's settings, its picture, and what the agents of its first seed say."""
    said = StudyTable(folder).frame("utterances", ("trajectory", "greedy", "sampled")).fillna("")
    said = said[said["seed"] == said["seed"].min()]
    speech = {
        run: {
            trajectory: lines[["generation", "greedy", "sampled"]].to_numpy().tolist()
            for trajectory, lines in of_run.groupby("trajectory", sort=False)
        }
        for run, of_run in said.groupby("run", sort=False)
    }
    picture = base64.b64encode((folder / "figure.png").read_bytes()).decode()
    return {"about": read_json(folder / ABOUT), "picture": picture, "speech": speech}


def _in_order(claims: list[Verdict]) -> list[Verdict]:
    """Numbered claims first."""
    return sorted(claims, key=lambda c: (0, c["id"]) if isinstance(c["id"], int) else (1, 0))


def tally(claims: Sequence[Verdict]) -> str:
    """The count of each verdict, in words."""
    counts = Counter(claim["verdict"] for claim in claims)
    shown = [REPLICATED, NOT_REPLICATED, INCONCLUSIVE]
    if counts[NEGLIGIBLE]:
        shown.append(NEGLIGIBLE)
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in shown)


def effect_text(check: Verdict) -> str:
    """An effect with its interval."""
    if check["effect"] is None:
        return "no runs for it"
    if check["interval"] is None:
        return f"{check['effect']:.3g} (one seed)"
    size = max(map(abs, check["interval"]))
    places = 1 if size >= 10 else 3 if size >= 0.01 else 4
    effect, low, high = (f"{value:.{places}f}" for value in (check["effect"], *check["interval"]))
    return f"{effect} [{low}, {high}]"
