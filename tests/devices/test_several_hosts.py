"""Several hosts that record one device at once, and what its greeting lets them ask for."""

from contextlib import ExitStack

from inputs import KEPT
from proxy import Proxy
from runner import wait_until
from simulation import content, info

SOURCE = KEPT / "armhf.sonde"


def start_hosts(bench, targets):
    paths = [bench.folder / f"host{number}.sonde" for number in range(len(targets))]
    hosts = [bench.record(target, "-o", path) for target, path in zip(targets, paths)]
    for host in hosts:
        host.wait_for("recording simulated")
    return hosts, paths


def test_four_hosts_with_breaking_links_each_get_all_of_it(bench, long_recording):
    device = bench.device("--hold", recording=long_recording)
    with ExitStack() as stack:
        faults = [[(100_000 * number, "cut"), (500_000, "reset")] for number in (1, 2, 3, 4)]
        proxies = [stack.enter_context(Proxy(device.address(), each)) for each in faults]
        hosts, paths = start_hosts(bench, [proxy.address for proxy in proxies])
        wait_until(lambda: all(proxy.done.total() == 2 for proxy in proxies), "the faults")
        device.wait_for("resumed the recording", times=8)
        for host in hosts:
            host.interrupt()
    assert [content(path) for path in paths] == 4 * [content(long_recording)]
    assert device.messages().count("recording for 127") - device.messages().count("the recording for") == 4


def test_a_killed_host_resumes_beside_the_others_and_an_exit_ends_them_all(bench):
    device = bench.device("--hold")
    hosts, paths = start_hosts(bench, 3 * [device.address()])
    hosts[1].kill()
    hosts[1] = bench.record(device.address(), "--resume", paths[1])
    device.wait_for("resumed the recording")
    device.interrupt()
    for host, path in zip(hosts, paths):
        host.wait()
        assert content(path) == content(SOURCE) and info(path)["complete"]


def test_a_ninth_host_is_refused_until_one_has_ended(bench, path):
    device = bench.device("--hold")
    hosts, _ = start_hosts(bench, 8 * [device.address()])
    assert "8 times, which is its limit; wait until" in bench.record(device.address(), "-o", path).wait(1)
    assert not path.exists()
    hosts[0].interrupt()
    bench.record(device.address(), "-o", path).wait_for("recording simulated")


def test_what_a_daemon_lacks_is_refused_if_named_and_left_out_of_a_preset(bench, path):
    device = bench.device("--without", "stacks")
    assert "does not offer --stacks; upgrade it" in bench.record(device.address(), "-o", path, "--stacks").wait(1)
    assert not path.exists() and "sonded: recording for" not in device.messages()
    assert (
        "does not offer the preset's stacks" in bench.record(device.address(), "-o", path, "--preset", "sched").wait()
    )
    assert content(path) == content(SOURCE)
    assert "does not offer" not in bench.record(device.address(), "-o", path, "--off-cpu").wait()
