"""Past a limit, the refusal comes before the memory is taken."""

import re
import sys

import pytest

from support import ROOT, run
from treebias.engine import limits
from treebias.presets.scales import MOST_RATE_TRIALS

AUDIT = ["audit", "long.mrg", "--parser"]
RUN = ["run", "--scale", "smoke", "--only", "4.1", "-p"]
CASES = {
    "long.mrg:1: too_large: this sentence has 9,999 words": [*AUDIT, "mart"],
    "seeds must be at most 1,000": [*AUDIT, "dist", "--seeds", "1000000000"],
    "width must be at most 16,384, not 1000000000": [*AUDIT, "dist", "--width", "1000000000"],
    "--length": ["encode", "--encoding", "nested", "--lines", "1", "--length", "10000000000"],
    "seeds is a count, up to 1,000": [*RUN, "seeds", "1000000000"],
    "width must be at most 16,384, not 2000000": [*RUN, "width", "2000000"],
    "context must be at most 65,536": [*RUN, "context", "1000000000"],
    "text_rate_trials must be at most 32": [*RUN, "text_rate_trials", "1000000"],
    "random_seeds must be at most 1,000": ["run", "-p", "random_seeds", "1000000000"],
    "TREEBIAS_WORKERS must be": [
        "store",
        "--scale",
        "smoke",
        "-p",
        "seeds",
        "[9]",
        "--only",
        "4.2",
        "--workers",
        "1000000",
    ],
    "GB of memory, and this machine has": [*RUN, "width", "16384", "-p", "layers", "256"],
}
SCRIPT = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
from treebias.cli import main
for arguments in {!r}:
    sys.argv[1:] = arguments
    try:
        main()
    except SystemExit as end:
        print(end.code)
    __import__("os").environ.pop("TREEBIAS_WORKERS", None)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_each_refusal_needs_less_than_a_gigabyte(tmp_path):
    (tmp_path / "long.mrg").write_text(f"(S {'(N owl) ' * 9999})")
    script = SCRIPT.format(list(CASES.values()))
    done = run([sys.executable, "-c", script], cwd=tmp_path, OPENBLAS_NUM_THREADS=1)
    assert done.stdout.split() == ["2"] * len(CASES), done.stderr
    assert [said for said in CASES if said not in done.stderr] == []


def test_the_manual_states_each_limit_and_no_other():
    manual = (ROOT / "docs" / "interface.md").read_text("utf-8")
    section = manual.partition("# Limits")[2].partition("\n#")[0]
    stated = [int(number.replace(",", "")) for number in re.findall(r"\d[\d,]*", section)]
    in_force = [value for name, value in vars(limits).items() if name.isupper()]
    assert sorted(stated) == sorted([*in_force, MOST_RATE_TRIALS])
