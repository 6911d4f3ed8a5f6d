"""What was found, in a few plain sentences. Each rests on a test or a count that it states.

`results/explain/` has how often each claim is wrong.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

from ...metrics.association import LEVEL, NOISE
from .chains import MEASURES
from .language import Figures

FOLLOWS = 0.1
"""The share of the words' variation that a candidate meaning has to predict."""
RELIABLE = 0.8
"""An entry that is right this often is quoted, and glosses a picture."""
FIXED_ORDER = 0.9
LISTED = 12
QUOTED = 3
VERDICTS = {
    "compositional": "is compositional",
    "partial": "is partly regular",
    "names": "has names for its meanings",
    "none": "has no grammar",
    "too small": "is too small to judge",
}


def percent(share: float) -> str:
    """Rounded, but never to 0% or 100%."""
    text = f"{share:.0%}"
    if 1e-9 < share < 1 - 1e-9:
        return {"0%": "under 1%", "100%": "over 99%"}.get(text, text)
    return text


def p_text(p: float) -> str:
    """A permutation test cannot tell smaller values apart."""
    return "p < 0.01" if p < 0.01 else f"p = {p:#.2g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)


def listed(names: Sequence[str], last: str = "and") -> str:
    names = [*names[:LISTED], f"{len(names) - LISTED:,} more"] if len(names) > LISTED else names
    return f" {last} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def meaning_text(meaning: Figures) -> str:
    return listed([f"{name} is {value}" for name, value in meaning.items()])


def summary(figures: Figures) -> list[str]:
    """The findings, and then the counts."""
    of_a_language = _grammar, _order, _structure, _efficiency, _listener, _population, _transfer
    parts = [_following, *of_a_language * ("grammar" in figures)]
    if figures.get("population", {}).get("groups"):  # All the rest is about several languages.
        parts.sort(key=lambda part: part is not _population)
    paragraphs = [*_experiment(figures), *_chains(figures)]
    paragraphs += [*(" ".join(part(figures)) for part in (*parts, _size))]
    return list(filter(None, paragraphs))


def _size(figures: Figures) -> Iterator[str]:
    unit = figures["unit"]
    yield (
        f"There are {counted(figures['utterances'], 'utterance')} for"
        f" {counted(figures['meanings'], 'meaning')}, and {figures['distinct_utterances']:,} of the"
        f" utterances are different. They use {counted(figures['vocabulary'], unit)}, and are"
        f" {figures['length']:.1f} {unit}s long on average."
    )


def _following(figures: Figures) -> Iterator[str]:
    if len(candidates := figures.get("candidates", [])) > 1:
        first, *rest = candidates
        others = [f"“{own['name']}” {percent(own['predicts_words'])}" for own in rest]
        if first["predicts_words"] < FOLLOWS:
            most = percent(max(own["predicts_words"] for own in candidates))
            yield f"No candidate meaning predicts more than {most} of the variation in the words."
        else:
            yield (
                f"Of the candidate meanings, the words follow “{first['name']}”, which predicts"
                f" {percent(first['predicts_words'])} of their variation, against {listed(others)}."
            )
            if first["predicts_words"] < max(own["predicts_words"] for own in rest):
                yield "Among close candidates, the one with the fewest values is preferred."
        yield f"This page takes “{figures['about']}” for the meaning."
    if figures.get("about") == "components" and "gallery" in figures:
        yield "A meaning here is no item, but a bin of the items' first principal components."


def _grammar(figures: Figures) -> Iterator[str]:
    reading = figures["reading"]
    told = [own for own in reading["attributes"] if own["is_told"]]
    if not told:
        yield from _no_grammar(figures)
    else:
        if reading["attributes"][1:] and figures["grammar"] == "compositional":
            ranges = ", with forms for ranges" * figures["has_ranges"]
            yield f"The language is compositional{ranges}."
        evidence = p_text(max(own["p"] for own in told))
        yield (
            f"What is said goes with {listed([own['name'] for own in told])}, beyond chance"
            f" ({'each ' * (len(told) > 1)}{evidence.replace('=', '≤' if told[1:] else '=')})."
        )
        if others := [own["name"] for own in reading["attributes"] if own not in told and own["p"]]:
            yield f"The test does not show that for {listed(others, 'or')}."
        yield from _dictionary(figures, [own["name"] for own in told])
    if figures["too_varied"] and figures["grammar"] != "compositional":
        counts = [f"{name} has {count:,}" for name, count in figures["too_varied"].items()]
        yield (
            f"Values that hardly repeat can show no grammar, and {listed(counts)} values. Give such"
            " an attribute an order, or put its values into a few classes."
        )


def quoted(figures: Figures) -> list[Figures]:
    """The most informative entries that are mostly right and mostly used, of several attributes."""
    entries = [e for e in figures["dictionary"] if min(e["precision"], e["recall"]) >= RELIABLE]
    firsts = [*{tuple(entry["meaning"]): entry for entry in entries[::-1]}.values()][::-1]
    return [*firsts, *(entry for entry in entries[: 2 * QUOTED] if entry not in firsts)][:QUOTED]


def _use(entry: Figures) -> str:
    where = f" in {entry['place']}" * (entry["place"] != "anywhere")
    return f"“{entry['form']}”{where} means that {meaning_text(entry['meaning'])}"


def _dictionary(figures: Figures, told: list[str]) -> Iterator[str]:
    reading, held_out = figures["reading"], figures["held_out"]
    if not (forms := len({entry["form"] for entry in figures["dictionary"]})):
        yield "No single form is reliable enough for a dictionary."
        return
    if entries := quoted(figures):
        yield f"For example, {'; '.join(map(_use, entries))}."
    tried = fmean(held_out["attributes"][name] for name in told)
    yield (
        f"A dictionary of {counted(forms, 'form')} reads"
        f" {'these attributes' if told[1:] else told[0]} right {percent(reading['read'])} of the"
        f" time, and {percent(tried)} on {held_out['by']}s that it was not made from. Guessing gets"
        f" {percent(reading['guessed'])}."
    )
    if figures["has_ranges"]:
        yield "A range counts as right if it holds the value."
    if reading["usually_read"] > reading["read"] + 0.05:
        share = percent(reading["usually_read"])
        yield f"The majority of a meaning's utterances is read right {share} of the time."


def _no_grammar(figures: Figures) -> Iterator[str]:
    what = "grammar" if len(figures["reading"]["attributes"]) > 1 else "dictionary"
    noisy = f"one with {NOISE:.0%} of noise or of exceptions"
    if figures["grammar"] == "none":
        yield f"No {what} was found, though even {noisy} would have been."
    else:
        yield f"The data is too small to tell whether there is a {what}."
        if figures["would_find"]["perfect"]:
            yield f"A perfect one would have been found, but {noisy} could have been missed."
    is_repeated = figures["utterances"] >= 2 * figures["meanings"] > 2
    unique, usual = 1 - figures["shared_names"], figures["consistency"]
    if is_repeated and min(unique, usual) > 0.5:
        yield (
            f"Of the meanings, {percent(unique)} have a usual utterance that no other has. A"
            f" meaning gets its usual one {percent(usual)} of the time."
        )


def _order(figures: Figures) -> Iterator[str]:
    if sequence := figures["sequence"]:
        names = sequence["attributes"]
        order = ", ".join(names[:LISTED] + ["…"] * (len(names) > LISTED))
        share = f"{percent(sequence['share'])} of the utterances"
        share += " that are read in parts" * (sequence["of"] < 1)
        if sequence["share"] >= FIXED_ORDER:
            yield f"In {share}, the forms come in this order: {order}."
        else:
            yield f"The order of the forms varies: the likeliest is {order}, in {share}."
    if uses := [f"“{word}” marks {listed(names)}" for word, names in markers(figures).items()]:
        yield f"A marker shows where an attribute is told: {'; '.join(uses[:LISTED])}."


def markers(figures: Figures) -> dict[str, list[str]]:
    """The attributes of each marker that tells more of them than any fixed place does."""
    marked: dict[str, list[str]] = defaultdict(list)
    told = {name for entry in figures["dictionary"] for name in entry["meaning"]}
    for own in figures["order"]["attributes"]:
        if own["name"] in told and (own["marker_share"] or 0) > own["share"] + 0.05:
            marked[own["marker"]].append(own["name"])
    return marked


def _structure(figures: Figures) -> Iterator[str]:
    topsim = figures["structure"]["topsim"]
    if topsim["value"] is not None:
        yield (
            f"Topographic similarity is {topsim['value']:z.2f}, against {topsim['shuffled']:z.2f}"
            f" when shuffled (Mantel {p_text(topsim['p'])})."
        )
        if topsim["p"] <= LEVEL:
            yield (
                f"So the distances between meanings explain {percent(topsim['value'] ** 2)} of the"
                " variance in the ranks of those between utterances."
            )
    by_features = figures.get("gallery", {}).get("topsim")
    if by_features is not None and figures["about"] != "features":
        yield f"By the items' own features, topographic similarity is {by_features:z.2f}."


def _efficiency(figures: Figures) -> Iterator[str]:
    if own := figures["efficiency"]:
        sample = f"On a sample of {own['meanings']} meanings, its"
        yield (
            f"{sample if own['meanings'] < figures['meanings'] else 'Its'} complexity is"
            f" {own['complexity']:.2f} bits, and its informativeness"
            f" {own['informativeness']:.2f}. That is {own['gap']:.2f} bits below the frontier of"
            f" the information bottleneck, against {own['shuffled']['gap']:.2f} when shuffled."
        )
    if (own := figures["abbreviation"]) and own["p"] <= LEVEL:
        yield (
            f"More frequent utterances are {'shorter' if own['r'] < 0 else 'longer'} (Spearman's"
            f" r = {own['r']:.2f}, {p_text(own['p'])})."
        )


def _listener(figures: Figures) -> Iterator[str]:
    if not (listener := figures.get("listener")):
        return
    wins = {"training": "train_success", figures["split"].replace("train", "training"): "success"}
    shares = [
        f"{percent(figures[key])} of {split} episodes"
        f" ({percent(figures[key + '_shuffled'])} with shuffled words)"
        for split, key in wins.items()
    ]
    yield f"The pair wins {listed(shares)}."
    if listener["causal_influence"]:
        yield (
            f"The words' causal influence on the Listener is {listener['causal_influence']:.2f}"
            f" bits, of the {listener['most_influence']:.2f} that this test could show."
        )
    else:
        yield "The Listener did the same whichever utterance it heard: the causal influence is 0."


def _experiment(figures: Figures) -> Iterator[str]:
    """A paragraph for each kind of learner. It compares nothing, and so has no test."""
    by_learner: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for own in figures.get("experiment", {}).get("tests", []):
        what = f"{own['kind']} of {'taught' if own['taught'] else 'new'} meanings"
        by_learner[own["who"]][what].append(f"{percent(own['accuracy'])} for {own['condition']}")
    for who, scores in by_learner.items():
        parts = (f"accuracy in {what} is {listed(shares)}" for what, shares in scores.items())
        yield f"In the test of {who}, {'; '.join(parts)}."


def _chains(figures: Figures) -> Iterator[str]:
    """A paragraph for each condition."""
    for own in figures.get("chains", [])[:LISTED]:
        count, numbers = len(own["chains"]), [row["number"] for row in own["mean"]]
        parts = [f"In {own['condition']}:"] if own["condition"] else []
        span = f"From generation {numbers[0]:g} to {numbers[-1]:g}" + f" of {count} chains" * (
            count > 1
        )
        if any(row["chains"] < count for row in own["mean"]):
            span = f"From the first to the last generation of each of {count} chains"
        if changes := [_change(MEASURES[k], trend) for k, trend in own["trends"].items() if trend]:
            parts.append(f"{span}, {'; '.join(changes)}.")
            if any(trend and trend["p"] is not None for trend in own["trends"].values()):
                parts.append(f"A trend is clear if p is at most {LEVEL}.")
            parts += ["One chain cannot show whether a change is more than drift."] * (count == 1)
        if "grammar" not in figures:
            verdicts = Counter(chain["grammar"] for chain in own["chains"])
            ends = [
                f"{text} in {counted(verdicts[k], 'chain')}"
                for k, text in VERDICTS.items()
                if verdicts[k]
            ]
            parts.append(f"The last language {listed(ends)}.")
        yield " ".join(parts)


def _change(measure: str, trend: Figures) -> str:
    first, last = (f"{trend[end]:z.2f}".removesuffix(".00") for end in ("first", "last"))
    if first == last and not trend["slope"]:
        return f"{measure} stays at {first}"
    if trend["p"] is None:
        alike = ", at the same rate in each chain" * (trend["chains"] > 1)
        return f"{measure} goes from {first} to {last}{alike}"
    verb = (
        "has no clear trend" if trend["p"] > LEVEL else "rises" if trend["slope"] > 0 else "falls"
    )
    return f"{measure} {verb} (from {first} to {last}, {p_text(trend['p'])})"


def _population(figures: Figures) -> Iterator[str]:
    population = figures.get("population")
    if not population or population["mean_similarity"] is None:
        return
    count, groups = len(population["speakers"]), population["groups"]
    if not groups:
        alike = percent(population["mean_similarity"])
        yield f"On average, two of the {count} speakers say things that are {alike} alike."
        if count > 3:
            yield "No division into two or more dialects goes beyond chance."
        return
    counts = [str(len(group)) for group in groups]
    sizes = f"{counts[0]} each" if len(set(counts)) == 1 else listed(counts)
    within, between = percent(population["within"]), percent(population["between"])
    yield f"The {count} speakers fall into {len(groups)} dialects, of {sizes}."
    yield f"Utterances are {within} alike within a dialect, and {between} between two."
    if strays := count - sum(map(len, groups)):
        yield f"That leaves out {counted(strays, 'speaker')}."


def _transfer(figures: Figures) -> Iterator[str]:
    if not (transfer := figures.get("transfer")):
        return
    last = transfer["curve"][-1]
    yield (
        f"After {last['episodes']:,} episodes with this Speaker, a new Listener wins"
        f" {percent(last['train_success'])} of training episodes."
    )
    if last["success"] is not None:
        yield (
            f"It wins {percent(last['success'])} of held-out ones, and"
            f" {percent(last['success_shuffled'])} with shuffled words."
        )
