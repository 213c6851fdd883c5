"""The manual agrees with the product."""

import re

from support.paths import ROOT
from support.process import warpguard
from support.samples import as_json

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_each_page_has_a_title():
    assert [page.name for page in PAGES if not page.read_text().startswith("# ")] == []


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        for name, anchor in re.findall(r"\]\(([^:#)\s]*)(?:#([^)]*))?\)", page.read_text()):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []


def test_each_setting_is_described():
    manual, usage = (ROOT / "docs/config.md").read_text(), warpguard("config", "--help").stdout
    settings = as_json("config", "show")["settings"]
    assert settings
    assert [
        key for key in settings if f"| `{key}` |" not in manual or f"  {key} " not in usage
    ] == []
