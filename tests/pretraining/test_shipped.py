"""The shipped models are those of the stored jobs, and load without treebias."""

import re

import pytest
from transformers import AutoModelForCausalLM

from support import ROOT
from treebias.engine.study.store import records_in_store
from treebias.pretraining.shipped import SHIPPED, job_behind, shipped_model


@pytest.mark.parametrize("arm", SHIPPED)
def test_a_shipped_model_has_the_stored_test_loss_of_its_job(arm):
    job = job_behind(arm)
    *_, stored = records_in_store("workstation")[job.key].tables["structure"]
    model = AutoModelForCausalLM.from_pretrained(shipped_model(arm))
    loss = job.data["structure"].held_out("test", 512, 500).loss(model)
    assert (stored["split"], stored["loss"]) == ("test", pytest.approx(loss, abs=1e-4))


def test_they_take_under_five_megabytes_together():
    assert 0 < sum(path.stat().st_size for path in ROOT.glob("data/models/*/*")) < 5e6


def test_the_example_beside_them_prints_what_it_says(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    page = (ROOT / "data" / "models" / "README.md").read_text("utf-8")
    exec(re.search("```python(.*?)```", page, re.S)[1], {})
    assert capsys.readouterr().out == "402\n"
