"""A change of the code's shape changes no seeded result. `support/pins.py` computes them."""

import json

import pytest
from helpers import ROOT
from pins import cases

PINNED = json.loads((ROOT / "tests/support/pins.json").read_text("utf-8"))
CASES = cases()
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def assert_holds(found, pinned, tolerance, where=""):
    """A report may gain figures. Those that it had stay."""
    if isinstance(pinned, dict):
        for key, value in pinned.items():
            assert_holds(found[key], value, tolerance, f"{where}/{key}")
    elif isinstance(pinned, list):
        for place, pair in enumerate(zip(found, pinned, strict=True)):
            assert_holds(*pair, tolerance, f"{where}/{place}")
    elif isinstance(pinned, float):
        assert found == pytest.approx(pinned, rel=tolerance, abs=tolerance), where
    else:
        assert found == pinned, where


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in PINNED if not name.startswith("curves")])
def test_a_seeded_result_is_the_pinned_one(name):
    assert_holds(CASES[name](), PINNED[name], 1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in PINNED if name.startswith("curves")])
def test_the_first_epoch_of_a_run_is_the_pinned_one(name):
    """Another CPU rounds in another way, and after a sample has differed the curves part."""
    found, pinned = CASES[name]()["rows"][0], PINNED[name]["rows"][0]
    assert_holds(found, {key: pinned[key] for key in ("loss", "reward")}, 1e-3)
