import re
import sys
import tomllib
import zipfile
from importlib import metadata

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from support import ROOT, run


def test_the_lock_file_pins_every_dependency_within_its_range():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    lock = (ROOT / "requirements.lock").read_text("utf-8")
    pins = {canonicalize_name(n): v for n, v in re.findall(r"^([\w.-]+)==(.*)", lock, re.MULTILINE)}
    for text in project["dependencies"] + project["optional-dependencies"]["dev"]:
        requirement = Requirement(text)
        assert pins[canonicalize_name(requirement.name)] in requirement.specifier
    assert not re.search(r"\+|nvidia|cuda", lock)


@pytest.mark.slow
def test_the_wheel_runs_from_an_unrelated_folder(tmp_path):
    done = run([sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT])
    assert done.returncode == 0, done.stderr
    (wheel,) = tmp_path.glob("*.whl")
    site, elsewhere = tmp_path / "site packages", tmp_path / "elsewhere"
    elsewhere.mkdir()
    zipfile.ZipFile(wheel).extractall(site)
    (installed,) = metadata.distributions(path=[str(site)])
    assert installed.entry_points["treebias"].value == "treebias.cli:main"

    def python(*arguments):
        return run([sys.executable, *arguments], cwd=elsewhere, PYTHONPATH=site)

    where = python("-c", "from treebias.jobs.paths import project_dir; print(project_dir())")
    assert where.stdout.startswith(str(site))
    done = python("-m", "treebias", "run", "--scale", "smoke")
    assert done.returncode == 0, done.stderr
    assert "2 stored seeds" in (elsewhere / "runs" / "smoke" / "index.html").read_text("utf-8")
    assert "needs a clone" in python("-m", "treebias", "run", "--update").stderr
