"""A job records the version and the commit of treebias, and never another project's commit."""

import re
import shutil
import sys
import zipfile

import pytest
import yaml

from support import ROOT, run
from toy_jobs import add, toy
from treebias import __version__
from treebias.engine.jobs import provenance
from treebias.engine.jobs.commit import commit_of
from treebias.engine.jobs.paths import jobs_dir
from treebias.engine.jobs.workspace import Workspace

needs_git = pytest.mark.skipif(not shutil.which("git"), reason="it makes repositories")


def commit_all(folder):
    """Commit all that is in a folder to a repository there, and give the commit."""
    author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "All"]):
        assert run(["git", *command], cwd=folder).returncode == 0
    return run(["git", "rev-parse", "--short", "HEAD"], cwd=folder).stdout.strip()


def project(folder, name="treebias"):
    (folder / "lib").mkdir(parents=True)
    (folder / "lib" / "code.py").write_text(f"# in {folder.name}")
    (folder / "pyproject.toml").write_text(f'[project]\nname = "{name}"')
    return folder


@needs_git
def test_a_clone_names_its_commit_and_marks_edits_to_the_library(tmp_path, monkeypatch):
    clone, other = project(tmp_path / "clone"), project(tmp_path / "other")
    commit = commit_all(clone)
    commit_all(other)
    monkeypatch.setenv("GIT_DIR", str(other / ".git"))  # as in a hook of that repository
    (clone / "notes.txt").touch()
    assert commit_of(clone) == commit
    (clone / "lib" / "code.py").write_text("edited")
    assert commit_of(clone) == f"{commit}+"
    monkeypatch.setenv("PATH", "")
    assert commit_of(clone) == ""


@needs_git
def test_a_copy_in_another_repository_has_no_commit(tmp_path):
    thesis = project(tmp_path / "thesis", name="thesis")
    copy = project(thesis / "treebias")
    commit_all(thesis)
    assert (commit_of(thesis), commit_of(copy)) == ("", "")
    (copy / ".git").mkdir()
    assert commit_of(copy) == ""


def test_a_job_records_the_commit_that_it_began_with(monkeypatch):
    def commit_meanwhile(space, value):
        monkeypatch.setattr(provenance, "commit_of", lambda _: "later")
        return add(space, value)

    monkeypatch.setattr(provenance, "commit_of", lambda _: "earlier")
    provenance.commit.cache_clear()
    try:
        facts = Workspace(jobs_dir(), toy(1, commit_meanwhile)).run().provenance
    finally:
        provenance.commit.cache_clear()
    assert (facts["commit"], facts["versions"]["treebias"]) == ("earlier", __version__)


@needs_git
def test_a_wheel_keeps_its_commit_inside_another_repository(tmp_path):
    clone, thesis = tmp_path / "clone", project(tmp_path / "thesis", name="thesis")
    shutil.copytree(ROOT / "lib", clone / "lib", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "hatch_build.py", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, clone)
    commit = commit_all(clone)
    # This builds an sdist, and then the wheel from that, where there is no repository.
    done = run([sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, clone])
    assert done.returncode == 0, done.stderr
    assert commit_of(clone) == commit  # the build has left nothing in the library
    (wheel,) = tmp_path.glob(f"treebias-{__version__}-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(thesis / "lib")
    commit_all(thesis)

    script = """from toy_jobs import toy
from treebias.engine.jobs.workspace import Workspace
from pathlib import Path
print(Workspace(Path("jobs"), toy(1)).run().provenance["commit"])"""
    shutil.copy(ROOT / "tests" / "toy_jobs.py", thesis)
    there = {"cwd": thesis, "PYTHONPATH": thesis / "lib"}
    assert run([sys.executable, "-c", script], **there).stdout.strip() == commit
    printed = run([sys.executable, "-m", "treebias", "--version"], **there).stdout
    assert printed.strip() == f"treebias {__version__} (commit {commit})"


def test_the_changelog_is_headed_by_releases_and_starts_with_this_one():
    headings = re.findall(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text("utf-8"), re.MULTILINE)
    releases = [tuple(map(int, heading.split("."))) for heading in headings]
    assert headings[0] == __version__
    assert releases == sorted(set(releases), reverse=True)


def test_the_citation_file_names_both_papers():
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text("utf-8"))
    first_authors = [paper["authors"][0]["family-names"] for paper in citation["references"]]
    assert first_authors == ["Ju", "Li"]
