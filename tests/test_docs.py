"""The manual covers the product, and its examples work."""

import re
import shlex
import subprocess
import sys

import click
import pytest
from pydantic import BaseModel

from forecastai.cli import cli
from forecastai.core.config_file import load_config
from forecastai.core.settings import Database, Settings
from tests import database
from tests.database import ROOT
from tests.samples import steady

PAGES = {path: path.read_text() for path in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]}
MANUAL = "\n".join(PAGES.values())


def commands(group=cli, path="forecastai"):
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from commands(command, f"{path} {name}")
        else:
            yield f"{path} {name}", command


def keys(model, prefix=""):
    for name, field in model.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            yield from keys(field.annotation, f"{name}.")
        else:
            yield prefix + (field.alias or name)


def test_every_command_is_documented_and_its_help_has_an_example():
    assert [name for name, command in commands() if name not in MANUAL or name not in command.help] == []


def test_every_setting_is_documented():
    page = PAGES[ROOT / "docs" / "configuration.md"]
    assert [key for key in [*keys(Settings), *keys(Database)] if f"`{key}`" not in page] == []


def test_every_key_of_the_summary_is_documented(db):
    db.insert(steady())
    assert [key for key in db.run() if f"`{key}`" not in PAGES[ROOT / "docs" / "operations.md"]] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (page.parent / file).resolve() if file else page
        assert target.exists(), file
        headings = re.findall(r"^#+ (.*)", PAGES.get(target, ""), re.MULTILINE)
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_yaml_examples_load(tmp_path):
    examples = re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)
    assert examples
    for example in examples:
        (tmp_path / "example.yaml").write_text(example)
        assert load_config(tmp_path / "example.yaml").model_fields_set


def test_the_python_example_runs():
    names = {}
    exec(re.search(r"```python\n(.*?)```", PAGES[ROOT / "docs" / "python.md"], re.DOTALL)[1], names)
    assert list(names["cleaned"].query("is_outlier").y) == [990]


def test_the_tutorial_prints_what_it_shows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```(\w+)\n(.*?)```", PAGES[ROOT / "docs" / "tutorial.md"], re.DOTALL)
    (tmp_path / "make_sales.py").write_text(dict(blocks)["python"])
    (tmp_path / "config.yaml").write_text(dict(blocks)["yaml"])
    steps = "".join(text for language, text in blocks if language == "console").split("$ ")[1:]
    assert len(steps) > 5
    for command, *shown in map(str.splitlines, steps):
        program, *arguments = shlex.split(command)
        if program == "python":
            subprocess.run([sys.executable, *arguments], check=True)
            continue
        done = database.cli(*arguments)
        assert done.code == 0, done.err
        for line in shown:
            pattern = ".*".join(re.escape(part.strip()) for part in line.split("..."))
            assert re.search(pattern, done.out + done.err), (line, done.out, done.err)


@pytest.mark.parametrize(
    ("module", "heavy"),
    [
        ("forecastai.cli", "numpy pydantic psycopg rich"),
        ("forecastai.nightly.run", "numba pandas polars sqlalchemy statsmodels matplotlib scipy.stats"),
    ],
)
def test_help_and_the_nightly_run_import_only_what_they_need(module, heavy):
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"import sys, {module}; print(*sys.modules)"], text=True
    )
    assert set(loaded.split()) & set(heavy.split()) == set()
