"""A made-up package is fetched from a server on this machine."""

import io
import os
import sys
import threading
import traceback
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest.mock import Mock

import pytest

from support import treebias
from treebias.core.errors import InputError
from treebias.data.corpora import fetch as fetching
from treebias.data.corpora import sources
from treebias.data.corpora.catalogue import Package
from treebias.data.corpora.fetch import fetch
from treebias.data.corpora.releases import RELEASES

FILES = {"a.mrg": b"(S (NN a))", "b.mrg": b"(S (NN b))"}


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(f"toy/{name}", content)
    return buffer.getvalue()


ZIP = zipped(FILES | {"README": b"not needed"})
TOY = Package("toy", 0.1, ("*.mrg",), sources.content_checksum(FILES))
ALTERED = zipped(FILES | {"a.mrg": b"(S (NN z))"})


def content(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.server.login = self.headers["Authorization"]
        reply = self.server.replies.pop(0) if self.server.replies else "missing"
        if reply == "missing":
            return self.send_error(404)
        if reply == "too many":
            self.send_response(429)
            self.send_header("Retry-After", "7")
            return self.end_headers()
        body = ZIP if reply == "cut off" else reply
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:50] if reply == "cut off" else body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """Stand in for NLTK's host, on a machine with an empty cache and no conda."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.replies, server.requests = [], []
        server.url = f"http://127.0.0.1:{server.server_port}/"
        monkeypatch.setattr(sources, "NLTK_URL", server.url)
        monkeypatch.setenv("TREEBIAS_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("TREEBIAS_DATA_SOURCE", "auto")
        monkeypatch.setenv("NLTK_DATA", str(tmp_path / "nltk"))
        monkeypatch.setenv("PATH", str(tmp_path / "bin"))
        monkeypatch.setattr("pooch.core.time", Mock())  # it pauses before its second try
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def conda(tmp_path, monkeypatch):
    """Put a `micromamba` on PATH that lays out the made-up package as conda-forge would."""
    if os.name == "nt":
        pytest.skip("the stand-in is a script with a #! line")
    program = tmp_path / "bin" / "micromamba"
    program.parent.mkdir()
    program.write_text(
        f"#!{sys.executable}\n"
        "import pathlib, sys\n"
        "assert sys.argv[-3:] == ['--channel', 'conda-forge', 'nltk_data']\n"
        "prefix = pathlib.Path(sys.argv[sys.argv.index('--prefix') + 1])\n"
        "for package in ('toy', 'other'):\n"
        "    folder = prefix / 'lib/nltk_data/corpora' / package\n"
        "    folder.mkdir(parents=True)\n"
        f"    for name, data in {FILES!r}.items(): (folder / name).write_bytes(data)\n",
        encoding="utf-8",
    )
    program.chmod(0o755)
    monkeypatch.setattr(fetching, "CATALOGUE", {})
    return program


def test_one_download_keeps_only_what_is_needed(server):
    server.replies = [ZIP]
    assert content(fetch(TOY)) == content(fetch(TOY)) == FILES
    assert server.requests == ["/toy.zip"]


def test_a_cut_off_download_is_tried_again(server):
    server.replies = ["cut off", ZIP]
    assert content(fetch(TOY)) == FILES


@pytest.mark.parametrize(
    ("reply", "reason"),
    [("cut off", "download failed"), (ALTERED, "checksum"), ("missing", "HTTP 404")],
)
def test_a_failure_keeps_nothing_and_its_advice_works(server, tmp_path, reply, reason):
    server.replies = [reply] * 2
    with pytest.raises(InputError) as raised:
        fetch(TOY)
    folder = tmp_path / "cache" / "corpora"
    for part in (reason, f"Download {server.url}toy.zip", f"in {folder}", "on PATH"):
        assert part in str(raised.value)
    assert [path.name for path in folder.iterdir() if path.name != ".lock"] == []
    (folder / "toy.zip").write_bytes(ZIP)
    assert content(fetch(TOY)) == FILES


def test_a_mirror_may_pack_anew_but_not_change_the_files(server, monkeypatch):
    monkeypatch.setenv("TREEBIAS_DATA_SOURCE", f"{server.url}mirror")
    server.replies = [ALTERED, b"<html>", zipped(FILES)]
    for reason in ("catalogue's checksum", "not a readable zip"):
        with pytest.raises(InputError, match=reason):
            fetch(TOY)
    assert content(fetch(TOY)) == FILES
    assert set(server.requests) == {"/mirror/toy.zip"}


def all_that_is_said(action, capfd):
    with pytest.raises(InputError) as raised:
        action()
    return "".join([*traceback.format_exception(raised.value), *capfd.readouterr()])


@pytest.mark.parametrize(
    ("address", "reason"),
    [
        ("http://me:s3cret@{}/", "HTTP 404"),
        ("http://s3cret@{}/", "HTTP 404"),
        ("http://{}/t/s3cret/", "HTTP 404"),
        ("http://{}/?token=s3cret", "HTTP 404"),
        ("http://me:s3cret@{}x/", "address is malformed"),
        ("http://me:s3cret€@{}/", "address is malformed"),
        ("me:s3cret@{}", "http(s):// address"),
    ],
)
def test_no_failure_quotes_a_mirrors_address(server, monkeypatch, capfd, address, reason):
    monkeypatch.setenv("TREEBIAS_DATA_SOURCE", address.format(f"127.0.0.1:{server.server_port}"))
    said = all_that_is_said(lambda: fetch(TOY), capfd)
    assert reason in said
    assert "s3cret" not in said + all_that_is_said(RELEASES["babylm-eval"].fetch, capfd)


def test_a_mirrors_password_is_sent_and_not_shown(server, monkeypatch, capfd):
    monkeypatch.setenv("TREEBIAS_DATA_SOURCE", server.url.replace("//", "//me:s3cret@"))
    server.replies = ["cut off", ZIP]
    assert content(fetch(TOY)) == FILES
    assert server.login == "Basic bWU6czNjcmV0"
    said = capfd.readouterr().err
    assert "taken from your mirror" in said and "s3cret" not in said


def test_the_hubs_mirror_is_not_quoted(server, tmp_path):
    hub = {"HF_ENDPOINT": f"{server.url}t/s3cret", "HF_HOME": tmp_path, "HF_HUB_OFFLINE": 0}
    done = treebias("data", "wikipedia", **hub)
    assert "s3cret" in server.requests[0]
    assert "cannot get wikipedia" in done.stderr and "s3cret" not in done.stderr


def test_condas_mirror_is_not_quoted(conda, capfd):
    conda.write_bytes(b"#!/bin/sh\necho 403 for https://me:s3cret@mirror.invalid/x >&2; exit 1\n")
    said = all_that_is_said(lambda: fetch(TOY), capfd)
    assert "403 for" in said and "s3cret" not in said


@pytest.mark.parametrize("unpacked", [False, True])
def test_the_users_nltk_folder_comes_before_the_network(server, tmp_path, unpacked):
    folder = tmp_path / "nltk" / "corpora"
    folder.mkdir(parents=True)
    if unpacked:
        zipfile.ZipFile(io.BytesIO(ZIP)).extractall(folder)
    else:
        (folder / "toy.zip").write_bytes(ZIP)
    assert content(fetch(TOY)) == FILES
    assert server.requests == []


def test_an_edited_nltk_copy_is_passed_over_and_left_alone(server, tmp_path):
    folder = tmp_path / "nltk" / "corpora" / "toy"
    folder.mkdir(parents=True)
    (folder / "a.mrg").write_bytes(b"mine")
    server.replies = [ZIP]
    assert content(fetch(TOY)) == FILES
    assert content(folder) == {"a.mrg": b"mine"}


def test_a_damaged_cache_is_mended(server, capsys):
    server.replies = [ZIP, ZIP]
    (fetch(TOY) / "a.mrg").write_bytes(b"(S (NN z))")
    assert content(fetch(TOY)) == FILES
    assert "damaged" in capsys.readouterr().err


def test_conda_steps_in_says_so_and_leaves_nothing_else(server, conda, capsys):
    folder = fetch(TOY)
    assert content(folder) == FILES
    assert server.requests
    assert "taken from conda-forge's nltk_data" in capsys.readouterr().err
    assert {path.name for path in folder.parent.iterdir()} - {".lock"} == {"toy"}


def test_what_conda_gives_is_checked_too(conda):
    conda.write_bytes(conda.read_bytes().replace(b"(NN a)", b"(NN z)"))
    with pytest.raises(InputError, match="nltk_data: its files do not match"):
        fetch(TOY)


def test_the_setting_picks_the_source_outright(server, conda, monkeypatch):
    monkeypatch.setenv("TREEBIAS_DATA_SOURCE", "download")
    with pytest.raises(InputError, match="HTTP 404"):
        fetch(TOY)
    server.requests.clear()
    monkeypatch.setenv("TREEBIAS_DATA_SOURCE", "local")
    with pytest.raises(InputError, match="cannot get"):
        fetch(TOY)
    monkeypatch.setenv("TREEBIAS_DATA_SOURCE", "konda")
    with pytest.raises(InputError, match="Did you mean 'conda'"):
        fetch(TOY)
    monkeypatch.setenv("TREEBIAS_DATA_SOURCE", "conda")
    assert content(fetch(TOY)) == FILES
    assert server.requests == []


def test_a_package_with_a_host_of_its_own_comes_file_by_file(server):
    package = replace(TOY, files=tuple(FILES), url=f"{server.url}data/")
    with pytest.raises(InputError, match=r"HTTP 404\)\nDownload the 2 files in"):
        fetch(package)
    server.replies, server.requests = list(FILES.values()), []
    assert content(fetch(package)) == FILES
    assert server.requests == ["/data/a.mrg", "/data/b.mrg"]


@pytest.fixture
def waits(monkeypatch):
    """List the pauses before a request is sent again. They are noted, and not taken."""
    monkeypatch.setattr("urllib3.util.retry.time", clock := Mock())
    return lambda: [call.args[0] for call in clock.sleep.call_args_list]


def test_a_host_that_asks_for_patience_is_waited_for(server, waits):
    server.replies = [FILES["a.mrg"], *["too many"] * 3, FILES["b.mrg"]]
    assert content(fetch(replace(TOY, files=tuple(FILES), url=server.url))) == FILES
    assert waits() == [7, 7, 7]


def test_the_files_that_were_finished_are_not_downloaded_again(server):
    package = replace(TOY, files=tuple(FILES), url=server.url)
    server.replies = [FILES["a.mrg"], "cut off", "cut off"]
    with pytest.raises(InputError, match="download failed"):
        fetch(package)
    server.replies, server.requests = [FILES["b.mrg"]], []
    folder = fetch(package)
    assert (content(folder), server.requests) == (FILES, ["/b.mrg"])
    assert {path.name for path in folder.parent.iterdir()} - {".lock"} == {"toy"}


def test_a_wrong_file_is_not_kept_for_the_next_try(server):
    package = replace(TOY, files=tuple(FILES), url=server.url)
    server.replies = [b"<html>Please log in", FILES["b.mrg"], *FILES.values()]
    with pytest.raises(InputError, match="checksum"):
        fetch(package)
    assert content(fetch(package)) == FILES
