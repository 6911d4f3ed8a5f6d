"""What many tests share."""

from pathlib import Path

from brica_agents import Config
from brica_agents.reporting.tables import parse_table

ROOT = Path(__file__).parents[2]
TINY = Config(language="free-markers", max_segments=2, hidden=8, lr=0.01, epochs=3, generations=1)
QUIET = {"progress": False, "plot": False}


def contents(folder):
    """Every stored byte, but for the picture and the lock."""
    files = (p for p in folder.rglob("*") if p.is_file() and p.name not in ("curves.png", ".lock"))
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


class StopError(Exception):
    pass


def damage(path, how):
    if how == "missing":
        path.unlink()
    else:
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def read_table(path):
    return parse_table(path.read_text("utf-8"))
