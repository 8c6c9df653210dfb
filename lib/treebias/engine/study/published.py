"""The papers' own figures, from `data/published/`."""

import pandas as pd

from treebias.engine.jobs.paths import project_dir


def published(name: str) -> pd.DataFrame:
    """Read a published table, whose first column names its rows."""
    return pd.read_csv(project_dir() / "data" / "published" / f"{name}.csv", index_col=0)
