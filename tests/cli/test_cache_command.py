"""`treebias cache` deletes what is named, and never what is running, edited or someone else's."""

import shutil
import threading
from dataclasses import replace
from pathlib import Path

import pytest

from support import ROOT, wait_for
from toy_jobs import fail_once, ran, toy
from treebias.data.cache import parts
from treebias.data.corpora import checksums, wikipedia
from treebias.data.corpora.catalogue import CATALOGUE
from treebias.data.corpora.fetch import fetch
from treebias.data.corpora.releases import RELEASES
from treebias.data.parsing import corpus as parsing
from treebias.data.parsing.pieces import cut
from treebias.engine.jobs import files
from treebias.engine.jobs.cache import Cache
from treebias.engine.jobs.files import file_digest, locked, read_json, write_json
from treebias.engine.jobs.paths import jobs_dir
from treebias.engine.jobs.workspace import ABOUT, CHECKPOINT, Workspace
from treebias.engine.study.store import records_in_store
from treebias.presets.scales import SCALES

RELEASED = ROOT / "tests" / "release" / "fixtures"


@pytest.fixture(scope="module")
def smultron():
    return fetch(CATALOGUE["smultron"].package)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch, own_jobs):
    monkeypatch.setenv("TREEBIAS_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("TREEBIAS_JOBS")
    return tmp_path / "cache"


def workspace(value, scale="smoke", arm="arc", function=None, **parents):
    labels = {"condition": arm, "seed": value}
    job = replace(toy(value, function, **parents), labels=labels, scale=SCALES.get(scale))
    return Workspace(jobs_dir(), job)


def finished(*arguments, **options):
    space = workspace(*arguments, **options)
    space.run()
    (jobs_dir() / "log").unlink()
    return space


def half_trained(value, **options):
    space = workspace(value, function=fail_once, **options)
    with pytest.raises(ZeroDivisionError):
        space.run()
    (space.scratch / CHECKPOINT).write_bytes(b"weights")
    (space.scratch / "progress").write_text("0.4 loss 3")
    return space


def write(path, content=b"mine"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.name != files.LOCK)
    return {path: path.read_bytes() for path in paths}


def rows(done):
    """Give the rest of each row of the printed table by its name, without heading and total."""
    lines = done.stdout.splitlines()[1:-1]
    return dict(line.split(maxsplit=1) for line in lines)


@pytest.fixture
def release(monkeypatch):
    """Fetch a release through the real code, with a file that stands in for the host."""

    def from_hub(name, pattern, to, afresh):
        write(to / ".cache" / "huggingface" / ".gitignore")
        return [write(to / "text.txt", b"Owls hunt.")]

    monkeypatch.setenv("TREEBIAS_DATA_SOURCE", "download")
    monkeypatch.setattr("treebias.data.corpora.releases._from_hub", from_hub)
    chosen = RELEASES["babylm-2026-10m"]
    chosen.fetch()
    return chosen


@pytest.fixture
def parsed(cache):
    """Give the first release's folder of parses, with the checksums that are written today."""
    (folder,) = shutil.copytree(RELEASED / "parsed", cache / "parsed").iterdir()
    manifest = read_json(folder / parsing._MANIFEST, parsing.FORMAT)
    manifest["checksums"] = {name: file_digest(folder / name) for name in manifest["bytes"]}
    write_json(folder / parsing._MANIFEST, parsing.FORMAT, manifest)
    return folder


@pytest.fixture
def everything(cache, smultron, release, parsed):
    """Fill the cache with a part of every sort, and give their names."""
    shutil.copytree(smultron, cache / "corpora" / "smultron")
    article = write(wikipedia.folder() / "20231101.en" / "train-00000-of-00041.parquet")
    checksums.record(wikipedia._listing(article), [article])
    write(cache / "corpora" / ".blimp.part" / "causative.jsonl")
    Cache(cache / "features" / "format-2" / "ab", "treebias.core.trees", "a/bert").write(1, b"")
    write(cache / "features" / "format-1" / "cd" / f"{'0' * 32}.safetensors")
    shutil.copytree(RELEASED / "shapes", jobs_dir() / "shapes")
    list(cut(["Owls hunt."], jobs_dir() / "pieces", 10, None))
    finished(1)
    half_trained(2)
    return [
        "corpora/babylm-2026-10m",
        "corpora/smultron",
        "corpora/wikipedia",
        "features/a/bert",
        "features/outdated",
        "jobs/other/encoded-trees",
        "jobs/other/text-to-parse",
        "jobs/smoke/toy",
        "parsed/wikipedia-240",
        "unfinished/downloads/blimp",
        "unfinished/smoke/toy",
    ]


def test_a_listing_names_every_part_and_changes_nothing(command, cache, everything):
    before = contents(cache)
    done = command("cache")
    assert list(rows(done)) == everything
    assert "no record" not in done.stderr
    assert "0.17 MB" in rows(done)["corpora/smultron"]
    assert "40%" in rows(done)["unfinished/smoke/toy"]
    total = done.stdout.split()[-1]
    assert total == f"{sum(map(len, before.values())) / 1000:.0f}kB"
    assert command("cache", "corpora", "jobs").returncode == 0
    assert contents(cache) == before


def test_each_name_frees_its_part_alone_and_nothing_is_left_at_last(command, cache, everything):
    for number, name in enumerate(everything):
        assert command("cache", name, "--free").returncode == 0
        assert list(rows(command("cache"))) == everything[number + 1 :]
    assert contents(cache) == {}
    assert RELEASES["babylm-2026-10m"].here() is None


def test_jobs_are_named_by_scale_kind_arm_and_seed(command):
    parent = finished(1, "laptop")
    child = finished(2, None, "untrained gpt2", parent=parent.job)
    other_arm, no_scale = finished(3, "laptop", "none"), finished(4, None)
    assert list(rows(command("cache"))) == ["jobs/laptop/toy", "jobs/other/toy"]
    arms = [name.split("/")[3] for name in rows(command("cache", "jobs/laptop/toy"))]
    assert arms == ["arc", "none", "untrained-gpt2"]
    assert list(rows(command("cache", "jobs/other/toy/arc/"))) == ["jobs/other/toy/arc/seed-4"]

    assert command("cache", "jobs/*/*/arc", "--free").returncode == 0
    spaces = (parent, child, other_arm, no_scale)
    assert [bool(space.record()) for space in spaces] == [False, True, True, False]
    parent.run()
    assert ran() == [1]


def test_the_cost_of_jobs_is_the_time_that_they_took(command, monkeypatch):
    monkeypatch.setattr("treebias.engine.jobs.workspace.provenance", lambda _: {"seconds": 5400})
    for value in (1, 2):
        finished(value)
    assert "2 jobs, which took 3.0 hours" in command("cache").stdout
    resumed = workspace(3)
    resumed.details["resumed"] = True
    resumed.run()
    assert "at least 4.5 hours" in command("cache").stdout


def test_jobs_of_the_first_release_are_named_by_the_store_where_it_has_them(command):
    shutil.copytree(RELEASED / "finished", jobs_dir())
    key, record = next(
        (key, record)
        for key, record in records_in_store("workstation").items()
        if key.startswith("pretrain")
    )
    write(jobs_dir() / key / "scratch" / CHECKPOINT)
    write(jobs_dir() / key / files.LOCK, b"")
    assert list(rows(command("cache", "*/*/pretrain"))) == [
        "jobs/other/pretrain/nested",
        f"unfinished/workstation/pretrain/{record.labels['condition']}",
    ]
    assert command("cache", "jobs", "unfinished", "--free").returncode == 0
    assert contents(jobs_dir()) == {}


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], "only the parts that you name"),
        (["jobs/smoke", "jobs/smok"], "has jobs/smoke"),
        (["jobs/smoke/toy/arc/seed-1/output"], "no part named"),
        ([""], "no part named"),
        (["/"], "no part named"),
        (["jobs/.."], "no part named"),
    ],
)
def test_nothing_is_deleted_unless_every_name_is_right(command, names, message):
    space = finished(1)
    done = command("cache", *names, "--free")
    assert (done.returncode, message in done.stderr) == (2, True)
    assert space.record()


def test_an_empty_cache_is_not_created(command, cache):
    assert (command("cache").returncode, command("cache", "jobs", "--free").returncode) == (0, 2)
    assert not cache.exists()


def test_unfinished_work_and_finished_results_do_not_take_each_other_along(command):
    stopped, redone = half_trained(1), finished(2)
    write(redone.scratch / CHECKPOINT)  # as a stopped run with --force leaves it
    assert command("cache", "unfinished/*/*/*/seed-2", "--free").returncode == 0
    assert redone.record()
    write(redone.scratch / CHECKPOINT)
    assert command("cache", "jobs", "--free").returncode == 0
    assert not redone.record()
    assert all((space.scratch / CHECKPOINT).exists() for space in (stopped, redone))


def test_a_running_job_keeps_all_that_its_run_may_read(command, cache, everything):
    parent, unrelated = finished(3, "workstation"), finished(4, "workstation")
    running = half_trained(5, parent=parent.job)
    before = contents(cache)
    with locked(running.folder):
        assert "seed-5 is running" in command("cache").stderr
        assert command("cache", "*", "--free").returncode == 1
    for path in before.keys() - contents(cache).keys():
        assert path.is_relative_to(unrelated.folder) or path.is_relative_to(cache / "features")
    assert contents(unrelated.folder) == {}


def test_a_running_job_of_an_unknown_scale_keeps_all_jobs(command):
    done, running = finished(1, "laptop"), half_trained(2)
    (running.folder / ABOUT).unlink()
    with locked(running.folder):
        assert command("cache", "jobs", "--free").returncode == 1
    assert done.record()


@pytest.mark.parametrize("name", ["jobs/smoke", "corpora/smultron", "parsed"])
def test_a_part_that_another_command_has_locked_is_kept(command, cache, everything, parsed, name):
    folders = {"jobs": workspace(1).folder, "corpora": cache / "corpora", "parsed": parsed}
    before = contents(cache)
    with locked(folders[name.partition("/")[0]]):
        assert command("cache", name, "--free").returncode == 1
    assert contents(cache) == before


def test_a_run_that_waits_for_a_job_which_is_being_deleted_does_it_again(command, monkeypatch):
    space, waiting = finished(1), threading.Event()
    monkeypatch.setattr(files, "note", lambda _: waiting.set())
    delete = parts.Part._delete

    def wait_and_run():
        with locked(space.folder, "waiting"):
            pass
        space.run()

    other_run = threading.Thread(target=wait_and_run, daemon=True)

    def delete_while_it_waits(part):
        other_run.start()
        wait_for(waiting.is_set)
        return delete(part)

    monkeypatch.setattr(parts.Part, "_delete", delete_while_it_waits)
    assert command("cache", "jobs", "--free").returncode == 0
    other_run.join(60)
    assert ran() == [1]


@pytest.mark.parametrize(
    ("name", "pattern", "is_added"),
    [
        ("jobs/smoke", "jobs/toy-*/output/total", False),
        ("jobs/smoke", "jobs/toy-*/output/total", True),
        ("corpora/smultron", "corpora/smultron/*.xml", False),
        ("corpora/smultron", "corpora/smultron/*.xml", True),
        ("corpora/babylm-2026-10m", "corpora/babylm*/*/text.txt", False),
        ("corpora/babylm-2026-10m", "corpora/babylm*/*/text.txt", True),
        ("corpora/wikipedia", "corpora/wikipedia/*/train*", False),
        ("parsed", "parsed/*/00001.mrg", False),
        ("parsed", "parsed/*/00001.mrg", True),
    ],
)
def test_a_part_with_a_users_edit_or_file_is_kept_whole(
    command, cache, everything, name, pattern, is_added
):
    file = next(cache.glob(pattern))
    write(file.with_name("notes.txt") if is_added else file, b"corrected")
    before = contents(cache)
    done = command("cache", name, "--free")
    assert (done.returncode, str(file.parent) in done.stderr) == (1, True)
    assert contents(cache) == before


@pytest.mark.parametrize(("old", "new"), [(b'"format": 1', b'"format": 99'), (b"{", b"")])
def test_a_job_whose_record_is_too_new_or_damaged_is_kept(command, cache, old, new):
    record = finished(1).folder / "job.json"
    write(record, record.read_bytes().replace(old, new))
    before = contents(cache)
    assert command("cache", "*", "--free").returncode == 1
    assert contents(cache) == before


def test_parses_without_checksums_are_kept_as_they_may_have_been_corrected(command, cache):
    shutil.copytree(RELEASED / "parsed", cache / "parsed")
    before = contents(cache)
    assert command("cache", "parsed", "--free").returncode == 1
    assert contents(cache) == before


def test_files_that_treebias_did_not_write_are_reported_and_stay(command, cache, everything):
    names = [
        "thesis.tex",
        "corpora/treebank.zip",
        "corpora/babylm-100m/text_data/dev.zip",
        "corpora/wikipedia/train-00001-of-00041.parquet",
        "features/format-2/ab/notes.txt",
        "jobs/shapes/mine.npy",
        "jobs/mine-0123456789abcdef/scratch/draft.txt",
        "parsed/mine/00000.mrg",
    ]
    mine = {write(cache / name): b"mine" for name in names}
    assert f"another {4 * len(names)}B" in command("cache").stderr
    assert command("cache", "*", "--free").returncode == 0
    assert contents(cache) == mine


@pytest.mark.parametrize(
    "pattern",
    [
        "jobs",
        "jobs/toy-*",
        "jobs/toy-*/output",
        "jobs/toy-*/output/total",
        "jobs/toy-*/scratch",
        "jobs/shapes",
        "corpora",
        "corpora/smultron",
        "corpora/.blimp.part",
        "corpora/wikipedia/20231101.en",
        "features/format-2",
        "parsed/*",
    ],
)
def test_nothing_behind_a_link_is_deleted(command, cache, tmp_path, everything, pattern):
    link = next(cache.glob(pattern))
    (elsewhere := tmp_path / "elsewhere").mkdir()
    link.symlink_to(link.rename(elsewhere / "moved"))
    before = contents(elsewhere)
    command("cache", "*", "--free")
    assert contents(elsewhere) == before != {}
    assert link.is_symlink()


def test_the_cache_itself_may_be_a_link_and_the_jobs_may_lie_elsewhere(command, cache, tmp_path):
    cache.symlink_to(write(tmp_path / "disk" / "mine").parent)
    in_cache = finished(1)
    elsewhere = replace(workspace(2), root=tmp_path / "other jobs")
    elsewhere.run()
    assert command("cache", "jobs", "--free", "--jobs-dir", "other jobs").returncode == 0
    assert (bool(in_cache.record()), elsewhere.record()) == (True, None)
    assert command("cache", "jobs", "--free").returncode == 0
    assert contents(in_cache.folder) == {}


def test_a_deletion_that_is_stopped_can_be_finished(command, release, monkeypatch):
    unlink = Path.unlink

    def refuse_the_last_text(path, **options):
        if path.match("BabyLM-dev/text.txt"):
            raise PermissionError(13, "Permission denied", str(path))
        unlink(path, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "unlink", refuse_the_last_text)
        assert "Permission denied" in command("cache", "corpora", "--free").stderr
    assert release.here() is None  # so what is left does not pass for the corpus
    assert command("cache", "corpora", "--free").returncode == 0
    assert not release.folder.exists()
