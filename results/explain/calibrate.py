"""Measures how often each claim of `brica explain` is wrong, and writes the tables of README.md.

python results/explain/calibrate.py
"""

import re
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd

HERE = Path(__file__).parent
sys.path.append(str(HERE.parents[1] / "tests/support"))
from known_languages import SHAPES, Case, chain_claims, claims, random_case  # noqa: E402

LANGUAGES, CHAINS, EACH = 600, 60, 10


def share(count: int, total: int) -> str:
    return f"{100 * count / total:.1f}% of {total}" if total else ""


def error_rates() -> pd.DataFrame:
    found = [claims(random_case(seed)) for seed in range(LANGUAGES)]
    skewed = (
        random_case(seed, kind="holistic", speakers=1, utterances=500, zipf=seed % 4 // 3)
        for seed in range(80)
    )
    found += [{key: claims(case)[key] for key in ["length and frequency"]} for case in skewed]
    for seed in range(CHAINS):
        found.append(chain_claims(seed, None, 3 + seed % 4))
        found += [chain_claims(seed, ("structure", "collapse")[seed % 2], 4)] if seed < 20 else []
    rows = [(claim, *verdicts) for own in found for claim, verdicts in own.items()]
    table = pd.DataFrame(rows, columns=["claim", "is_true", "is_said"])
    return pd.DataFrame(
        {
            "Claim": claim,
            "False alarms": share((own.is_said & ~own.is_true).sum(), (~own.is_true).sum()),
            "Misses": share((~own.is_said & own.is_true).sum(), own.is_true.sum()),
        }
        for claim, own in table.groupby("claim", sort=False)
    )


def power() -> pd.DataFrame:
    rows = []
    for shape in SHAPES:
        cases = [
            Case("compositional", shape, ("words", "letters")[n % 2], seed=n) for n in range(EACH)
        ]
        row = {"Values of the attributes": " x ".join(map(str, shape))}
        for title, changes in {
            "Perfect, each meaning once": {},
            "30% noise, 250 utterances": {"noise": 0.3, "utterances": 250},
            "30% noise, 2,500 utterances": {"noise": 0.3, "utterances": 2500},
        }.items():
            found = [claims(replace(case, **changes)) for case in cases]
            counts = [sum(own[key][1] for own in found) for key in ("a grammar", "compositional")]
            row[title] = "{} ({})".format(*counts)
        rows.append(row)
    return pd.DataFrame(rows)


tables = [
    table.to_markdown(index=False, disable_numparse=True) + "\n"
    for table in (error_rates(), power())
]
page = (HERE / "README.md").read_text("utf-8")
(HERE / "README.md").write_text(re.sub(r"(?m)(^\|.*\n)+", lambda _: tables.pop(0), page), "utf-8")
