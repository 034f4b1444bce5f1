import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import fmeasure as fm
from tests.oracles import generate_predictions

LABELS = np.array(["<script>document.title='hacked'</script>", "$x$", "a_b"])
Y_TRUE, Y_PRED_A, Y_PRED_B = (
    LABELS[codes] for codes in generate_predictions(np.random.default_rng(0), 90, 3, systems=2)
)
RESULTS = {
    "score": fm.evaluate(Y_TRUE, Y_PRED_A),
    "compare": fm.compare(Y_TRUE, dict(zip(LABELS, (Y_PRED_A, Y_PRED_B, Y_TRUE), strict=True))),
    "threshold": fm.best_threshold(
        Y_TRUE, (LABELS[0] == Y_PRED_A) + np.arange(90) / 99, positive=LABELS[0]
    ),
    "groups": fm.evaluate(Y_TRUE, Y_PRED_A, by=Y_PRED_B),
    "slices": fm.slices(
        Y_TRUE, np.where(LABELS[0] == Y_PRED_B, LABELS[1], Y_TRUE), {LABELS[0]: Y_PRED_B}
    ),
}


@pytest.fixture(scope="module")
def browser():
    assert shutil.which("chromium"), "these tests need chromium on PATH"
    with sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-quic"]
        )


@pytest.mark.parametrize("width", [1280, 360])
@pytest.mark.parametrize("result", RESULTS.values(), ids=RESULTS)
def test_html_page_is_self_contained_escaped_and_responsive(browser, tmp_path, result, width):
    path = tmp_path / "page.html"
    requested_urls = []
    path.write_text(result.render("html"), encoding="utf-8")
    page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
    page.on("request", lambda request: requested_urls.append(request.url))
    page.goto(path.as_uri())
    assert [url for url in requested_urls if not url.startswith("data:")] == [path.as_uri()]
    assert str(result).splitlines()[0] in page.inner_text("body")
    assert page.title()
    assert LABELS[0] in page.inner_text("body")
    assert page.locator("script").count() == page.locator("#slider").count()
    assert page.evaluate(
        "document.images.length > 0 && [...document.images].every(image => image.naturalWidth)"
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.parametrize("command", ["score", "slices"])
def test_example_rows_expand_on_click(browser, cli, tmp_path, command):
    rows = (f"{i % 2},{(i + (i < 30)) % 2},{i < 40},<b>row</b>\n" for i in range(400))
    cli.write_file("a.csv", "truth,pred,new,text\n" + "".join(rows))
    cli.get_stdout(f"{command} a.csv --examples 3 --output page.html")
    page = browser.new_page(offline=True)
    page.goto((tmp_path / "page.html").as_uri())
    assert "<b>row</b>" not in page.inner_text("body")
    page.locator("summary").first.click()
    assert page.inner_text("body").count("<b>row</b>") == 3


def test_slider_shows_exact_outcomes(browser, tmp_path, rng):
    y_true = rng.integers(2, size=20_000)
    scores = rng.random(20_000) + 0.4 * y_true
    path = tmp_path / "page.html"
    path.write_text(fm.best_threshold(y_true, scores).render("html"), encoding="utf-8")
    page = browser.new_page(offline=True)
    page.goto(path.as_uri())
    thresholds = set()
    for key in ("Home", "PageUp", "PageUp", "ArrowRight", "End"):
        page.locator("#slider input").press(key)
        threshold, f, tp, fp = (
            float(page.inner_text(f"[data-output={name}]").replace(",", ""))
            for name in ("threshold", "f", "tp", "fp")
        )
        thresholds.add(threshold)
        assert [fp, tp] == np.bincount(y_true[scores >= threshold], minlength=2).tolist()
        assert f == pytest.approx(2 * tp / (tp + fp + y_true.sum()), abs=5e-4)
    assert len(thresholds) == 5
