"""These tests open JupyterLab, the explorer, the report and the book in a real browser."""

import base64
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from support import ROOT, TREEBIAS, free_port, is_listening, run, treebias, wait_for
from treebias.run.book import build_book
from treebias.run.notebooks import classroom_notebooks, find_notebooks

BROWSER = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), ""
)
DESKTOP, PHONE = {"width": 1280, "height": 900}, {"width": 375, "height": 720}
MARKUP = ["<script>document.title='x'</script>", "<b>bold</b>", "$x$", "=1+1"]

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not BROWSER, reason="neither Chromium nor Chrome is on the PATH"),
]
expect.set_options(timeout=180_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER)


@pytest.fixture
def page(browser):
    with browser.new_context(viewport=DESKTOP) as context:
        context.set_default_timeout(180_000)
        yield context.new_page()


@pytest.fixture(scope="module")
def lab_port(tmp_path_factory):
    """Start `treebias lab` on copies of the notebooks, with nobody's personal settings."""
    folder, port = tmp_path_factory.mktemp("lab"), free_port()
    settings = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "TREEBIAS_JOBS")
    options = ["--no-browser", "--ip=127.0.0.1", f"--port={port}", "--IdentityProvider.token=t"]
    # Or else JupyterLab would ask other hosts for news and extensions.
    options += ["--LabApp.news_url=", "--LabApp.extension_manager=readonly"]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    server = psutil.Popen(
        [*TREEBIAS, "lab", str(folder / "my notebooks é"), *options],
        env=os.environ | {name: str(folder / name) for name in settings},
    )
    try:
        wait_for(lambda: is_listening(port) or server.poll() is not None)
        assert server.poll() is None
        yield port
    finally:
        with suppress(psutil.NoSuchProcess):
            for process in [*server.children(recursive=True), server]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        with suppress(subprocess.TimeoutExpired):
            server.wait(30)


@pytest.fixture
def lab(page, lab_port):
    """Give a function that opens a path in JupyterLab, and waits for the notebook's kernel."""

    def visit(path):
        page.goto(f"http://127.0.0.1:{lab_port}/{path}?token=t")
        expect(page.get_by_text("| Idle")).to_be_visible()

    return visit


def run_all(page):
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.get_by_text("Run All Cells", exact=True).click()


def assert_fits(page, selector):
    """Check on a desktop and on a phone that the page and these parts of it fit the window."""
    for size in (DESKTOP, PHONE):
        page.set_viewport_size(size)
        assert page.evaluate("document.documentElement.scrollWidth") == size["width"]
        boxes = page.locator(selector).evaluate_all(
            "parts => parts.map(part => part.getBoundingClientRect())"
        )
        assert 0 < max(box["right"] for box in boxes) <= size["width"]


def drawn(images):
    """Give the source of these SVG images, once the browser has made a picture of each."""
    assert images.count() > 0
    images.evaluate_all("images => Promise.all(images.map(image => image.decode()))")
    sources = [image.get_attribute("src").partition(",")[2] for image in images.all()]
    return "".join(base64.b64decode(source).decode() for source in sources)


def test_lab_opens_at_the_start_and_a_lesson_stops_for_each_prediction(lab, page):
    lab("")
    expect(page.get_by_role("heading", name="Start here")).to_be_visible()

    lab("lab/workspaces/lesson/tree/classroom/1_structure.ipynb")
    run_all(page)
    expect(page.get_by_text("Your turn: put your prediction")).to_be_visible()
    expect(page.get_by_text("the outcome is")).to_have_count(0)

    page.locator(".cm-content", has_text='sheet.predict("shape"').click()
    page.keyboard.press("ControlOrMeta+A")
    page.keyboard.insert_text('sheet.predict("shape", [0, 1, 1, 0])')
    page.keyboard.press("Shift+Enter")
    page.keyboard.press("Shift+Enter")
    expect(page.get_by_text("Not so. You predicted [0, 1, 1, 0], and the outcome")).to_be_visible()


def test_the_explorer_is_a_picture_until_it_runs_and_then_redraws(lab, page):
    lab("lab/workspaces/explorer/tree/classroom/explorer.ipynb")
    expect(page.get_by_text("This is a still picture")).to_be_visible()
    assert "Owls" in drawn(page.locator(".jp-OutputArea img:visible"))

    run_all(page)
    widget = page.locator(".widget-vbox")
    pictures = widget.locator("img:visible")
    example = "My aunt's cat's bowl broke. (grows to the left)"
    widget.get_by_label("Example").select_option(label=example)
    expect(widget.get_by_label("Heads")).to_have_value("2 4 2 6 4 7 0 7")
    wait_for(lambda: "aunt" in drawn(pictures))
    expect(widget.get_by_label("Example")).to_have_value(example)
    expect(page.get_by_text("This is a still picture")).to_have_count(0)

    widget.get_by_role("tab", name="Encodings").click()
    expect(pictures).to_have_count(3)
    before = drawn(pictures)
    widget.get_by_role("slider").press("ArrowRight")
    wait_for(lambda: drawn(pictures) != before)

    widget.get_by_label("Tree", exact=True).fill("(S (NN half")
    expect(widget.get_by_text("never closed")).to_be_visible()
    widget.get_by_label("Tree", exact=True).fill(f"(S {' '.join(f'(NN {w})' for w in MARKUP)})")
    widget.get_by_role("tab", name="Parsers").click()
    wait_for(lambda: "&lt;b&gt;bold" in drawn(pictures))
    expect(widget.get_by_text("DIST: the two trees do mirror")).to_be_visible()
    assert page.title() != "x"

    widget.get_by_label("Example").select_option(label=example)
    wait_for(lambda: "aunt" in drawn(pictures))

    with page.expect_response(
        lambda reply: reply.request.method == "PUT" and ".ipynb" in reply.url
    ):
        page.locator('jp-button[data-command="docmanager:save"]').click()
    lab("lab/workspaces/explorer/tree/classroom/explorer.ipynb")
    expect(page.get_by_text("This is a still picture")).to_be_visible()


def test_the_report_fits_a_desktop_and_a_phone_and_needs_no_other_file(page, tmp_path):
    only = [f"--only={name}" for name in ("4.1", "3.3a", "structure_and_direction")]
    done = treebias("run", "--scale=smoke", *only, "-p", "recompute", "false", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    alone = shutil.copy(done.stdout.strip(), tmp_path / "sent alone.html")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(alone.as_uri())
    assert requests == [alone.as_uri()]
    assert page.evaluate("Math.min(...[...document.images].map(image => image.naturalWidth))") > 0
    figures = list(tmp_path.glob("runs/smoke/figures/*.pdf"))
    assert page.locator("details img").count() == len(figures) > 0

    expect(page.locator(".answer")).to_have_count(2)
    assert page.get_by_text("Some methods do.").bounding_box()["y"] < 2 * DESKTOP["height"]
    page.locator("summary", has_text="Structure and direction").first.click()
    assert_fits(page, "table.claims:visible td:visible, .bar > *")


def test_a_partial_run_opens_on_the_chosen_arms_and_leads_to_their_notebook(page, tmp_path):
    options = ["--only=4.1", "-p", "arms", '["random", "arc"]', "-p", "recompute", "false"]
    done = treebias("run", "--scale=smoke", *options, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    page.goto(Path(done.stdout.strip()).as_uri())
    expect(page.get_by_role("heading", level=2).first).to_contain_text("Your study")
    expect(page.locator(".bar .label")).to_contain_text(["random", "arc"])
    for value in page.locator(".bar .label + span").all_inner_texts():
        assert value in done.stderr
    expect(page.get_by_role("heading", name="branching")).to_have_count(0)
    expect(page.get_by_role("cell", name="not run", exact=True)).to_have_count(0)
    assert_fits(page, ".bar > *")

    page.get_by_role("link", name="arc beats random in perplexity").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("4.1")


def test_a_failed_run_opens_on_its_cause_and_keeps_what_was_finished(page, toy_clone):
    fail = f"raise OSError({MARKUP[0] + 'x' * 200!r})"
    done = treebias("run", "--only", "1", "-p", "last", fail, cwd=toy_clone)
    assert done.returncode == 1
    page.goto((toy_clone / "runs" / "laptop" / "failed" / "index.html").as_uri())
    failure = page.locator(".failure").first
    expect(failure).to_contain_text(f"OSError: {MARKUP[0]}")
    expect(failure).to_be_in_viewport()
    assert page.title() != "x"
    assert "match our stored" not in page.locator("body").inner_text()
    assert_fits(page, ".failure")

    page.get_by_role("link", name="b is above zero").click()
    expect(page.locator("article")).to_contain_text("OSError")


def test_the_book_works_from_files_with_no_network_and_on_a_phone(page, clone):
    (notes := clone / "book" / "my notes.txt").parent.mkdir()
    notes.write_bytes(b"notes")
    done = run([sys.executable, "-m", "treebias.run.book"], cwd=clone)
    assert done.returncode == 0, done.stderr
    assert notes.read_bytes() == b"notes"
    book, requests, visited = clone / "book", [], []
    page.context.set_offline(True)
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size(PHONE)
    page.goto((book / "index.html").as_uri())
    while (onward := page.locator("a.next-page")).count():
        onward.click()
        page.wait_for_load_state()
        visited.append(page.url)
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"], page.url
        assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
        assert "$$" not in page.locator("article").inner_text()
        assert "\\" not in "".join(page.locator("math").all_text_contents()), page.url
    lessons = [notebook for notebook in classroom_notebooks() if "solutions" in notebook.name]
    in_reading_order = [*find_notebooks(), *lessons, *find_notebooks(["glossary"])]
    assert visited == [(book / f"{notebook.name}.html").as_uri() for notebook in in_reading_order]

    page.goto((book / "branching" / "3.3a_parsers.html").as_uri())
    assert page.locator("math mfrac").first.bounding_box()["height"] > 20
    page.goto(f"{(book / 'search.html').as_uri()}?q=hellinger")
    expect(page.locator("#search-results a", has_text="3.3b Features").first).to_be_visible()
    assert [url for url in requests if not url.startswith("file:")] == []
    for path in book.rglob("*"):
        if path.is_file():
            content = path.read_bytes()
            assert not any(str(folder).encode() in content for folder in (clone, ROOT)), path


@pytest.fixture(scope="module")
def parsers_page(tmp_path_factory):
    """Build a book of notebook 3.3a, which has plots, wide tables and equations."""
    (notebook,) = find_notebooks(["3.3a"])
    folder = tmp_path_factory.mktemp("book")
    for name, content in build_book({notebook: notebook.path.read_text("utf-8")}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder / f"{notebook.page}.html"


def test_the_books_tables_fit_a_desktop_and_what_a_phone_cuts_off_fades(page, parsers_page):
    page.goto(parsers_page.as_uri())
    boxes = page.locator(".output:has(table), .output > div:has(img), math[display=block]")
    cut_off_and_faded = """boxes => boxes.map(box => [
        box.scrollWidth > box.clientWidth, getComputedStyle(box).maskImage != "none"
    ])"""
    assert {*map(tuple, boxes.evaluate_all(cut_off_and_faded))} == {(False, False)}

    page.set_viewport_size(PHONE)
    page.reload()
    expected = {(False, False), (True, True)}
    wait_for(lambda: {*map(tuple, boxes.evaluate_all(cut_off_and_faded))} == expected)
    assert page.get_by_alt_text("The library's parsers on random").bounding_box()["width"] > 550


def test_the_books_plots_are_described_and_its_captions_are_not_faint(page, parsers_page):
    page.goto(parsers_page.as_uri())
    descriptions = [image.get_attribute("alt") for image in page.locator("article img").all()]
    captions = page.locator("article small")
    assert len(descriptions) > 3
    assert set(descriptions) <= set(captions.all_text_contents())
    assert captions.first.evaluate("caption => getComputedStyle(caption).opacity") == "1"


def test_the_books_subscripts_stand_below_the_line(page, parsers_page):
    page.goto(parsers_page.as_uri())
    letter, subscript = page.locator("msub").first.locator("> *").all()
    bottoms = [
        part.evaluate("e => e.getBoundingClientRect().bottom") for part in (letter, subscript)
    ]
    assert bottoms[1] > bottoms[0] + 2, "is a font for mathematics installed?"


def test_a_search_of_the_book_for_one_letter_leads_to_its_page(page, parsers_page):
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(f"{(parsers_page.parents[1] / 'search.html').as_uri()}?q=L′")
    page.locator("#search-results a", has_text="3.3a").first.click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("3.3a")
    page.wait_for_load_state()
    page.wait_for_timeout(500)  # Sphinx marks the searched words a moment after the page loads
    assert errors == []
