"""The sentence explorer puts widgets around the panels, with a still copy to fall back on."""

from collections.abc import Sequence

import ipywidgets as widgets
from IPython.display import display

from treebias.classroom.panels import TITLES, Picture, panels
from treebias.core.errors import FormatError, InputError, unknown_name
from treebias.show.display import as_caption, as_image, as_paragraph, show

# Each example has a tree in brackets, and the head of each word.
EXAMPLES = {
    "Owls hunt mice in the barn.": (
        "(S (NP (NNS Owls)) (VP (VBP hunt) (NP (NNS mice)) "
        "(PP (IN in) (NP (DT the) (NN barn)))) (. .))",
        "2 0 2 6 6 2 2",
    ),
    "I think you know she left. (grows to the right)": (
        "(S (NP (PRP I)) (VP (VBP think) (S (NP (PRP you)) (VP (VBP know) "
        "(S (NP (PRP she)) (VP (VBD left)))))) (. .))",
        "2 0 4 2 6 4 2",
    ),
    "My aunt's cat's bowl broke. (grows to the left)": (
        "(S (NP (NP (NP (PRP$ My) (NN aunt) (POS 's)) (NN cat) (POS 's)) (NN bowl)) "
        "(VP (VBD broke)) (. .))",
        "2 4 2 6 4 7 0 7",
    ),
    "I met a man today from Oslo. (arcs that cross)": (
        "(S (NP (PRP I)) (VP (VBD met) (NP (DT a) (NN man)) (NP (NN today)) "
        "(PP (IN from) (NP (NNP Oslo)))) (. .))",
        "2 0 4 2 2 7 4 2",
    ),
    "私の猫の皿が割れた。 (Japanese: my cat's bowl broke)": (
        "(S (PP (NP (PP (NP (PP (N 私) (P の)) (N 猫)) (P の)) (N 皿)) (P が)) (V 割れた) (PU 。))",
        "3 1 5 3 7 5 0 7",
    ),
}
_RUN_AGAIN = (
    "The explorer lives only while its kernel does. If it shows an error or a still picture, "
    "run the notebook's cells from the first one down to this one."
)
_STILL = "<p><i>This is a still picture. You can edit the sentence in JupyterLab.</i></p>"


def explore(tree: str | None = None, heads: Sequence[int] | str = "", tab: str = TITLES[0]) -> None:
    """Show the sentence explorer at a tab. Without a `tree` it starts with an example."""
    if tab not in TITLES:
        raise unknown_name("tab", tab, TITLES)
    if not isinstance(tree, str | None):
        raise InputError(f"tree must be brackets or words in a string, not a {type(tree).__name__}")
    if not tree:
        tree, heads = next(iter(EXAMPLES.values()))
    if not isinstance(heads, str):
        heads = " ".join(map(str, heads))

    pictures_by_tab = panels(tree, heads, 0)
    still = _STILL
    for title, pictures in pictures_by_tab.items():
        opening_tag = "<details open>" if title == tab else "<details>"
        still += f"{opening_tag}<summary>{title}</summary>{_html(pictures)}</details>"
    plain = "\n".join(picture.caption for picture in pictures_by_tab[tab])
    show(as_caption(_RUN_AGAIN), _RUN_AGAIN)
    # A front end shows the richest of these three forms that it can.
    live = Explorer(tree, heads, tab).widget._repr_mimebundle_()
    display(live | {"text/html": still, "text/plain": plain}, raw=True)


class Explorer:
    """The live explorer redraws its tabs whenever the reader changes one of its controls."""

    def __init__(self, tree: str, heads: str, tab: str) -> None:
        wide = {"width": "auto"}
        self.example = widgets.Dropdown(
            options=list(EXAMPLES), value=None, description="Example", layout=wide
        )
        self.tree = widgets.Textarea(tree, description="Tree", rows=3, layout=wide)
        self.heads = widgets.Text(heads, description="Heads", layout=wide)
        self.draw = widgets.IntSlider(0, min=0, max=20, description="Draw")
        self.problem = widgets.HTML()
        self.pages = {title: widgets.HTML() for title in TITLES}
        tabs = widgets.Tab([*self.pages.values()], titles=TITLES, selected_index=TITLES.index(tab))
        self.widget = widgets.VBox(
            [self.example, self.tree, self.heads, self.draw, self.problem, tabs]
        )

        self.example.observe(self._load_example, "value")
        for box in (self.tree, self.heads):
            box.observe(self._select_matching_example, "value")
        self._select_matching_example()
        for control in (self.tree, self.heads, self.draw):
            control.observe(self._redraw, "value")
        self._redraw()

    def _load_example(self, change: object) -> None:
        if self.example.value:
            with self.tree.hold_trait_notifications(), self.heads.hold_trait_notifications():
                self.tree.value, self.heads.value = EXAMPLES[self.example.value]

    def _select_matching_example(self, change: object = None) -> None:
        """Clear the choice of example once it is edited, so that choosing it again restores it."""
        titles = {example: title for title, example in EXAMPLES.items()}
        self.example.value = titles.get((self.tree.value, self.heads.value))

    def _redraw(self, change: object = None) -> None:
        """Draw the typed tree. If it cannot be drawn, say why and clear the last drawings."""
        try:
            pictures_by_tab = panels(self.tree.value, self.heads.value, self.draw.value)
        except FormatError as error:
            self._complain(f"Mend the brackets: {error.detail}.")
        except InputError as error:
            self._complain(str(error))
        else:
            self.problem.value = ""
            for title, pictures in pictures_by_tab.items():
                self.pages[title].value = _html(pictures)

    def _complain(self, text: str) -> None:
        self.problem.value = as_paragraph(text, "font-weight:bold")
        for page in self.pages.values():
            page.value = ""


def _html(pictures: list[Picture]) -> str:
    html = ""
    for picture in pictures:
        html += as_paragraph(picture.caption, "line-height:1.4;margin:.8em 0 .3em")
        if picture.svg:
            html += as_image(picture.svg, picture.caption)
    return html
