"""Installing treebias with pip, and using it far from the clone."""

import os
import re
import shutil
import socket
import sys
import sysconfig
import tomllib
import venv
import zlib
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import nbformat
import psutil
import pytest
import requests
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from support import ROOT, run, wait_for

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
ASCII_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


def test_the_lock_file_pins_every_dependency_within_its_range():
    lock = (ROOT / "requirements.lock").read_text("utf-8")
    pins = {canonicalize_name(n): v for n, v in re.findall(r"^([\w.-]+)==(.*)", lock, re.MULTILINE)}
    for text in PROJECT["dependencies"] + PROJECT["optional-dependencies"]["dev"]:
        requirement = Requirement(text)
        assert pins[canonicalize_name(requirement.name)] in requirement.specifier
    assert not re.search(r"\+|nvidia|cuda", lock)
    oldest = PROJECT["requires-python"].removeprefix(">=")
    for own in metadata.distributions():
        if pins.get(canonicalize_name(own.name)) == own.version:
            assert oldest in SpecifierSet(own.metadata.get("Requires-Python", "")), own.name


def needed_by(requirements):
    """The distributions that pip would install for these."""
    found, waiting = {}, [Requirement(text) for text in requirements]
    while waiting:
        wanted = waiting.pop()
        for extra in ("", *wanted.extras):
            if (key := (canonicalize_name(wanted.name), extra)) not in found:
                found[key] = metadata.distribution(wanted.name)
                further = map(Requirement, found[key].requires or [])
                waiting += [
                    r for r in further if not r.marker or r.marker.evaluate({"extra": extra})
                ]
    return found.values()


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    """An sdist, and the wheel that is built from it."""
    folder = tmp_path_factory.mktemp("dist")
    done = run([sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT])
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture
def scripts(tmp_path, monkeypatch):
    """Of a new, active environment with only the declared dependencies, linked to our own."""
    if sys.platform == "win32":
        pytest.skip("links need privileges there")
    venv.create(prefix := tmp_path / "an environment é", symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": prefix}))
    for own in needed_by([*PROJECT["dependencies"], "pip", "hatchling"]):
        for name in {file.parts[0] for file in own.files} - {"..", "__pycache__"}:
            with suppress(FileExistsError):
                (site / name).symlink_to(own.locate_file(name))
    for name in ("share", "etc"):  # Jupyter's pages and settings
        (prefix / name).symlink_to(Path(sys.prefix, name))
    monkeypatch.setenv("PATH", str(prefix / "bin"), prepend=os.pathsep)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_NO_BUILD_ISOLATION", "0")  # which turns isolation off
    for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(name, str(tmp_path / name))
    (elsewhere := tmp_path / "elsewhere 目").mkdir()
    monkeypatch.chdir(elsewhere)
    return prefix / "bin"


@pytest.fixture(scope="module")
def repository(dist, tmp_path_factory):
    """The address of a git repository with the files of the sdist."""
    if not shutil.which("git"):
        pytest.skip("pip needs git for this")
    shutil.unpack_archive(*dist.glob("*.tar.gz"), folder := tmp_path_factory.mktemp("a repository"))
    (source,) = folder.iterdir()
    author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "All"]):
        assert run(["git", *command], cwd=source).returncode == 0
    return source.as_uri()


@pytest.fixture(params=["wheel", "git"])
def installed(request, dist, scripts):
    """The command. Its folder is read-only, which does not bind root, so we also look."""
    (source,) = dist.glob("*.whl")
    if request.param == "git":
        source = f"git+{request.getfixturevalue('repository')}"
    done = run([scripts / "python", "-m", "pip", "install", source])
    assert done.returncode == 0, done.stderr
    (package,) = scripts.parent.glob("lib/*/site-packages/treebias")

    def files():
        return {
            p: p.stat().st_mtime_ns for p in package.rglob("*.*") if "__pycache__" not in p.parts
        }

    before, modes = files(), {path: path.stat().st_mode for path in [package, *package.rglob("*")]}
    for path, mode in modes.items():
        path.chmod(mode & ~0o222)
    yield scripts / "treebias"
    for path, mode in modes.items():
        path.chmod(mode)
    assert files() == before


@pytest.mark.slow
def test_an_install_runs_from_an_unrelated_folder_in_an_ascii_locale(installed, request):
    (package,) = installed.parents[1].glob("lib/*/site-packages/treebias")
    for ours, theirs in {ROOT / "data": "_bundled/data", ROOT / "lib" / "treebias": ""}.items():
        files = (own.relative_to(ours) for own in ours.rglob("[!.]*.*") if own.suffix != ".pyc")
        files = (own for own in files if "__pycache__" not in own.parts)
        assert [own for own in files if not (package / theirs / own).exists()] == []
    paper = {"wheel": "4.2", "git": "3.3c"}[request.node.callspec.params["installed"]]
    options = ["--scale", "smoke", "--jobs-dir", "jobs", "--only", "00", "--only", paper]
    done = run([installed, "run", *options], **ASCII_LOCALE)
    assert done.returncode == 0, done.stderr
    assert done.stdout.strip() == str(report := Path("runs/smoke/index.html").absolute())
    assert "2 stored seeds" in report.read_text("utf-8")
    assert not [p for p in Path().rglob("*") if re.search(r'[<>:"|?*\\]|[ .]$', p.name)]  # Windows
    assert "needs a clone" in run([installed, "run", "--update"]).stderr


@pytest.mark.slow
@pytest.mark.parametrize("installed", ["wheel"], indirect=True)
def test_the_walk_through_goes_from_an_encoding_to_a_papers_figure_and_table(installed):
    page = (ROOT / "docs" / "extending.md").read_text("utf-8")
    (_, encoding), (_, pairs), *steps = re.findall(r"^```(\w+)\n(.*?)^```", page, re.S | re.M)
    Path("mine.py").write_text(encoding, "utf-8")
    Path("pairs.csv").write_text(pairs, "utf-8-sig", newline="\r\n")
    printed = []
    for language, code in steps:
        done = run(
            ["bash", "-euc", code]
            if language == "sh"
            else [installed.with_name("python"), "-c", code]
        )
        assert done.returncode == 0, done.stderr
        printed.append(done.stdout)

    arms = ["none", "arc", "arc@japanese-dependencies", "labelled"]
    report = Path("study/index.html").read_text("utf-8")
    assert "labelled beats none" in report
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
        zlib.decompress(own) for own in re.findall(rb"stream\n(x.*?)\nendstream", pdf, re.S)
    )
    assert b"labelled" in re.sub(rb"\0|\)\s+[-\d.]+\s+\(", b"", drawn)

    for width in (16, 32):  # the second is the preset's, so it has a stored twin
        assert re.findall(rf"arc +{width} +0 +[\d.]+ +(\w+)", printed[2]) == ["fresh"]
    assert re.search(r"(?s)labelled +arc +-?\d.*'agreement': \d.*pretrain-", printed[3])
    assert re.search(r"slower is better +-?\d", printed[4])
    assert re.search(r"transfer=shrink_and_perturb(?s:.*)copying +\d", printed[5])
    assert all(Path(name).exists() for name in ("sweep.png", "figure.pdf"))


@pytest.mark.slow
def test_an_install_opens_every_notebook_in_a_lab_that_ends_with_its_command(installed):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ["--no-browser", "--ip=127.0.0.1", f"--port={port}", "--IdentityProvider.token=t"]
    options += ["--LabApp.extension_manager=readonly"]  # the default one asks PyPI
    server = psutil.Popen([installed, "lab", *options], env=os.environ | ASCII_LOCALE)
    (session := requests.Session()).trust_env = False

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    def get(path):
        return session.get(f"http://127.0.0.1:{port}/{path}", params={"token": "t"}, timeout=300)

    try:
        wait_for(lambda: listens() or server.poll() is not None)
        assert "JupyterLab" in get("lab/tree/00_start_here.ipynb").text
        names = [p.relative_to(ROOT / "notebooks") for p in ROOT.glob("notebooks/**/[!.]*.*")]
        names = [name.as_posix() for name in names if ".ipynb_checkpoints" not in name.parts]
        assert {"classroom/README.md", "classroom/1_structure.ipynb"} < set(names)
        assert [name for name in names if not get(f"api/contents/{name}").ok] == []
    finally:
        server.kill()
        server.wait()
    assert not listens()


@pytest.mark.slow
def test_the_cell_for_hosted_notebooks_installs_an_uploaded_wheel(dist, scripts):
    page = (ROOT / "docs" / "classroom.md").read_text("utf-8")
    (cell,) = re.findall(r"```ipython\n(.*?)```", page, re.DOTALL)
    shutil.copy(*dist.glob("*.whl"), ".")
    use = """import treebias.api, treebias.classroom.explorer
print(treebias.__file__, next(iter(treebias.api.read_treebank("ptb-sample"))).words[0])"""

    def printed(code):
        """In a new kernel each time, as after the restart that the page asks for."""
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
        nbformat.write(notebook, "in.ipynb")
        options = ["--kernel", "python3", "--language", "python", "in.ipynb", "out.ipynb"]
        done = run([scripts / "python", "-m", "papermill", *options])
        assert done.returncode == 0, done.stderr
        (executed,) = nbformat.read("out.ipynb", as_version=4).cells
        return "".join(output.get("text", "") for output in executed.outputs)

    assert "Corpora are kept in" in printed(cell)
    (package,) = scripts.parent.glob("lib/*/site-packages/treebias")
    assert f"{package / '__init__.py'} Pierre" in printed(use)


@pytest.mark.skipif(not shutil.which("make"), reason="it tries the Makefile")
@pytest.mark.parametrize(
    ("pretence", "said"),
    [
        (
            "import sys; sys.version_info = (3, 15, 0)",
            "needs Python 3.11 to 3.14, and this is 3.15",
        ),
        ("import platform; platform.mac_ver = lambda: ('15.1', '', 'x86_64')", "Intel Macs"),
        ("import platform; platform.mac_ver = lambda: ('13.6', '', 'arm64')", "macOS before 14"),
    ],
)
def test_make_says_at_once_where_the_tested_versions_do_not_install(tmp_path, pretence, said):
    (tmp_path / "sitecustomize.py").write_text(pretence)
    command = ["make", "install", f"VENV={tmp_path / 'venv'}", f"PYTHON={sys.executable}"]
    done = run(command, cwd=ROOT, PYTHONPATH=tmp_path, PIP_NO_INDEX=1)
    assert said in done.stderr
    assert not (tmp_path / "venv").exists()
    assert "/whl/cu126" in run([*command, "--dry-run", "TORCH=cu126"], cwd=ROOT).stdout
