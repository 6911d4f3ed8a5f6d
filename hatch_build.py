"""For an editable install: a folder of links under the packages' import names.

`agents/` is imported as `brica_agents`. An import hook could do that too, but type checkers and
editors do not run import hooks, and they do follow links.
"""

import os
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PACKAGES = {"brica_env": "brica_env", "brica_agents": "agents"}


class EditableLinks(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version != "editable":
            return
        links = Path(self.root, ".editable")
        links.mkdir(exist_ok=True)
        for name, folder in PACKAGES.items():
            link = links / name
            if link.exists():
                continue
            if os.name == "nt":  # A junction needs no administrator, as a symbolic link does.
                subprocess.run(
                    ["cmd", "/c", "mklink", "/J", link, links.parent / folder], check=True
                )
            else:
                link.symlink_to(Path("..", folder))
