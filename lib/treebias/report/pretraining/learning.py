"""The search for a scale that learns the brackets, and the search for finetuning rates."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter, StrMethodFormatter

from treebias.experiments.comparison import LEARNED_PERCENT, Comparison
from treebias.experiments.controls import Controls
from treebias.experiments.learning import NO_CURRICULUM, SEARCHED, Search, ablations, ladder
from treebias.experiments.questions import CONSTITUENCY
from treebias.report.axes import GREY, PLAIN, mark_level, name_rows, new_figure
from treebias.report.colours import ARM_COLOURS, palette
from treebias.report.formats import listed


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
    right.set(title="With one thing changed", xlabel="far constituency pairs closed", xlim=(0, 100))
    right.xaxis.set_major_formatter(PercentFormatter())
    name_rows(right, [run.note or "nothing" for run in runs])
    return figure


def search_table(search: Search) -> pd.DataFrame:
    runs = [*ladder(search.study.scale), *ablations(search.study.scale)[1:]]
    rows = [(str(run), search.far_accuracy(run)) for run in runs]
    return pd.DataFrame(rows, columns=["pretraining", "far pairs closed %"]).round(1)


def rates_figure(comparison: Comparison) -> Figure:
    figure, (axes,) = new_figure(1)
    rates = comparison.rates
    for arm, colour in palette(comparison.arms).items():
        own = rates[rates.condition == arm]
        axes.plot(own.rate, own.perplexity, ".-", color=colour, label=arm)
        best = own[own.chosen == 1]
        axes.plot(best.rate, best.perplexity, "o", color=colour, markersize=9, mfc="none", mew=1.5)
    axes.set(xscale="log", yscale="log", xlabel="peak learning rate in finetuning")
    axes.set(ylabel="validation perplexity")
    axes.set_xticks(sorted(set(rates.rate)))
    axes.set_xticks([], minor=True)
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 1.2, 1.4, 1.6, 1.8, 2, 2.5, 3, 4, 5, 6, 8)))
    axes.yaxis.set_minor_formatter(NullFormatter())
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PLAIN)
    axes.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5), title="pretraining")
    return figure


def rates_table(comparison: Comparison) -> pd.DataFrame:
    rates = comparison.rates
    table = rates.pivot(index="condition", columns="rate", values="perplexity").round(1)
    table = table.rename(columns="{:g}".format).rename_axis(columns=None).loc[comparison.arms]
    chosen = rates[rates.chosen == 1].set_index("condition").rate
    return table.assign(chosen=chosen.map("{:g}".format)).reset_index()


def rates_reading(comparison: Comparison) -> str:
    rates, tried = comparison.rates, comparison.grid.scale.text_rates
    ends = rates.condition[(rates.chosen == 1) & rates.rate.isin([tried[0], tried[-1]])]
    if ends.empty:
        return "Every arm's best rate has a worse one on each side."
    return (
        f"For {listed(ends)}, the best rate is at an end of those tried, "
        "so a wider search might do better."
    )


def curriculum_reading(controls: Controls) -> str:
    """Whether the curriculum parts a model that learned the brackets from one that did not."""
    helped, plain = map(controls.far_accuracy, (CONSTITUENCY, NO_CURRICULUM))
    shares = f"With the curriculum, {helped:.0f}% of far pairs are closed; without, {plain:.0f}%."
    if plain < LEARNED_PERCENT <= helped:
        return f"{shares} So the first claim sets learned brackets against unlearned ones."
    return f"{shares} Our bar does not part them so, and the first claim is not about learning."
