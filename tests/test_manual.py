"""The links between the Markdown pages."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PAGES = {*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")}


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def links(page):
    """The file and the anchor of each relative link."""
    for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page.relative_to(ROOT)}: {target.name}#{anchor}"
        for page in sorted(PAGES)
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken, "\n".join(broken)


def test_every_page_can_be_reached_from_the_readme():
    reached = [ROOT / "README.md"]
    for page in reached:
        reached += {target for target, _ in links(page)} & PAGES - set(reached)
    assert set(reached) == PAGES
