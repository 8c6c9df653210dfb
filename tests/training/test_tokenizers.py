"""Other people's tokenizers: text that they lose is counted, and SentencePiece's files load."""

import json
import shutil
from unicodedata import normalize

import pytest
import sentencepiece
import transformers
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

from support import ROOT
from treebias.api import InputError, evaluate, extract_trees
from treebias.data.models.hub import added_start, load_pretrained
from treebias.data.models.lost_text import check_survives

REPORTS = ROOT / "tests" / "reports" / "evaluation"
ENGLISH, GREEK = "the owls hunt grey mice", "το σπίτι"
BYTES = pre_tokenizers.ByteLevel.alphabet()


def trained(model, trainer, splitter=None, normalizer=None, text=ENGLISH):
    tokenizer = Tokenizer(model)
    tokenizer.pre_tokenizer = splitter or pre_tokenizers.WhitespaceSplit()
    tokenizer.normalizer = normalizer
    trainer.show_progress = False
    tokenizer.train_from_iterator([text], trainer)
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer)


def on_bytes(alphabet=(), splitter=None, **options):
    steps = [step for step in (splitter, pre_tokenizers.ByteLevel()) if step]
    trainer = trainers.BpeTrainer(initial_alphabet=list(alphabet))
    return trained(models.BPE(), trainer, pre_tokenizers.Sequence(steps), **options)


UNKNOWN = {"special_tokens": ["?!"]}
NOT_ASCII = Regex("[^ -~]")
LOSING = {
    "a word list": lambda: trained(
        models.WordLevel(unk_token="?!"), trainers.WordLevelTrainer(**UNKNOWN)
    ),
    "WordPiece": lambda: trained(
        models.WordPiece(unk_token="?!"), trainers.WordPieceTrainer(**UNKNOWN)
    ),
    "Unigram": lambda: trained(
        models.Unigram(), trainers.UnigramTrainer(unk_token="?!", **UNKNOWN)
    ),
    "BPE that fuses": lambda: trained(
        models.BPE(unk_token="?!", fuse_unk=True), trainers.BpeTrainer(**UNKNOWN)
    ),
    "BPE that drops": lambda: trained(models.BPE(), trainers.BpeTrainer()),
    "too few bytes": on_bytes,
    "half of each letter's bytes": lambda: on_bytes(set(BYTES) - set("ÎÏ")),
    "a normalizer": lambda: on_bytes(BYTES, normalizer=normalizers.Replace(NOT_ASCII, "")),
    "a splitter": lambda: on_bytes(BYTES, pre_tokenizers.Split(NOT_ASCII, "removed")),
}


@pytest.mark.parametrize("kind", LOSING)
def test_lost_text_is_counted_and_refused_if_it_is_most(kind):
    tokenizer = LOSING[kind]()
    assert check_survives(tokenizer, [ENGLISH, f"owls {GREEK} hunt"], "a.csv") == [0, 7]
    with pytest.raises(InputError, match=r"a\.csv: 64% .* unknown"):
        check_survives(tokenizer, [GREEK, "owls"], "a.csv")


@pytest.mark.parametrize(
    "kind",
    [
        (models.Unigram, trainers.UnigramTrainer),
        (models.WordLevel, trainers.WordLevelTrainer),
        (lambda: models.BPE(unk_token="absent"), trainers.BpeTrainer),
    ],
)
def test_a_tokenizer_that_would_crash_on_a_word_is_refused(kind):
    tokenizer = trained(*(make() for make in kind))
    assert check_survives(tokenizer, [ENGLISH], "a.csv") == [0]
    with pytest.raises(InputError, match="no unknown token"):
        check_survives(tokenizer, [ENGLISH, GREEK], "a.csv")


@pytest.mark.parametrize(
    "normalizer", [None, normalizers.NFC(), normalizers.NFKC(), normalizers.BertNormalizer()]
)
def test_text_that_is_only_normalized_is_not_lost(normalizer):
    text = "Él  ﬁt\t½ 부엉이가 운다 猫\u200b <|endoftext|> 🦉"
    tokenizer = on_bytes(BYTES, normalizer=normalizer)
    tokenizer.add_special_tokens({"unk_token": "<|endoftext|>"})
    tokenizer.backend_tokenizer.enable_truncation(2)
    assert check_survives(tokenizer, [text, normalize("NFD", text)], "a.csv") == [0, 0]


def test_items_with_dropped_text_are_counted_beside_the_score(tmp_path):
    rows = ["good,bad", "The baker rests.,The baker rest.", "The baker rests.,The λ rest."]
    (tmp_path / "a.csv").write_text("\n".join(rows), encoding="utf-8")
    result = evaluate(REPORTS / "dropped_text_a", pairs=tmp_path / "a.csv")["pairs"]
    assert (result.unknown, result.note[:6]) == (1, "1 of 2")


@pytest.mark.parametrize(
    ("template", "start"), [("$A", None), ("$A b", None), ("a $A b", 7), ("b a $A", 8)]
)
def test_the_start_token_is_the_one_that_the_tokenizer_adds(template, start):
    tokenizer = on_bytes()
    tokenizer.backend_tokenizer.post_processor = processors.TemplateProcessing(
        single=template, special_tokens=[("a", 7), ("b", 8)]
    )
    assert added_start(tokenizer) == start


def train_sentencepiece(file, **options):
    with file.open("wb") as stream:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter([ENGLISH, "fine owls sing", "mice hunt the fine owls"] * 5),
            model_writer=stream,
            vocab_size=30,
            hard_vocab_limit=False,
            num_threads=1,
            minloglevel=2,
            **options,
        )
    return sentencepiece.SentencePieceProcessor(model_file=str(file))


@pytest.mark.parametrize(
    "options",
    [
        {"model_type": "bpe"},
        {"model_type": "unigram"},
        {"model_type": "bpe", "add_dummy_prefix": False, "normalization_rule_name": "nmt_nfkc_cf"},
    ],
)
@pytest.mark.parametrize("has_settings", [True, False])
def test_a_sentencepiece_file_gives_that_librarys_tokens(tmp_path, options, has_settings):
    model = shutil.copytree(REPORTS / "spm_only_a", tmp_path / "model")
    if not has_settings:
        (model / "tokenizer_config.json").unlink()
    library = train_sentencepiece(model / "tokenizer.model", **options)
    tokenizer, *_ = load_pretrained(model, causal=True)
    text = "The ﬁne  owls hunt mice"
    assert tokenizer(text, add_special_tokens=False).input_ids == library.encode(text)
    assert tokenizer.bos_token_id == library.bos_id()
    if has_settings:
        assert tokenizer(text).input_ids == library.encode(text, add_bos=True)


def test_a_deberta_with_only_its_sentencepiece_file_gives_trees(tmp_path):
    sizes = {"hidden_size": 8, "num_attention_heads": 1, "intermediate_size": 8}
    config = transformers.DebertaV2Config(vocab_size=40, num_hidden_layers=1, **sizes)
    transformers.DebertaV2Model(config).save_pretrained(tmp_path)
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"vocab_type": "spm"}))
    names = {"pad_piece": "[PAD]", "bos_piece": "[CLS]", "eos_piece": "[SEP]", "unk_piece": "[UNK]"}
    library = train_sentencepiece(tmp_path / "spm.model", pad_id=0, unk_id=3, **names)
    tokenizer, *_ = load_pretrained(tmp_path, causal=False)
    assert tokenizer(ENGLISH).input_ids == library.encode(ENGLISH, add_bos=True, add_eos=True)
    assert extract_trees(tmp_path, [["owls", "hunt"]], layer=1) == [{(0, 2)}]


def test_a_damaged_sentencepiece_file_is_named_as_such(tmp_path):
    model = shutil.copytree(REPORTS / "spm_only_a", tmp_path / "model")
    (model / "tokenizer.model").write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(InputError, match="SentencePiece cannot read"):
        load_pretrained(model, causal=True)
