"""The lessons put questions to trained models through a `Probe`, and plot the answers."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from treebias.core.brackets import Floats
from treebias.core.errors import InputError
from treebias.data.models.saving import load_decoder
from treebias.engine.jobs.job import Job
from treebias.engine.jobs.scheduler import output_of, run_jobs
from treebias.show.figures import DIRECTION_COLOURS, name_rows, new_figure, palette


class Probe:
    """A probe answers questions about a trained decoder in plain numbers, with no tensors."""

    def __init__(self, folder: Path) -> None:
        from treebias.branching.models import LanguageModel
        from treebias.data.models.tokenizers import load_tokenizer

        self._model = load_decoder(folder).eval()
        self._tokenizer = load_tokenizer(folder)
        self._reader = LanguageModel.load(folder)

    def next_id(self, ids: Sequence[int]) -> dict[int, float]:
        """Give the probability of each id to come next, after these."""
        return dict(enumerate(np.exp(self._log_chances(ids)[-1]).tolist()))

    def chances(self, text: str) -> list[float]:
        """Give the probability of each subword token of the text, given the tokens before it."""
        ids = [self._model.config.bos_token_id, *self._tokenizer.encode(text).ids]
        if len(ids) < 2:
            raise InputError("the text is empty, so give the model at least one word")
        logs = self._log_chances(ids[:-1])
        return [float(np.exp(row[token])) for row, token in zip(logs, ids[1:], strict=True)]

    def states(self, words: Sequence[str], layer: int = 1) -> Floats:
        """Give a vector for each word, which is the mean hidden state of its subword tokens.

        Layers count from 1. A sentence that is longer than the model's context is read in halves.
        """
        if not self._reader.can_read(words):
            if len(words) < 2:
                raise InputError(
                    f"this model cannot read the word {' '.join(words)!r:.60}, because it gives "
                    "no tokens or too many. Try another word."
                )
            half = len(words) // 2
            return np.vstack([self.states(words[:half], layer), self.states(words[half:], layer)])
        ((_, activations),) = self._reader.read([words], "mean")
        if not 1 <= layer <= len(activations.hidden):
            raise InputError(f"this model has layers 1 to {len(activations.hidden)}, not {layer}")
        states: Floats = activations.hidden[layer - 1]
        return states

    def _log_chances(self, ids: Sequence[int]) -> Floats:
        import torch

        config = self._model.config
        context, vocabulary = config.max_position_embeddings, config.vocab_size
        if not 0 < len(ids) <= context:
            raise InputError(f"this model reads from 1 to {context} tokens, not {len(ids)}")
        if unknown := [token for token in ids if token not in range(vocabulary)]:
            raise InputError(f"this model knows the ids 0 to {vocabulary - 1}, not {unknown[0]!r}")
        logits = self._model(torch.tensor([list(ids)])).logits[0].detach()
        logs: Floats = logits.double().log_softmax(-1).numpy()
        return logs


def probes(*jobs: Job) -> list[Probe]:
    """Give a probe for the model of each training job, after training any that is not cached."""
    run_jobs(jobs)
    return [Probe(output_of(job)) for job in jobs]


def plot_bars(values: Mapping[str, Mapping[str, float]], measure: str, decimals: int = 1) -> Figure:
    """Plot a panel for each model, with a bar for each of its named values.

    The numbers stand in the plot and not in a table, since they vary between machines.
    """
    names = list(next(iter(values.values())))
    figure, panels = new_figure(len(values), 1.2 + 0.36 * len(names), sharex=True, sharey=True)
    colours = palette(values) | DIRECTION_COLOURS
    for axes, (model, by_name) in zip(panels, values.items(), strict=True):
        lengths = [by_name[name] for name in names]
        bars = axes.barh(range(len(names)), lengths, color=colours[model])
        axes.bar_label(bars, fmt=f" %.{decimals}f")
        name_rows(axes, names)
        axes.set(title=model, xlabel=measure)
        axes.margins(x=0.25)  # room for the numbers, which make ticks needless
        axes.set_xticks([])
    return figure
