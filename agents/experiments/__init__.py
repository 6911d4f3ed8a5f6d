"""Experiments that people, networks and language models all take.

design.py      what the researcher's file says
materials.py   the meanings, their pictures, and each condition's language
trials.py      one learner's trials, and how they are scored
folder.py      the places in the chains, and every response
server.py      people, through the files in page/
simulation.py  models
results.py     the table of trials, and the figures of `explain`
"""

ABOUT = "experiment.json"
"""The file that makes a folder an experiment's."""
