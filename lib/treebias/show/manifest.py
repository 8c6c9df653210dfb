"""What a notebook showed and wrote, noted in its output folder for the report to gather."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from treebias.errors import FormatError
from treebias.jobs.files import read_json, write_json

FORMAT = 1
FOLDER = ".treebias"


@dataclass
class Manifest:
    # In the order shown. Each has "text"; or "image" and "caption"; or "table", "name", "caption".
    items: list[dict[str, str]] = field(default_factory=list)
    shared: dict[str, list[dict[str, Any]]] = field(default_factory=dict)  # rows of run-wide tables
    files: list[str] = field(default_factory=list)  # relative to the output folder

    def save(self, out: Path, name: str) -> None:
        write_json(out / FOLDER / f"{name}.json", FORMAT, asdict(self))

    @classmethod
    def load(cls, out: Path, name: str) -> "Manifest":
        path = out / FOLDER / f"{name}.json"
        try:
            return cls(**read_json(path, FORMAT)) if path.exists() else cls()
        except (FormatError, TypeError) as error:
            advice = f"remove {out}, or choose another --out"
            raise FormatError(str(path), getattr(error, "line", 1), "damaged", advice) from None


def file_prefix(notebook: str) -> str:
    """`pretraining/4.1_dependency_vs_constituency` writes files that start `pretraining_4.1`."""
    *folders, name = notebook.split("/")
    return "_".join([*folders, name.partition("_")[0] if name[0].isdigit() else name])
