"""`python -m brica_agents.cli` is the `brica` command."""

import sys

from . import main

if __name__ == "__main__":
    sys.exit(main())
