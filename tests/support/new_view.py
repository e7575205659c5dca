"""Adds one file to the package of views, for the commands of one test."""

from pathlib import Path

FOLDER = Path(__file__).parents[1] / "programs" / "views"


def add_large_view(lab):
    (site := lab.folder / "site").mkdir()
    (site / "sitecustomize.py").write_text(
        f"from forktail.analysis import views\nviews.__path__.append({str(FOLDER)!r})\n"
    )
    lab.env["PYTHONPATH"] = str(site)
