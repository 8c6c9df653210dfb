"""What every notebook does besides teaching: check its parameters, and show and save results."""

import base64
import io
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import display
from matplotlib.figure import Figure

from treebias.jobs.files import replacing
from treebias.notebook.parameters import check_parameters
from treebias.pretraining.comparison import Comparison
from treebias.pretraining.scoreboard import Scoreboard
from treebias.show import formats, tables
from treebias.show.display import as_caption, as_image, as_paragraph, show, show_table
from treebias.show.manifest import Manifest, file_prefix
from treebias.study.scales import Scale
from treebias.study.store import Store
from treebias.study.study import Study


class Lesson:
    """`name` is the notebook's path below `notebooks/`, without `.ipynb`.

    Checked parameters are read as `lesson["seeds"]`. Without an `out_dir`, nothing is written.
    """

    def __init__(self, name: str, **parameters: Any) -> None:
        self._parameters = check_parameters(parameters)
        self._prefix = file_prefix(name)
        self._out: Path | None = self._parameters.get("out_dir")
        self._manifest = Manifest()

    def __getitem__(self, name: str) -> Any:
        return self._parameters[name]

    @property
    def scale(self) -> Scale:
        scale: Scale = self["scale"]
        return scale

    def say(self, text: str) -> None:
        show(as_paragraph(text), text)
        self._note({"text": text})

    def figure(self, name: str, figure: Figure | str, caption: str) -> None:
        """Show a plot, or a drawing given as SVG."""
        if isinstance(figure, str):
            suffix, content = "svg", figure.encode()
            show(as_image(figure, caption), f"[{name}]")
        else:
            buffer = io.BytesIO()
            figure.savefig(buffer, format="png", dpi=150, metadata={"Software": None})
            suffix, content = "png", buffer.getvalue()
            size = {"image/png": {"width": round(90 * figure.get_figwidth())}, "alt": caption}
            image = {"image/png": base64.b64encode(content).decode(), "text/plain": f"[{name}]"}
            display(image, raw=True, metadata=size)
        show(as_caption(caption), caption)
        file = f"figures/{self._prefix}_{name}.{suffix}"
        if self._out:
            with replacing(self._out / file) as temporary:
                temporary.write_bytes(content)
            self._note({"image": file, "caption": caption}, [self._out / file])

    def table(self, name: str, table: pd.DataFrame, caption: str) -> None:
        show_table(table, caption)
        if self._out:
            files = formats.write_table(table, self._out / "tables", f"{self._prefix}_{name}")
            html = formats.as_html(table)
            self._note({"table": html, "name": files[0].stem, "caption": caption}, files)

    def claims(self, claims: pd.DataFrame, caption: str) -> None:
        """Show claims with their verdicts, and add them to the run's `claims.csv`."""
        caption = f"{caption} {tables.verdicts(claims)} {tables.footnotes(claims)}"
        show_table(tables.claims(claims), caption.strip())
        self._share("claims", claims)

    def keep(self, outcome: Comparison | Scoreboard | Study, main_result: bool = True) -> None:
        """Save the fresh results behind an outcome, and note where all its numbers come from.

        The perplexities of a `main_result` of Ju et al. go into the run's `perplexity.csv`: the
        fresh ones if anything was recomputed.
        """
        if self._out and outcome.results.fresh:
            Store(self._out / "results").merge(outcome.results.fresh)
        self._share("provenance", tables.provenance(outcome.results))
        if main_result:
            self._share("fresh_vs_stored", outcome.drift())
        if main_result and isinstance(outcome, Comparison):
            is_twin = outcome.study.judged_on_stored
            rows = outcome.fresh("perplexity") if is_twin else outcome.perplexity
            self._share("perplexity", rows.drop(columns="source"))
        if main_result and isinstance(outcome, Scoreboard):
            self._share("tasks", outcome.scores)

    def drift(self, *outcomes: Comparison | Study) -> None:
        """Show how far the fresh results lie from the stored ones."""
        if not any(outcome.fresh_seeds for outcome in outcomes):
            self.say("Nothing was recomputed in this run: results marked as stored were only read.")
            return
        rows = pd.concat([outcome.drift() for outcome in outcomes])
        if rows.empty:
            self.say("No stored result has these settings and seeds, so there is no twin to check.")
            return
        main = rows.query("split == 'test' and measure == 'perplexity'")
        if len(main):
            shown = main[["condition", "seed", "stored", "fresh", "difference %"]].round(2)
            self.table(
                "fresh_vs_stored", shown, "Test perplexity: fresh beside stored, seed by seed."
            )
        if largest := rows["difference %"].abs().max():
            self.say(
                f"The {len(rows)} fresh numbers lie within {largest:.2g}% of their stored twins."
            )
        else:
            self.say(f"All {len(rows)} fresh numbers equal their stored twins.")

    def _share(self, name: str, table: pd.DataFrame) -> None:
        if self._out and len(table):
            self._manifest.shared.setdefault(name, []).extend(table.to_dict("records"))
            self._note(None)

    def _note(self, item: dict[str, str] | None, files: list[Path] | None = None) -> None:
        if self._out:
            self._manifest.items += [item] if item else []
            self._manifest.files += [f.relative_to(self._out).as_posix() for f in files or []]
            self._manifest.save(self._out, self._prefix)
