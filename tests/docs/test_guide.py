"""Types each block of the README and the guide against real ARM32 kernels. What a page shows must really be printed."""

import json
import re
import shutil
import subprocess

import pytest
from harness import Guest
from pages import PAGES, WALKED
from runner import PROJECT, document, replay

BLOCKS = [block for name in WALKED for block in PAGES[name].blocks]
TASKS = {}
FIGURE = re.compile(r"\b(?:0x[0-9a-f]+|[a-f]*\d[0-9a-f]*(?:\.\d+)?)(?:%| (?:[num]?s|[KM]iB)\b)?|\+-|\|")

# The timer interrupts whichever task runs.
WAKER = re.compile(r"\S+(?= +\[\d+\] +[\d.]+: sched_waking:)")


def wording(line):
    """Without what differs between runs: figures, their units and plurals, a tree's branches, and the timer's waker."""
    return [word.rstrip("s") for word in FIGURE.sub("", WAKER.sub("waker", line)).split()]


def is_printed(shown, output):
    words, lines = wording(shown), map(wording, output.splitlines())
    return words in ([line[: len(words) - 1] + ["..."] for line in lines] if words[-1:] == ["..."] else lines)


class Reader:
    """Goes through the blocks under one heading."""

    def __init__(self, desk, heading):
        self.desk = desk
        self.folder = desk.folder
        self.board = desk.boards["board"]
        self.blocks = [block for block in BLOCKS if block.heading == heading]

    def take(self):
        assert self.blocks[0].language == "sh"
        return self.blocks.pop(0)

    def type(self, status=0):
        block = self.take()
        return self.compare(self.board.type(block.text) if block.is_for_device else self.desk.type(block.text, status))

    def compare(self, output):
        if self.blocks and self.blocks[0].language == "text":
            shown = self.blocks.pop(0)
            missing = [line for line in shown.text.splitlines() if line and not is_printed(line, output)]
            assert not missing, f"{shown.place} shows {missing}, but the commands printed:\n{output}"
        return output


def task(heading):
    return lambda function: TASKS.setdefault(heading, function)


def figure(pattern, output):
    found = re.search(pattern, output, re.M)
    assert found, f"no {pattern} in:\n{output}"
    return float(found[1])


@task("Sonde")
def two_commands(reader):
    # The one is test_the_demo, and the other is running this.
    assert reader.take().commands() == [["scripts/demo"], ["scripts/test"]]


@task("On a real board")
def three_steps(reader):
    *builds, set_path = reader.take().text.splitlines()
    assert builds == re.findall(r"^.*scripts/build .*", (PROJECT / "scripts/demo").read_text().replace('"', ""), re.M)
    assert reader.desk.type(f"cd '{PROJECT}'; {set_path}; command -v sonde") == f"{PROJECT}/build/native/bin/sonde\n"
    assert reader.take().text in PAGES["docs/guide.md"].blocks[0].text  # The desk has typed that.
    assert re.search(r"^\d\. audio \(\d+\), rt 50, waited", reader.type(), re.M)
    assert (reader.folder / "board.html").read_text().lower().startswith("<!doctype html>")


@task("Make a first recording")
def first_recording(reader):
    reader.take()
    output = reader.compare(reader.desk.first_output)
    assert figure(r"^events +(\d+)", output) > 20 and figure(r"^samples +(\d+)", output) > 20
    assert figure(r"fetched (\d+) files", output) >= 2
    assert reader.board.run("ls /tmp | grep sonde- || :") == ""


@task("Find where CPU time goes")
def cpu_time(reader):
    (reader.folder / "board.html").unlink(missing_ok=True)
    output = reader.type()
    assert figure(r"([\d.]+)% +player +mix < decode_frame < main", output) > 1
    assert len(reader.desk.type("sonde report board.sonde").splitlines()) <= 50
    assert (reader.folder / "board.html").exists()


@task("Find why a thread was late")
def late_thread(reader):
    assert figure(r"([\d.]+) ms .* storage \(", reader.type()) > 10
    assert figure(r"([\d.]+)% .* usleep$", reader.type()) > 50


@task("See what the kernel did")
def kernel_events(reader):
    output = reader.type()
    assert "signal_generate: sig=10 " in output and "arg1=0x0" in output


@task("Catch a rare fault in the field")
def flight_recorder(reader):
    reader.type()
    assert reader.board.type("stat -c %a board.key") == "600\n"
    try:
        reader.type()
        reader.board.type("until ls snapshots/*.sonde; do pidof sonded; sleep 0.2; done")
        assert "complete  yes" in reader.type()
    finally:
        reader.board.end("sonded")


@task("Record with no network")
def no_network(reader):
    assert "player exited with status 0" in reader.type()
    reader.board.type("cp player.sonde /w")
    shutil.copy(reader.board.work / "player.sonde", reader.folder)
    cache = reader.folder / "cache"
    hidden = cache.rename(cache.with_suffix(".hidden"))
    try:
        assert figure(r"([\d.]+)% .* main$", reader.type()) > 90
    finally:
        shutil.rmtree(cache, ignore_errors=True)
        hidden.rename(cache)


@task("Open it in another tool")
def other_tools(reader):
    output = reader.type()
    recording = reader.folder / "board.sonde"
    wakings = [each for each in replay(recording, "-e", "sched_waking") if each["fields"]["comm"] == "audio"]
    assert len(re.findall(r"sched_waking: +comm=audio ", output)) == len(wakings) > 0
    assert output.count("sonde: wrote ") == 4
    worst = re.compile(r"^1\. audio .*", re.M)
    assert worst.findall(reader.type()) == worst.findall(reader.desk.type("sonde sched board.sonde --comm audio")) != []


@task("Ask in SQL")
def sql(reader):
    worst = json.loads(reader.desk.type("sonde sched board.sonde --comm audio --json 2> /dev/null"))["threads"][0]
    assert figure(r"^audio +\d+ +(\d+)$", reader.type()) >= worst["latency"]["max_ns"] // 10**6 >= 50


@task("Find the hot member of a struct")
def hot_member(reader):
    assert figure(r"([\d.]+)% .* 68 +4 +gain:", reader.type()) > 50


@task("Count hardware events")
def counters(reader):
    assert figure(r"(\d+) +\d+ +context-switches", reader.type()) > 0
    # This guest has no PMU. test_a_pmu_is_counted_and_sampled has one.
    assert "cannot count CPU_CYCLES: the device has no hardware counters" in reader.type(status=1)


@task("Follow two devices")
def two_devices(reader):
    reader.desk.boards["board2"].play()
    times = [float(time) for time in re.findall(r"\] +([\d.]+): print", reader.type())]
    reader.desk.boards["board2"].close()
    assert len(times) > 1 and times == sorted(times)


@task("See what was lost")
def losses(reader):
    output = reader.type()
    info = document("info", reader.folder / "dd.sonde")
    assert sum(map(int, re.findall(r"LOST: (\d+) event", output))) == info["lost"] > 0
    # An entry and an exit for each read and each write, and the few hundred of the program's start.
    assert 80_000 < info["events"] + info["lost"] < 81_000


@pytest.mark.parametrize("heading", dict.fromkeys([*(block.heading for block in BLOCKS), *TASKS]))
def test_a_task_works_as_written(desk, heading):
    reader = Reader(desk, heading)
    TASKS[heading](reader)
    assert reader.blocks == []


@pytest.mark.parametrize(
    "shown, printed",
    [("12.5%  3 ms  main", True), ("1 sample  a < ...", True), ("12.5%  mix", False), ("1 sample  b < ...", False)],
)
def test_shown_output_may_differ_only_in_its_figures(shown, printed):
    assert is_printed(shown, "100.00%  640 us  +- main\n7 samples  a < b < c\n") == printed


def test_the_timer_may_interrupt_any_task():
    shown = "<idle>-0  [000]  1.5: sched_waking:  comm=audio"
    assert is_printed(shown, "sonded-153  [000]  2.5: sched_waking:  comm=audio")
    assert not is_printed(shown, "<idle>-0  [000]  2.5: sched_waking:  comm=storage")


@pytest.mark.long
def test_a_pmu_is_counted_and_sampled(desk, tmp_path):
    guest = Guest("armhf-on-arm64", tmp_path)
    try:
        guest.serve()
        guest.run("player > /dev/null 2>&1 &")
        counted, sampled = [
            desk.type(block.text.replace("ssh://root@board", f"{guest.target} --insecure"))
            for block in BLOCKS
            if (block.heading, block.language) == ("Count hardware events", "sh")
        ]
    finally:
        guest.close()
    assert figure(r"(\d+) +\d+ +cycles", counted) > 0
    assert "samples of CPU_CYCLES" in sampled and figure(r"([\d.]+)% .* mix$", sampled) > 0


@pytest.mark.long
def test_the_demo(cache):
    output = subprocess.check_output([PROJECT / "scripts/demo"], text=True)
    for shown in "machine   armv7l, 32-bit, ...", "1. audio (1), rt 50, waited 1 ms", "100.00%  1  decode_frame":
        assert is_printed(shown, output), output
    assert (PROJECT / "build/demo/flame.html").exists() and cache.is_dir()
