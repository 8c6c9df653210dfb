"""Does the circuit that closes brackets survive finetuning? We see how fast it is relearned.

A model that has read English no longer expects brackets, so testing it on them at once would be
unfair. It gets new embeddings and a brief second pretraining instead. That is far too short to
build the circuit, but long enough to repair one of which much is left. All weights train, because
with attention frozen even such a circuit does not come back.
"""

from dataclasses import replace

from treebias.engine.jobs.job import Job, training_needs
from treebias.engine.values import joined
from treebias.pretraining.grid import Grid
from treebias.pretraining.work import relearn

BRACKET_ARMS = ("nested", "constituency", "arc")
_SHARE_OF_PRETRAINING = 1 / 15


def relearning_job(grid: Grid, model: Job, language: str) -> Job:
    """Build the job in which that pretrained or finetuned `model` relearns an arm's `language`."""
    pretraining = grid.with_arms([language]).pretraining_job(language, int(model.labels["seed"]))
    usual, scale = pretraining.settings, pretraining.scale
    steps = max(1, round(_SHARE_OF_PRETRAINING * usual["recipe"].steps))
    recipe = replace(usual["recipe"], steps=steps, evaluations=1)
    # A model without pretraining is not marked by the settings of pretraining, but this job is.
    changes = joined(model.labels["changes"], pretraining.labels["changes"]).split(", ")
    labels = model.labels | {"changes": joined(*dict.fromkeys(changes))}
    return Job(
        kind="relearn",
        version=1,
        function=relearn,
        settings={
            "architecture": usual["architecture"],
            "recipe": recipe,
            "vocabulary": usual["vocabulary"],
            "block_length": usual.get("first_context", scale.context),
            "seed": usual["seed"],
        },
        data=pretraining.data,
        parents={"model": model},
        labels=labels | {"language": language, "after": model.kind},
        has_user_input=pretraining.has_user_input,
        **training_needs(usual["architecture"], recipe, usual["vocabulary"]),
    )


def relearning_jobs(grid: Grid, finetuning: Job) -> list[Job]:
    """Test a finetuned model on its arm's brackets, and the same model before finetuning.

    A model without pretraining is tested on all kinds, to show what is learned with no circuit.
    """
    pretrained, arm = finetuning.parents.get("pretrained"), str(finetuning.labels["condition"])
    if pretrained is None:
        return [relearning_job(grid, finetuning, language) for language in BRACKET_ARMS]
    if arm not in BRACKET_ARMS:
        return []
    return [relearning_job(grid, model, arm) for model in (pretrained, finetuning)]
