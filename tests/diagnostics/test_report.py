import html
import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import pytest

from spark_impute import profile
from tests.support import frame

MARKUP = ['<img src=x onerror="document.title=1">', "</title></svg><script>", '\'" onclick="x', "\x1b[2J$a$"]
FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
FLAGS += " --disable-component-update --disable-sync --window-size=1280,900 --dump-dom"
# The page itself may run no script, so a host page measures it from outside.
HOST = """<iframe width=1200 height=800 srcdoc="PAGE" onload="
const page = this.contentDocument, all = query => [...page.querySelectorAll(query)];
const root = page.documentElement;
const outside = text => {
  const own = text.getBoundingClientRect(), box = text.closest('svg').getBoundingClientRect();
  return own.left < box.left - 2 || own.right > box.right + 2 || own.top < box.top - 2;
};
const facts = {title: page.title, height: root.scrollHeight, overflow: root.scrollWidth - root.clientWidth,
  scrolled: all('.scroll').filter(box => box.scrollWidth > box.clientWidth).length,
  clipped: all('svg text').filter(outside).map(text => text.textContent), foreign: all('img, script').length,
  smallest: Math.min(...all('td, svg text').map(own => parseFloat(getComputedStyle(own).fontSize))),
  gap: getComputedStyle(all('.bar i')[0]).backgroundColor};
all('details').forEach(details => details.open = true);
document.body.textContent = JSON.stringify({...facts, text: page.body.innerText});
"></iframe>"""


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def marked_up(spark):
    rows = [MARKUP, MARKUP, [None, None, "?", "?"], [MARKUP[1], None, None, None]]
    df = frame(spark, "a string, b string, c string, d string", rows).toDF(*MARKUP)
    return profile(df, by=MARKUP[0])


def test_names_and_values_stay_text(marked_up):
    page = Parsed(marked_up.to_html(MARKUP[1]))
    assert not page.tags & {"img", "script", "link", "iframe"}
    assert not page.attributes & {"src", "href", "onerror", "onclick"}
    assert all(text in page.text for text in MARKUP[:3])
    assert "\x1b" not in page.text + str(marked_up)


def rendered(page, folder):
    browser = shutil.which("chromium") or shutil.which("google-chrome") or pytest.skip("needs Chromium")
    host = folder / "host.html"
    host.write_text('<meta charset="utf-8">' + HOST.replace("PAGE", html.escape(page)), encoding="utf-8")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [browser, *FLAGS.split(), *as_root, f"--user-data-dir={folder / 'browser'}", host.as_uri()]
    output = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
    return json.loads(html.unescape(re.search("<body>(.*)</body>", output, re.S)[1]))


@pytest.mark.slow
def test_a_browser_shows_markup_as_text(marked_up, tmp_path):
    seen = rendered(marked_up.to_html(MARKUP[1]), tmp_path)
    assert (seen["title"], seen["foreign"], seen["gap"]) == (MARKUP[1], 0, "rgb(209, 84, 30)")
    assert MARKUP[2] in seen["text"]


@pytest.mark.slow
@pytest.mark.parametrize("width", [82, 1_000])
def test_a_wide_table_stays_legible_in_a_browser(spark, tmp_path, width):
    names = [f"sensor_reading_{j:04}" for j in range(width)]
    values = [
        f"IF(pmod(hash(id, {j % 60}), 99) < {j % 50}, NULL, id * {j}D) AS {n}" for j, n in enumerate(names)
    ]
    page = profile(spark.range(500, numPartitions=1).selectExpr(*values)).to_html()
    seen = rendered(page, tmp_path)
    assert (seen["overflow"], seen["scrolled"], seen["clipped"]) == (0, 0, [])
    assert seen["smallest"] >= 12 and seen["height"] < 5_000 and len(page) < 1_500_000
    assert all(name in seen["text"] for name in names)
