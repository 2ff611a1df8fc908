import re
import shlex
from pathlib import Path

import pytest

from deltabmi.commands import building
from deltabmi.commands.compose import Composer
from tests.helpers import cli

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCKS = [block for page in PAGES for block in page.read_text(encoding="utf-8").split("```")[1::2]]
COMMANDS = {line for block in BLOCKS for line in re.findall(r"^deltabmi (.+)", block, re.M) if "config-dir" not in line}


@pytest.mark.parametrize("line", sorted(COMMANDS))
def test_every_command_in_the_docs_is_valid(line):
    command, *options = shlex.split(line, comments=True)
    if any(option.startswith(("-", "launcher")) for option in options):
        assert cli(command, *options, "--cfg", "job") == 0
        return
    config = Composer().compose(command, options)
    for own in [step["config"] for step in config.get("steps", {}).values()] or [config]:
        assert len(building.analyses_of(own)) == len(own.get("analysis") or ())
        assert "model" not in own or building.instantiate(own["model"], "model.")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            titles = re.findall(r"^#+ (.+)", path.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w-]", "", title.lower().replace(" ", "-")) for title in titles]
