"""The verdicts on memory and on stack samples, for figures that are made up."""

from device_runs import Cost
from memory_fall import Fall, free_kb, memory_targets
from sample_cost import sample_targets


def test_the_worst_fall_counts_and_so_does_a_loss():
    def holds(*falls):
        (target,) = memory_targets({"trace-cmd-instance": [Fall(7000, 2000, 0, [])], "sonde-default": list(falls)})
        return target.met

    assert holds(Fall(7500, 500, 0, []), Fall(7500, 1400, 0, []))
    assert not holds(Fall(7500, 500, 0, []), Fall(7500, 1600, 0, []))
    assert not holds(Fall(7500, 500, 0, []), Fall(7000, 100, 0, ["lost 3"]))


def test_pages_on_a_cpus_own_list_are_free():
    assert free_kb("  pages free     100\n        min      7\n    cpu: 0\n              count: 11\n") == 444


def test_what_a_sample_costs_the_load_counts_for_both():
    def cost(others_ns, *threads_ns):
        return Cost(list(threads_ns), 1, others_ns, 0, 0, records=10)

    peers = {"untraced": cost(1000), "perf": cost(1200, 800)}
    assert sample_targets({**peers, "sonde-default": cost(1200, 100, 200)})[0].met
    assert not sample_targets({**peers, "sonde-default": cost(1200, 100, 210)})[0].met
