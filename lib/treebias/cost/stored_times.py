"""How long the stored jobs took, looked up by a job's kind and size."""

import json
from collections import defaultdict
from collections.abc import Mapping
from statistics import median
from typing import Any

from treebias.engine.jobs.files import read_json
from treebias.engine.jobs.job import Job, with_ancestors
from treebias.engine.study.store import FORMAT, Store
from treebias.presets.scales import SCALES

# These settings bear on a job's time. Where no stored job has them all, the last count least.
_SIZE_SETTINGS = ("whole_sentences", "sample", "vocabulary", "architecture", "model", "epochs")

_Identities = Mapping[str, Mapping[str, Any]]  # by key
_Size = tuple[object, ...]


class StoredTimes:
    """This holds the times of all scales' stored jobs. It gives medians, as a few jobs were slowed.

    Seeds, arms and learning rates hardly change a job's time, so such jobs count as alike.
    """

    def __init__(self) -> None:
        entries: dict[str, dict[str, Any]] = {}
        for scale in SCALES:
            # The index has the times, and is far quicker to read than the records.
            index = Store.of_scale(scale).folder / "jobs.json"
            if index.exists():
                entries |= read_json(index, FORMAT)["jobs"]
        identities = {key: entry["identity"] for key, entry in entries.items()}
        self._seconds: dict[_Size, list[float]] = defaultdict(list)  # by each start of a size
        for key, entry in entries.items():
            if _is_of_one_core(entry["provenance"]):
                steps = entry["identity"]["settings"].get("recipe", {}).get("steps", 0)
                size = _size(key, entry["labels"], steps, identities)
                for length in range(1, len(size) + 1):
                    self._seconds[size[:length]].append(entry["provenance"]["seconds"])

    def of_same_size(self, job: Job) -> float | None:
        """Give the median seconds of the stored jobs of this kind and size, if there are any."""
        seconds = self._seconds.get(_size_of(job))
        return median(seconds) if seconds else None

    def of_nearest_size(self, job: Job) -> float | None:
        """Give the median seconds of the stored jobs of this kind that are most like this one."""
        size = _size_of(job)
        for length in range(len(size), 0, -1):
            if seconds := self._seconds.get(size[:length]):
                return median(seconds)
        return None


def _is_of_one_core(provenance: Mapping[str, Any]) -> bool:
    """Tell whether a job's time is that of the whole job, on one core of a CPU."""
    if "seconds" not in provenance or provenance.keys() & {"resumed", "diverged", "processes"}:
        return False
    return (provenance.get("device", "cpu"), provenance.get("threads", 1)) == ("cpu", 1)


def _size_of(job: Job) -> _Size:
    identities = {step.key: step.identity for step in with_ancestors([job])}
    return _size(job.key, job.labels, job.steps, identities)


def _size(key: str, labels: Mapping[str, object], steps: int, identities: _Identities) -> _Size:
    """List what decides a job's time, beginning with what matters most."""
    identity, settings = identities[key], _with_inherited_settings(key, identities)
    recipe = identity["settings"].get("recipe", {})
    has_our_model = "architecture" in settings  # other people's models are far larger
    values = [json.dumps(settings.get(name), sort_keys=True) for name in _SIZE_SETTINGS]
    training = (steps, recipe.get("batch"), recipe.get("precision"))
    return identity["kind"], labels.get("task"), has_our_model, *values, training


def _with_inherited_settings(key: str, identities: _Identities) -> dict[str, Any]:
    """Add to a job's settings those of its first parent, which made its tokens or its model."""
    if key not in identities:
        return {}
    first_parent = next(iter(identities[key]["parents"].values()), "")
    return {**_with_inherited_settings(first_parent, identities), **identities[key]["settings"]}
