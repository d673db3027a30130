"""What `report` prints with no options, and how --comm chooses, on real programs and on stacks that are known."""

import fcntl
import os
import pty
import re
import struct
import subprocess
import termios

import pytest
from inputs import KEPT
from made_samples import tool
from perf_data import CONTEXT_SWITCHES, CPU_CLOCK, KERNEL, PAGE_FAULTS, SWITCH_RECORDS, USER, PerfData
from runner import SONDE, build_id, document, sonde

BASE, KERNEL_BASE = 0x10000000, 0xFFFFFFFF81000000
SOURCE = """#include <map>
#include <string>
#include <vector>
#define KEEP __attribute__((noipa, used))
volatile int sink;
using Deep = std::map<std::string, std::vector<std::map<std::string, std::vector<std::string>>>>;
namespace app {
template <class T> struct Store { template <class U> KEEP T* find(const T&, U&&) const { sink = 1; return nullptr; } };
template Deep* Store<Deep>::find<Deep>(const Deep&, Deep&&) const;
KEEP void scale(int) { sink = 2; }
KEEP void scale(double) { sink = 3; }
template <int N> KEEP void step() { sink = N; if constexpr (N > 0) step<N - 1>(); }
template void step<99>();
}
int main() { sink = 4; }
"""
KERNEL_FUNCTIONS = "do_idle arch_cpu_idle __do_softirq net_rx_action worker_thread schedule __schedule mutex_lock"


class Device:
    """A program and a kernel, both compiled here, and the options that name their functions."""

    def __init__(self, root):
        self.root, self.addresses = root, {}
        (root / "app.cpp").write_text(SOURCE)
        tool("g++", "-std=c++17", "-O1", "-fPIE", "-pie", "app.cpp", "-o", "app", cwd=root)
        body = "".join(f"void {name}(void) {{ sink = 1; }}\n" for name in ["_stext", *KERNEL_FUNCTIONS.split()])
        (root / "kernel.c").write_text("volatile int sink;\n" + body)
        link = f"-Wl,-Ttext={KERNEL_BASE:#x},--build-id,-e,_stext"
        tool("gcc", "-fPIE", "-nostdlib", "-static", link, "kernel.c", "-o", "vmlinux", cwd=root)
        for file, base in ("app", BASE), ("vmlinux", 0):
            for address, name in re.findall(r"^(\w+) [TW] (.*)", tool("nm", "-C", root / file), re.M):
                self.addresses[name] = base + int(address, 16) + 2
        self.options = ["--sysroot", root, "--vmlinux", root / "vmlinux"]
        self.steps = [f"void app::step<{n}>()" for n in range(100)]
        (self.find,) = [name for name in self.addresses if "::find<" in name]


class Recording(PerfData):
    def __init__(self, device, counters=(CPU_CLOCK,), flags=()):
        super().__init__("id ip tid time cpu chain", counters, flags=flags)
        self.device = device
        self.map(
            -1, KERNEL_BASE, b"[kernel.kallsyms]_stext", offset=KERNEL_BASE, code=True, build_id=self.id("vmlinux")
        )

    def id(self, file):
        return bytes.fromhex(build_id(self.device.root / file))

    def process(self, pid, name, *threads, file=b"/app"):
        for tid, each in enumerate([name, *threads], pid):
            self.name(pid, tid, each.encode())
        self.map(pid, BASE, file, code=True, build_id=self.id("app") if file == b"/app" else file[-20:])
        return self

    def add(self, pid, tid, names, count=1, counter=0):
        """`names` run from the outermost frame."""
        addresses = [self.device.addresses.get(name, name) for name in reversed(names)]
        kernel, user = ([each for each in addresses if (each >= KERNEL_BASE) == side] for side in (True, False))
        chain = [2**64 - 128, *kernel] * bool(kernel) + [2**64 - 512, *user] * bool(user)
        for _ in range(count):
            self.add_sample(pid, tid, KERNEL if kernel else USER, counter=counter, chain=chain, ip=addresses[0])
        return self

    def saved(self, folder, name="perf.data"):
        return [self.write_piped(folder / name), *self.device.options]


@pytest.fixture(scope="module")
def device(tmp_path_factory):
    return Device(tmp_path_factory.mktemp("root"))


def crowded(device, counters=1, shift=0):
    """Many processes, threads, functions and causes for warnings."""
    data = Recording(device, [CPU_CLOCK, PAGE_FAULTS, (1, 5), (1, 6), (1, 7)][:counters])
    for n in range(60):
        pid = 100 + 10 * n
        data.process(pid, f"service-number{n}"[-15:], *(f"worker-thread-{i}" for i in range(4)))
        data.process(pid + 5, "other", file=b"/a/long/way/to/a-library-that-is-missing-%d.so" % n)
        for counter in range(counters):
            data.add(pid, pid + n % 5, ["main", *device.steps[n : n + 30], device.steps[n + shift]], 2 + n % 7, counter)
            data.add(pid, pid + 1, ["main", device.find], 1, counter).add(pid + 5, pid + 5, ["main"], 1, counter)
            data.add(pid, pid, [0x5000], 1, counter)
    data.lost(7)
    data.records.append(data.framed(9999, 0, b""))
    return data


def check_one_screen(result):
    assert len((result.stdout + result.stderr).splitlines()) <= 50
    assert max(map(len, result.stdout.splitlines())) <= 100
    assert len(result.stderr.splitlines()) <= 3


@pytest.mark.parametrize("counters", [1, 2, 5])
def test_a_crowded_report_and_a_comparison_take_one_screen(device, tmp_path, counters):
    after = crowded(device, counters).saved(tmp_path)
    before = crowded(device, counters, shift=40).saved(tmp_path, "before")[0]
    for options in [], ["--threads"], ["--diff", before, "--from", 0]:
        result = sonde("report", *after, *options)
        check_one_screen(result)
        assert len(result.stdout.splitlines()) > 35 and result.stderr.endswith(" more: --all]\n")
        assert ("3 more counters, for --counter: " in result.stdout) == (counters == 5)
        assert str(tmp_path) not in result.stdout + result.stderr and str(device.root) not in result.stderr


@pytest.mark.parametrize("path", sorted(KEPT.glob("*.sonde")), ids=lambda path: path.name)
def test_a_kept_recording_takes_one_screen(path):
    if document("info", path)["samples"] > 0:
        check_one_screen(sonde("report", path))
    assert len(sonde("report", path, "--folded").stderr.splitlines()) <= 3


@pytest.mark.parametrize("columns", [80, 132])
def test_it_fits_a_terminal_that_wraps(device, tmp_path, columns):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 50, columns, 0, 0))
    command = [SONDE, "report", *crowded(device, 2).saved(tmp_path)]
    with subprocess.Popen(command, stdout=theirs, stderr=theirs):
        os.close(theirs)
        text = b""
        with pytest.raises(OSError):  # That is how a terminal ends.
            while True:
                text += os.read(ours, 65536)
    os.close(ours)
    lines = [line.split("\x1b[K")[-1] for line in text.decode().split("\r\n")[:-1]]
    assert 40 < sum(max(1, -(-len(line) // columns)) for line in lines) <= 50
    assert columns - 20 < max(len(line) for line in lines if not line.startswith("sonde:")) <= columns


def test_each_table_adds_up_and_options_show_the_rest(device, tmp_path):
    arguments = crowded(device).saved(tmp_path)
    (counter,) = document("report", *arguments)["counters"]
    for options in [], ["--rows", 3], ["--min-percent", 1], ["--all"]:
        processes, functions = sonde("report", *arguments, *options).stdout.split("\n\n")[1:3]
        for table, pattern in (processes, r"^ *\S+% +(\d+) "), (functions, r"^ *\S+% +(?:\S+% +)?(\d+) "):
            assert sum(map(int, re.findall(pattern, table, re.M))) == counter["samples"]
            assert bool(re.search(r"and \d+ more$", table)) == (options != ["--all"])
    assert sonde("report", *arguments, "--all").stdout.count("the file was not found") == 60
    assert len(document("report", *arguments)["unknown"]) == 61
    assert document("report", *arguments)["warnings"] == ["records of unknown type: 1"]


def test_warnings_are_ranked_by_what_they_affect(device, tmp_path):
    def causes(missing, unmapped, lost):
        data = Recording(device).process(10, "app").process(20, "other", file=b"/missing")
        data.add(20, 20, ["main"], missing).add(10, 10, [0x5000], unmapped).add(10, 10, ["main"], 10).lost(lost)
        data.add(0, 0, [KERNEL_BASE - 0x100 + 2**30], 500)  # That the idle task has no name matters to nobody.
        return re.findall("(not found|no recorded map|lost).*", sonde("report", *data.saved(tmp_path)).stderr)

    assert causes(40, 20, 1) == ["not found", "no recorded map", "lost"]
    assert causes(20, 40, 9000) == ["lost", "no recorded map", "not found"]


def test_rows_join_threads_and_keep_overloads_apart(device, tmp_path):
    data = Recording(device).process(10, "app", "left", "right").process(20, "app")
    for pid, tid in (10, 11), (10, 12), (20, 20):
        data.add(pid, tid, ["main", device.find], 20)
    data.add(10, 11, ["main", "app::scale(int)"], 30).add(10, 11, ["main", "app::scale(double)"], 10)
    arguments = data.saved(tmp_path)
    assert len(device.find) > 1600
    text = sonde("report", *arguments).stdout
    assert re.search(r"100.00% +100 +2 pids +app +\(left 60.00%, app 20.00%, right 20.00%\)\n", text)
    rows = re.findall(r"^ *\S+% +\S+% +(\d+) +app +app +(.*)", text, re.M)
    assert rows == [("60", "app::Store::find"), ("30", "app::scale"), ("10", "app::scale #2")]
    assert re.search(r"60.00% +app +app::Store::find < main\n", text)
    assert (
        len(re.findall(r" 20 +\w+ \(\d+\) +app +app::Store::find", sonde("report", *arguments, "--threads").stdout))
        == 3
    )
    assert device.find in sonde("report", *arguments, "--full-names").stdout
    assert device.find in {row["symbol"] for row in document("report", *arguments)["counters"][0]["rows"]}
    assert document("report", *arguments, "--symbol", "app::Store::find")["counters"][0]["samples"] == 60
    assert "60 samples" in sonde("annotate", arguments[0], "app::Store::find", *arguments[1:]).stdout


def test_idle_time_is_stated_once_and_interrupts_are_not_idle(device, tmp_path):
    data = Recording(device).process(10, "app").add(10, 10, ["main"], 2)
    data.add(0, 0, ["do_idle", "arch_cpu_idle"], 90)
    arguments = data.add(0, 0, ["do_idle", "arch_cpu_idle", "__do_softirq", "net_rx_action"], 8).saved(tmp_path)
    text = sonde("report", *arguments).stdout
    assert text.count("idle") == 1 and "100 samples of cpu-clock: 90.00% idle\n" in text
    assert re.search(r"8.00% +\[interrupts\] +net_rx_action < __do_softirq\n", text)
    assert re.search(r"91.84% +100.00% +90 .* arch_cpu_idle", sonde("report", *arguments, "--pid", 0).stdout)
    (counter,) = document("report", *arguments)["counters"]
    assert (counter["idle"], counter["rows"][0]["symbol"], counter["rows"][1]["comm"]) == (
        90,
        "arch_cpu_idle",
        "<idle>",
    )
    assert "98.00% idle, with its interrupts" in sonde("report", arguments[0]).stdout  # The kernel has no names.


def test_an_idle_share_of_events_is_not_passed_off_as_time(device, tmp_path):
    for counter, is_time in (CPU_CLOCK, True), ((0, 0), False):  # The second is cycles.
        data = Recording(device, [counter]).process(10, "app").add(10, 10, ["main"], 3)
        text = sonde("report", *data.add(0, 0, ["do_idle", "arch_cpu_idle"]).saved(tmp_path)).stdout
        assert ": 25.00% idle\n" in text and ("no share of time" not in text) == is_time


def test_a_wait_goes_by_what_called_the_scheduler(device, tmp_path):
    data = Recording(device, [CONTEXT_SWITCHES], [SWITCH_RECORDS]).process(10, "app").process(20, "kworker/0:1")
    for pid, stack in [(10, ["main", "mutex_lock"])] + [(20, ["worker_thread"])] * 3:
        data.add(pid, pid, [*stack, "schedule", "__schedule"]).switch_in(pid, len(data.records) + 1)
    text = sonde("report", *data.saved(tmp_path)).stdout
    assert "75.00% idle kernel threads" in text and "schedule" not in text and "kworker" not in text
    assert re.search(r"25.00% +app +mutex_lock < main\n", text)
    assert "worker_thread" in sonde("report", *data.saved(tmp_path), "--comm", "kworker/0:1").stdout


@pytest.mark.parametrize(
    "pattern, samples",
    [
        ("server", 7),
        ("pool-1", 2),
        ("pool-*", 6),
        ("s?rv[a-e]r", 7),
        ("kworker/0:1", 8),
        ("kworker/*", 8),
        ("io[3]", 16),
        ("a-very-long-name-indeed", 32),
        ("a-very-long-name-*", 32),
        ("*", 63),
        ("serve", 0),
        ("server-with-a-longer-name", 0),
        ("SERVER", 0),
    ],
)
def test_comm_takes_globs_and_the_names_of_processes(device, tmp_path, pattern, samples):
    data = Recording(device).process(10, "server", "pool-1", "pool-2").process(20, "kworker/0:1")
    data.process(30, "io[3]").process(40, "a-very-long-nam")
    for bit, tid in enumerate([10, 11, 12, 20, 30, 40]):
        data.add(tid // 10 * 10, tid, ["main"], 2**bit)
    arguments = [*data.saved(tmp_path), "--comm", pattern]
    assert sum(counter["samples"] for counter in document("report", *arguments)["counters"]) == samples
    assert document("types", *arguments)["samples"] == samples
