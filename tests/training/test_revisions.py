"""`name@revision` loads that revision wherever a model is named, and no cache mixes two up."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

from file_server import serving
from support import tiny_model, treebias
from treebias.api import InputError, evaluate, extract_trees
from treebias.branching.feature_cache import SCORES, FeatureCache
from treebias.branching.models import LanguageModel
from treebias.data.models.source import check_model, keyed_model, source_of, tokenizer_file

COMMITS = {"main": "a" * 40, "step0": "b" * 40}
PAIRS = "good,bad\nowls,mice\ncats,dogs\n"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """The model at `step0` prefers no token, so it ties on every pair."""
    folder = tmp_path_factory.mktemp("revisions")
    return {name: tiny_model(folder / name, flat=name == "step0") for name in COMMITS}


@pytest.fixture(autouse=True)
def cached(saved, tmp_path, monkeypatch):
    """Work offline, with both revisions of lab/model in the hub's cache."""
    monkeypatch.chdir(tmp_path)
    Path("p.csv").write_text(PAIRS, encoding="utf-8")
    repository = tmp_path / "cache" / "models--lab--model"
    (repository / "refs").mkdir(parents=True)
    for revision, commit in COMMITS.items():
        shutil.copytree(saved[revision], repository / "snapshots" / commit)
        (repository / "refs" / revision).write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(repository.parent))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)


def test_the_command_fetches_each_revision(saved, tmp_path):
    files = {}
    for revision, commit in COMMITS.items():
        for file in saved[revision].iterdir():
            for name in (revision, commit):
                files[f"/lab/model/resolve/{name}/{file.name}"] = file.read_bytes()
    asked = []

    def headers(body):
        is_first = any(name in asked[-1] for name in ("step0", COMMITS["step0"]))
        about = {"X-Repo-Commit": COMMITS["step0" if is_first else "main"]}
        if not body:
            return about | {"X-Error-Code": "EntryNotFound"}
        return about | {"ETag": f'"{hashlib.sha256(body).hexdigest()}"'}

    with serving(files, headers, asked.append) as hub:
        settings = {"HF_ENDPOINT": hub.url, "HF_HUB_CACHE": tmp_path / "new", "HF_HUB_OFFLINE": 0}
        models = ["lab/model@step0", "lab/model"]
        done = treebias("evaluate", *models, "--pairs", "p.csv", "--json", **settings)
    assert done.returncode == 0, done.stderr
    scores = json.loads(done.stdout)["models"]
    assert [scores[model]["pairs"]["ties"] for model in models] == [2, 0]


@pytest.mark.parametrize("last", ["lab/model@step9", "lab/modle", "gpt2@step9", "lab/model@../x"])
def test_a_wrong_last_name_is_refused_before_any_model_is_loaded(command, monkeypatch, last):
    monkeypatch.delattr("treebias.evaluation.scorer.load_pretrained")
    done = command("evaluate", "lab/model", last, "--pairs", "p.csv")
    assert (done.returncode, done.stderr.splitlines()[-1].startswith(last)) == (2, True)


def test_a_missing_revision_is_never_replaced_by_main():
    with pytest.raises(InputError, match="lab/model@step9"):
        evaluate("lab/model@step9", pairs="p.csv")
    with pytest.raises(InputError, match="lab/model@step9"):
        extract_trees("lab/model@step9", [["owls", "hunt"]], layer=1)


def test_a_folder_may_have_an_at_sign_in_its_name(saved):
    shutil.copytree(saved["step0"], "lab/model@main")
    assert evaluate("lab/model@main", pairs="p.csv")["pairs"].ties == 2
    assert keyed_model("lab/model@main", asks_hub=True)[0] == {}


def test_an_audit_loads_the_revision_and_caches_it_apart():
    keys = set()
    for revision, commit in COMMITS.items():
        model = LanguageModel.load(*source_of(check_model(f"lab/model@{revision}"), None))
        assert model.revision == commit
        keys.add(FeatureCache(model, SCORES, "mean")._key)
    assert len(keys) == 2


def test_a_jobs_key_holds_the_revisions_commit():
    for revision, commit in COMMITS.items():
        settings, _ = keyed_model(f"lab/model@{revision}", asks_hub=True)
        assert settings == {"model": "lab/model", "revision": commit}
        assert tokenizer_file(f"lab/model@{revision}").path.parent.name == commit
    # A dry run, which does not ask the hub, must not take it for the stored model either.
    assert keyed_model("gpt2@step0", asks_hub=False) != keyed_model("gpt2", asks_hub=False)
    assert source_of(check_model("gpt2@refs/pr/3"), None) == ("openai-community/gpt2", "refs/pr/3")
