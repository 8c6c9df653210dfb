"""Jobs that a user may have finished, on invented data.

`write_fixtures.py` builds them with the release's code and the tests with today's, so each
function is handed the classes that it needs.
"""

import json
from zipfile import ZipFile

PARSED_WORDS = 240
TOY = {"layers": 1, "width": 8, "heads": 2, "context": 8, "dropout": 0.1, "evaluations": 4}
TOY |= {"structure_vocabulary": 12, "structure_steps": 8, "structure_batch": 4}

_NOUNS = ("owls", "mice", "cats", "dogs", "hens", "foxes", "bees")
_VERBS = ("hunt", "fear", "see", "feed")
CLAUSES = [(s, v, o) for s in _NOUNS for v in _VERBS for o in _NOUNS if s != o]
SENTENCES = [f"The {s} {v} the old {o}." for s, v, o in CLAUSES]
LINES = [f"{sentence} They’re {n} miles from the café." for n, sentence in enumerate(SENTENCES)]

_ROWS = {"train": slice(0, 120), "dev": slice(120, 144), "test": slice(144, None)}


def toy_job(grid, get_scale):
    return grid(get_scale("smoke", TOY)).pretraining_job("nested", 0)


def write_data(folder):
    """What the keys are made from. `folder / "cache"` must be the cache."""

    def write(name, lines):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes("".join(f"{line}\n" for line in lines).encode())

    trees = [
        f"(S (NP (DT The) (NNS {s})) (VP (VBP {v}) (NP {'(JJ old) ' * (i % 5)}(NNS {o}))) (. .))"
        for i, (s, v, o) in enumerate(CLAUSES)
    ]
    row = "{}\t{}\t_\tX\t_\t_\t{}\tdep\t_\t_\n".format
    arcs = [
        row(1, s, 2) + row(2, v, 0) + row(3, o, 1 + i % 2) for i, (s, v, o) in enumerate(CLAUSES)
    ]
    (babylm := folder / "cache" / "corpora" / "babylm-100m").mkdir(parents=True)
    for split, rows in _ROWS.items():
        write(f"text/{split}.txt", LINES[rows])
        write(f"trees/{split}.mrg", trees[rows])
        name = "train_100M" if split == "train" else split
        with ZipFile(babylm / f"{name}.zip", "w") as archive:
            archive.writestr(f"{name}/fables.{split}", "\n".join(LINES[::-1][rows]))
    write("book.txt", LINES)
    write("all.mrg", trees)
    write("all.conllu", arcs)
    # Files count by their bytes, and nothing here loads them.
    write("model/config.json", ['{"model_type": "gpt2"}'])
    write("model/tokenizer.json", ['{"version": "1.0"}'])
    pairs = [json.dumps({"sentence_good": s, "sentence_bad": s[::-1]}) for s in SENTENCES[:9]]
    write("tasks/blimp_filtered/a.jsonl", pairs)
    write("tasks/supplement_filtered/a.jsonl", pairs[:5])
    rows = [
        json.dumps({"sentence1": s, "sentence2": s.upper(), "label": i % 2})
        for i, s in enumerate(SENTENCES[:8])
    ]
    write("tasks/glue_filtered/rte.train.jsonl", rows[:6])
    write("tasks/glue_filtered/rte.valid.jsonl", rows[6:])
    steps = ("tokenize", "pos", "lemma", "depparse", "constituency")
    english = {step: {"toy": {}} for step in steps}
    english["packages"] = {"default": dict.fromkeys(steps, "toy")}
    write("stanza/resources.json", [json.dumps({"en": english})])
    for step in steps:
        write(f"stanza/en/{step}/toy.pt", [step])


def paper_scale(folder, get_scale, **overrides):
    """Give the `paper` scale, whose Wikipedia and BabyLM are the invented ones in the cache."""
    invented = {"wikipedia_words": PARSED_WORDS, "text_tokenizer": folder / "model"}
    return get_scale("paper", invented | {"lm_text": folder / "text"} | overrides)


def pretraining_jobs(folder, grid, get_scale, laptop=()):
    """`laptop` holds the overrides that give the release's preset of that name."""
    laptop = dict(laptop)

    def paper(**overrides):
        return grid(paper_scale(folder, get_scale, **overrides))

    usual, jobs = paper(), {}
    for arm in ("none", "random", "nested", "constituency", "arc", "depth"):
        jobs[f"finetuning {arm}"] = usual.finetuning_job(arm, 0)
        jobs[f"task model {arm}"] = usual.task_model_job(arm, 0)
        if arm != "none":
            jobs[f"pretraining {arm}"] = usual.pretraining_job(arm, 0)
    jobs["another seed"] = usual.finetuning_job("arc", 3)
    changes = {
        "learned tokenizer": {"text_tokenizer": "learned"},
        "tokenizer file": {"text_tokenizer": folder / "model" / "tokenizer.json"},
        "separator": {"text_separator": "end-of-text"},
        "steps": {"text_steps": 900},
        "epochs": {"text_epochs": 3},
        "rate search": {"text_rate_trials": 3},
        "fp16": {"precision": "fp16"},
        "muon": {"structure_optimizer": "muon", "text_optimizer": "muon"},
        "transfer and share": {"transfer": "attention", "text_share": 0.5},
        "one text file": {"text": folder / "book.txt"},
        "folder of text": {"text": folder / "text"},
        "one treebank file": {"constituency_treebank": folder / "all.mrg"},
        "folder of trees": {"constituency_treebank": folder / "trees"},
        "named splits": {"constituency_treebank": _named_splits(folder)},
    }
    for name, overrides in changes.items():
        jobs[name] = paper(**overrides).finetuning_job("constituency", 0)
    jobs["own arcs"] = paper(dependency_treebank=folder / "all.conllu").finetuning_job("arc", 0)
    laptop = get_scale(
        "laptop", laptop | {"text": folder / "text", "text_epochs": 2, "text_steps": 0}
    )
    jobs["epochs on the laptop"] = grid(laptop).finetuning_job("nested", 0)
    return jobs


def branching_jobs(folder, grid, get_scale):
    scale, jobs = paper_scale(folder, get_scale), {}
    usual = grid(scale, folder / "trees")
    for model in ("bert", "gpt2", "lstm"):
        for direction in ("original", "reversed"):
            jobs[f"{model} {direction}"] = usual.training_job(model, direction, 0)
        jobs[f"extraction {model}"] = usual.extraction_job(model, 0)
        jobs[f"extraction untrained {model}"] = usual.extraction_job(model, 0, trained=False)
    treebanks = {"one treebank file": folder / "all.mrg", "derived phrases": folder / "all.conllu"}
    for name, treebank in (treebanks | {"named splits": _named_splits(folder)}).items():
        jobs[name] = grid(scale, treebank).extraction_job("gpt2", 1)
    jobs["model folder"] = usual.pretrained_job(str(folder / "model"))
    return jobs


def task_jobs(folder, grid, get_scale, task_grid):
    scale = paper_scale(folder, get_scale)
    models = {
        "arc": task_grid.arm_model(grid(scale), "arc", 0),
        "model folder": task_grid.named_model(str(folder / "model"), scale.task_sample),
    }
    return {
        f"{name} on {job.labels['task']}": job
        for name, model in models.items()
        for job in task_grid.task_jobs([model], scale, folder / "tasks", ["rte"], {}).runnable
    }


def parse_jobs(folder, parsing):
    """Those that `parsing.parse_text` asks to have run."""

    class Asked(Exception):
        pass

    def refuse(jobs):
        raise Asked(*jobs)

    jobs, run_jobs, parsing.run_jobs = {}, parsing.run_jobs, refuse
    for name, options in [
        ("usual", {"filtered": True}),
        ("unfiltered", {"filtered": False, "max_words": 40}),
    ]:
        try:
            parsing.parse_text(
                [folder / "book.txt"], folder / name, folder / "stanza", shard_words=1500, **options
            )
        except Asked as asked:
            jobs |= {f"{name} piece {i}": job for i, job in enumerate(asked.args)}
    parsing.run_jobs = run_jobs
    return jobs


def keys(jobs):
    """Each job's key, with its parents', so that a failure shows where a change began."""
    return {name: " ".join(_lineage(job)) for name, job in jobs.items()}


def _lineage(job):
    return [job.key, *sorted(parent.key for parent in job.parents.values())]


def _named_splits(folder):
    """Not those that the files' names give."""
    names = {"train": "train", "validation": "test", "test": "dev"}
    return {split: str(folder / "trees" / f"{name}.mrg") for split, name in names.items()}
