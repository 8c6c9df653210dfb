"""The figure, the table and the reading of the search for finetuning rates."""

from collections.abc import Iterable, Mapping

import pandas as pd
from matplotlib.figure import Figure

from treebias.beyond.rates import Rates
from treebias.pretraining.questions import Question, Run
from treebias.show.figures import ARM_COLOURS, GREY, PLAIN, log_ticks, new_figure
from treebias.show.formats import listed

_STYLES = ("^-", "s-", "v--", "D:", "x--", "P-.")  # for variants, which share their arm's colour


def figure(rates: Rates) -> Figure:
    """The arms on the left, and their variants on the right."""
    figure, panels = new_figure(2, height=5, sharex=True, sharey=True)
    arms = [run for run in rates.curves if not run.changes]
    variants = [run for run in rates.curves if run.changes]
    for axes, runs, title in zip(panels, (arms, variants), ("The arms", "The rivals"), strict=True):
        for index, run in enumerate(runs):
            curve, colour = rates.curves[run], ARM_COLOURS[run.arm]
            style = _STYLES[index % len(_STYLES)] if run.changes else "o-"
            axes.plot(list(curve), list(curve.values()), style, ms=5, color=colour, label=run)
            chosen = rates.chosen(run)
            axes.plot(chosen, curve[chosen], "o", color=colour, markersize=10, mfc="none", mew=1.2)
        axes.axvline(max(curve) / 2**0.5, color=GREY, ls=":")
        axes.set(title=title, xscale="log", yscale="log", xlabel="peak learning rate")
        axes.set_xticks(list(curve))
        axes.set_xticks([], minor=True)
        log_ticks(axes.yaxis, (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8))
        axes.xaxis.set_major_formatter(PLAIN)
        axes.legend(frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.18))
    panels[0].set(ylabel="validation perplexity")
    return figure


def table(rates: Rates) -> pd.DataFrame:
    rows = [
        {"model": str(run)}
        | {f"{rate:g}": perplexity for rate, perplexity in curve.items()}
        | {"chosen": f"{rates.chosen(run):g}"}
        for run, curve in rates.curves.items()
    ]
    return pd.DataFrame(rows).round(1)


def reading(rates: Rates, questions: Mapping[str, Question]) -> str:
    better = [run for run in rates.curves if rates.missed(run)]
    if not better:
        return "No model does better at the further rate."
    turned = [c.text for question in questions.values() for c in question.claims if rates.turns(c)]
    effect = (
        f"Allowing it would change the winner, on this seed, of {_quoted(turned)}."
        if turned
        else "Allowing it would change the winner of no claim below, on this seed."
    )
    most = max(map(rates.missed, better))
    return f"The further rate is better for {_quoted(better)}, by up to {most:.1f}%. {effect}"


def _quoted(names: Iterable[Run | str]) -> str:
    """Some hold commas."""
    return listed(f"“{name}”" for name in names)
