"""The search for a scale that learns the brackets."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from treebias.beyond.learning import NO_CURRICULUM, SEARCHED, Search, ablations, ladder
from treebias.pretraining.closing import LEARNED_PERCENT
from treebias.pretraining.controls import Controls
from treebias.pretraining.questions import CONSTITUENCY
from treebias.show.figures import ARM_COLOURS, GREY, mark_level, name_rows, new_figure


def search_figure(search: Search) -> Figure:
    """Accuracy against the length of pretraining, and with one thing changed."""
    figure, (left, right) = new_figure(2)
    scale = search.study.scale
    for arm in (run.arm for run in SEARCHED):
        runs = [run for run in ladder(scale) if run.arm == arm]
        steps = [run.changes["structure_steps"] for run in runs]
        left.plot(steps, list(map(search.far_accuracy, runs)), "o-", c=ARM_COLOURS[arm], label=arm)
        left.set_xticks(steps)
    mark_level(left, LEARNED_PERCENT, "our bar")
    left.set(title="How long?", xlabel="steps of a whole run", ylabel="far pairs closed")
    left.set(ylim=(-3, 103))
    left.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    left.yaxis.set_major_formatter(PercentFormatter())
    left.legend(frameon=False, loc="lower right")

    runs = ablations(scale)
    shares = [search.far_accuracy(run) for run in runs]
    bars = right.barh(range(len(runs)), shares, 0.6, color=ARM_COLOURS["constituency"])
    right.bar_label(bars, fmt="%.0f%%", padding=3, size="small", bbox={"color": "white", "pad": 1})
    right.axvline(LEARNED_PERCENT, color=GREY, ls="--", lw=1.2)
    right.set(title="With one thing changed", xlabel="far constituency pairs closed", xlim=(0, 112))
    right.xaxis.set_major_formatter(PercentFormatter())
    name_rows(right, [run.note or "nothing" for run in runs])
    return figure


def search_table(search: Search) -> pd.DataFrame:
    runs = [*ladder(search.study.scale), *ablations(search.study.scale)[1:]]
    rows = [(str(run), search.far_accuracy(run)) for run in runs]
    return pd.DataFrame(rows, columns=["pretraining", "far pairs closed %"]).round(1)


def curriculum_reading(controls: Controls) -> str:
    """Whether the curriculum parts a model that learned the brackets from one that did not."""
    helped, plain = map(controls.far_accuracy, (CONSTITUENCY, NO_CURRICULUM))
    shares = f"With the curriculum, {helped:.0f}% of far pairs are closed; without, {plain:.0f}%."
    if plain < LEARNED_PERCENT <= helped:
        return f"{shares} So the first claim sets learned brackets against unlearned ones."
    return f"{shares} Our bar does not part them so, and the first claim is not about learning."
