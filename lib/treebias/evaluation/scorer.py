"""Log-probabilities of texts under a causal language model."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from treebias.core.errors import finite
from treebias.core.sampling import in_batches
from treebias.data.models.hub import added_start, load_pretrained
from treebias.evaluation.packing import Request, Row, in_windows, pack
from treebias.evaluation.protocols import Protocol

_TOKENS_AT_ONCE = 1024  # bounds the logits held, whatever the size of the task
_ITEMS_AT_ONCE = 1024
_PROBED = 300  # tokens
_UNSHAREABLE = (TypeError, ValueError, RuntimeError, IndexError)


class Scorer:
    def __init__(self, model: Any, tokenizer: Any, context: float) -> None:
        self.model, self.tokenizer = model.eval(), tokenizer
        self.context = int(min(context, 2**30))
        self.report: Callable[[float], object] = lambda _: None  # told the share of a task done

    def start_for(self, protocol: Protocol) -> int | None:
        """Return the token that stands before a ranked text, if any does."""
        if (added := added_start(self.tokenizer)) is not None:
            return added
        start: int | None = self.tokenizer.bos_token_id
        if start is None and protocol.end_may_start:
            # config.json may hold another model's default, which is then no special token here.
            special = {n for n, own in self.tokenizer.added_tokens_decoder.items() if own.special}
            special &= set(range(self.model.get_input_embeddings().num_embeddings))
            others = (self.tokenizer.eos_token_id, getattr(self.model.config, "bos_token_id", None))
            return next((own for own in others if own in special), None)
        return start if protocol.start_token else None

    def requests(self, candidates: Sequence[tuple[str, str]], start: int | None) -> list[Request]:
        """Each context and its continuation is tokenized whole. Tokens that reach into the
        continuation are scored, but for one with nothing before it."""
        encoded = self.tokenizer(
            [context + scored for context, scored in candidates],
            split_special_tokens=True,  # an item that spells out a special token is text
            return_offsets_mapping=True,
            return_special_tokens_mask=True,
            verbose=False,
        )
        requests = []
        columns = (encoded[name] for name in ("input_ids", "offset_mapping", "special_tokens_mask"))
        for (context, _), tokens, offsets, special in zip(candidates, *columns, strict=True):
            real = [i for i, is_special in enumerate(special) if not is_special]
            tokens = tokens[: real[-1] + 1 if real else 0]
            first = next((i for i in real if offsets[i][1] > len(context)), len(tokens))
            if start is not None and tokens[:1] != [start]:
                tokens, first = [start, *tokens], first + 1
            requests.append(Request(tuple(tokens), max(1, first)))
        return requests

    def fits(self, requests: Iterable[Request]) -> bool:
        return all(len(request.tokens) - 1 <= self.context for request in requests)

    def score(
        self, items: Iterable[Sequence[Request]], count: int
    ) -> Iterator[NDArray[np.float64]]:
        """The log-probabilities of `count` items. What is too long is read in sliding windows."""
        done = 0
        for chunk in in_batches(items, _ITEMS_AT_ONCE):
            own = [(r, max(len(r.tokens) for r in item)) for item in chunk for r in item]
            windows = [in_windows(request, self.context, longest) for request, longest in own]
            scores = self._checked_run([w for parts in windows for w in parts])
            finite(scores, "the model's scores")
            owners = np.repeat(np.arange(len(own)), [len(parts) for parts in windows])
            totals = np.bincount(owners, scores, len(own)).astype(np.float64)
            done += len(chunk)
            self.report(done / count)
            yield from np.split(totals, np.cumsum([len(item) for item in chunk])[:-1])

    @cached_property
    def _can_share(self) -> bool:
        """Whether the model heeds a mask and positions of our own. A recurrent one cannot, and
        one with a window or a distance penalty in its attention may not."""
        draw = np.random.default_rng(0).integers
        vocabulary = self.model.get_input_embeddings().num_embeddings
        stem = tuple(draw(vocabulary, size=max(1, min(_PROBED, self.context) - 20)).tolist())
        tails = draw(vocabulary, size=(3, min(20, self.context))).tolist()
        probe = [Request((*stem, *tail), len(stem)) for tail in tails]
        plain = self._run(probe, share=False)
        try:
            return bool(np.allclose(self._run(probe, share=True), plain, rtol=0, atol=1e-3))
        except _UNSHAREABLE:
            return False

    def _checked_run(self, requests: list[Request]) -> NDArray[np.float64]:
        """Sharing can fail only past the probe's length, so the longest cases are checked too."""
        if self._can_share:
            with suppress(*_UNSHAREABLE):
                rows = list(pack(requests))
                scores = self._run_rows(rows, len(requests), share=True)
                row = max(rows, key=lambda row: len(row.tokens), default=Row())
                if len(row.tokens) <= min(_PROBED, self.context):
                    return scores
                longest = max(range(len(requests)), key=lambda i: len(requests[i].tokens))
                cases = list({longest, row.wanted[-1][0]})
                plain = self._run([requests[i] for i in cases], share=False)
                if np.allclose(scores[cases], plain, rtol=1e-5, atol=1e-3):
                    return scores
            self._can_share = False
        return self._run(requests, share=False)

    def _run(self, requests: list[Request], share: bool) -> NDArray[np.float64]:
        return self._run_rows(pack(requests, share), len(requests), share)

    def _run_rows(self, packed: Iterable[Row], count: int, share: bool) -> NDArray[np.float64]:
        totals, rows = np.zeros(count), sorted(packed, key=lambda row: len(row.tokens))
        while rows:
            size = max(1, _TOKENS_AT_ONCE // len(rows[-1].tokens))
            batch, rows[-size:] = rows[-size:], []
            wanted = np.array([(i, *own) for i, row in enumerate(batch) for own in row.wanted])
            row_numbers, owners, places, targets = wanted.T
            needed, which = np.unique(
                row_numbers * len(batch[-1].tokens) + places, return_inverse=True
            )
            np.add.at(totals, owners, self._log_probabilities(batch, share, needed, which, targets))
        return totals

    @torch.inference_mode()
    def _log_probabilities(
        self, rows: list[Row], share: bool, needed: Any, which: Any, targets: Any
    ) -> NDArray[np.float32]:
        """Of each target, at the `which`-th of the `needed` places in the flattened rows."""
        width, device = len(rows[-1].tokens), self.model.device

        def padded(name: str) -> Tensor:
            lists = (getattr(row, name) for row in rows)
            return torch.tensor([own + [0] * (width - len(own)) for own in lists], device=device)

        # Padding is on the right, where no real token of a causal model can see it.
        inputs = {"input_ids": padded("tokens")}
        if share:
            place = torch.arange(width, device=device)
            sees = (place <= place[:, None]) & (place[:, None] < padded("ends")[:, None, :])
            sees |= place == place[:, None]
            mask = torch.where(sees, 0.0, torch.finfo(torch.float32).min)[:, None]
            inputs |= {"attention_mask": mask, "position_ids": padded("positions")}

        # Only the needed states reach the output layer. The model may rescale what comes out.
        chosen = torch.from_numpy(needed).to(device)
        head = self.model.get_output_embeddings()
        with head.register_forward_pre_hook(lambda _, given: given[0].flatten(0, 1)[None, chosen]):
            logits = self.model(**inputs, use_cache=False).logits.flatten(0, 1)
        if len(logits) != len(needed):  # the model used the layer's weights without calling it
            logits = logits[chosen]
        picked = logits[which, targets]
        highest = logits.amax(dim=1)
        totals = logits.sub_(highest[:, None]).exp_().sum(dim=1).log() + highest
        scores: NDArray[np.float32] = (picked - totals[which]).cpu().numpy()
        return scores


def load_scorer(source: str | Path, revision: str | None = None) -> Scorer:
    """Of a Hugging Face model, by name or from a folder."""
    tokenizer, model, context = load_pretrained(source, True, revision)
    return Scorer(model, tokenizer, context)
