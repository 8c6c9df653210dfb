"""The sentence explorer: widgets around the panels, and a still copy where widgets cannot run."""

from collections.abc import Sequence
from typing import Any

import ipywidgets as widgets
from IPython.display import display

from treebias.classroom.panels import TITLES, Picture, panels, words_in
from treebias.core.errors import FormatError, InputError, unknown_name
from treebias.show.display import as_caption, as_image, as_paragraph, show

# Each has its tree, and its words' heads.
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
_AGAIN = "The explorer lives only while its kernel does. If it shows an error, run this cell again."


def explore(tree: str | None = None, heads: Sequence[int] | str = "", tab: str = TITLES[0]) -> None:
    """Show the sentence explorer at a tab. Without a `tree` it starts with an example."""
    if tab not in TITLES:
        raise unknown_name("tab", tab, TITLES)
    if not isinstance(tree, str | None):
        raise InputError(f"tree must be brackets or words in a string, not a {type(tree).__name__}")
    heads = heads if isinstance(heads, str) else " ".join(map(str, heads))
    text, heads = (tree, heads) if tree else next(iter(EXAMPLES.values()))
    first = panels(text, heads, 0)
    still = "".join(
        f"<details{' open' * (title == tab)}><summary>{title}</summary>{_html(own)}</details>"
        for title, own in first.items()
    )
    note = "<p><i>This is a still picture. Run the cell in JupyterLab to edit the sentence.</i></p>"
    plain = "\n".join(picture.caption for picture in first[tab])
    show(as_caption(_AGAIN), _AGAIN)
    # A front end shows the richest form that it can.
    live = explorer(text, heads, tab)._repr_mimebundle_()
    display(live | {"text/html": note + still, "text/plain": plain}, raw=True)


def explorer(text: str, heads: str, tab: str) -> Any:
    wide = {"layout": {"width": "auto"}}
    example = widgets.Dropdown(options=list(EXAMPLES), value=None, description="Example", **wide)
    tree_box = widgets.Textarea(text, description="Tree", rows=3, **wide)
    heads_box = widgets.Text(heads, description="Heads", **wide)
    draw = widgets.IntSlider(0, min=0, max=20, description="Draw")
    problem, pages = widgets.HTML(), [widgets.HTML() for _ in TITLES]
    tabs = widgets.Tab(pages, titles=TITLES, selected_index=TITLES.index(tab))

    typed_for = {"words": words_in(text)}  # the words that the heads belong to

    def adopt(_: object) -> None:
        typed_for["words"] = words_in(tree_box.value)

    def redraw(_: object = None) -> None:
        """While a tree is half typed, the last whole one stays."""
        try:
            fits = words_in(tree_box.value) == typed_for["words"]
            found = panels(tree_box.value, heads_box.value if fits else None, draw.value)
        except InputError as error:
            said = (
                f"Mend the brackets: {error.detail}."
                if isinstance(error, FormatError)
                else str(error)
            )
            problem.value = as_paragraph(said, "font-weight:bold")
        else:
            problem.value = ""
            for page, pictures in zip(pages, found.values(), strict=True):
                page.value = _html(pictures)

    def choose(_: object) -> None:
        if example.value:
            with tree_box.hold_trait_notifications(), heads_box.hold_trait_notifications():
                tree_box.value, heads_box.value = EXAMPLES[example.value]
                adopt(None)

    def name_example(_: object = None) -> None:
        """An edited example is no longer the chosen one, so choosing it again restores it."""
        typed = tree_box.value, heads_box.value
        example.value = next((title for title, own in EXAMPLES.items() if own == typed), None)

    example.observe(choose, "value")
    heads_box.observe(adopt, "value")
    for box in (tree_box, heads_box):
        box.observe(name_example, "value")
    name_example()
    for control in (tree_box, heads_box, draw):
        control.observe(redraw, "value")
    redraw()
    return widgets.VBox([example, tree_box, heads_box, draw, problem, tabs])


def _html(pictures: list[Picture]) -> str:
    style = "line-height:1.4;margin:.8em 0 .3em"
    return "".join(
        as_paragraph(own.caption, style) + (as_image(own.svg, own.caption) if own.svg else "")
        for own in pictures
    )
