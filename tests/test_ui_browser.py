"""Each flow of the workbench, in real Chromium."""

import base64
import json
import shutil
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import expect

from benchmarks.workbench import chromium, launched
from bitsleuth.ui.pages import STATIC

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")

EXAMPLES = Path(__file__).parent.parent / "examples"
MARKUP = "<u id=markup>name</u> & <img src=absent>"
# A first run compiles kernels.
PATIENCE_MS = 180_000
expect.set_options(PATIENCE_MS)


@pytest.fixture(scope="module")
def server():
    with launched("--max-upload", "8M") as (url, process):
        yield url, psutil.Process(process.pid)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(server, browser):
    """A page that must break no policy, ask no other server and turn no text into markup."""
    url, _ = server
    page, faults, requested = browser.new_page(), [], []
    page.set_default_timeout(PATIENCE_MS)
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("request", lambda request: requested.append(request.url))
    page.goto(url)
    yield page
    assert page.locator("#markup, img[src=absent]").count() == 0
    assert faults == []
    assert [each for each in requested if not each.startswith((url, "data:", "blob:"))] == []
    page.close()


def visit(page, name):
    page.get_by_role("link", name=name, exact=True).click()
    expect(page.locator(f"[data-page={name.lower()}]")).to_be_visible()


def form(page, step):
    return page.locator(f"article:visible form[data-step={step}]")


def output(page, step):
    return page.locator(f"article:visible .step:has(form[data-step={step}]) .output")


def finished(page, step, state="done"):
    page.wait_for_selector(
        f"article:visible .step:has([data-step={step}]) [data-state=done], "
        "article:visible [data-state=failed]"
    )
    shown = output(page, step)
    assert shown.get_attribute("data-state") == state, page.locator(".error").all_inner_texts()
    return shown


def upload(page, slot, name, data):
    picker = page.locator(f"article:visible [data-slot='{slot}'] input")
    picker.set_input_files({"name": name, "mimeType": "", "buffer": data})


def download(page, shown, label):
    with page.expect_download() as waiting:
        shown.get_by_role("link", name=f"Save {label}").click()
    return waiting.value.path().read_bytes()


def drawn(shown):
    """Return the titles of the pictures that the browser could decode."""
    script = "all => Promise.all(all.map(async (image) => (await image.decode(), image.alt)))"
    return shown.locator("img").evaluate_all(script)


def test_pasting_shows_layers_verdict_evidence_and_map(page, memo):
    text = base64.b64encode((EXAMPLES / "files/obfuscated.bin").read_bytes()).decode()
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.evaluate("text => navigator.clipboard.writeText(text)", text)
    page.get_by_label("Paste text").first.press("Control+v")
    shown = finished(page, "examine")
    for words in ("xor, repeating-xor", "base64", "winter-2026", "evidence", "the spoons again"):
        assert words in shown.inner_text()
    assert shown.locator(".strip rect").count() == 1
    assert download(page, shown, "recovered bytes") == memo


def test_a_dropped_file_and_its_plaintext_stay_text(page):
    script = """([name, text]) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([text], name));
      return transfer;
    }"""
    text = base64.b64encode(f"{MARKUP} is what this note says.\n".encode() * 3).decode()
    transfer = page.evaluate_handle(script, [f"{MARKUP}\u202e", text])
    page.dispatch_event("h1:visible", "drop", {"dataTransfer": transfer})
    shown = finished(page, "examine")
    assert shown.locator(".subject").inner_text() == f"{MARKUP}\\u202e"
    assert page.locator(".chips bdi").inner_text() == f"{MARKUP}\\u202e"
    assert shown.locator(".verbatim").first.inner_text().startswith(MARKUP)


def test_the_keyboard_is_enough(page, memo):
    expect(page.locator("#version")).not_to_be_empty()
    page.keyboard.press("3")
    expect(page.locator("nav [aria-current]")).to_have_text("Audit")
    page.keyboard.press("1")
    expect(page.locator("nav [aria-current]")).to_have_text("Identify")
    # Past five pages and three examples.
    for _ in range(9):
        page.keyboard.press("Tab")
    page.keyboard.type("48 65 6c 6c 6f 2c 20 77 6f 72 6c 64 2c 20 61 67 61 69 6e")
    page.keyboard.press("Control+Enter")
    assert "Hello, world, again" in finished(page, "examine").inner_text()


@pytest.mark.parametrize(
    ("name", "example", "step", "words"),
    [
        ("Identify", "Layered secret", "examine", "base64 > gzip"),
        ("Identify", "Cryptogram", "examine", "vigenere"),
        ("Identify", "Firmware image", "examine", "101,012"),
        ("Audit", "Five rounds of Speck", "target", "5 of 22 rounds\nleak"),
        ("Audit", "Sample of RANDU", "sample", "randu.bin\nleak"),
        ("Liquids", "Twelve signatures", "test", "12 random-12"),
    ],
)
def test_examples_run_with_one_click(page, name, example, step, words):
    visit(page, name)
    page.get_by_role("button", name=example).click()
    assert words in finished(page, step).inner_text()


def test_liquids_are_created_trained_and_tested(page, rng):
    visit(page, "Liquids")
    form(page, "create").get_by_label("Liquids").fill("7")
    form(page, "create").get_by_role("button", name="Create").click()
    assert "7 liquids of 256 neurons" in finished(page, "create").inner_text()
    lines = [f"{name}:0:*:{rng.randbytes(170).hex()}\n" for name in ("first", MARKUP, "third")]
    upload(page, "signatures", "mine.ndb", "".join(lines).encode())
    form(page, "train").get_by_role("button", name="Train").click()
    assert MARKUP in finished(page, "train").inner_text()
    form(page, "test").get_by_label("Stream").fill("0*2 2 0 3")
    form(page, "test").get_by_label("Raster of liquid").fill("4")
    form(page, "test").get_by_role("button", name="Test").click()
    shown = finished(page, "test")
    assert "0 missed, 0 false alarms" in shown.inner_text()
    assert drawn(shown) == ["Spikes of liquid 4, bytes 0 to 490 of 490"]
    first = shown.locator(".long tbody tr").first.locator("td").all_inner_texts()
    assert first == ["270", "0", "7 of 7", "●" * 7, "hit", f"2 {MARKUP}"]
    form(page, "create").get_by_role("button", name="Create").click()
    expect(shown).to_have_attribute("data-state", "empty")
    assert form(page, "test").locator(".chips li").count() == 0


def test_an_audit_shows_its_curve_and_diagrams(page):
    visit(page, "Audit")
    page.get_by_role("button", name="Flawed GSW").click()
    shown = finished(page, "target")
    assert "bit (6, 6)" in shown.inner_text()
    curve, bias, *diagrams = drawn(shown)
    assert (curve, bias) == ("Evidence: leak", "gsw-no-mod-q, n = 6: bias of each bit")
    assert diagrams == [f"Persistence diagram of encryptions of 0{n} (49 × 49 bits)" for n in "01"]


def test_an_uploaded_sample_is_audited(page, rng):
    visit(page, "Audit")
    upload(page, "sample", MARKUP, rng.randbytes(4000))
    page.get_by_role("button", name="Audit the sample").click()
    shown = finished(page, "sample")
    assert "no leak found" in shown.inner_text()
    assert f"{MARKUP}: bias of each bit" in drawn(shown)
    assert json.loads(download(page, shown, "JSON"))["input"] == MARKUP


def test_long_work_shows_progress_and_is_cancelled(page, server):
    visit(page, "Audit")
    form(page, "target").locator("[name=target]").select_option("gsw")
    form(page, "target").get_by_label("Dimension").fill("40")
    page.get_by_role("button", name="Audit the target").click()
    expect(output(page, "target")).to_contain_text("Auditing")
    expect(page.get_by_role("progressbar")).to_be_visible()
    (worker,) = (each for each in server[1].children() if "audit" in each.cmdline())
    visit(page, "Identify")
    page.get_by_role("button", name="Layered secret").click()
    finished(page, "examine")
    visit(page, "Audit")
    page.get_by_role("button", name="Cancel").click()
    expect(output(page, "target")).to_contain_text("Cancelled")
    worker.wait(10)


def test_flows_are_learned_and_their_rules_and_alerts_browsed(page, bitsleuth, tmp_path):
    visit(page, "Flows")
    page.get_by_role("button", name="Two days in an office").click()
    alerts, rules = finished(page, "score"), output(page, "rules")
    assert "trained on" in output(page, "train").inner_text()
    for shown, entries in ((alerts, "tbody tr"), (rules, "section")):
        n_all = shown.locator(entries).count()
        shown.get_by_role("searchbox").fill("GUESSING")
        kept = shown.locator(f"{entries}:visible").all_inner_texts()
        assert 0 < len(kept) < n_all
        assert all("guessing" in each for each in kept)

    (tmp_path / "model").write_bytes(download(page, output(page, "train"), "model"))
    log = EXAMPLES / "logs/wednesday.log.gz"
    upload(page, "logs", MARKUP, log.read_bytes())
    page.get_by_role("button", name="Find alerts").click()
    records = bitsleuth("flows", "score", "model", log, "--json").records
    rows = finished(page, "score").locator("tbody td:nth-child(2)").all_inner_texts()
    assert set(rows) == {f"{each['row']:,}" for each in records if each["label"] != "benign"}
    page.get_by_role("button", name="Compare with their labels").click()
    assert "of attacks detected" in finished(page, "score").inner_text()
    assert any(title.startswith("ROC curve") for title in drawn(alerts))


def test_a_capture_is_triaged(page, bitsleuth):
    visit(page, "Triage")
    page.get_by_role("button", name="Office capture").click()
    shown = finished(page, "examine")
    assert "Example.Beacon" in shown.inner_text()
    assert drawn(shown)
    records = list(map(json.loads, download(page, shown, "JSON").splitlines()))
    key = records[0]["identification"]["details"]["key_hex"]
    assert key not in shown.inner_text() + download(page, shown, "report").decode()

    capture, signatures = (STATIC / "examples" / name for name in ("office.pcap", "signatures.ndb"))
    printed = bitsleuth("triage", capture, "-s", signatures, "--json").records
    assert [each.get("summary") for each in records] == [each.get("summary") for each in printed]
    upload(page, "captures", MARKUP, capture.read_bytes())
    page.get_by_label("Reveal").check()
    page.get_by_role("button", name="Triage").click()
    assert key in finished(page, "examine").inner_text()
    assert shown.locator(".subject").first.inner_text() == MARKUP
    assert "upload-" not in shown.inner_html()


def test_errors_appear_in_the_page(page):
    upload(page, "bytes", "big", bytes(9 << 20))
    assert "over the limit of 8 MiB" in finished(page, "examine", "failed").inner_text()
    visit(page, "Liquids")
    upload(page, "signatures", MARKUP, b"unclosed = 'quote")
    form(page, "train").get_by_role("button", name="Train").click()
    assert page.get_by_role("alert").inner_text().startswith(f"{MARKUP}: line 1: the quotes")


def test_a_stopped_workbench_says_so(browser):
    page = browser.new_page()
    with launched() as (url, _):
        page.goto(url)
        expect(page.locator("#version")).not_to_be_empty()
    page.get_by_role("button", name="Identify").click()
    assert "does not answer" in page.get_by_role("alert").inner_text()
    page.close()
