"""Turning a scale's settings into the architecture and the optimisers that the core takes."""

from treebias.core.settings import RECIPES, Architecture, Recipe, RotaryArchitecture
from treebias.presets.scales import Scale


def architecture_of(scale: Scale) -> Architecture:
    size = (scale.layers, scale.width, scale.heads, scale.context, scale.dropout)
    if scale.decoder == "rotary":
        return RotaryArchitecture(*size, scale.mlp)
    return Architecture(*size)


# The betas and epsilons of both recipes are the authors', at every scale.
def pretraining_recipe(scale: Scale) -> Recipe:
    return RECIPES[scale.structure_optimizer](
        steps=scale.structure_steps,
        batch=scale.structure_batch,
        rate=scale.structure_rate,
        warmup=scale.structure_warmup,
        beta2=0.95,
        epsilon=1e-8,
        evaluations=scale.evaluations,
        precision=scale.precision,
    )


def finetuning_recipe(scale: Scale) -> Recipe:
    return RECIPES[scale.text_optimizer](
        steps=scale.text_steps,
        batch=scale.text_batch,
        rate=scale.text_rate,
        warmup=scale.text_warmup,
        beta2=0.98,
        epsilon=1e-6,
        evaluations=scale.evaluations,
        precision=scale.precision,
    )


# A setting that the paper does not vary is left out while it has the paper's value. So adding such
# a setting changes no key of a job that was finished before.
def pretraining_settings(scale: Scale, seed: int) -> dict[str, object]:
    """Give the settings of a pretraining job, which are the arguments of `work.pretrain`."""
    settings = _shared_settings(scale, pretraining_recipe(scale), seed, scale.initialisation)
    settings["vocabulary"] = scale.structure_vocabulary
    if scale.structure_first_ids:
        settings["first_ids"] = scale.structure_first_ids
    if 0 < scale.structure_first_context < scale.context:
        settings["first_context"] = scale.structure_first_context
    return settings


def finetuning_settings(
    scale: Scale, recipe: Recipe, seed: int, initialisation: str
) -> dict[str, object]:
    """Give the settings that every finetuning job has, as arguments of `work.finetune`."""
    settings = _shared_settings(scale, recipe, seed, initialisation)
    if scale.text_share != 1:
        settings["share"] = scale.text_share
    if scale.text_attention_share != 1:
        settings["attention_share"] = scale.text_attention_share
    if scale.text_probes:
        settings["probes"] = scale.text_probes
    return settings


def _shared_settings(
    scale: Scale, recipe: Recipe, seed: int, initialisation: str
) -> dict[str, object]:
    settings = {
        "architecture": architecture_of(scale),
        "recipe": recipe,
        "validation_tokens": scale.validation_tokens,
        "seed": seed,
    }
    if initialisation != "gpt2":
        settings["initialisation"] = initialisation
    return settings
