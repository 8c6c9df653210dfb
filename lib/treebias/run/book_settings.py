"""These are Sphinx's settings for the book. Mathematics becomes MathML, which needs no script."""

from contextlib import suppress
from html import escape
from pathlib import Path
from typing import Any

from docutils import nodes
from latex2mathml.converter import convert

from treebias.run.startup import collect_garbage_less_often, skip_iri_grammar

collect_garbage_less_often()
skip_iri_grammar()

project = html_title = "treebias"
extensions = ["myst_nb"]
nb_execution_mode = "off"
nb_ipywidgets_js: dict[str, Any] = {}  # the default would load scripts from another host
nb_merge_streams = True
nb_code_prompt_show = "Show the code"  # of a cell that is tagged hide-input
nb_code_prompt_hide = "Hide it"
myst_enable_extensions = ["dollarmath"]
myst_dmath_double_inline = True
html_theme = "furo"
html_math_renderer = "mathml"
html_static_path = [str(Path(__file__).with_name("book.css"))]
html_css_files = ["book.css"]
html_copy_source = html_show_copyright = html_show_sphinx = html_use_index = False
html_show_search_summary = False  # it would fetch each page, which a file may not do


def setup(app: Any) -> None:
    app.add_html_math_renderer("mathml", (_mathematics, None), (_mathematics, None))
    app.connect("doctree-read", _headings_as_text, priority=100)  # before they are collected
    # Sphinx would mark the searched words on the page that opens. After a search for L′, that means
    # every letter l, and it fails on those in the theme's icons.
    app.add_js_file(None, body='localStorage.removeItem("sphinx_highlight_terms");')


def _headings_as_text(app: Any, page: Any) -> None:
    """Turn any HTML in a heading into text, since headings are copied into every page's menu."""
    for heading in page.findall(nodes.title):
        for markup in list(heading.findall(nodes.raw)):
            markup.parent.replace(markup, nodes.Text(markup.astext()))


def _mathematics(writer: Any, node: Any) -> None:
    """Write a formula as MathML, in place of Sphinx's markup for MathJax."""
    shown = escape(node.astext())
    tex = node.astext().replace(r"\ln ", r"\ln\, ")  # as TeX spaces it
    with suppress(Exception):  # a reader's TeX that it does not know stays as it was typed
        shown = convert(tex, display="block" if isinstance(node, nodes.math_block) else "inline")
    writer.body.append(shown)
    raise nodes.SkipNode
