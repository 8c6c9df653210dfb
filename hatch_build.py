"""This build hook puts the commit into each wheel and sdist, so that their jobs can record it."""

import runpy
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CommitHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":  # such an install runs from the clone, and asks git itself
            return
        library = runpy.run_path(str(Path(self.root, "lib/treebias/engine/jobs/commit.py")))
        name = library["COMMIT_FILE"]
        self._scratch = tempfile.TemporaryDirectory()  # it must last until the build ends
        file = Path(self._scratch.name, name)
        file.write_text(library["commit_of"](Path(self.root)) + "\n", encoding="utf-8")
        # The file lies beside notebooks/ and data/, which a wheel has in _bundled.
        folder = "treebias/_bundled/" if self.target_name == "wheel" else ""
        build_data["force_include"][str(file)] = folder + name
