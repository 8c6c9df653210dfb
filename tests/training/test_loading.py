"""What is scored is the very model and tokenizer that were named, or else nothing is."""

import json
import shutil
from pathlib import Path

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from transformers import BertConfig, BertForPreTraining

from support import ROOT, tiny_model
from treebias.api import InputError, evaluate, extract_trees
from treebias.data.models.source import keyed_model, source_of
from treebias.engine.jobs.paths import jobs_dir
from treebias.engine.jobs.workspace import Workspace
from treebias.engine.study.study import Study
from treebias.presets.scales import get_scale
from treebias.pretraining.task_grid import score_model

FIELD = ROOT / "tests" / "field"
ROW = {"sentence1": "owls", "sentence2": "hunt"}


@pytest.fixture(scope="module")
def sound_model(tmp_path_factory):
    return tiny_model(tmp_path_factory.mktemp("model"))


@pytest.fixture
def model(sound_model, tmp_path):
    """Give a copy, which the test may spoil."""
    return shutil.copytree(sound_model, tmp_path / "model")


@pytest.fixture
def data(tmp_path):
    def write(name, *rows):
        (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "data" / name).write_text("\n".join(map(json.dumps, rows)))
        return tmp_path / "data"

    write("glue_filtered/rte.train.jsonl", *[ROW | {"label": n % 2} for n in range(8)])
    write("glue_filtered/rte.valid.jsonl", *[ROW | {"label": n % 2} for n in range(8)])
    write("blimp/a.jsonl", {"sentence_good": "owls hunt", "sentence_bad": "mice hunt"})
    write.folder = tmp_path / "data"
    return write


def edit(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def reweigh(model, change):
    weights = change(load_file(model / "model.safetensors"))
    save_file({k: w.clone() for k, w in weights.items()}, model / "new", {"format": "pt"})
    (model / "new").replace(model / "model.safetensors")


def add_code(model):
    (model / "mine.py").write_text("raise SystemExit('it ran')")
    edit(model / "config.json", auto_map={"AutoModelForCausalLM": "mine.Model"})


NAN = {"transformer.ln_f.bias": torch.full((32,), torch.nan)}
FAULTS = {
    "auto_map": add_code,
    "own code is never run": lambda m: (add_code(m), edit(m / "config.json", model_type="mine")),
    "adapter": lambda m: (m / "adapter_config.json").write_text("{}"),
    "no place for": lambda m: reweigh(
        m, lambda w: w | {"transformer.h.1.ln_1.bias": torch.ones(32)}
    ),
    "`pretrained_model.`": lambda m: reweigh(
        m, lambda w: {f"pretrained_model.{k}": v for k, v in w.items()}
    ),
    "`_orig_mod.`": lambda m: reweigh(m, lambda w: {f"_orig_mod.{k}": v for k, v in w.items()}),
    "ln_f.bias must be finite": lambda m: reweigh(m, lambda w: w | NAN),
    "start token '<s>' lies outside": lambda m: (
        edit(m / "tokenizer_config.json", bos_token="<s>"),
        add_token(m / "tokenizer.json", "<s>"),
    ),
}


def add_token(file, token):
    from tokenizers import Tokenizer

    (tokenizer := Tokenizer.from_file(str(file))).add_special_tokens([token])
    tokenizer.save(str(file))


@pytest.mark.parametrize("said", FAULTS)
def test_every_entry_refuses_with_the_same_cause(model, data, said):
    FAULTS[said](model)
    for use in (
        lambda: evaluate(model, data.folder, "blimp"),
        lambda: evaluate(model, data.folder, "rte"),
        lambda: extract_trees(model, [["owls", "hunt", "mice"]], layer=1),
    ):
        with pytest.raises(InputError, match=said):
            use()


def test_buffers_of_old_checkpoints_and_heads_that_are_not_read_are_no_fault(model, data, tmp_path):
    before = evaluate(model, data.folder, "blimp")
    reweigh(model, lambda w: w | {"transformer.h.0.attn.masked_bias": torch.tensor(-1e4)})
    assert evaluate(model, data.folder, "blimp") == before
    size = {"hidden_size": 8, "num_attention_heads": 1, "intermediate_size": 8}
    BertForPreTraining(BertConfig(vocab_size=400, num_hidden_layers=1, **size)).save_pretrained(
        model
    )
    assert extract_trees(model, [["owls", "hunt"]], layer=1) == [{(0, 2)}]


def test_a_head_beside_the_language_model_is_left_out_only_if_we_know_it(model, data):
    before = evaluate(model, data.folder, "blimp")
    reweigh(model, lambda w: w | {"value_head.weight": torch.ones(1, 32)})
    assert evaluate(model, data.folder, "blimp") == before
    reweigh(model, lambda w: w | {"score.weight": torch.ones(2, 32)})
    with pytest.raises(InputError, match=r"score\.weight.*another task's head.*save_pretrained"):
        evaluate(model, data.folder, "blimp")


@pytest.mark.parametrize("kind", ["bert", "modernbert", "distilbert", "vit"])
def test_no_encoder_is_scored_and_the_refusal_says_why(model, data, kind):
    sizes = {"hidden_size": 8, "num_attention_heads": 1, "intermediate_size": 8}
    config = transformers.AutoConfig.for_model(kind, num_hidden_layers=1, **sizes)
    torch.manual_seed(0)
    transformers.AutoModel.from_config(config).save_pretrained(model)
    with pytest.raises(InputError, match="not a causal model"):
        evaluate(model, data.folder, "blimp")


@pytest.mark.parametrize(
    ("step", "task"),
    [
        ("transformers.PreTrainedModel.to", "blimp"),
        ("treebias.evaluation.scorer.Scorer._log_probabilities", "blimp"),
        ("treebias.evaluation.finetuning.deepcopy", "rte"),
    ],
)
def test_a_model_too_large_for_the_gpu_gets_the_remedy(model, data, monkeypatch, step, task):
    def fill_the_gpu(*_, **__):
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr(step, fill_the_gpu)
    with pytest.raises(InputError, match=r"out of memory.*TREEBIAS_DEVICE=cpu"):
        evaluate(model, data.folder, task)


def test_an_output_layer_of_its_own_is_not_tied_away(model, data):
    reweigh(model, lambda w: w | {"lm_head.weight": 0 * w["transformer.wte.weight"]})
    assert evaluate(model, data.folder, "blimp")["blimp"].ties == 1


def test_states_that_overflow_give_no_tree_and_no_advice_on_the_rate(model, data):
    reweigh(model, lambda w: w | {"transformer.h.0.mlp.c_fc.bias": torch.full((128,), 3e38)})
    with pytest.raises(InputError, match="states must be finite"):
        extract_trees(model, [["owls", "hunt", "mice"]], layer=1)
    with pytest.raises(InputError, match="states must be finite"):
        evaluate(model, data.folder, "rte")


def test_glue_at_an_absurd_rate_gives_no_score(model, data, command):
    done = command("evaluate", model, "--data", data.folder, "--task", "rte", "--rate", "1e10")
    assert (done.returncode, done.stdout) == (1, "")
    assert "training diverged" in done.stderr


def test_glue_reports_its_last_epoch_and_not_its_luckiest(model, data, monkeypatch):
    def scored(protocol):
        scores = iter([50.0, 90.0, 40.0, 50.0, 50.0])  # at the start, by epoch, and by chance
        monkeypatch.setattr("treebias.evaluation.finetuning.measure", lambda *_: next(scores))
        return evaluate(model, data.folder, "rte", epochs=2, protocol=protocol)["rte"].score

    assert (scored("corrected"), scored("final")) == (40, 90)


def test_without_a_start_token_the_end_of_text_starts_a_sentence(model, data):
    words = ["owls", "mice", "cats", "dogs", "hunt", "sing"]
    pairs = [{"sentence_good": a, "sentence_bad": b} for a in words for b in words if a < b]
    right = evaluate(model, data("blimp/a.jsonl", *pairs), "blimp")["blimp"]
    edit(model / "tokenizer_config.json", bos_token=None, unk_token="<|endoftext|>")
    add_token(model / "tokenizer.json", "<|never used|>")
    assert evaluate(model, data.folder, "blimp")["blimp"] == right
    assert right.ties == 0


def test_text_that_is_mostly_unknown_is_refused(data):
    data("blimp/a.jsonl", {"sentence_good": "부엉이 운다", "sentence_bad": "부엉이 울다"})
    with pytest.raises(InputError, match=r"a\.jsonl: \d+% .* unknown"):
        evaluate(FIELD / "unknown_a", data.folder, "blimp")
    with pytest.raises(InputError, match=r"% .* unknown"):
        extract_trees(FIELD / "unknown_a", [["부엉이", "운다"]], layer=1)


def test_a_named_folder_is_never_swapped_for_other_data(model, data):
    shutil.move(data.folder / "blimp", data.folder / "blimp_filtered")
    for folder in (data.folder, data.folder / "blimp_filtered"):
        with pytest.raises(InputError, match="no blimp"):
            evaluate(model, folder, "blimp")


def test_a_model_that_is_replaced_while_its_job_waits_is_not_cached(model, data):
    study = Study(score_model(get_scale("smoke"), str(model), 5, data.folder))
    (_, job), *_ = study.jobs(0)
    assert job.key
    tiny_model(model, flat=True)
    with pytest.raises(InputError, match=r"model.* changed"):
        Workspace(jobs_dir(), job).run()


def test_a_hub_models_key_holds_its_commit(monkeypatch):
    def keyed(name, commit):
        file = str(Path("snapshots", commit, "config.json"))
        monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: file)
        return keyed_model(name, asks_hub=True)[0]

    assert keyed("a/b", "1") == {"model": "a/b", "revision": "1"} != keyed("a/b", "2")
    name, stored = source_of("openai-community/gpt2", None)
    assert keyed("gpt2", stored) == {"model": name}
    assert keyed("gpt2", "3") == {"model": name, "revision": "3"}
