"""JupyterLab, the explorer, the report and the book, in a real browser."""

import base64
import shutil
import socket
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from support import ROOT, TREEBIAS, run, treebias, wait_for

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


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=BROWSER).new_page(viewport=DESKTOP)
        page.set_default_timeout(180_000)
        yield page


@pytest.fixture
def lab(page, tmp_path, monkeypatch):
    """Opens a notebook in `treebias lab`, started on copies and with nobody's own settings."""
    for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path / name))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ["--no-browser", "--ip=127.0.0.1", f"--port={port}", "--IdentityProvider.token=t"]
    # Or else JupyterLab would ask other hosts for news and extensions.
    options += ["--LabApp.news_url=", "--LabApp.extension_manager=readonly"]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    server = psutil.Popen([*TREEBIAS, "lab", str(tmp_path / "my notebooks é"), *options])

    def listens():
        assert server.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    def visit(path):
        page.goto(f"http://127.0.0.1:{port}/{path}?token=t")
        expect(page.get_by_text("| Idle")).to_be_visible()

    try:
        wait_for(listens)
        yield visit
    finally:
        for process in [*server.children(recursive=True), server]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        with suppress(subprocess.TimeoutExpired):
            server.wait(30)


def run_all(page):
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.get_by_text("Run All Cells", exact=True).click()


def drawn(images):
    """The source of these SVG images, once the browser has made a picture of each."""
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
    lab("lab/tree/classroom/explorer.ipynb")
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

    with page.expect_response(lambda own: own.request.method == "PUT" and ".ipynb" in own.url):
        page.locator('jp-button[data-command="docmanager:save"]').click()
    lab("lab/tree/classroom/explorer.ipynb")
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
    assert page.locator("img").count() > 3

    assert page.get_by_text("Among those that hold").bounding_box()["y"] < 2 * DESKTOP["height"]
    page.locator("summary", has_text="Structure and direction").first.click()
    for size in (DESKTOP, PHONE):
        page.set_viewport_size(size)
        assert page.evaluate("document.documentElement.scrollWidth") == size["width"]
        tables = page.locator("table.claims:visible")
        assert tables.count() == 3
        for cell in tables.locator("td:visible").all():
            box = cell.bounding_box()
            assert box["x"] + box["width"] <= size["width"]


def test_the_book_works_from_files_with_no_network_and_on_a_phone(page, clone):
    (mine := clone / "book" / "my notes.txt").parent.mkdir()
    mine.write_bytes(b"mine")
    done = run([sys.executable, "-m", "treebias.run.book"], cwd=clone)
    assert done.returncode == 0, done.stderr
    assert mine.read_bytes() == b"mine"
    book, requests, titles = clone / "book", [], []
    page.context.set_offline(True)
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size(PHONE)
    page.goto((book / "index.html").as_uri())
    while (onward := page.locator("a.next-page")).count():
        onward.click()
        page.wait_for_load_state()
        titles.append(page.locator("h1").first.inner_text())
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"], titles[-1]
        assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
        assert "$$" not in page.locator("article").inner_text()
        assert "\\" not in "".join(page.locator("math").all_text_contents()), titles[-1]
    assert (len(titles), titles[0][:10], titles[1][:13]) == (20, "Start here", "3.1 Encodings")

    page.goto((book / "branching" / "3.3a_parsers.html").as_uri())
    assert page.locator("math mfrac").first.bounding_box()["height"] > 20
    page.goto(f"{(book / 'search.html').as_uri()}?q=hellinger")
    expect(page.locator("#search-results a", has_text="3.3b Features").first).to_be_visible()
    assert [url for url in requests if not url.startswith("file:")] == []
    for path in (own for own in book.rglob("*") if own.is_file()):
        assert not any(str(own).encode() in path.read_bytes() for own in (clone, ROOT)), path
