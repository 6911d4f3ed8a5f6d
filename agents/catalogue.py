"""The names of the built-in studies, apart from their code so that `--help` stays light."""

PAPER_STUDIES = ("word-order", "order-drift", "distance", "distance-drift", "fixed-drift")
STUDIES = (*PAPER_STUDIES, "architectures", "effort", "emergence", "scan", "daxy")
PRESETS = ("quick", "standard", "paper")
