"""`treebias cache` shows what the cache holds, and deletes the parts that the user names."""

import os
from typing import Annotated

from typer import Argument, Option

from treebias.cli.options import JobsDir
from treebias.core.errors import InputError


def cache(
    names: Annotated[
        list[str] | None,
        Argument(
            metavar="[NAME]...",
            help="A name from the listing, or its start, as in jobs/smoke. * stands for any step.",
        ),
    ] = None,
    free: Annotated[bool, Option("--free", help="Delete the parts that are named.")] = False,
    jobs: JobsDir = None,
) -> None:
    """List what the cache holds, with sizes, or delete the parts that you name."""
    if free and not names:
        raise InputError(
            "--free deletes only the parts that you name, as in `treebias cache jobs/smoke "
            "--free`. Run `treebias cache` to see their names."
        )
    from treebias.cli.cache_tables import LEAST_DEPTH, free_parts, show_all, show_named
    from treebias.data.cache.inventory import find_parts
    from treebias.data.cache.parts import select, steps_of
    from treebias.engine.jobs.messages import note
    from treebias.engine.jobs.paths import cache_dir, jobs_dir

    if jobs:
        os.environ["TREEBIAS_JOBS"] = str(jobs)
    if jobs_dir().is_relative_to(cache_dir()):
        note(f"The cache is {cache_dir()}")
    else:
        note(f"The cache is {cache_dir()}, and its jobs are in {jobs_dir()}")
    parts = find_parts()
    if not names:
        show_all(parts)
        return
    depth = max(LEAST_DEPTH, *(len(steps_of(name)) + 1 for name in names))
    if free:
        free_parts(select(parts, names), depth)
    else:
        show_named(select(parts, names), depth)
