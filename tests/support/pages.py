"""Reads a page in the browser as its user would."""

import base64
import json
import re
import zlib
from urllib.parse import parse_qsl, urlsplit

FLAME_ROW = 19
_SCALES = {"s": 1e9, "ms": 1e6, "\u00b5s": 1e3, "ns": 1}


def state(page):
    return dict(parse_qsl(urlsplit(page.evaluate("location.href")).fragment))


def figure(page, card):
    return page.get_by_role("region", name=card).locator(".figure").inner_text()


def nanoseconds(text):
    found = re.search(r"([\d.]+) ([^\W\d]+)", text)
    return float(found[1]) * _SCALES[found[2]] if found else 0


def rows(page, table):
    """Each as a dict, by the columns' titles."""
    titles, *lines = page.get_by_role("table", name=table, exact=True).evaluate(
        "table => [...table.rows].map(row => [...row.cells].map(cell => cell.textContent))"
    )
    return [dict(zip(titles, line, strict=True)) for line in lines]


def box(page, depth, x=8):
    """The name of the flame graph's box at a place, which the pointer stays over."""
    page.locator(".flame canvas").hover(position={"x": x, "y": FLAME_ROW * depth + 9})
    tip = page.get_by_role("tooltip")
    return tip.locator("strong").inner_text() if tip.is_visible() else None


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def focused(page):
    """The name of what the keys go to."""
    return page.evaluate(
        "(it => it.ariaLabel ?? it.querySelector('table')?.ariaLabel ?? it.textContent)"
        "(document.activeElement)"
    )


def tab_to(page, text):
    """Presses Tab until it reaches something whose name starts so."""
    for _ in range(60):
        page.keyboard.press("Tab")
        if focused(page).startswith(text):
            return
    raise AssertionError(f"Tab does not reach {text}")


def leads(page, card):
    return page.get_by_role("region", name=card).locator(".lead").all_text_contents()


def click_here(page):
    page.mouse.down()
    page.mouse.up()


def drag(page, canvas, start, end):
    """Between two fractions of its width."""
    bounds = canvas.bounding_box()
    y = bounds["y"] + bounds["height"] / 2
    page.mouse.move(bounds["x"] + start * bounds["width"], y)
    page.mouse.down()
    page.mouse.move(bounds["x"] + end * bounds["width"], y, steps=2)
    page.mouse.up()


def open_every_tab(page):
    """The text of each, by its title."""
    texts = {}
    for tab in page.get_by_role("tab").all():
        tab.click()
        texts[tab.inner_text()] = page.get_by_role("tabpanel").inner_text()
    return texts


def payload(path):
    """The JSON of a page's data, which the file holds compressed."""
    packed = re.search(r'id="payload"[^>]*>([^<]*)', path.read_text())[1]
    whole = zlib.decompress(base64.b64decode(packed))
    return json.loads(whole[4 : 4 + int.from_bytes(whole[:4], "little")])
