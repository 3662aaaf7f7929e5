"""The manual's examples run as written, on a slice of the sample and with little training."""

import re
import shlex
from pathlib import Path

import msgspec
import pytest

from pipeline.ingest import reader
from pipeline.neural.training import effort
from pipeline.settings.parsing import get_setting_types
from pipeline.settings.presets import RESOURCE_DIRECTORY
from pipeline.settings.training import TrainSettings

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CODE_BLOCK_PATTERN = re.compile(
    r"(?:`([\w/]+\.(?:py|yaml))`:\n\n)?^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE
)


def find_examples(page):
    """Return each code block's file name (if any), language and text."""
    blocks = CODE_BLOCK_PATTERN.findall(page.read_text(encoding="utf-8"))
    return [block for block in blocks if block[1] in ("sh", "python", "yaml")]


@pytest.mark.parametrize("page", [p for p in PAGES if find_examples(p)], ids=lambda page: page.name)
@pytest.mark.usefixtures("empty_report")
def test_when_a_pages_examples_are_followed_then_they_work(
    page, run_command, tmp_path, monkeypatch
):
    header, *rows = (RESOURCE_DIRECTORY / "data/vic_elec.csv").read_text().splitlines(keepends=True)
    (tmp_path / "data").mkdir()
    (tmp_path / "data/vic_elec.csv").write_text("".join([header, *rows[-48 * 45 :]]))
    monkeypatch.setattr(reader, "RESOURCE_DIRECTORY", tmp_path)
    monkeypatch.setattr(effort, "plan_training", lambda *_: effort.TrainingPlan(1, 3))
    for file, language, text in find_examples(page):
        if file:
            Path(file).parent.mkdir(parents=True, exist_ok=True)
            Path(file).write_text(text)
        elif language == "python":
            exec(text, {})
        else:
            for line in text.replace("\\\n", " ").splitlines():
                program, *words = shlex.split(line, comments=True)
                assert program == "loadahead"
                status, _, errors = run_command(*words)
                assert status == 0, errors


def test_when_the_readme_names_a_make_target_then_it_exists():
    targets = set(re.findall(r"\bmake (\w+)", (ROOT / "README.md").read_text(encoding="utf-8")))
    assert targets and targets <= set(re.findall(r"^(\w+):", (ROOT / "Makefile").read_text(), re.M))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_when_a_page_links_to_a_file_then_it_exists(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_when_a_setting_exists_then_the_manual_gives_it_with_its_default():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    for name in get_setting_types(TrainSettings):
        value = TrainSettings()
        for part in name.split("."):
            value = getattr(value, part)
        if isinstance(value, str | int | float):
            assert f"| `{name}` | `{str(value).lower()}` |" in manual
        elif not isinstance(value, msgspec.Struct):
            assert name.rpartition(".")[2] in manual
