"""The timeline of `report --html`, used in headless Chromium."""

import json
import math
import random
import subprocess
from collections import Counter
from types import SimpleNamespace

import pytest
import test_flame_graph
from inputs import KEPT
from profiles import HOSTILE_COMM, Profile, usual_recording
from runner import SONDE, sonde
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.support.ui import Select
from trace_dat import TraceDat, one_thread_only

browser, program, show = test_flame_graph.browser, test_flame_graph.program, test_flame_graph.show
GREEN, AMBER = [110, 196, 153, 255], [251, 183, 65, 255]


class Timeline:
    """Times are milliseconds from the whole second before the start."""

    def __init__(self, page):
        self.page, self.run = page, page.browser.execute_script

    def act(self, steps):
        steps(ActionChains(self.page.browser, duration=0)).perform()
        self.page.settle()

    def tracks(self):
        return self.run("return [...document.querySelectorAll('#track-names span')].map((name) => name.textContent)")

    def range(self):
        return self.run("return [timeline.range.from / 1e6, timeline.range.to / 1e6]")

    def place(self, track, ms):
        """From the plot's top left. `track` is a name or a position."""
        row = self.page["track-names"].find_elements("css selector", "li")
        row = row[track if isinstance(track, int) else self.tracks().index(track)]
        plot, (start, end) = self.page["plot"].rect, self.range()
        return round((ms - start) / (end - start) * plot["width"]), round(row.rect["y"] - plot["y"]) + 8

    def offset(self, track, ms):
        (x, y), plot = self.place(track, ms), self.page["plot"].rect
        return self.page["plot"], x - plot["width"] // 2, y - plot["height"] // 2

    def colour(self, track, ms):
        script = """const copy = new OffscreenCanvas(1, 1).getContext("2d");
            copy.drawImage(plot, -arguments[0], 3 - arguments[1]);
            return [...copy.getImageData(0, 0, 1, 1).data]"""
        return self.run(script, *self.place(track, ms))

    def point_at(self, track, ms):
        self.act(lambda do: do.move_to_element_with_offset(*self.offset(track, ms)))
        return self.page["tooltip"].text.split("\n")

    def drag(self, track, start, end, shift=False):
        ends = self.offset(track, start), self.offset(track, end)

        def steps(do):
            (do.key_down(Keys.SHIFT) if shift else do).move_to_element_with_offset(*ends[0]).click_and_hold()
            return do.move_to_element_with_offset(*ends[1]).release().key_up(Keys.SHIFT)

        self.act(steps)

    def press(self, keys):
        self.act(lambda do: do.send_keys(keys))

    def select(self, start, end):
        """In seconds, as text."""
        script = "for (const [i, id] of ['from', 'to'].entries()) byId(id).value = arguments[i]; byId('to').onchange()"
        self.run(script, start, end)
        self.page.settle()

    def threads(self):
        script = "return [...threads.tBodies[0].rows].map((row) => [...row.cells].map((cell) => cell.textContent))"
        return self.run(script)


def held_up():
    """An interrupt wakes `audio` at 20 ms, and `hog` keeps it from CPU 0 until 50. CPU 1 loses events after 70."""
    data = TraceDat({7: b"hog", 8: b"audio", 9: b"logger"})
    data.switch(0, 0, 7).mark(5, 0, b"B|7|flush").mark(10, 0, b"B|7|erase")
    data.add(19, 0, "irq:irq_handler_entry", 27, b"dma").wake(20, 0, 8).add(23, 0, "irq:irq_handler_exit", 27)
    data.mark(30, 0, b"E").mark(40, 0, b"E").switch(50, 0, 8, sleeps=False)
    data.mark(52, 0, b"C|8|queue|-3").mark(56, 0, b"C|8|queue|9007199254740993").mark(58, 0, b"underrun")
    data.switch(60, 0, 7).switch(100, 0, 0)
    data.add(1, 1, "power:cpu_frequency", 800000, 1).add(2, 1, "power:cpu_idle", 2, 1)
    data.add(64, 1, "power:cpu_idle", 2**32 - 1, 1).switch(65, 1, 9).add(70, 1, "block:block_plug", 0)
    return data.lose(1, 12).add(80, 1, "block:block_plug", 0).switch(90, 1, 0)


def test_each_kind_of_row_is_drawn_and_explained(show):
    page = show(held_up())
    timeline = Timeline(page)
    assert timeline.tracks()[:14] == [
        *("Losses", "CPU 0", "irq", "CPU 1", "frequency", "idle state", "queue"),
        *("hog", "markers", "", "logger", "audio", "instants", "block events"),
    ]
    assert [timeline.colour("audio", ms) for ms in (12, 33, 57)] == [[0, 0, 0, 0], AMBER, GREEN]
    assert timeline.point_at("CPU 0", 55) == [
        *("audio (8) runs on CPU 0", "10.00 ms, from 100.050000 s", "kernel priority 120", "leaves to sleep (S)")
    ]
    assert timeline.point_at("audio", 35) == [
        *("audio (8) waits for CPU 0", "30.00 ms, from 100.020000 s", "woken by the interrupt dma")
    ]
    assert timeline.point_at("hog", 55)[-1] == "preempted"
    assert timeline.point_at("irq", 21)[:2] == ["irq 27: dma", "4.00 ms, from 100.019000 s"]
    assert timeline.point_at("markers", 35)[:2] == ["flush", "35.00 ms, from 100.005000 s"]
    assert timeline.point_at("", 20)[:2] == ["erase", "20.00 ms, from 100.010000 s"]
    assert timeline.point_at("instants", 58)[0] == "underrun"
    assert [timeline.point_at("queue", ms)[0] for ms in (54, 90)] == ["queue: -3", "queue: 9,007,199,254,740,993"]
    assert timeline.point_at("frequency", 50)[0] == "frequency: 800 MHz"
    assert [timeline.point_at("idle state", ms)[0] for ms in (50, 80)] == ["idle state: 2", "idle state: none"]
    assert timeline.point_at("Losses", 75)[0].startswith("lost 12 events")
    assert "Events were lost meanwhile, so it may have ended earlier" in timeline.point_at("logger", 85)
    assert timeline.point_at("block events", 80) == ["block:block_plug", "at 100.080000 s on CPU 1", "in logger (9)"]
    assert timeline.point_at("CPU 1", 30) == [""]
    assert "no samples" in page["chart"].text and not page["functions"].is_displayed()


def test_the_table_sums_the_selection_and_leads_to_the_longest_delay(show):
    page = show(held_up())
    timeline = Timeline(page)
    assert timeline.threads() == [
        ["90.00 ms", "10.00 ms", "10.00 ms", "hog (7)"],
        ["10.00 ms", "30.00 ms", "30.00 ms", "audio (8)"],
    ]
    timeline.select("100.045", "100.052")
    assert [row[:2] for row in timeline.threads()] == [["5.00 ms", "2.00 ms"], ["2.00 ms", "5.00 ms"]]
    page["threads"].find_elements("css selector", "tbody tr")[1].click()
    assert [page[end].get_attribute("value") for end in ("from", "to")] == ["100.020000", "100.050000"]
    assert timeline.range() == [12.5, 57.5]


def test_wheel_drag_and_keys_move_the_view(show):
    page = show(held_up())
    timeline = Timeline(page)
    near = lambda *ends: pytest.approx(ends, abs=0.3)  # noqa: E731
    timeline.act(lambda do: do.scroll_from_origin(ScrollOrigin(*timeline.offset("CPU 0", 40)), 0, -200))
    assert timeline.range() == near(20, 70)
    timeline.drag("CPU 0", 50, 40, shift=True)
    assert timeline.range() == near(30, 80) and page["selected"].text == ""
    timeline.press("aa")
    assert timeline.range() == near(17.5, 67.5)
    timeline.press("d" * 20 + "w")
    assert timeline.range() == near(58.3, 91.7)
    timeline.press("w" * 60)
    assert page["view-length"].text == "200 ns in view" and timeline.colour("hog", sum(timeline.range()) / 2) == GREEN
    timeline.press("0")
    assert timeline.range() == [0, 100]
    timeline.point_at("markers", 20)
    timeline.act(lambda do: do.click())
    assert page["selected"].text == "35.00 ms"
    timeline.press("f" + Keys.ESCAPE)
    assert timeline.range() == [0, 52.5] and page["selected"].text == ""


def test_threads_are_filtered_by_name_or_id(show):
    page = show(held_up())
    timeline = Timeline(page)
    page.type("thread-filter", "AUD, 9, w")
    assert page["thread-count"].text == "2 of 3 threads"
    assert [name for name in timeline.tracks() if name in ("CPU 0", "hog", "markers", "audio", "logger")] == [
        *("CPU 0", "logger", "audio")
    ]
    assert timeline.range() == [0, 100] and [row[-1] for row in timeline.threads()] == ["audio (8)"]


def test_a_selection_chooses_the_samples_of_the_flame_graph(show, program):
    page = show(usual_recording(program))
    timeline, whole = Timeline(page), page.widths()
    assert timeline.tracks() == ["Samples", "CPU 0", "CPU 1", "app", "tool"] and not page["threads"].is_displayed()
    assert timeline.point_at("app", 60) == ["render", "← main", "at 1.060000 s on CPU 0", "in app (10)"]
    timeline.drag("app", 64.5, 44.5)
    assert page["range-note"].text == "20 samples in the selection"
    assert page.widths()[-5:] == [("parse", 50), ("render", 50), ("main", 100), ("app", 100), ("all", 100)]
    Select(page["counter"]).select_by_visible_text("page-faults")
    assert "no samples in the selection" in page["chart"].text
    Select(page["counter"]).select_by_visible_text("cpu-clock")
    page["unselect"].click()
    assert page.widths() == whole and page["range-note"].text == ""


@pytest.mark.parametrize("name", ["armhf", "armhf-light-stacks", "s390x", "ppc32"])
def test_a_selection_in_a_real_recording_equals_from_and_to(show, name):
    path = KEPT / f"{name}.sonde"
    page = show(SimpleNamespace(write=lambda _: path))
    timeline = Timeline(page)
    epoch_s, start, end = timeline.run("return [timeline.trace.epoch_s, timeline.whole.from, timeline.whole.to]")
    cuts = [divmod(start + (end - start) * part // 4, 10**9) for part in (1, 3)]
    cuts = [f"{epoch_s + seconds}.{ns:09}" for seconds, ns in cuts]
    counters = json.loads(sonde("report", path, "--json", "--from", cuts[0], "--to", cuts[1]).stdout)["counters"]
    assert counters
    for counter in counters:
        caption = f"off-CPU time ({counter['name']})" if counter["off_cpu"] else counter["name"]
        Select(page["counter"]).select_by_visible_text(caption)
        timeline.select(*cuts)
        expected, shown = Counter(), Counter()
        for stack in counter["stacks"]:
            expected[stack["comm"]] += stack.get("time_ns", stack.get("events", stack["samples"]))
        for comm, amount in timeline.run("return view.stacks.map((s) => [names.of(s.frames[0]).label, s.amount])"):
            shown[comm] += amount
        assert +expected == shown != {}


def test_from_and_to_cut_the_timeline_and_keep_what_was_under_way(show):
    timeline = Timeline(show(held_up(), "--from", "100.025000001", "--to", "100.045000001"))
    assert timeline.range() == [25.000001, 45.000001]
    assert timeline.point_at("audio", 30)[1:3] == [
        "at least 20.00 ms, from 100.025000 s",
        "Its start or end was not seen",
    ]
    assert timeline.point_at("CPU 1 frequency", 30)[0] == "frequency: 800 MHz"
    assert "Losses" not in timeline.tracks() and "logger" not in timeline.tracks()


@pytest.mark.parametrize("busy", [False, True])
def test_what_began_long_before_from_is_under_way(show, busy):
    data = TraceDat({7: b"hog", 8: b"audio"}).switch(0, 0, 7).wake(100, 0, 8)
    for ms in range(200, 5000, 100) if busy else ():
        data.add(ms, 0, "block:block_plug", 0)
    timeline = Timeline(show(data.switch(5000, 0, 8).switch(5001, 0, 0), "--from", "102.25", "--to", "102.75"))
    times = {row[-1]: row[:2] for row in timeline.threads()}
    assert times["hog (7)"][0] == times["audio (8)"][1] == "500.00 ms"


def test_a_filter_is_noted_and_makes_no_delay(show):
    page = show(one_thread_only())
    assert "only some threads' switches were recorded" in page["limit"].text
    assert Timeline(page).run("return timeline.trace.delays.to[0] - timeline.trace.delays.from[0]") == 0


def test_the_limit_ends_the_timeline_and_says_so_but_spares_the_flame_graph(show, program, tmp_path):
    page = show(usual_recording(program), "--timeline-limit", 30)
    assert Timeline(page).range() == [0, 29]
    assert "limit of 30 events and samples; see the rest with --from 1.029000" in page["limit"].text
    assert page.widths()[-3:] == [("app", 80), ("tool", 20), ("all", 100)]
    assert "limit of 30" in sonde("report", tmp_path / "perf.data", "--html", "-", "--timeline-limit", 30).stderr
    assert show(usual_recording(program), "--timeline-limit", 103)["limit"].text == ""
    assert not show(usual_recording(program), "--timeline-limit", 0)["timeline"].is_displayed()
    refused = subprocess.run([SONDE, "report", tmp_path / "perf.data", "--timeline-limit", "5"], capture_output=True)
    assert refused.returncode == 2 and b"only --html" in refused.stderr


def test_a_single_instant_has_a_timeline_and_nothing_has_none(show, program):
    assert Timeline(show(Profile(program).process(7, b"app").add(7, ["main"]))).tracks() == ["Samples", "CPU 0", "app"]
    assert not show(Profile(program).process(7, b"app"))["timeline"].is_displayed()


def test_names_and_markers_from_a_device_stay_text(show, tmp_path):
    hostile = b"=1+\"'</script><img src=x onerror=window.hacked=1><!--\x1b[2J\xff\xc2\x9b"
    text = "=1+\"'</script><img src=x onerror=window.hacked=1><!--\\x1b[2J\\xff\\xc2\\x9b"
    data = TraceDat({7: HOSTILE_COMM, 8: b"=\"'<img src=x>"}).switch(0, 0, 7).mark(1, 0, b"B|7|" + hostile)
    data.mark(2, 0, b"C|7|" + hostile + b"|1").mark(3, 0, hostile).add(4, 0, "irq:irq_handler_entry", 1, HOSTILE_COMM)
    data.wake(5, 0, 8).add(6, 0, "irq:irq_handler_exit", 1).mark(7, 0, b"E").switch(8, 0, 8).switch(10, 0, 0)
    page = show(data)
    timeline, comm = Timeline(page), "</script><b>\\x1b\\xfe;"
    assert timeline.tracks()[2:7] == [text, comm, "instants", "markers", "=\"'<img src=x>"]
    assert timeline.point_at("markers", 4)[::2] == [text, f"marked by {comm} (7)"]
    assert timeline.point_at("instants", 3)[0] == text and timeline.point_at(text, 5)[0] == f"{text}: 1"
    assert timeline.point_at("irq", 5)[0] == f"irq 1: {comm}"
    assert timeline.point_at(6, 7)[-1] == f"woken by the interrupt {comm}"
    assert [row[-1] for row in timeline.threads()] == [f"{comm} (7)", "=\"'<img src=x> (8)"]
    assert timeline.run("return [window.hacked, document.images.length, document.scripts.length]") == [None, 0, 3]
    assert b"\x1b" not in (tmp_path / "flame.html").read_bytes()


def test_a_walk_meets_each_row_in_view_once(show):
    """Against a plain scan, for spans of all lengths and for instants."""
    chance = random.Random(1)
    timeline = Timeline(show(held_up()))
    script = """const [table, views] = arguments, lane = new Lane(table, table.from.map((_, row) => row));
        return views.map(([from, to, step]) => {
            const met = [];
            lane.walk({ from, to }, step, (i) => met.push([i, i + 1]), (_, first, end) => met.push([first, end]));
            return met;
        })"""
    times = [0]
    while len(times) < 2000:
        times.append(times[-1] + int(10 ** chance.uniform(-1, 4)))
    spans = list(zip(times[::2], times[1::2]))
    views = [(*sorted(chance.sample(times, 2)), 10 ** chance.uniform(-1, 5)) for _ in range(50)]
    for (start, end, step), met in zip(views, timeline.run(script, {"from": times[::2], "to": times[1::2]}, views)):
        rows = [row for first, last in met for row in range(first, last)]
        assert rows == sorted(set(rows)) and len(met) <= 2 * ((end - start) / step + 3)
        assert set(rows) >= {row for row, (a, b) in enumerate(spans) if b >= start and a <= end}
        assert all(last - first == 1 or all(b - a < step for a, b in spans[first:last]) for first, last in met)


def test_the_work_of_a_frame_follows_the_pixels_and_not_the_events(show):
    """Counts the calls to the canvas, and every number read from a table or a lane."""
    script = """const work = { calls: 0, reads: 0 }, pen = CanvasRenderingContext2D.prototype;
        for (const name of ["fillRect", "fillText"]) pen[name] = () => work.calls++;
        const lanes = timeline.allTracks.flatMap((track) => track.layers.map(laneOf));
        const read = (array, key) => ((work.reads += key !== "length"), array[key]);
        const counted = (array) => new Proxy(array, { get: read });
        for (const holder of [...lanes, ...Object.values(timeline.trace).filter((table) => table?.count)]) {
            for (const key in holder) if (ArrayBuffer.isView(holder[key])) holder[key] = counted(holder[key]);
        }
        return [1, 1 / 10, 1 / 1000].map((factor) => {
            timeline.zoom(factor);
            work.calls = work.reads = 0;
            timeline.paint();
            return { ...work };
        })"""
    work = {}
    for count in 10_000, 1_000_000:
        data = TraceDat({7: b"ping", 8: b"pong"})
        for number in range(count):
            data.switch(number * 1000 / count, 0, 7 + number % 2, sleeps=False)
        timeline = Timeline(show(data))
        assert timeline.tracks() == ["CPU 0", "ping", "pong", "sched events"] and timeline.page["limit"].text == ""
        assert [row[0][:3] for row in timeline.threads()] in (["500", "499"], ["500", "500"])
        work[count] = timeline.run(script)
    # Six lanes and the overview, in bars of two pixels. A bar takes two searches, each of 2 log n steps.
    bars = 7 * timeline.page["plot"].rect["width"] / 2
    for frame in work[1_000_000]:
        assert 0 < frame["calls"] < 1.1 * bars and 0 < frame["reads"] < 4 * math.log2(1_000_000) * bars
    assert work[1_000_000][0]["reads"] < 2.5 * work[10_000][0]["reads"]
