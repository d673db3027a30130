"""The page of `report --html`, used in headless Chromium."""

import itertools
import json
import os
import shutil

import pytest
from profiles import HOSTILE_COMM, Profile, ProfiledProgram, usual_recording
from runner import sonde
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.support.ui import Select

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync
--disable-component-update --disable-dev-shm-usage --window-size=1280,900"""
MATCH_COLOUR = "hsl(288 85% 76%)"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return ProfiledProgram(tmp_path_factory.mktemp("root"))


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in [*FLAGS.split(), f"--user-data-dir={tmp_path_factory.mktemp('chromium')}"]:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        driver.get("about:blank")
        yield driver


class Page:
    def __init__(self, browser):
        self.browser = browser

    def __getitem__(self, id):
        return self.browser.find_element("id", id)

    def settle(self):
        """Until what is due has been painted."""
        self.browser.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")

    def type(self, id, text):
        """Until the page has followed the last key: timers of one length fire in the order they were set."""
        self[id].clear()
        self[id].send_keys(text)
        self.browser.execute_async_script("setTimeout(arguments[0], pauseMs)")
        self.settle()

    def frames(self):
        """From the top row down, and from the left."""
        script = """const whole = document.querySelector("#chart svg").getAttribute("width");
            return [...document.querySelectorAll("#chart g")].map((g) => ({
                name: g.getAttribute("name"), percent: Math.round(100 * g.getAttribute("width") / whole),
                colour: g.querySelector("rect").getAttribute("fill"), box: g.getBoundingClientRect().toJSON()}))"""
        return sorted(self.browser.execute_script(script), key=lambda frame: (frame["box"]["y"], frame["box"]["x"]))

    def widths(self):
        return [(frame["name"], frame["percent"]) for frame in self.frames()]

    def widest(self, name):
        script = """return [...document.querySelectorAll("#chart g")]
            .filter((g) => g.getAttribute("name") === arguments[0])
            .sort((a, b) => b.getAttribute("width") - a.getAttribute("width"))[0].querySelector("rect")"""
        return self.browser.execute_script(script, name)

    def point_at(self, name):
        webdriver.ActionChains(self.browser, duration=0).move_to_element(self.widest(name)).perform()
        self.settle()
        return self["details"].text

    def search(self, term, expected):
        self.type("search", term)
        assert expected in self["matches"].text
        return {frame["name"] for frame in self.frames() if frame["colour"] == MATCH_COLOUR}


@pytest.fixture
def show(browser, program, tmp_path):
    """Opens a recording's page. Whatever the test does there must cause no request and no error."""
    html = tmp_path / "flame.html"

    def open_page(data, *options):
        sonde("report", data.write(tmp_path / "perf.data"), "--sysroot", program.root, "--html", html, *options)
        browser.get(html.as_uri())
        page = Page(browser)
        page.settle()
        return page

    for log in "performance", "browser":
        browser.get_log(log)
    yield open_page
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    urls = {event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"}
    assert urls - {"data:,"} == {html.as_uri()}
    assert browser.get_log("browser") == []


def test_the_graph_zooms_and_comes_back(show, program):
    page = show(usual_recording(program))
    whole = page.widths()
    assert whole[-3:] == [("app", 80), ("tool", 20), ("all", 100)]
    assert page.point_at("parse") == "parse · 55 samples · 55.00% · /app"
    assert "inlined" in page.point_at("tucked")
    assert "kernel" in page.point_at("[kernel.kallsyms]")
    assert len({frame["colour"] for frame in page.frames() if frame["name"] in ("[kernel.kallsyms]", "[unknown]")}) == 2
    page.widest("parse").click()
    assert page.widths() == [("lex", 18), ("parse", 18), ("lex", 73), ("parse", 18)] + [
        (name, 100) for name in ("parse", "main", "app", "all")
    ]
    assert page.point_at("lex") == "lex · 40 samples · 40.00% · /app"
    page["reset"].click()
    assert page.widths() == whole


def test_frames_have_their_width_and_label_as_soon_as_they_are_drawn(show, program):
    page = show(usual_recording(program))
    script = """byId("inverted").click();
        return [...document.querySelectorAll("#chart g")].map((g) => [
            [g.querySelector("rect").getAttribute("width"), g.querySelector("div").textContent],
            [g.getAttribute("width"), g.getAttribute("name")]])"""
    drawn, meant = zip(*page.browser.execute_script(script))
    assert drawn == meant


def test_search_counts_a_stack_once_and_takes_a_regex_only_if_asked(show, program):
    page = show(usual_recording(program))
    assert page.search("PARS", "55 samples, 55.00%") == {"parse"}
    assert page.search("[k", ": 2 samples") == {"[kernel.kallsyms]"}
    page["regex"].click()
    assert page.search("(", "Invalid regular expression") == set()
    assert page.search("^(lex|render)$", "87 samples") == {"lex", "render"}


def test_counter_process_and_direction_can_be_switched(show, program):
    page = show(usual_recording(program).lose(12))
    assert "100\nsamples of cpu-clock" in page["figures"].text and "12\nperf records lost" in page["figures"].text
    assert "22.00%\nhave an unnamed frame" in page["figures"].text
    assert "lost 12 perf records" in page["notes"].text and "no recorded map holds the address" in page["notes"].text
    page["inverted"].click()
    assert page.widths()[:4] == [("all", 100), ("lex", 70), ("render", 15), ("tucked", 8)]
    Select(page["process"]).select_by_visible_text("tool (20) · 20.00%")
    assert page.widths() == [(name, 100) for name in ("all", "lex", "main", "[unknown]", "tool")]
    Select(page["counter"]).select_by_visible_text("page-faults")
    assert page.widths() == [(name, 100) for name in ("all", "f0", "main", "app")]
    assert "Apache License" in page.browser.page_source and "Permission to use, copy" in page.browser.page_source


def test_names_from_a_device_stay_text(show, program):
    page = show(Profile(program).process(7, HOSTILE_COMM).add(7, ["main", "hostile"]))
    symbol = "</script><img src=x onerror=window.hacked=1><!--\"';\\x1b[2J\\xff\\x0a(a+[b"
    assert [name for name, _ in page.widths()] == [symbol, "main", "</script><b>\\x1b\\xfe;", "all"]
    assert page.point_at(symbol).startswith(symbol)
    page["functions"].find_element("css selector", "tbody tr").click()
    assert "1 sample, 100.00%" in page["matches"].text
    assert page.browser.execute_script("return [window.hacked, document.images.length]") == [None, 0]


def test_a_comparison_is_coloured_by_change(show, program, tmp_path):
    before = Profile(program).process(7, b"app").add_all(7, [("main parse", 1), ("main render", 8), ("main f1", 1)])
    page = show(usual_recording(program), "--diff", before.write(tmp_path / "before"))
    assert "80.00% → 17.00% (-63.00%)" in page.point_at("render")
    hues = {name: page.widest(name).get_attribute("fill").split()[0] for name in ("render", "parse")}
    assert hues == {"render": "hsl(212", "parse": "hsl(4"}
    assert "f1" not in dict(page.widths())
    Select(page["side"]).select_by_visible_text("before")
    assert page.widths()[:3] == [("f1", 10), ("parse", 10), ("render", 80)]


def test_100000_stacks_draw_only_what_is_wide_enough_and_are_all_searched(show, program):
    data = Profile(program).process(7, b"app")
    for digits in itertools.product(range(10), repeat=5):
        data.add(7, ["main", *(f"f{digit}" for digit in digits), "render" if digits == (3,) * 5 else "lex"])
    page = show(data)
    assert len(page.frames()) == 113
    assert page.search("render", "1 sample,") == set()
    page.widest("f3").click()
    page.browser.find_elements("css selector", '#chart g[name="f3"]')[1].click()
    page.browser.find_elements("css selector", '#chart g[name="f3"]')[2].click()
    assert [frame["name"] for frame in page.frames() if frame["colour"] == MATCH_COLOUR] == ["render"]


def test_a_very_deep_stack_is_drawn_in_parts(show, program):
    page = show(Profile(program).process(7, b"app").add(7, ["main", *["parse"] * 8000]))
    assert len(page.frames()) == 401 and "Only 400 rows" in page["details"].text


def test_a_recording_without_samples_says_so(show, program):
    page = show(Profile(program).process(7, b"app"))
    assert "no samples" in page["chart"].text and "holds no samples" in page["notes"].text
