"""Figures, verdicts and the HTML report, from the stored tables alone."""

import base64
from collections import Counter
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from string import Template
from typing import Any

import pandas as pd

from brica_env.atomic import write_atomically
from brica_env.errors import InputError

from ..plots import save_figure
from ..storage import check_version, read_json, write_json
from ..tables import Tables, markdown, read_table, write_table
from .claims import INCONCLUSIVE, NOT_REPLICATED, REPLICATED
from .study import Study

FORMAT_VERSION = 1
NO_EVIDENCE = "Quick preset on reduced data: no evidence for or against any claim."
Verdict = dict[str, Any]


def write_report(studies: Sequence[Study], out: Path) -> list[Verdict]:
    """Draw each study's figure, and write `results.csv`, `claims.json` and `report.html`."""
    claims: list[Verdict] = []
    sections, tables, warnings = [], [], set()
    for study in studies:
        folder = out / study.name
        about = read_json(folder / "study.json")
        check_version(about, FORMAT_VERSION, folder / "study.json")
        results = read_table(folder / "results.csv")
        evidence = about["preset"] != "quick"
        figure = study.figure(results)
        if not evidence:
            figure.suptitle(NO_EVIDENCE, color="#b3261e", size=10)
            warnings.add(NO_EVIDENCE)
        if about["unfinished"]:
            warnings.add(f"{study.name}: {len(about['unfinished'])} of its runs did not finish.")
        save_figure(figure, [folder / "figure.png", folder / "figure.pdf"])
        context = {"study": study.name, "preset": about["preset"], "evidence": evidence}
        context |= {key: about[key] for key in ("changes", "unfinished")}
        if not evidence:  # The checks are still shown, but they decide nothing.
            context["verdict"] = INCONCLUSIVE
        stated = study.claims(results) if callable(study.claims) else study.claims
        verdicts = [claim.evaluate(results) | context for claim in stated]
        claims += verdicts
        tables.append(results)
        summary = study.tables(results) if study.tables else {}
        if summary:
            notice = "" if evidence else f"{NO_EVIDENCE}\n\n"
            write_atomically(folder / "tables.md", notice + markdown(summary))
        sections.append(_section(study, folder, about, verdicts, summary))
    claims.sort(key=lambda claim: (0, claim["id"]) if isinstance(claim["id"], int) else (1, 0))
    write_table(out / "results.csv", pd.concat(tables, ignore_index=True))
    write_json(out / "claims.json", claims)
    rows = [
        [
            escape(str(c["id"])),
            f'<a href="#{c["study"]}">{escape(c["claim"])}</a>',
            _badge(c["verdict"]),
        ]
        for c in claims
    ]
    page = Template((Path(__file__).parent / "report.html").read_text("utf-8")).substitute(
        warnings="".join(f'<p class="warning">{escape(text)}</p>' for text in sorted(warnings)),
        overview=f"<p>{tally(claims)}.</p>" + _table(["", "Claim", "Verdict"], rows)
        if claims
        else "",
        sections="\n".join(sections),
    )
    write_atomically(out / "report.html", page)
    return claims


def redraw(studies: Sequence[Study], out: Path) -> list[Verdict]:
    """`write_report` for a folder that already holds the studies' tables."""
    for study in studies:
        if not (out / study.name / "study.json").is_file():
            raise InputError(f"{out} has no tables of {study.name}; run it first, without --redraw")
    return write_report(studies, out)


def tally(claims: Sequence[Verdict]) -> str:
    """The count of each verdict, in words."""
    counts = Counter(claim["verdict"] for claim in claims)
    return ", ".join(f"{counts[v]} {v}" for v in (REPLICATED, NOT_REPLICATED, INCONCLUSIVE))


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


def _badge(verdict: str | None) -> str:
    return f'<span class="badge {verdict.replace(" ", "-")}">{verdict}</span>' if verdict else ""


def _table(header: Iterable[str], rows: Iterable[Iterable[str]], kind: str = "") -> str:
    head = "".join(f"<th>{cell}</th>" for cell in header)
    body = "".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>\n" for row in rows)
    return f'<table class="{kind}"><tr>{head}</tr>\n{body}</table>'


def _section(
    study: Study, folder: Path, about: dict[str, Any], verdicts: list[Verdict], summary: Tables
) -> str:
    picture = base64.b64encode((folder / "figure.png").read_bytes()).decode()
    changes = f", with {about['changes']}" if about["changes"] else ""
    parts = [
        f'<h2 id="{study.name}">{escape(study.title)}</h2>',
        f'<p class="about">{about["runs"]} runs, preset {escape(about["preset"] + changes)}.</p>',
        f'<img alt="{escape(study.title)}" src="data:image/png;base64,{picture}">',
    ]
    for title, table in summary.items():
        texts = table.map(lambda cell: escape(str(cell)))
        parts += [f"<h3>{escape(title)}</h3>", _table(map(escape, table.columns), texts.to_numpy())]
    for claim in verdicts:
        rows = [
            [
                escape(check["statistic"]),
                escape(check["predicted"] or "for context"),
                effect_text(check),
                str(len(check["values"])),
                _badge(check["verdict"]),
            ]
            for check in claim["checks"]
        ]
        title = escape(f"{claim['id']}. {claim['claim']}")
        parts.append(f"<h3>{title} {_badge(claim['verdict'])}</h3>")
        parts.append(
            _table(["Statistic", "Predicted", "Effect [interval]", "n", ""], rows, "checks")
        )
    said = read_table(folder / "utterances.csv").fillna("")
    firsts = said[said["seed"] == said["seed"].min()]
    for number, (run, of_run) in enumerate(firsts.groupby("run", sort=False)):
        parts.append("" if number else "<h3>What the agents say</h3>")
        shown = " open" if not number and of_run["generation"].max() else ""
        parts.append(f"<details{shown}><summary>{escape(str(run))}</summary>")
        for trajectory, lines in of_run.groupby("trajectory", sort=False):
            cells = lines[["generation", "greedy", "sampled"]].map(lambda cell: escape(str(cell)))
            parts.append(f"<p><code>{escape(str(trajectory))}</code></p>")
            parts.append(_table(["Generation", "Greedy", "Sampled"], cells.to_numpy(), "speech"))
        parts.append("</details>")
    return "\n".join(parts)
