"""These are the tables and notes that `treebias cache` prints."""

from collections import defaultdict
from collections.abc import Sequence

from tqdm import tqdm

from treebias.core.errors import TreebiasError
from treebias.data.cache.inventory import other_files
from treebias.data.cache.jobs import RUNNING
from treebias.data.cache.parts import Part, size_of
from treebias.engine.jobs.messages import aligned, note

LEAST_DEPTH = 3  # the steps of a name that a listing shows, as in jobs/laptop/finetune


def show_all(parts: Sequence[Part]) -> None:
    if parts:
        print(_table(parts, LEAST_DEPTH))
    else:
        note("It holds no corpora, features or jobs.")
    for part in parts:
        if part.kept_because == RUNNING:
            note(f"{'/'.join(part.name)} is running.")
    if others := other_files(parts):
        largest = max(others, key=lambda file: size_of([file]))
        note(
            f"treebias has no record of another {_size(size_of(others))}, and so never deletes "
            f"those files. The largest of them is {largest}"
        )
    if parts:
        note("`treebias cache NAME` shows more detail, and `treebias cache NAME --free` deletes.")


def show_named(parts: Sequence[Part], depth: int) -> None:
    print(_table(parts, depth))
    _note_kept([(part, part.kept_because) for part in parts if part.kept_because], depth)
    if not all(part.kept_because for part in parts):
        note("Nothing has been deleted. To delete these parts, add --free.")


def free_parts(parts: Sequence[Part], depth: int) -> None:
    """Delete those of the parts that may be deleted, and say what became of each."""
    note(f"Checking and deleting {_size(sum(part.size for part in parts))}.")
    freed, kept = [], []
    try:
        for part in parts:
            if reason := part.free():
                kept.append((part, reason))
            else:
                freed.append(part)
    finally:  # after an error too, the user must learn what is gone
        if freed:
            print(_table(freed, depth, heading="deleted"))
    _note_kept(kept, depth)
    if kept:
        size = _size(sum(part.size for part, _ in kept))
        raise TreebiasError(f"Of the parts that you named, {size} could not be deleted.")


def _note_kept(kept: Sequence[tuple[Part, str]], depth: int) -> None:
    for name, reason in dict.fromkeys((_name(part, depth), reason) for part, reason in kept):
        note(f"{name} is kept, because {reason}.")


def _table(parts: Sequence[Part], depth: int, heading: str = "name") -> str:
    """Lay out a row for each name, after cutting the names to `depth` steps."""
    groups = defaultdict(list)
    for part in parts:
        groups[_name(part, depth)].append(part)
    rows = [(heading, "size", "getting it back means")]
    for name, group in groups.items():
        rows.append((name, _size(sum(part.size for part in group)), _cost(group)))
    rows.append(("total", _size(sum(part.size for part in parts)), ""))
    width = max(len(size) for _, size, _ in rows)
    return aligned([(name, size.rjust(width), cost) for name, size, cost in rows])


def _name(part: Part, depth: int) -> str:
    return "/".join(part.name[:depth])


def _cost(parts: Sequence[Part]) -> str:
    """Say what it would take to get back these parts, which are all of one sort."""
    jobs = "1 job" if len(parts) == 1 else f"{len(parts):,} jobs"
    if times := [part.seconds for part in parts if part.seconds is not None]:
        duration = _duration(sum(times))
        if any(part.is_resumed for part in parts):
            duration = f"at least {duration}"
        return f"rerunning {jobs}, which took {duration}"
    if shares := [part.progress for part in parts if part.progress is not None]:
        furthest = "which" if len(parts) == 1 else "of which the furthest"
        return f"restarting {jobs}, {furthest} is {max(shares):.0%} done"
    return parts[0].cost


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} seconds"
    if seconds < 2 * 3600:
        return f"{seconds / 60:.0f} minutes"
    return f"{seconds / 3600:,.1f} hours"


def _size(size: int) -> str:
    return f"{size}B" if size < 1000 else tqdm.format_sizeof(size, "B")
