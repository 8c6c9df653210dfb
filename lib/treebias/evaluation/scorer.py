"""A `Scorer` computes the log-probabilities of texts under a causal language model."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain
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
_PROBE_LENGTH, _PROBE_ENDING = 300, 20  # tokens
_SHARING_ERRORS = (TypeError, ValueError, RuntimeError, IndexError)  # if a model refuses our mask


class Scorer:
    """`requests` tokenizes an item's candidates, and `score` runs the model on many items.

    Candidates often begin alike. If the model allows it, such a shared prefix is read only once.
    """

    def __init__(self, model: Any, tokenizer: Any, context: float) -> None:
        self.model, self.tokenizer = model.eval(), tokenizer
        self.context = int(min(context, 2**30))  # a recurrent model's is infinite
        self.report: Callable[[float], object] = lambda _: None  # told the share of a task done

    def start_for(self, protocol: Protocol) -> int | None:
        """Return the token that stands before a ranked text, if any does."""
        if (added := added_start(self.tokenizer)) is not None:
            return added
        start: int | None = self.tokenizer.bos_token_id
        if start is None and protocol.end_may_start:
            return self._substitute_start()
        return start if protocol.start_token else None

    def requests(self, candidates: Sequence[tuple[str, str]], start: int | None) -> list[Request]:
        """Tokenize each context together with its continuation, and mark what is to be scored.

        A token is scored if it reaches into the continuation, and has another token before it.
        """
        encoded = self.tokenizer(
            [context + scored for context, scored in candidates],
            split_special_tokens=True,  # an item that spells out a special token is text
            return_offsets_mapping=True,
            return_special_tokens_mask=True,
            verbose=False,
        )
        requests = []
        for number, (context, _) in enumerate(candidates):
            offsets = encoded["offset_mapping"][number]
            is_special = encoded["special_tokens_mask"][number]
            text_places = [place for place, special in enumerate(is_special) if not special]
            # The special tokens that a tokenizer puts after the text are dropped.
            end = text_places[-1] + 1 if text_places else 0
            tokens = encoded["input_ids"][number][:end]
            first = next((place for place in text_places if offsets[place][1] > len(context)), end)
            if start is not None and tokens[:1] != [start]:
                tokens, first = [start, *tokens], first + 1
            requests.append(Request(tuple(tokens), max(1, first)))
        return requests

    def fits(self, requests: Iterable[Request]) -> bool:
        """Tell whether the model can read each of the requests without a sliding window."""
        return all(len(request.tokens) - 1 <= self.context for request in requests)

    def score(
        self, items: Iterable[Sequence[Request]], count: int
    ) -> Iterator[NDArray[np.float64]]:
        """Yield the log-probabilities of the requests of each of `count` items.

        A request that is longer than the context is read through a sliding window.
        """
        done = 0
        for chunk in in_batches(items, _ITEMS_AT_ONCE):
            windows_by_request = []
            for item in chunk:
                longest = max((len(request.tokens) for request in item), default=0)
                windows_by_request += [in_windows(part, self.context, longest) for part in item]
            scores = self._checked_run(list(chain.from_iterable(windows_by_request)))
            finite(scores, "the model's scores")

            requests = len(windows_by_request)
            window_counts = [len(windows) for windows in windows_by_request]
            request_of_window = np.repeat(np.arange(requests), window_counts)
            totals = np.bincount(request_of_window, scores, requests).astype(np.float64)
            done += len(chunk)
            self.report(done / count)
            item_ends = np.cumsum([len(item) for item in chunk])
            yield from np.split(totals, item_ends[:-1])

    def _substitute_start(self) -> int | None:
        """Give the end-of-text token, or else the start token that the model's settings name."""
        added = self.tokenizer.added_tokens_decoder
        vocabulary = self.model.get_input_embeddings().num_embeddings
        # config.json may hold another model's default, which is then no special token here.
        special = {token for token in added if added[token].special and token < vocabulary}
        for token in (
            self.tokenizer.eos_token_id,
            getattr(self.model.config, "bos_token_id", None),
        ):
            if token is not None and token in special:
                return int(token)
        return None

    @cached_property
    def _can_share(self) -> bool:
        """Try on random tokens whether sharing a prefix leaves this model's scores as they are.

        It must heed our mask and positions. A recurrent model cannot, and one whose attention has
        a window or a penalty for distance may not.
        """
        rng = np.random.default_rng(0)
        vocabulary = self.model.get_input_embeddings().num_embeddings
        prefix_length = max(1, min(_PROBE_LENGTH, self.context) - _PROBE_ENDING)
        prefix = rng.integers(vocabulary, size=prefix_length).tolist()
        endings = rng.integers(vocabulary, size=(3, min(_PROBE_ENDING, self.context))).tolist()
        probe = [Request((*prefix, *ending), len(prefix)) for ending in endings]
        unshared = self._run(probe, share=False)
        try:
            return bool(np.allclose(self._run(probe, share=True), unshared, rtol=0, atol=1e-3))
        except _SHARING_ERRORS:
            return False

    def _checked_run(self, requests: list[Request]) -> NDArray[np.float64]:
        """Score the requests with shared prefixes, but give that up for good if it goes wrong."""
        if self._can_share:
            with suppress(*_SHARING_ERRORS):
                rows = list(pack(requests))
                scores = self._run_rows(rows, len(requests), share=True)
                if self._longest_are_right(requests, rows, scores):
                    return scores
            self._can_share = False
        return self._run(requests, share=False)

    def _longest_are_right(
        self, requests: list[Request], rows: list[Row], scores: NDArray[np.float64]
    ) -> bool:
        """Check the longest cases without sharing, which may still fail past the probe's length."""
        longest_row = max(rows, key=lambda row: len(row.tokens), default=Row())
        if len(longest_row.tokens) <= min(_PROBE_LENGTH, self.context):
            return True
        longest_request = max(range(len(requests)), key=lambda n: len(requests[n].tokens))
        last_in_row, _, _ = longest_row.wanted[-1]
        cases = list({longest_request, last_in_row})
        unshared = self._run([requests[number] for number in cases], share=False)
        return bool(np.allclose(scores[cases], unshared, rtol=1e-5, atol=1e-3))

    def _run(self, requests: list[Request], share: bool) -> NDArray[np.float64]:
        return self._run_rows(pack(requests, share), len(requests), share)

    def _run_rows(self, packed: Iterable[Row], count: int, share: bool) -> NDArray[np.float64]:
        """Add up the log-probabilities of `count` requests, in batches of rows of like length."""
        totals = np.zeros(count)
        rows = sorted(packed, key=lambda row: len(row.tokens))
        while rows:
            width = len(rows[-1].tokens)
            size = max(1, _TOKENS_AT_ONCE // width)
            batch = rows[-size:]
            del rows[-size:]
            wanted = [(number, *entry) for number, row in enumerate(batch) for entry in row.wanted]
            row_numbers, request_numbers, places, targets = np.array(wanted).T
            flat_places = row_numbers * width + places
            scores = self._log_probabilities(batch, share, flat_places, targets)
            np.add.at(totals, request_numbers, scores)
        return totals

    @torch.inference_mode()
    def _log_probabilities(
        self, rows: list[Row], share: bool, places: Any, targets: Any
    ) -> NDArray[np.float32]:
        """Give the log-probability of each target token after its place in the flattened rows."""
        # Only the states at these places reach the output layer, which is the largest by far.
        # The whole model is still called, because it may rescale what that layer gives.
        distinct_places, logit_rows = np.unique(places, return_inverse=True)
        needed = torch.from_numpy(distinct_places).to(self.model.device)

        def keep_needed_states(_: object, arguments: tuple[Tensor, ...]) -> Tensor:
            return arguments[0].flatten(0, 1)[None, needed]

        with self.model.get_output_embeddings().register_forward_pre_hook(keep_needed_states):
            logits = self.model(**self._inputs(rows, share), use_cache=False).logits.flatten(0, 1)
        if len(logits) != len(needed):  # the model used the layer's weights without calling it
            logits = logits[needed]

        # This is a log-softmax, done in place so that the logits are not copied.
        target_logits = logits[logit_rows, targets]
        highest = logits.amax(dim=1)
        log_totals = logits.sub_(highest[:, None]).exp_().sum(dim=1).log() + highest
        scores: NDArray[np.float32] = (target_logits - log_totals[logit_rows]).cpu().numpy()
        return scores

    def _inputs(self, rows: list[Row], share: bool) -> dict[str, Tensor]:
        """Make the model's arguments for a batch of rows, of which the last is the longest."""
        width, device = len(rows[-1].tokens), self.model.device

        # Padding is on the right, where no real token of a causal model can see it.
        def padded(lists: list[list[int]]) -> Tensor:
            filled = [values + [0] * (width - len(values)) for values in lists]
            return torch.tensor(filled, device=device)

        inputs = {"input_ids": padded([row.tokens for row in rows])}
        if share:
            key = torch.arange(width, device=device)
            query = key[:, None]
            ends = padded([row.ends for row in rows])[:, None, :]
            sees = (key <= query) & (query < ends)  # (rows, queries, keys)
            sees |= key == query  # even padding has to see something
            mask = torch.where(sees, 0.0, torch.finfo(torch.float32).min)
            inputs["attention_mask"] = mask[:, None]
            inputs["position_ids"] = padded([row.positions for row in rows])
        return inputs


def load_scorer(source: str | Path, revision: str | None = None) -> Scorer:
    """Load a causal Hugging Face model, by name or from a folder, and make a scorer of it."""
    tokenizer, model, context = load_pretrained(source, True, revision)
    return Scorer(model, tokenizer, context)
