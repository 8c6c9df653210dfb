"""Real Stanza models, trained small on the Penn sample. They parse badly, but well-formedly.

    python tests/tiny_stanza.py

trains them, if that is still to do, and prints their folder.
"""

import json
import random
import re
import subprocess
import sys
import tempfile
from contextlib import chdir, nullcontext
from functools import cache
from importlib import metadata
from itertools import count
from pathlib import Path
from types import SimpleNamespace

from treebias.data.corpora.treebanks import read_treebank
from treebias.engine.jobs.files import digest, file_digest, locked
from treebias.engine.jobs.paths import cache_dir

TRAINING, DEVELOPMENT = 400, 20

_TOKENIZER = """
    --txt_file train.txt --label_file train.labels --dev_txt_file dev.txt
    --dev_label_file dev.labels --dev_conll_gold dev.conllu --mwt_json_file mwt.json
    --conll_file out.conllu --no_use_mwt --emb_dim 16 --hidden_dim 32 --batch_size 16 --lr0 0.01
    --steps 200 --eval_steps 100
"""
_SHARED = """
    --train_file train.conllu --eval_file dev.conllu --no_pretrain --no_char --hidden_dim 32
    --num_layers 1 --word_emb_dim 32 --word_cutoff 1 --tag_emb_dim 16 --deep_biaff_hidden_dim 16
    --dropout 0.1 --word_dropout 0.1 --optim adam --lr 0.02 --no_second_optim --max_steps 60
    --eval_interval 60
"""
_TAGGER = f"{_SHARED} --composite_deep_biaff_hidden_dim 8 --batch_size 32"
_PARSER = f"{_SHARED} --batch_size 300 --no_checkpoint"
_CONSTITUENCY = """
    --train_file train.mrg --eval_file dev.mrg --wordvec_pretrain_file en/pretrain/tiny.pt
    --no_multistage --no_checkpoint --hidden_size 32 --num_lstm_layers 1 --delta_embedding_dim 16
    --optim adamw --learning_rate 0.01 --epochs 2 --epoch_size 400 --train_batch_size 20
    --oracle_initial_epoch 100
"""
_TRAINED = ("tokenize", "pos", "depparse", "constituency")


@cache
def tiny_models() -> Path:
    recipe = digest([file_digest(Path(__file__)), metadata.version("stanza")])
    folder = cache_dir() / "tiny-stanza" / recipe[:16]
    with locked(folder.parent):
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=folder.parent) as work:
                # In its own process, since training seeds torch and replaces parts of Stanza.
                done = subprocess.run([sys.executable, __file__, work], capture_output=True)
                assert not done.returncode, done.stderr.decode(errors="replace")[-3000:]
                Path(work, "models").rename(folder)
    return folder


@cache
def gold():
    """Both trees of the sample's short sentences that have no quotes or escapes."""
    trees = (read_treebank(name) for name in ("ptb-sample", "ptb-sample-dependencies"))
    return [
        (tree, arcs)
        for tree, arcs in zip(*trees, strict=True)
        if 3 <= len(tree.words) <= 20
        and tree.words == arcs.words == tree.surface
        and not {"``", "''"} & set(tree.tags)
        and arcs.heads.count(0) == 1
    ]


def unseen_sentences(n):
    """Raw sentences that the models were not trained on."""
    return ["".join(_spaced(tree.words)).strip() for tree, _ in gold()[-n:]]


def _spaced(words):
    return [word if re.fullmatch(r"[.,;:?!%]|n't|'\w*", word) else f" {word}" for word in words]


def _bracketed(tree):
    leaves = [f"({tag} {word})" for tag, word in zip(tree.tags, tree.words, strict=True)]
    for label, start, end in reversed(tree.phrases):
        leaves[start] = f"({label} {leaves[start]}"
        leaves[end - 1] += ")"
    return " ".join(leaves) + "\n"


def _write(name, text):
    Path(name).write_text(text, encoding="utf-8", newline="\n")


def _write_part(name, pairs):
    paragraphs, labels, rows = [], [], []
    for start in range(0, len(pairs), 5):
        text = digits = ""
        for tree, _ in pairs[start : start + 5]:
            words = _spaced(tree.words)
            text += "".join(words)
            digits += "".join("0" * (len(word) - 1) + "1" for word in words)[:-1] + "2"
        paragraphs.append(text.lstrip())
        labels.append(digits[-len(paragraphs[-1]) :])
    for tree, arcs in pairs:
        for i, (word, tag, head) in enumerate(zip(tree.words, tree.tags, arcs.heads, strict=True)):
            universal = {"N": "NOUN", "V": "VERB"}.get(tag[0], "X")
            relation = "dep" if head else "root"
            rows.append(f"{i + 1}\t{word}\t{word}\t{universal}\t{tag}\t_\t{head}\t{relation}\t_\t_")
        rows.append("")
    _write(f"{name}.txt", "\n\n".join(paragraphs) + "\n\n")
    _write(f"{name}.labels", "\n\n".join(labels) + "\n\n")
    _write(f"{name}.conllu", "\n".join(rows) + "\n")
    _write(f"{name}.mrg", "".join(_bracketed(tree) for tree, _ in pairs))


def _train():
    """Fill `models` in the working folder."""
    import torch
    from stanza.models import constituency_parser, parser, tagger, tokenizer
    from stanza.models.constituency import parser_training, retagging
    from stanza.utils.pretrain import convert_pretrain

    torch.set_num_threads(1)
    pairs = gold()[:TRAINING]
    _write_part("train", pairs)
    _write_part("dev", pairs[:DEVELOPMENT])  # a label that training lacks would abort it
    _write("mwt.json", "[]")
    draw, words = random.Random(0), sorted({w.lower() for tree, _ in pairs for w in tree.words})
    vectors = [" ".join([word, *(f"{draw.gauss():.3f}" for _ in range(16))]) for word in words]
    _write("vectors.txt", "\n".join([f"{len(words)} 16", *vectors, ""]))
    Path("en/pretrain").mkdir(parents=True)
    convert_pretrain.main(["en/pretrain/tiny.pt", "vectors.txt"])

    # Training alone: Stanza's scorer needs Java, and its retagging downloads a tagger.
    rising = count(1)
    scorer = SimpleNamespace(
        process=lambda _: SimpleNamespace(f1=next(rising), treeF1=[], HasField=lambda _: False)
    )
    parser_training.EvaluateParser = lambda **_: nullcontext(scorer)
    retagging.build_retag_pipeline = lambda _: None

    trainers = (tokenizer, tagger, parser, constituency_parser)
    recipes = (_TOKENIZER, _TAGGER, _PARSER, _CONSTITUENCY)
    for name, trainer, flags in zip(_TRAINED, trainers, recipes, strict=True):
        common = f"--lang en --shorthand en_tiny --cpu --save_dir en/{name} --save_name tiny.pt"
        trainer.main(f"{common} {flags}".split())

    english = {name: {"tiny": {}} for name in (*_TRAINED, "pretrain")}
    english["constituency"]["tiny"]["dependencies"] = [{"model": "pretrain", "package": "tiny"}]
    english["packages"] = {"default": dict.fromkeys(_TRAINED, "tiny") | {"lemma": "identity"}}
    Path("models").mkdir()
    Path("en").rename("models/en")
    _write("models/resources.json", json.dumps({"en": english | {"lang_name": "English"}}))


if __name__ == "__main__":
    if sys.argv[1:]:
        with chdir(sys.argv[1]):
            _train()
    else:
        print(tiny_models())
