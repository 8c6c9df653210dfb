"""These tests install treebias with pip, and use it far from the clone."""

import os
import re
import shutil
import sys
import sysconfig
import tomllib
import venv
import zlib
from functools import cache
from importlib import metadata
from pathlib import Path

import nbformat
import psutil
import pytest
import requests
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from support import ROOT, free_port, is_listening, run, wait_for
from treebias.engine.jobs.commit import COMMIT_FILE, commit_of

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
NOT_ON_WINDOWS = re.compile(r'[<>:"|?*\\]|[ .]$')
ASCII_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


def test_the_lock_file_pins_every_dependency_within_its_range():
    lock = (ROOT / "requirements.lock").read_text("utf-8")
    pins = {canonicalize_name(n): v for n, v in re.findall(r"^([\w.-]+)==(.*)", lock, re.MULTILINE)}
    for text in PROJECT["dependencies"] + PROJECT["optional-dependencies"]["dev"]:
        requirement = Requirement(text)
        assert pins[canonicalize_name(requirement.name)] in requirement.specifier
    assert not re.search(r"\+|nvidia|cuda", lock)
    oldest = PROJECT["requires-python"].removeprefix(">=")
    for package in metadata.distributions():
        if pins.get(canonicalize_name(package.name)) == package.version:
            assert oldest in SpecifierSet(package.metadata.get("Requires-Python", "")), package.name


@cache
def dependency_paths():
    """Find the top-level files and folders of everything that pip would install for treebias."""
    waiting = [Requirement(text) for text in [*PROJECT["dependencies"], "pip", "hatchling"]]
    packages = {}
    while waiting:
        wanted = waiting.pop()
        for extra in ("", *wanted.extras):
            key = (canonicalize_name(wanted.name), extra)
            if key not in packages:
                packages[key] = metadata.distribution(wanted.name)
                for further in map(Requirement, packages[key].requires or []):
                    if not further.marker or further.marker.evaluate({"extra": extra}):
                        waiting.append(further)
    paths = {}
    for package in packages.values():
        for name in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            paths[name] = package.locate_file(name)
    return paths


def new_environment(folder):
    """Make an environment with links to the declared dependencies and no others."""
    if sys.platform == "win32":
        pytest.skip("links need privileges there")
    prefix = folder / "an environment é"
    venv.create(prefix, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": prefix}))
    for name, path in dependency_paths().items():
        (site / name).symlink_to(path)
    for name in ("share", "etc"):  # Jupyter's pages and settings
        (prefix / name).symlink_to(Path(sys.prefix, name))
    return prefix


def activate(prefix, folder, monkeypatch):
    """Use that environment offline, from an empty folder below `folder`."""
    monkeypatch.setenv("PATH", str(prefix / "bin"), prepend=os.pathsep)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_NO_BUILD_ISOLATION", "0")  # which turns isolation off
    for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(name, str(folder / name))
    (elsewhere := folder / "elsewhere 目").mkdir()
    monkeypatch.chdir(elsewhere)


def pip_install(prefix, source):
    done = run([prefix / "bin" / "python", "-m", "pip", "install", source])
    assert done.returncode == 0, done.stderr


def package_in(prefix):
    (package,) = prefix.glob("lib/*/site-packages/treebias")
    return package


def files_below(folder):
    """Read every file that is not hidden or compiled, by its path below the folder."""
    paths = [path for path in folder.rglob("[!.]*") if "__pycache__" not in path.parts]
    return {path.relative_to(folder): path.read_bytes() for path in paths if path.is_file()}


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    """Build an sdist, and a wheel from it."""
    folder = tmp_path_factory.mktemp("dist")
    done = run([sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT])
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture(scope="module")
def wheel_environment(dist, tmp_path_factory):
    """Install the wheel once for all tests, and make its package read-only."""
    folder = tmp_path_factory.mktemp("wheel")
    prefix = new_environment(folder)
    with pytest.MonkeyPatch.context() as monkeypatch:
        activate(prefix, folder, monkeypatch)
        pip_install(prefix, *dist.glob("*.whl"))
    package = package_in(prefix)
    modes = {path: path.stat().st_mode for path in [package, *package.rglob("*")]}
    for path, mode in modes.items():
        path.chmod(mode & ~0o222)
    yield prefix
    for path, mode in modes.items():
        path.chmod(mode)


@pytest.fixture
def installed(wheel_environment, tmp_path, monkeypatch):
    """Give the installed command. Root can write to read-only files, so we check that none did."""

    def change_times():
        paths = package_in(wheel_environment).rglob("*.*")
        return {path: path.stat().st_mtime_ns for path in paths if "__pycache__" not in path.parts}

    activate(wheel_environment, tmp_path, monkeypatch)
    before = change_times()
    yield wheel_environment / "bin" / "treebias"
    assert change_times() == before


@pytest.mark.slow
def test_the_wheel_holds_all_the_code_and_data(wheel_environment):
    package = package_in(wheel_environment)
    assert files_below(ROOT / "lib" / "treebias").keys() <= files_below(package).keys()
    assert files_below(ROOT / "data").keys() <= files_below(package / "_bundled" / "data").keys()


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("git"), reason="pip needs git for this")
def test_an_install_from_git_equals_the_wheels(dist, wheel_environment, tmp_path, monkeypatch):
    shutil.unpack_archive(*dist.glob("*.tar.gz"), tmp_path / "a repository")
    (repository,) = (tmp_path / "a repository").iterdir()
    author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "All"]):
        assert run(["git", *command], cwd=repository).returncode == 0

    prefix = new_environment(tmp_path)
    activate(prefix, tmp_path, monkeypatch)
    pip_install(prefix, f"git+{repository.as_uri()}")
    from_git, from_wheel = (files_below(package_in(each)) for each in (prefix, wheel_environment))
    assert from_git.keys() == from_wheel.keys()
    differing = [path for path in from_git if from_git[path] != from_wheel[path]]
    assert differing == [Path("_bundled", COMMIT_FILE)]
    assert commit_of(repository) in run([prefix / "bin" / "treebias", "--version"]).stdout


@pytest.mark.slow
def test_an_install_runs_both_papers_from_an_unrelated_folder_in_an_ascii_locale(installed):
    only = [f"--only={section}" for section in ("00", "4.2", "3.3c")]
    done = run([installed, "run", "--scale", "smoke", "--jobs-dir", "jobs", *only], **ASCII_LOCALE)
    assert done.returncode == 0, done.stderr
    report = Path("runs/smoke/index.html").absolute()
    assert done.stdout.strip() == str(report)
    assert "2 stored seeds" in report.read_text("utf-8")
    assert [path for path in Path().rglob("*") if NOT_ON_WINDOWS.search(path.name)] == []
    assert "clone" in run([installed, "run", "--update"]).stderr


@pytest.mark.slow
def test_the_walk_through_goes_from_an_encoding_to_a_papers_figure_and_table(installed):
    page = (ROOT / "docs" / "extending.md").read_text("utf-8")
    (_, encoding), (_, pairs), *steps = re.findall(r"^```(\w+)\n(.*?)^```", page, re.S | re.M)
    Path("mine.py").write_text(encoding, "utf-8")
    Path("pairs.csv").write_text(pairs, "utf-8-sig", newline="\r\n")
    printed = []
    for language, code in steps:
        interpreter = ["bash", "-eu"] if language == "sh" else [installed.with_name("python")]
        done = run([*interpreter, "-c", code])
        assert done.returncode == 0, done.stderr
        printed.append(done.stdout)

    arms = ["none", "arc", "arc@japanese-dependencies", "labelled"]
    report = Path("study/index.html").read_text("utf-8")
    assert "labelled beats none" in report
    assert "labelled against arc" in report.partition("</section>")[0]
    assert "beats random" not in report
    assert str(Path.cwd()) not in report
    table = Path("study/tables/pretraining_4.1_table_1.tex").read_text("utf-8")
    assert "& your pairs" in table
    assert all(
        re.search(rf"^{arm} & corrected .*& \d+\.\d ± [\d.]+ \\\\$", table, re.M) for arm in arms
    )
    differences = Path("study/tables/pretraining_4.1_differences.tex").read_text("utf-8")
    pairs = [set(line.split(" & ")[:2]) for line in differences.splitlines()]
    assert all({"labelled", arm} in pairs for arm in arms[:3])
    pdf = Path("study/figures/pretraining_4.1_figure_4.pdf").read_bytes()
    assert (b"/FontFile2" in pdf, b"/Type3" in pdf) == (True, False)
    drawn = b"".join(
        zlib.decompress(stream) for stream in re.findall(rb"stream\n(x.*?)\nendstream", pdf, re.S)
    )
    assert b"labelled" in re.sub(rb"\0|\)\s+[-\d.]+\s+\(", b"", drawn)

    for width in (16, 32):  # the second is the preset's, for which there is a stored result
        assert re.findall(rf"arc +{width} +0 +[\d.]+ +(\w+)", printed[2]) == ["fresh"]
    assert re.search(r"(?s)labelled +arc +-?\d.*'agreement': \d.*pretrain-", printed[3])
    assert re.search(r"slower is better +-?\d", printed[4])
    assert re.search(r"transfer=shrink_and_perturb(?s:.*)copying +\d", printed[5])
    assert all(Path(name).exists() for name in ("sweep.png", "figure.pdf"))


@pytest.mark.slow
def test_an_install_opens_every_notebook_in_a_lab_that_ends_with_its_command(installed):
    port = free_port()
    options = ["--no-browser", "--ip=127.0.0.1", f"--port={port}", "--IdentityProvider.token=t"]
    options += ["--LabApp.extension_manager=readonly"]  # the default one asks PyPI
    server = psutil.Popen([installed, "lab", *options], env=os.environ | ASCII_LOCALE)
    (session := requests.Session()).trust_env = False

    def get(path):
        return session.get(f"http://127.0.0.1:{port}/{path}", params={"token": "t"}, timeout=300)

    try:
        wait_for(lambda: is_listening(port) or server.poll() is not None)
        assert "JupyterLab" in get("lab/tree/00_start_here.ipynb").text
        names = [p.relative_to(ROOT / "notebooks") for p in ROOT.glob("notebooks/**/[!.]*.*")]
        names = [name.as_posix() for name in names if ".ipynb_checkpoints" not in name.parts]
        assert {"classroom/README.md", "classroom/1_structure.ipynb"} < set(names)
        assert [name for name in names if not get(f"api/contents/{name}").ok] == []
    finally:
        server.kill()
        server.wait()
    assert not is_listening(port)


@pytest.mark.slow
def test_the_cell_for_hosted_notebooks_installs_an_uploaded_wheel(dist, tmp_path, monkeypatch):
    prefix = new_environment(tmp_path)
    activate(prefix, tmp_path, monkeypatch)
    page = (ROOT / "docs" / "classroom.md").read_text("utf-8")
    (cell,) = re.findall(r"```ipython\n(.*?)```", page, re.DOTALL)
    shutil.copy(*dist.glob("*.whl"), ".")
    use = """import treebias.api, treebias.classroom.explorer
print(treebias.__file__, next(iter(treebias.api.read_treebank("ptb-sample"))).words[0])"""

    def printed(code):
        """Run the code in a new kernel, as after the restart that the page asks for."""
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
        nbformat.write(notebook, "in.ipynb")
        options = ["--kernel", "python3", "--language", "python", "in.ipynb", "out.ipynb"]
        done = run([prefix / "bin" / "python", "-m", "papermill", *options])
        assert done.returncode == 0, done.stderr
        (executed,) = nbformat.read("out.ipynb", as_version=4).cells
        return "".join(output.get("text", "") for output in executed.outputs)

    assert "ptb-sample" in printed(cell)
    package = package_in(prefix)
    assert f"{package / '__init__.py'} Pierre" in printed(use)


@pytest.mark.skipif(not shutil.which("make"), reason="it tries the Makefile")
@pytest.mark.parametrize(
    ("pretence", "said"),
    [
        ("import sys; sys.version_info = (3, 15, 0)", "3.15"),
        ("import platform; platform.mac_ver = lambda: ('15.1', '', 'x86_64')", "Intel"),
        ("import platform; platform.mac_ver = lambda: ('13.6', '', 'arm64')", "macOS"),
    ],
)
def test_make_says_at_once_where_the_tested_versions_do_not_install(tmp_path, pretence, said):
    (tmp_path / "sitecustomize.py").write_text(pretence)
    command = ["make", "install", f"VENV={tmp_path / 'venv'}", f"PYTHON={sys.executable}"]
    done = run(command, cwd=ROOT, PYTHONPATH=tmp_path, PIP_NO_INDEX=1)
    assert said in done.stderr
    assert not (tmp_path / "venv").exists()
    assert "/whl/cu126" in run([*command, "--dry-run", "TORCH=cu126"], cwd=ROOT).stdout
