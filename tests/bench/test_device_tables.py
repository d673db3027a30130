"""The device benchmark's verdicts, on figures that are made up."""

from dataclasses import replace

from device_runs import Cost
from device_tables import device_targets, idle_targets, print_costs, same_events_targets
from idle import IdleFigures
from same_events import Comparison


def cost(instructions, faults=()):
    return Cost([instructions * 900, instructions * 100], 1, 1, 5000, 2000, records=1000, faults=list(faults))


def missed(targets):
    return [target.what for target in targets if not target.met]


def pingpong(light, dense, perf_faults=()):
    runs = {"trace-cmd": cost(200), "perf": cost(1000, perf_faults)}
    return {"pingpong": {**runs, "sonde-light": cost(light), "sonde-dense": cost(dense)}}


def test_instructions_are_held_against_the_peer_of_the_same_run():
    assert missed(device_targets(pingpong(199, 320), 1_300_000)) == []
    assert missed(device_targets(pingpong(201, 321), 1_300_001)) == [
        "Light: instructions, ping-pong",
        "Dense: instructions, ping-pong",
        "Stripped static daemon, bytes",
    ]


def test_the_slow_down_is_beyond_tracing_with_no_reader():
    def taking(plain_ns, keyed_ns):
        times = {"no-reader": 1000, "trace-cmd": 1100, "sonde-default": plain_ns, "sonde-default-key": keyed_ns}
        return {"pingpong": {name: replace(cost(1), load_ns=time_ns) for name, time_ns in times.items()}}

    assert missed(device_targets(taking(1099, 1129), 1)) == []
    assert missed(device_targets(taking(1101, 1131), 1)) == [
        "Default: slow-down in %, ping-pong",
        "The same with `--key`",
    ]


def test_a_peer_that_lost_events_fails_its_row(capsys):
    costs = pingpong(100, 100, ["lost 7"])
    assert missed(device_targets(costs, 1)) == [
        "Dense: instructions, ping-pong",
        "Runs that lost events or were not whole",
    ]
    print_costs(costs)
    assert "lost 7" in capsys.readouterr().out


def test_bytes_have_fixed_limits():
    runs = {"sonde-light": cost(1), "sonde-dense": cost(1)}
    assert missed(device_targets({"mixed": runs}, 1)) == ["Dense: bytes, mixed"]


def test_events_must_be_many_and_equal():
    assert not missed(same_events_targets({"sonde-light": Comparison(60_000, 0, "")}))
    assert missed(same_events_targets({"sonde-light": Comparison(60_000, 1, "one")}))
    assert missed(same_events_targets({"sonde-light": Comparison(0, 0, "")}))


def test_an_idle_daemon_may_not_wake():
    figures = IdleFigures({"no recording": 0.1, "no events": 5}, 0.2, 0.5)
    assert missed(idle_targets(figures)) == ["Wake-ups a second, no recording"]
