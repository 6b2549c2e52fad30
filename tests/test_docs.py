import importlib
import re
from pathlib import Path

import pytest

from bitsleuth import estimators
from bitsleuth.ciphers import CIPHERS
from bitsleuth.cli import COMMANDS
from bitsleuth.formats.signatures import BINARY_FORMATS, TEXT_FORMATS
from bitsleuth.identify.congruential import GENERATORS
from bitsleuth.lab.stages import STAGES

ROOT = Path(__file__).parent.parent


def test_every_label_and_generator_is_listed():
    page = (ROOT / "docs/formats.md").read_text()
    names = [label for entry in (*BINARY_FORMATS, *TEXT_FORMATS) for label in entry.labels]
    names += [generator.name for generator in GENERATORS]
    assert [name for name in names if f"`{name}`" not in page] == []


def test_every_cipher_is_listed_with_its_summary():
    page = (ROOT / "docs/ciphers.md").read_text()
    assert [
        each for each in CIPHERS.values() if f"`{each.label}` | {each.summary} |" not in page
    ] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_is_described(name):
    page = (ROOT / f"docs/{name}.md").read_text()
    command = importlib.import_module(f"bitsleuth.cli.{name}").command
    parts = getattr(command, "commands", {name: command})
    page += "".join(path.read_text() for path in ROOT.glob("docs/*.md") if path.stem in parts)
    options = {each for part in parts.values() for option in part.params for each in option.opts}
    assert [each for each in options if each[0] == "-" and f"`{each}" not in page] == []


def test_every_stage_and_estimator_is_listed():
    page = (ROOT / "docs/estimators.md").read_text()
    names = [*estimators.__all__, *(name for stages in STAGES.values() for name in stages)]
    assert [name for name in names if f"`{name}`" not in page] == []


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_the_workbench_ships_the_current_examples():
    # They are copies, because links do not survive every checkout.
    examples = {path.name: path for path in (ROOT / "examples").rglob("*")}
    shipped = [
        p for p in (ROOT / "src/bitsleuth/ui/static/examples").iterdir() if p.name in examples
    ]
    assert len(shipped) >= 6
    assert [p.name for p in shipped if p.read_bytes() != examples[p.name].read_bytes()] == []
