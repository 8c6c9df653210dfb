"""A teacher makes a bundle at `smoke` scale, and a student with an empty cache takes it in."""

import json
import shutil

import pytest

from support import treebias
from treebias.classroom import bundle
from treebias.core.errors import InputError
from treebias.engine.jobs.files import file_digest, write_json
from treebias.engine.jobs.paths import jobs_dir
from treebias.presets.scales import get_scale
from treebias.run.notebooks import classroom_notebooks

FILES = {"corpora/c/text": "words", "jobs/j/job.json": "{}", "jobs/j/output/model": "weights"}


@pytest.fixture
def small(tmp_path, monkeypatch):
    monkeypatch.setenv("TREEBIAS_CACHE", str(tmp_path / "cache"))
    folder = tmp_path / "bundle"
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    files = {name: file_digest(folder / name) for name in FILES}
    write_json(folder / "bundle.json", 1, {"treebias": "0.0", "scale": "smoke", "files": files})
    return folder


def test_taking_it_in_mends_the_cache_and_ignores_strays(small, capsys):
    (small / "jobs" / "j" / "Thumbs.db").write_bytes(b"")
    assert bundle.take_bundle(small) == {"corpora": 1, "jobs": 1}
    said = capsys.readouterr().err
    assert "smoke" in said
    assert "treebias 0.0" in said
    model = jobs_dir() / "j" / "output" / "model"
    model.write_bytes(b"damaged")
    bundle.take_bundle(small)
    assert model.read_bytes() == b"weights"
    assert not (jobs_dir() / "j" / "Thumbs.db").exists()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("jobs/j/output/model", b"weigh", "model: damaged"),
        ("jobs/j/output/model", None, "model: missing"),
        ("bundle.json", None, "no bundle.json"),
        ("bundle.json", b'{"format": 1, "fi', "bundle.json:1: damaged"),
        ("bundle.json", b'{"format": 2}', "newer"),
        ("bundle.json", json.dumps({"format": 1, "files": {"jobs/../x": ""}}).encode(), "below"),
    ],
)
def test_a_faulty_bundle_is_refused_whole(small, tmp_path, name, content, message):
    (small / name).unlink()
    if content:
        (small / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        bundle.take_bundle(small)
    assert not (tmp_path / "cache").exists()


def test_a_folder_of_other_files_is_not_made_a_bundle(tmp_path):
    (tmp_path / "notes.txt").write_bytes(b"notes")
    for folder in (tmp_path, tmp_path / "notes.txt"):
        with pytest.raises(InputError, match="empty folder"):
            bundle.make_bundle(folder, get_scale("smoke"))


def test_another_programs_bundle_json_is_not_replaced(tmp_path):
    (tmp_path / "bundle.json").write_bytes(b'{"name": "my site"}')
    with pytest.raises(InputError, match="empty folder"):
        bundle.make_bundle(tmp_path, get_scale("smoke"))


def test_a_readme_is_renewed_until_the_teacher_edits_it(tmp_path, monkeypatch):
    monkeypatch.setattr(bundle, "CATALOGUE", {"smultron": bundle.CATALOGUE["smultron"]})
    monkeypatch.setattr(bundle, "_model_jobs", lambda scale: ([], []))
    readme = bundle.make_bundle(tmp_path / "class", get_scale("smoke")) / "README.txt"
    bundle.make_bundle(readme.parent, get_scale("laptop"))
    assert "laptop" in readme.read_text("utf-8")
    readme.write_bytes(edited := readme.read_bytes() + b"We meet in room 4.")
    for _ in range(2):
        bundle.make_bundle(readme.parent, get_scale("smoke"))
        assert readme.read_bytes() == edited


@pytest.fixture(scope="module")
def teacher(tmp_path_factory):
    """Make a bundle once, and give a folder that holds it as `bundle`, beside its `jobs`."""
    folder = tmp_path_factory.mktemp("a teacher")
    options = ["--bundle", "bundle", "--scale", "smoke"]
    done = treebias("data", *options, cwd=folder, TREEBIAS_JOBS=folder / "jobs")
    assert done.returncode == 0, done.stderr
    return folder


@pytest.mark.slow
def test_a_rerun_mends_a_bundle_and_takes_no_strays(teacher, tmp_path):
    shutil.copytree(teacher / "jobs", jobs_dir())
    folder = shutil.copytree(teacher / "bundle", tmp_path / "bundle")
    whole = (index := folder / "bundle.json").read_bytes()
    job = next(jobs_dir().glob("*/job.json")).parent
    for stray in ("Thumbs.db", "output/Thumbs.db", ".ipynb_checkpoints/job.json"):
        (job / stray).parent.mkdir(exist_ok=True)
        (job / stray).write_bytes(b"stray")
    (folder / "jobs" / job.name / "job.json").write_bytes(b"damaged")
    gone = json.loads(whole)
    gone["files"]["jobs/earlier/job.json"] = "of a file that is gone"
    for damaged in (whole[:20], json.dumps(gone).encode()):
        index.write_bytes(damaged)
        bundle.make_bundle(folder, get_scale("smoke"))
        assert index.read_bytes() == whole
    assert bundle.take_bundle(folder)["jobs"] == len(list(jobs_dir().glob("*/job.json")))


@pytest.mark.slow
def test_both_lessons_run_from_a_bundle_and_train_no_job_again(teacher, tmp_path, monkeypatch):
    stick = shutil.copytree(teacher / "bundle", tmp_path / "USB stick é")
    assert "non-commercial" in (stick / "README.txt").read_text("utf-8")

    monkeypatch.delenv("TREEBIAS_JOBS")
    monkeypatch.setenv("TREEBIAS_CACHE", str(tmp_path / "a student"))
    done = treebias("data", "--from", stick)
    assert done.returncode == 0, done.stderr

    def finished():
        return {path: path.stat().st_mtime_ns for path in jobs_dir().glob("*/job.json")}

    before = finished()
    for notebook in classroom_notebooks():
        if "scale" in notebook.defaults:
            notebook.execute(tmp_path / "executed.ipynb", {"scale": "smoke"})
    assert finished() == before != {}
