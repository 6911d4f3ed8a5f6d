import json
import os
import re
import shutil
import signal
from dataclasses import replace
from subprocess import CalledProcessError

import pandas as pd
import pytest
from helpers import ROOT, read_table
from scipy import stats

from brica_agents import Config, Run, resolve, train
from brica_agents.config import PAPER_STUDIES, STUDIES
from brica_agents.networks import GRU
from brica_agents.reporting.tables import write_table
from brica_agents.runs.storage import locked
from brica_agents.studies import (
    Check,
    Claim,
    Plan,
    Sweeper,
    SweepError,
    find_study,
    run_studies,
    speed,
)
from brica_agents.studies.cost import likely_epochs
from brica_agents.studies.report import effect_text
from brica_agents.studies.sweep import Job
from brica_env import InputError

SIZE = find_study(ROOT / "examples/size_study.py")
QUICK = Plan("quick")


def given(*values):
    return lambda results: pd.Series(values, dtype=float)


@pytest.mark.parametrize(
    ("values", "bounds", "verdict"),
    [
        ((1, 1.1, 1.2), {"above": 0}, "replicated"),
        ((-1, -1.1, -1.2), {"above": 0}, "not replicated"),
        ((0.1, 1, 2), {"above": 0}, "inconclusive"),
        ((0, 0, 0), {"below": 0}, "not replicated"),
        ((5,), {"above": 0}, "inconclusive"),
        ((), {"above": 0}, "inconclusive"),
        ((2, 10, 3), {"below": 11, "every": True}, "replicated"),
        ((2, 11, 3), {"below": 11, "every": True}, "not replicated"),
        ((1, 2), {}, None),
        ((-0.01, 0, 0.01), {"above": 0, "negligible": 0.03}, "negligible"),
        ((-0.01, 0, 0.01), {"above": 0, "negligible": 0.02}, "inconclusive"),
        ((0.01, 0.011, 0.012), {"above": 0, "negligible": 0.03}, "replicated"),
    ],
)
def test_a_checks_verdict(values, bounds, verdict):
    assert Check("x", given(*values), **bounds).evaluate(None)["verdict"] == verdict


def test_an_inconclusive_check_says_how_many_seeds_would_decide_it():
    # The mean is one standard deviation: t(6) / sqrt(7) is the first to be under 1.
    assert Check("x", given(0, 1, 2), above=0).evaluate(None)["seeds_needed"] == 7


def test_a_claim_takes_its_worst_check_and_the_t_interval():
    holds, unsure, fails = (
        Check(n, given(*v), above=0)
        for n, v in zip("abc", ((4, 5, 6), (0, 1, 5), (-4, -5, -6)), strict=True)
    )
    context = Check("d", given(-9, -9))
    claims = [(context, holds), (holds, unsure), (unsure, fails, holds)]
    results = [Claim(1, "", checks).evaluate(None) for checks in claims]
    assert [r["verdict"] for r in results] == ["replicated", "inconclusive", "not replicated"]
    assert results[0]["interval"] == pytest.approx(
        stats.ttest_1samp([4, 5, 6], 0).confidence_interval()
    )


def test_speed_pools_draws_and_carries_a_stopped_run_forward():
    curves = {"noniconic1": [0.2, 1.0], "noniconic2": [0.0, 0.2, 0.4, 0.6], "forward": [1.0]}
    rows = [
        {"run": name, "language": name, "seed": 0, "generation": 0, "epoch": epoch, "y": y}
        for name, curve in curves.items()
        for epoch, y in enumerate(curve, 1)
    ]
    assert speed("y", "noniconic")(pd.DataFrame(rows)).to_dict() == pytest.approx(
        {0: (0.8 + 0.3) / 2}
    )


@pytest.mark.slow
def test_the_presets_keep_their_promises():
    def configs(name, preset):
        return [trial.config for trial in find_study(name).planned(Plan(preset))]

    for name in PAPER_STUDIES:
        standard = pd.DataFrame(map(vars, configs(name, "standard"))).astype({"language": str})
        assert standard["max_segments"].isna().all()
        assert standard.groupby("language")["seed"].nunique().min() >= 3
        whole = [t for t in find_study(name).planned(Plan("paper")) if "curve" not in t.labels]
        assert {(len(t.grid), t.config.seed) for t in whole} == {(4, seed) for seed in range(5)}
    lineages = {
        (c.seed, c.child_seed, c.generations, resolve(c).epochs)
        for c in configs("order-drift", "paper")
    }
    assert lineages == {(a, b, 10, 500) for a in range(5) for b in range(5)}
    assert max(config.generations for config in configs("order-drift", "standard")) == 10


@pytest.mark.parametrize(
    ("settings", "epochs"),
    [
        ({"patience": 0, "epochs": 40, "communication_epochs": 3}, (43, 43)),
        ({"patience": 0, "examples": 1000, "epoch_size": 100}, (10, 10)),
        ({"patience": 5, "batch_size": 1, "epoch_size": 20_000}, (3, 3)),
        ({"batch_size": 1, "epoch_size": 20_000, "arch_options": {"attention": "none"}}, (13, 13)),
    ],
)
def test_progress_expects_the_epochs_of_the_budget_and_not_the_cap(settings, epochs):
    assert likely_epochs(resolve(Config(language="forward", max_segments=2, **settings))) == epochs


def test_dry_run_lists_the_runs_with_overrides_and_writes_nothing(brica, tmp_path):
    flags = ["--languages", "forward", "free", "--seeds", 7, "--arch", "transformer", "--dry-run"]
    *runs, total = brica("study", "word-order", *flags, "--out", "r")[0].splitlines()
    names = [f"word-order/runs/{name}_attention-as-given_seed-7" for name in ("forward", "free")]
    assert [line.split()[0] for line in runs] == names
    assert runs[0].split()[1] < runs[1].split()[1]
    assert re.fullmatch(r"2 runs: roughly [\d.]+ core-hours, .*", total)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.usefixtures("trained")
def test_only_picks_runs_by_name_and_the_table_lists_the_rest_as_unfinished(brica, tmp_path):
    study = ["study", "distance", "--preset", "quick", "--epochs", 1, "--jobs", 1, "--out", "r"]
    brica(*study, "--only", "local_*-1", "long-distance_seed-0")
    ran = {path.name for path in (tmp_path / "r/distance/runs").iterdir()}
    assert ran == {"local_seed-1", "long-distance_seed-0"}
    unfinished = json.loads((tmp_path / "r/distance/study.json").read_text())["unfinished"]
    assert "local_seed-0" in unfinished
    assert not ran & set(unfinished)
    listed = brica(*study, "--only", "local_*", "--share", "2/2", "--dry-run")[0].splitlines()
    assert [line.split()[0] for line in listed] == ["distance/runs/local_seed-1", "1"]
    with pytest.raises(InputError, match="no run matches 'locl'; they have names such as local_"):
        run_studies([find_study("distance")], tmp_path / "s", sweeper=Sweeper(only=["locl"]))


@pytest.mark.slow
@pytest.mark.usefixtures("trained")
def test_reproduce_writes_everything(brica, tmp_path):
    flags = "--preset quick --epochs 2 --generations 1 --seeds 0 --out r"
    assert "no evidence" in brica("reproduce", *flags.split())[0]
    claims = json.loads((tmp_path / "r/claims.json").read_text())
    assert [(claim["id"], claim["evidence"]) for claim in claims] == [
        (n + 1, False) for n in range(13)
    ]
    assert all(claim["effect"] is not None for claim in claims[:7])
    page = (tmp_path / "r/report.html").read_text()
    assert page.count('src="data:image/png') == 5
    assert "http" not in re.sub(r'src="[^"]*"', "", page)
    assert set(pd.read_csv(tmp_path / "r/results.csv")["study"]) == set(PAPER_STUDIES)
    assert all(
        (tmp_path / "r" / s / "figure.pdf").read_bytes()[:4] == b"%PDF" for s in PAPER_STUDIES
    )


@pytest.mark.slow
@pytest.mark.usefixtures("trained")
def test_the_architectures_study_takes_a_users_network(brica, tmp_path):
    assert "architectures" in STUDIES
    flags = ["--preset", "quick", "--epochs", 1, "--seeds", 0, "--jobs", 1, "--out", "r"]
    out, _ = brica(
        "study", "architectures", "--arch", f"{ROOT}/examples/conv_agent.py:Conv", *flags
    )
    assert "The Conv learns backward faster" in out
    assert "no runs" not in out
    results = read_table(tmp_path / "r/results.csv")
    assert (len(results), set(results["arch"]), set(results["network"])) == (4, {"Conv"}, {"Conv"})


@pytest.mark.slow
def test_a_network_defined_in_a_study_file_reaches_the_workers(brica, tmp_path):
    source = (
        (ROOT / "examples/size_study.py").read_text().replace("epochs=10", "epochs=1, arch=Conv")
    )
    (tmp_path / "mine.py").write_text((ROOT / "examples/conv_agent.py").read_text() + source)
    brica("study", "mine.py", "--preset", "quick", "--seeds", 0, "--jobs", 1, "--out", "r")
    assert (
        Run("r/size/runs/noniconic1_size-8_seed-0").settings["arch"] == f"{tmp_path}/mine.py:Conv"
    )


def test_a_drift_study_refuses_a_corpus_without_phrases():
    table = {"pairs": {"all": [["A", "a"], ["B", "b"], ["C", "c"]]}}
    with pytest.raises(InputError, match="no phrases"):
        find_study("fixed-drift").planned(Plan(languages=[table]))


@pytest.mark.slow
def test_results_do_not_depend_on_workers_breaks_or_the_cluster(tmp_path):
    first = SIZE.planned(QUICK)[0]
    (verdict,) = run_studies([SIZE], tmp_path / "one", QUICK, Sweeper(1, progress=False))
    assert verdict["effect"] > 0.1

    def stop(row):
        if row["epoch"] == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(first.config, tmp_path / "two/size/runs" / first.name, on_epoch=stop, progress=False)
    run_studies([SIZE], tmp_path / "two", QUICK, Sweeper(2, progress=False))
    run_studies([SIZE], tmp_path / "array", QUICK, Sweeper(cluster="local", progress=False))
    for name in ("results.csv", "claims.json", "report.html"):
        assert len({(tmp_path / out / name).read_bytes() for out in ("one", "two", "array")}) == 1

    stamps = {path: path.stat().st_mtime_ns for path in (tmp_path / "one/size/runs").rglob("*")}
    run_studies([SIZE], tmp_path / "one", QUICK)
    assert stamps == {path: path.stat().st_mtime_ns for path in stamps}
    with pytest.raises(InputError, match="started with lr"):
        run_studies([SIZE], tmp_path / "one", Plan("quick", settings={"lr": 0.1}))
    with locked(tmp_path / "one"), pytest.raises(InputError, match="another process"):
        run_studies([SIZE], tmp_path / "one", QUICK)


@pytest.mark.slow
def test_a_pre_empted_job_is_requeued_and_resumes(tmp_path):
    log, warned = tmp_path / "run/metrics.jsonl", tmp_path / "warned"

    class PreEmpted(GRU):
        def encode(self, source):
            if log.exists() and log.read_text().count("\n") == 2 and not warned.exists():
                warned.touch()
                os.kill(os.getpid(), signal.SIGUSR2)  # What Slurm sends before it takes the node.
            return super().encode(source)

    config = Config(language="forward", max_segments=2, epochs=4, arch=PreEmpted)
    job = Job(config, tmp_path / "run")
    assert Sweeper(cluster="local", progress=False).run([job], tmp_path / "logs") == {}
    assert "Requeued job" in next((tmp_path / "logs").glob("*_log.out")).read_text()
    assert Run(job.path).metrics() == train(config, tmp_path / "whole", progress=False).metrics()


def test_a_job_that_slurm_has_already_requeued_leaves_no_result(tmp_path, monkeypatch):
    def refused(*args, **options):
        raise CalledProcessError(1, ["scontrol", "requeue", "1_0"])

    monkeypatch.setattr("brica_agents.studies.sweep.train", refused)
    with pytest.raises(SystemExit):
        Job(Config(language="forward"), tmp_path / "run")()


@pytest.mark.slow
def test_failed_runs_are_reported_and_the_rest_go_on(tmp_path):
    home = os.getpid()

    class Fragile(GRU):
        def __init__(self, vocab_size, hidden):
            super().__init__(vocab_size, hidden)
            if hidden == 8 and os.getpid() != home:
                os._exit(1)

    def trials(plan):
        dying, sound = SIZE.trials(plan)
        wild = replace(sound, config=replace(sound.config, lr=1e38, seed=1))
        return [dying, wild, sound]

    plan = Plan("quick", seeds=[0], settings={"arch": Fragile, "epochs": 2})
    with pytest.raises(SweepError, match="2 of the runs failed") as failure:
        run_studies([replace(SIZE, trials=trials)], tmp_path, plan, Sweeper(1, progress=False))
    assert "worker died" in str(failure.value)
    assert "diverged" in str(failure.value)
    assert set(read_table(tmp_path / "results.csv")["run"]) == {"noniconic1_size-32_seed-0"}
    assert "2 of its runs did not finish" in (tmp_path / "report.html").read_text()


@pytest.mark.slow
@pytest.mark.usefixtures("trained")
def test_a_grid_is_chosen_on_validation(tmp_path):
    def trials(plan):
        grid = [{"hidden": 1}, {"hidden": 24}, {"hidden": 2}]
        return plan.trials(["forward"], 2, {"size": 0}, grid, max_segments=3, epochs=6, lr=0.01)

    run_studies([replace(SIZE, trials=trials)], tmp_path, QUICK, Sweeper(1, progress=False))
    assert read_table(tmp_path / "size/search.csv")["chosen"].tolist() == [False, True, False]
    assert set(read_table(tmp_path / "results.csv")["hidden"]) == {24}


def published_claims():
    paths = (ROOT / "results/replication").glob("*/analysis.json")
    claims = [claim for path in paths for claim in json.loads(path.read_text())["claims"]]
    return sorted(claims, key=lambda claim: claim["id"])


@pytest.mark.slow
def test_the_published_verdicts_follow_from_the_published_tables(brica, tmp_path):
    derived = shutil.ignore_patterns("analysis.json", "claims.json")
    shutil.copytree(ROOT / "results/replication", "r", ignore=derived)
    out, _ = brica("reproduce", "--redraw", "--out", "r")
    redrawn = json.loads((tmp_path / "r/claims.json").read_text())
    page = (ROOT / "results/replication/README.md").read_text("utf-8").replace("\u2212", "-")
    assert [len(claim["checks"]) for claim in redrawn] == [8, 2, 2, 7, 2, 3, 3, 7, 3, 8, 3, 4, 4]
    for old, new in zip(published_claims(), redrawn, strict=True):
        assert (old["verdict"], old["effect"]) == (new["verdict"], pytest.approx(new["effect"]))
        assert new["unfinished"] == []
        assert re.search(rf"^\| {new['id']} \|.*\| \*\*{new['verdict']}\*\* \|", page, re.M)
        checks = [check for check in new["checks"] if check["predicted"] or check["values"]]
        assert [text for text in map(effect_text, checks) if text not in page] == []
    others = dict.fromkeys((2, 11), "not replicated") | {8: "negligible", 10: "inconclusive"}
    assert {c["id"]: c["verdict"] for c in redrawn if c["verdict"] != "replicated"} == others
    assert out.splitlines()[-2] == "9 replicated, 2 not replicated, 1 inconclusive, 1 negligible."


def test_the_readme_counts_the_verdicts_at_the_papers_protocol():
    verdicts = [claim["verdict"] for claim in published_claims()]
    summary = (
        f"{verdicts.count('replicated')} of its {len(verdicts)} claims replicate, "
        f"{verdicts.count('inconclusive')} needs more seeds, "
        f"{verdicts.count('negligible')} rests on a negligible difference, and "
        f"{verdicts.count('not replicated')} fail"
    )
    assert summary in (ROOT / "README.md").read_text("utf-8")


def test_a_sweep_does_not_write_over_other_tables(brica, tmp_path):
    shutil.copytree(ROOT / "results/findings/emergence", tmp_path / "emergence")
    error = brica("study", "emergence", "--out", "emergence", status=2)[1]
    assert f"one study's own folder; give {tmp_path} as --out" in error
    (tmp_path / "emergence/study.json").unlink()
    error = brica("study", "emergence", "--out", "emergence", status=2)[1]
    assert "results.csv is not of a study" in error


def test_words_stay_text_in_a_spreadsheet(tmp_path):
    table = pd.DataFrame({"greedy": ["=1+1", "'a", "-", "NA", "1"], "x": [-1.5, 0, 1, 2, 3]})
    write_table(tmp_path / "a.csv", table)
    assert (tmp_path / "a.csv").read_text().splitlines()[1] == "'=1+1,-1.5"
    assert read_table(tmp_path / "a.csv").to_dict() == table.to_dict()


PAPERS = {
    "anti-efficient": "anti_efficient",
    "colours": "colour_naming",
    "task-and-talk": "task_and_talk",
}


@pytest.mark.slow
@pytest.mark.parametrize(
    "folder",
    [
        *(f"findings/{name}" for name in ("architectures", "effort", "emergence", "sight")),
        *(f"meanings/{name}" for name in ("attributes", "perturbations")),
        *(f"papers/{name}" for name in ("trade-off", *PAPERS)),
        "language-models/in-context",
    ],
)
def test_the_published_findings_follow_from_the_published_tables(folder, brica, tmp_path):
    stored = ROOT / "results" / folder
    shutil.copytree(stored, tmp_path / stored.name)
    study = ROOT / f"examples/{PAPERS[stored.name]}.py" if stored.name in PAPERS else stored.name
    brica("study", study, "--redraw", "--out", tmp_path)
    page = (stored.parent / "README.md").read_text("utf-8").replace("\u2212", "-")
    claims = json.loads((tmp_path / "claims.json").read_text())
    assert len(claims) >= 2
    assert [claim["id"] for claim in claims if effect_text(claim) not in page] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "example"),
    [
        ("iterated", "neural_iterated_learning"),
        ("resets", "listener_resets"),
        ("lazimpa", "lazy_and_impatient"),
    ],
)
def test_the_published_recipes_follow_from_the_published_tables(name, example, brica, tmp_path):
    shutil.copytree(ROOT / "results/recipes" / name, tmp_path / name)
    brica("study", ROOT / f"examples/{example}.py", "--redraw", "--out", tmp_path)
    page = (ROOT / "results/recipes/README.md").read_text("utf-8").replace("\u2212", "-")
    (claim,) = json.loads((tmp_path / "claims.json").read_text())
    assert claim["unfinished"] == []
    assert f"{claim['verdict']}** | {effect_text(claim)}" in page


@pytest.mark.slow
@pytest.mark.parametrize(("folder", "figures"), [("scan", 4), ("paper/scan", 3), ("daxy", 3)])
def test_the_published_probes_follow_from_the_published_tables(folder, figures, brica, tmp_path):
    stored = ROOT / "results/probes" / folder
    name = stored.name
    shutil.copytree(stored, tmp_path / name)
    (tmp_path / name / "tables.md").unlink()
    brica("study", name, "--redraw", "--out", tmp_path)
    tables = (tmp_path / name / "tables.md").read_text("utf-8")
    assert tables == (stored / "tables.md").read_text("utf-8")
    page = (ROOT / "results/probes/README.md").read_text("utf-8")
    headlines = re.findall(r"[\d.]+ \([\d.]+ to [\d.]+\)", tables)[:figures]
    assert [figure in page for figure in headlines] == [True] * figures
