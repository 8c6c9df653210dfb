"""How far other CPU kernels move each kind of number, beside its tolerance.

export ATEN_CPU_CAPABILITY=avx2 ONEDNN_MAX_CPU_ISA=AVX2 MKL_ENABLE_INSTRUCTIONS=AVX2
treebias run --scale SCALE --force --out other
python tests/benchmarks/kernel_spread.py SCALE other [FURTHER RUNS]
"""

import sys
from pathlib import Path

import pandas as pd

from treebias.engine.jobs.job import Job
from treebias.engine.study.drift import compare
from treebias.engine.study.store import Store
from treebias.presets.scales import get_scale


def main(scale: str, *runs: str) -> None:
    drifts = []
    for run in runs:
        records = Store(Path(run, "results")).records
        jobs = [Job("", 1, dict, {}, labels=record.labels) for record in records.values()]
        for job, key in zip(jobs, records, strict=True):
            vars(job)["key"] = key
        drifts.append(compare(jobs, records, get_scale(scale)))
    rows = pd.concat(drifts, ignore_index=True)
    print(rows.groupby(["kind", "tolerance", "unit"])["off by"].agg(["size", "max"]).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
