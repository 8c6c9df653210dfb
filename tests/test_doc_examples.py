"""Every example in the manual is executed, in a folder that holds the files which it names."""

import json
import os
import re
import shutil
import sys
from dataclasses import replace
from unittest.mock import patch

import nbformat
import pytest

from support import ROOT, conllu, english, run, tiny_model, zipped
from tiny_stanza import tiny_models, unseen_sentences
from toy_jobs import toy
from treebias.cli import main
from treebias.core.bert import Bert
from treebias.core.decoder import new_model
from treebias.core.settings import Architecture
from treebias.core.text import train_tokenizer, train_wordpiece
from treebias.data.models.saving import save_model
from treebias.engine.jobs.paths import jobs_dir
from treebias.engine.jobs.workspace import Workspace
from treebias.parameters import check_parameters
from treebias.presets.scales import SCALES

# The walk-through in extending.md is run whole, in `test_install.py`.
PAGES = [
    ROOT / "README.md",
    *sorted(set(ROOT.glob("docs/*.md")) - {ROOT / "docs/extending.md"}),
    ROOT / "notebooks/classroom/README.md",
]

# What the Python examples of each page print.
PRINTED = {
    "docs/audit.md": [r"(?s)German +prefix.*German +MART +prefix", "a bias in the feature"],
    "docs/branching.md": [r"untrained LSTM +\d"],
    "docs/core.md": ["^$", r"(?s)Loss on brackets.*Loss on text", "^$", r"\+10\.75 \("],
    "docs/interface.md": [r"(?s)none +\d.*arc +\d"],
}
# Options that keep a command from taking hours, or from waiting for a browser.
SHORTCUTS = {"run": ["--dry-run"], "lab": ["--version"], "data --bundle": ["--scale", "smoke"]}
MODELS = ["my/model", "gpt2", "distilbert/distilgpt2", "openai-community/gpt2"]
MASKED, CAUSAL = "google-bert/bert-base-cased", "EleutherAI/pythia-70m"  # these are audited
MODELS += ["FacebookAI/roberta-base", "distilbert/distilbert-base-uncased"]
MODELS += ["HuggingFaceTB/SmolLM2-135M"]
TIGER = """<corpus><s id="s"><graph root="p"><terminals><t id="a" word="Eulen" pos="NN"/>
<t id="b" word="jagen" pos="VVFIN"/></terminals><nonterminals><nt id="p" cat="S">
<edge idref="a"/><edge idref="b"/></nt></nonterminals></graph></s></corpus>"""


def examples(language):
    pattern = re.compile(rf"^ *```{language}\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
    found = {p.relative_to(ROOT).as_posix(): pattern.findall(p.read_text("utf-8")) for p in PAGES}
    return {page: blocks for page, blocks in found.items() if blocks}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Tiny models stand in for those on the hub, since a folder of the same name comes first."""
    monkeypatch.chdir(tmp_path)
    model = tiny_model(tmp_path / "tiny")
    for name in MODELS:
        shutil.copytree(model, tmp_path / name)
    return tmp_path


@pytest.fixture
def files(folder, monkeypatch):
    tree = "(S (NP (DT The) (NN owl)) (VP (VBZ hunts) (NP (JJ small) (NNS mice))))\n"
    text = "\n".join(unseen_sentences(100))
    pair = json.dumps({"sentence_good": "owls hunt mice", "sentence_bad": "hunt mice owls"})
    row = '{"premise": "a", "hypothesis": "b", "sentence1": "a", "sentence2": "b", '
    row += '"question1": "a", "question2": "b", "label": 0}'
    glue = [f"{task}.{split}" for task in ("rte", "mrpc", "qqp") for split in ("train", "valid")]
    contents = {
        "my/treebank/trees.conllu": conllu(2, 0, 2, 5, 3) * 40,
        "my/books/book.txt": text,
        "my_module.py": "from treebias.branching import dist as parse",
        "pairs.csv": "good,bad\nowls hunt mice,hunt mice owls",
        "multiblimp.tsv": "sen\twrong_sen\tphenomenon\nowls hunt\towls hunts\tSV-#",
        "tiger.xml": TIGER,
        "blimp/order.jsonl": pair,
        "evaluation_data/full_eval/supplement_filtered/order.jsonl": pair,
        **{f"evaluation_data/full_eval/glue_filtered/{name}.jsonl": row for name in glue},
        **dict.fromkeys(["a.mrg", "b.mrg", "c.mrg", "ctb/test.mrg"], tree * 40),
        **{f"ptb/{section}/wsj_{section}01.mrg": tree * 20 for section in ("02", "22", "23")},
        **{
            f"text_data/{split}.zip": zipped(
                {f"{split}/childes.{split[:5]}": "\n".join(text.splitlines()[start::3])}
            )
            for start, split in enumerate(("train_10M", "dev", "test"))
        },
    }
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    sentences = [" ".join(tree.words) for tree in english().gold.trees]
    tokenizer = train_tokenizer(sentences, 9000)
    (folder / CAUSAL).mkdir(parents=True)
    decoder = new_model(Architecture(1, 8, 2, 16, 0), tokenizer.get_vocab_size(), 0)
    save_model(decoder, tokenizer, folder / CAUSAL)
    tokenizer = train_wordpiece(sentences, 9000)
    (folder / MASKED).mkdir(parents=True)
    bert = Bert(Architecture(1, 8, 2, 16, 0), tokenizer.get_vocab_size(), 0)
    save_model(bert, tokenizer, folder / MASKED)
    monkeypatch.setattr("treebias.branching.feature_cache.cache_dir", lambda: folder / "cache")
    blimp = [folder / "blimp" / "order.jsonl"]
    monkeypatch.setattr(
        "treebias.evaluation.tasks.corpus_files",
        lambda corpus: blimp if corpus.name == "blimp" else [],
    )
    shutil.copytree(ROOT / "notebooks", folder / "notebooks")

    monkeypatch.setenv("STANZA_RESOURCES_DIR", str(tiny_models()))
    for name in ("store_jobs", "store_from"):  # `store` has its options checked, and stores nothing
        monkeypatch.setattr(f"treebias.run.storing.{name}", lambda *given: 0)
    monkeypatch.setattr("treebias.data.corpora.wikipedia.articles", lambda: iter([text]))
    return folder


def commands(block, home):
    """Each command's arguments, as a shell would pass them."""
    programs = ("treebias", "papermill", "make", "conda")
    printers = "".join(f'{p}() {{ printf "%s\\0" {p} "$@"; echo; }}\n' for p in programs)
    done = run(["bash", "-euc", printers + block], HOME=home)
    assert done.returncode == 0, done.stderr
    return [line.split("\0")[:-1] for line in done.stdout.splitlines()]


def treebias(arguments, monkeypatch):
    extra = []
    for start, options in SHORTCUTS.items():
        if " ".join(arguments).startswith(start):
            extra += options
    settings = {}
    if arguments[0] == "cache":  # it deletes files, so it must not see the user's cache
        settings["TREEBIAS_CACHE"] = str(jobs_dir().with_name("cache"))
        Workspace(jobs_dir(), replace(toy(1), scale=SCALES["smoke"])).run()
    monkeypatch.setattr(sys, "argv", ["treebias", *arguments, *extra])
    # A command sets variables for its workers.
    with patch.dict(os.environ, settings), pytest.raises(SystemExit) as end:
        main()
    assert end.value.code == 0, arguments


def test_no_example_is_in_a_language_that_is_not_executed():
    """The cell for hosted notebooks is executed in `test_install.py`."""
    fences = [f for p in PAGES for f in re.findall(r"^ *```(\w*)", p.read_text("utf-8"), re.M)]
    assert set(fences[::2]) == {"sh", "python", "ipython"}
    assert examples("python").keys() == PRINTED.keys()


@pytest.mark.parametrize("page", PRINTED)
def test_the_python_examples(page, folder, capsys):
    (folder / "book.txt").write_text("\n".join(unseen_sentences(400)), encoding="utf-8")
    names = {}
    for example, printed in zip(examples("python")[page], PRINTED[page], strict=True):
        exec(example, names)
        assert re.search(printed, capsys.readouterr().out)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("bash"), reason="the examples are written for bash")
@pytest.mark.parametrize("page", examples("sh"))
def test_the_shell_examples(page, files, monkeypatch):
    for program, *arguments in commands("".join(examples("sh")[page]), files):
        if program == "treebias":
            treebias(arguments, monkeypatch)
        elif program == "make":
            assert run(["make", "--dry-run", *arguments], cwd=ROOT).returncode == 0
        elif program == "papermill":
            done = run([sys.executable, "-m", "papermill", *arguments, "--prepare-only"])
            assert done.returncode == 0, done.stderr
            given = nbformat.read(arguments[1], 4).metadata.papermill.parameters
            assert check_parameters(given).keys() >= given.keys() - {"overrides"}
        if "--export" in arguments:  # another program would now parse the sentences
            for side in ("original", "reversed"):
                lines = (files / "sentences" / f"{side}.txt").read_text("utf-8").splitlines()
                trees = "".join(f"(X {line})\n" for line in lines)
                (files / f"{side}.trees").write_text(trees, encoding="utf-8")
