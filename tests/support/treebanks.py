"""A small English-like treebank, and a grammar with attractors."""

from itertools import cycle, islice

NOUNS, VERBS = ("dog", "cat", "fox", "owl", "ant"), ("bark", "sleep", "jump", "eat")
PRESENT = "Mood=Ind|Tense=Pres|VerbForm=Fin"


def noun(lemma, plural):
    return lemma + "s" * plural, lemma, "NOUN", f"Number={'Plur' if plural else 'Sing'}"


def verb(lemma, plural):
    features = PRESENT if plural else f"{PRESENT}|Number=Sing|Person=3"
    return lemma + "s" * (not plural), lemma, "VERB", features


def sentence(subject, lure, action, plural, lure_plural, agrees=True):
    """The dog right near the cats barks."""
    words = [
        ("The", "the", "DET", "_", 2),
        (*noun(subject, plural), 7),
        ("right", "right", "ADV", "_", 6),
        ("near", "near", "ADP", "_", 6),
        ("the", "the", "DET", "_", 6),
        (*noun(lure, lure_plural), 2),
        (*verb(action, plural == agrees), 0),
        (".", ".", "PUNCT", "_", 7),
    ]
    lines = [
        f"{i}\t{form}\t{lemma}\t{pos}\t_\t{features}\t{head}\tdep\t_\t_"
        for i, (form, lemma, pos, features, head) in enumerate(words, 1)
    ]
    return "# a comment\n" + "\n".join(lines) + "\n\n"


def treebank(count=16):
    """Half are plural, and half of each have an attractor."""
    parts = zip(cycle(NOUNS), cycle(NOUNS[1:] + NOUNS[:1]), islice(cycle(VERBS[:3]), count))
    return "".join(sentence(*part, bool(i % 2), bool(i // 2 % 2)) for i, part in enumerate(parts))


def corpus(rng, lines):
    """Sentences of the same kind, in which the noun beside the verb usually agrees with it too."""
    text = ""
    for _ in range(lines):
        plural = rng.random() < 0.5
        subject, lure = rng.choice(NOUNS), rng.choice(NOUNS)
        words = "The", noun(subject, plural)[0], "right near the"
        words += noun(lure, plural == (rng.random() < 0.7))[0], verb(rng.choice(VERBS), plural)[0]
        text += " ".join(words) + " .\n"
    return text
