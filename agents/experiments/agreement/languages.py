"""One table for the authors' four languages: pretrained models beside the published figures."""

import re
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

import pandas as pd

from brica_env.errors import InputError
from brica_env.io.atomic import write_atomically

from ...pretrained.loading import plain_name, version_of
from ...pretrained.scoring import PretrainedScorer
from ...reporting.plots import legend_below, panels, percent, save_figure
from ...reporting.tables import Tables, markdown, write_table
from ...runs.storage import locked
from .items import PEOPLE_COLUMN
from .report import WITH_PEOPLE, points
from .scoring import PEOPLE, TYPES, accuracies, correlations, judge, read_any

MODELS = ("google-bert/bert-base-multilingual-cased", "FacebookAI/xlm-roberta-base")
TALK = {
    "Italian": ("95 / 87", "64 / 53", "55 / 54"),
    "English": ("82 / 76", "63 / 43", "66 / 42"),
    "Hebrew": ("95 / 82", "72 / 61", "68 / 63"),
    "Russian": ("97 / 90", "73 / 57", "60 / 54"),
}
"""The LSTM, the 5-gram and frequency, as Marco Baroni's talk on the work gives them."""
_FILES = ("best_model_mturk.tab", "best_model.tab", "generated.tab", "generated.text")
_KEYS = ["prefix", "correct", "wrong"]


def find_files(folder: Path) -> dict[str, Path]:
    """Each language's fullest file, from a folder of its name. English may lie at the top."""
    folders = {path.name.title(): path for path in folder.iterdir() if path.is_dir()}
    found = {}
    for language in TALK:
        home = folders.get(language, folder if language == "English" else None)
        files = [home / f"{name}{gz}" for name in _FILES for gz in ("", ".gz")] if home else []
        if file := next((file for file in files if file.is_file()), None):
            found[language] = file
    if not found:
        raise InputError(f"{folder} has no items of {', '.join(TALK)}; give the authors' folder")
    return found


def write_tables(folder: Path, out: Path, models: Sequence[str], device: str = "cpu") -> Tables:
    """Score every language with every model. Scores that `out` already has are used again."""
    files = find_files(folder)
    with locked(out):
        parts = {language: _from_file(file) for language, file in files.items()}
        for model, label in _labels(list(map(plain_name, models))).items():
            for language, file in files.items():
                saved = out / "scores" / f"{language}_{_file_name(model)}.json"
                parts[language].append(_from_model(file, model, device, saved).assign(scorer=label))
        judged = {language: pd.concat(tables) for language, tables in parts.items()}
        scores = pd.concat(
            {language: accuracies(rows) for language, rows in judged.items()}, names=["language"]
        )
        scores = scores.reset_index("language")
        write_table(out / "accuracy.csv", scores)
        tables = {"Accuracy in per cent, original / nonce": _main_table(scores)}
        for language, rows in judged.items():
            if len(with_people := correlations(rows)):
                tables[f"{WITH_PEOPLE}, {language}"] = with_people.round(2).rename(
                    columns=str.title
                )
                _plot_attractors(scores[scores["language"] == language], out / "attractors.png")
        write_atomically(out / "tables.md", markdown(tables))
    return tables


def _labels(models: Sequence[str]) -> dict[str, str]:
    """The last part of each model's name or, if two would share that, all of it."""
    short = {model: PureWindowsPath(model).name for model in models}
    return short if len(set(short.values())) == len(short) else {model: model for model in models}


def _file_name(model: str) -> str:
    """Legal on any system. A folder's scores are kept by what it holds."""
    version = version_of(model)
    if version is None:
        return re.sub(r"[^\w.-]", "_", model)
    return re.sub(r"[^\w.-]", "_", PureWindowsPath(model).name)[:100] + f"_{version}"


def _from_file(file: Path) -> list[pd.DataFrame]:
    """The published LSTM, frequency and people, where the file has them."""
    columns = read_any(file)[0].lines[0].cells
    lstm = next((name for name in columns if name.lower().startswith("hidden")), "")
    wanted = {PEOPLE: PEOPLE_COLUMN, "published LSTM": lstm, "frequency": "freq"}
    present = {name: column for name, column in wanted.items() if column in columns}
    return [judge(file, present)] if present else []


def _from_model(file: Path, model: str, device: str, saved: Path) -> pd.DataFrame:
    items = [[" ".join(item.prefix), *item.forms] for item in read_any(file)]
    if saved.exists():
        stored = pd.read_json(saved, dtype=False, convert_dates=False, precise_float=True)
        if stored[_KEYS].to_numpy().tolist() == items:
            return stored
    judged = judge(file, {model: PretrainedScorer(model, device)}, progress=True)
    saved.parent.mkdir(exist_ok=True)
    write_atomically(saved, judged.to_json(orient="records", double_precision=15))
    return judged


def _main_table(scores: pd.DataFrame) -> pd.DataFrame:
    overall = scores[scores["by"] == "all"]
    columns: dict[str, dict[str, str]] = {}
    for language, rows in overall.groupby("language", sort=False):
        counts = rows.groupby("type")["items"].max()
        cells = {"items": " / ".join(f"{counts.get(kind, 0):,}" for kind in TYPES)}
        for scorer, own in rows.groupby("scorer", sort=False):
            shares = own.set_index("type")["accuracy"].astype(float).reindex(TYPES)
            cells[str(scorer)] = " / ".join(f"{100 * share:.1f}" for share in shares)
            if unscored := (own["items"] - own["scored"]).sum():
                cells[str(scorer)] += f" ({unscored} not scored)"
        names = "LSTM, in the talk", "5-gram, in the talk", "frequency, in the talk"
        columns[str(language)] = cells | dict(zip(names, TALK[str(language)], strict=True))
    return pd.DataFrame(columns).fillna("").reset_index(names="Scorer")


def _plot_attractors(scores: pd.DataFrame, path: Path) -> None:
    rows = scores[scores["by"] == "attractors"]
    drawn, axes = panels(1, len(TYPES), width=5, sharey=True)
    for ax, kind in zip(axes, TYPES, strict=True):
        points(
            ax,
            rows[rows["type"] == kind],
            sorted(set(rows["group"])),
            list(rows["scorer"].unique()),
        )
        ax.set(title=f"{kind} items", xlabel="attractors (items)")
        percent(ax, "accuracy")
    legend_below(drawn, 3)
    save_figure(drawn, [path])
