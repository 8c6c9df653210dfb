"""Releases are fetched from servers on this machine, which stand in for OSF and Hugging Face."""

import hashlib
import json
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest.mock import Mock
from urllib.parse import parse_qs, quote, unquote, urlsplit

import pytest

from file_server import serving
from support import listed, treebias, zipped
from treebias.core.errors import InputError
from treebias.data.corpora.releases import RELEASES
from treebias.evaluation.tasks import load_task

PAIR = b'{"sentence_good": "owls hunt", "sentence_bad": "owls hunts"}\n'
SUPPLEMENT = "evaluation_data/full_eval/supplement_filtered"
LISTING = "/nodes/ryjfm/files/osfstorage/"


class Osf(BaseHTTPRequestHandler):
    def do_GET(self):
        address, files = urlsplit(self.path), self.server.files
        path = unquote(address.path).replace("ad7qg", "ryjfm")
        self.server.requests.append(path)
        if vars(self.server).pop("rationed", False):
            return self.send_error(429)
        if path.startswith(LISTING):
            page = int(parse_qs(address.query).get("page", [0])[0])
            body = json.dumps(self.listing(path.removeprefix(LISTING), page)).encode()
        elif (name := path.removeprefix("/download/")) in self.server.served:
            body = self.server.served[name]
        else:
            body = files[name]
        if body is None:
            return self.send_error(503)
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def listing(self, folder, page):
        url, files, entries = self.server.url, self.server.files, []
        inside = (path.removeprefix(folder) for path in files if path.startswith(folder))
        names = sorted({path.partition("/")[0] for path in inside})
        for name in names[2 * page : 2 * page + 2]:
            if (path := folder + name) in files:
                extra = {"hashes": {"sha256": hashlib.sha256(files[path]).hexdigest()}}
                attributes = {"name": name, "kind": "file", "extra": extra}
                links = {"download": f"{url}/download/{quote(path)}"}
                entries.append({"attributes": attributes, "links": links})
            else:
                related = {"files": {"links": {"related": {"href": f"{url}{LISTING}{path}/"}}}}
                attributes = {"name": name, "kind": "folder"}
                entries.append({"attributes": attributes, "relationships": related})
        following = f"{url}{LISTING}{folder}?page={page + 1}" if 2 * page + 2 < len(names) else None
        return {"data": entries, "links": {"next": following}}

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Osf) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.requests, server.served = [], {}
        server.files = {f"{SUPPLEMENT}/{name}.jsonl": PAIR for name in "abcde"}
        server.files |= {"evaluation_data/fast_eval/a.jsonl": PAIR, "text_data/dev.zip": b"large"}
        monkeypatch.setattr("treebias.data.corpora.releases.OSF_API", f"{server.url}/")
        monkeypatch.setenv("TREEBIAS_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("TREEBIAS_DATA_SOURCE", "auto")
        monkeypatch.setattr("pooch.core.time", Mock())  # it pauses before its second try
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_the_tasks_are_found_once_they_are_fetched_and_never_fetch_themselves(server):
    assert "treebias data babylm-eval" in load_task("supplement_filtered", None, None)
    assert server.requests == []
    RELEASES["babylm-eval"].fetch()
    assert len(load_task("supplement_filtered", None, None).items) == 5
    assert not [path for path in server.requests if "fast_eval" in path or "text_data" in path]


@pytest.mark.parametrize(("reply", "cause"), [(None, "HTTP 503"), (b"other", "its checksum")])
def test_a_failed_download_leaves_no_half_corpus_and_goes_on_where_it_stopped(server, reply, cause):
    release = RELEASES["babylm-eval"]
    server.served = {f"{SUPPLEMENT}/d.jsonl": reply}
    with pytest.raises(InputError, match=rf"(?s){cause}.*osf\.io"):
        release.fetch()
    assert not release.here()
    server.served, server.requests = {}, []
    assert len(list(release.fetch().rglob("*.jsonl"))) == 5
    assert [path[-7] for path in server.requests if "download" in path] == ["d", "e"]


def test_a_project_that_has_moved_its_files_is_named(server):
    server.files = {"elsewhere/a.jsonl": PAIR}
    with pytest.raises(InputError, match="ryjfm has no evaluation_data"):
        RELEASES["babylm-eval"].fetch()


def test_offline_nothing_is_asked(server, monkeypatch):
    monkeypatch.setenv("TREEBIAS_DATA_SOURCE", "local")
    with pytest.raises(InputError, match="TREEBIAS_DATA_SOURCE is local"):
        RELEASES["babylm-eval"].fetch()
    assert server.requests == []


def test_babylm_2024_comes_as_three_zips(server):
    parts = {"train_10M": "a.train", "train_100M": "a.train", "dev": "a.dev", "test": "a.test"}
    server.files = {f"text_data/{n}.zip": zipped({f"{n}/{f}": n}) for n, f in parts.items()}
    assert listed("babylm-10m") == {"train": ["train_10M"], "validation": ["dev"], "test": ["test"]}
    assert not [path for path in server.requests if "100M" in path]


COMMIT = "0" * 40
HUB_FILES = {
    "2026-Strict-Small": ["a.train.txt", "b.train.txt"],
    "dev": ["a.dev"],
    "Test": ["a.test", "b.test"],
}
HUB_TEXT = dict(zip(["train", "validation", "test"], HUB_FILES.values(), strict=True))


@pytest.fixture
def hub(tmp_path):
    """A stand-in for Hugging Face, on which each file holds its own name.

    It fails the paths in `hub.failing`. `hub.fetch(name)` runs the real client against it.
    """
    files, failing = {}, {}
    for name, names in HUB_FILES.items():
        repository = f"datasets/BabyLM-community/BabyLM-{name}"
        listed_files = [*names, "x.md"]
        about = {"id": name, "sha": COMMIT, "siblings": [{"rfilename": n} for n in listed_files]}
        tree = [{"type": "file", "path": n, "size": len(n), "oid": COMMIT} for n in listed_files]
        files[f"/api/{repository}"] = json.dumps(about).encode()
        files[f"/api/{repository}/revision/main"] = json.dumps(about).encode()
        files[f"/api/{repository}/tree/{COMMIT}"] = json.dumps(tree).encode()
        files |= {f"/{repository}/resolve/{COMMIT}/{n}": n.encode() for n in names}

    def headers(body):
        return {"X-Repo-Commit": COMMIT, "ETag": f'"{len(body)}"'}

    def status(path):
        return next((code for part, code in failing.items() if part in path), None)

    def fetch(name):
        """The client's own cache is empty each time, as on another node of a cluster."""
        home = tempfile.mkdtemp(dir=tmp_path)
        return treebias("data", name, HF_ENDPOINT=hub.url, HF_HOME=home, HF_HUB_OFFLINE=0)

    with serving(files, headers, status) as hub:
        hub.failing, hub.fetch = failing, fetch
        yield hub


def test_a_half_finished_or_damaged_download_from_the_hub_is_never_taken_for_the_whole(hub):
    for failing in ({"/b.test": 404}, {"/api/datasets/BabyLM-community/BabyLM-Test": 503}):
        hub.failing.clear()
        hub.failing.update(failing)
        refused = hub.fetch("babylm-2026-10m")
        assert (refused.returncode, "put it in" in refused.stderr) == (2, True)
        assert not RELEASES["babylm-2026-10m"].here()
    hub.failing.clear()
    assert hub.fetch("babylm-2026-10m").returncode == 0
    assert listed("babylm-2026-10m") == HUB_TEXT
    assert sum(path.endswith("/a.test") for path in hub.fetched) == 1

    (RELEASES["babylm-2026-10m"].folder / "BabyLM-dev" / "a.dev").write_bytes(b"a.deX")
    assert hub.fetch("babylm-2026-10m").returncode == 0
    assert listed("babylm-2026-10m") == HUB_TEXT


@pytest.mark.parametrize("damage", [PAIR.replace(b"owls", b"OWLS"), None])
def test_a_damaged_release_is_not_read_and_is_mended_around_the_users_files(server, damage):
    release = RELEASES["babylm-eval"]
    file, added = (release.fetch() / SUPPLEMENT / name for name in ("b.jsonl", "mine.txt"))
    added.write_bytes(b"mine")
    assert release.here()
    file.unlink()
    if damage:
        file.write_bytes(damage)
    assert "treebias data babylm-eval" in load_task("supplement_filtered", None, None)
    server.requests.clear()
    release.fetch()
    assert (file.read_bytes(), added.read_bytes()) == (PAIR, b"mine")
    assert [path[-7] for path in server.requests if "download" in path] == ["b"]


def test_osf_is_asked_again_when_it_rations_and_others_may_read_the_files(server):
    server.rationed = True
    file = RELEASES["babylm-eval"].fetch() / SUPPLEMENT / "a.jsonl"
    assert server.requests[:2] == [LISTING, LISTING]
    assert file.stat().st_mode & 0o044 == file.parent.stat().st_mode & 0o044 != 0
