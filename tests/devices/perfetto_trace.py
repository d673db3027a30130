"""A Perfetto trace as protoc decodes it. $SONDE_PERFETTO_SCHEMA may name the whole perfetto_trace.proto."""

import ast
import os
import subprocess
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

SCHEMA = Path(os.environ.get("SONDE_PERFETTO_SCHEMA", Path(__file__).with_name("perfetto_excerpt.proto")))
REPEATED = """packet event field processes threads cmdline function_names frames callstacks mapping_paths mappings
    frame_ids path_string_ids""".split()
UNKNOWN_STATE = 1024  # N
Message = dict[str, Any]


def parsed(text: str) -> Message:
    """Fails on a field that the schema lacks, and on a string that is not UTF-8 or could steer a terminal."""
    stack: list[Message] = [{}]
    for line in map(str.strip, text.splitlines()):
        if line == "}":
            stack.pop()
            continue
        name, _, printed = line.partition(" ")
        name = name.rstrip(":")
        assert not name.isdigit(), f"a field that the schema lacks: {line}"
        value: Any = {} if printed == "{" else int(printed) if printed.lstrip("-").isdigit() else printed
        if printed.startswith('"'):
            value = ast.literal_eval("b" + printed).decode()
            assert not any(c < " " and c != "\t" or "\x7f" <= c <= "\x9f" for c in value.removesuffix("\n")), line
        if name in REPEATED:
            stack[-1].setdefault(name, []).append(value)
        else:
            stack[-1][name] = value
        if printed == "{":
            stack.append(value)
    return stack[0]


class Trace:
    def __init__(self, path: Path) -> None:
        command = ["protoc", "--decode=perfetto.protos.Trace", f"-I{SCHEMA.parent}", str(SCHEMA)]
        done = subprocess.run(command, input=path.read_bytes(), capture_output=True, check=True)
        assert done.stderr == b""
        self.packets: list[Message] = parsed(done.stdout.decode()).get("packet", [])
        assert all(packet["trusted_packet_sequence_id"] for packet in self.packets)
        events = (
            {**event, "cpu": each["cpu"]} for each in self.all("ftrace_events") for event in each.get("event", [])
        )
        self.events = sorted(events, key=lambda event: int(event["timestamp"]))
        self.threads = [thread for tree in self.all("process_tree") for thread in tree["threads"]]
        self.processes = [process for tree in self.all("process_tree") for process in tree.get("processes", [])]

    def recorded_events(self) -> list[Message]:
        """Without the switches that the export adds."""
        return [event for event in self.events if event.get("sched_switch", {}).get("prev_state") != UNKNOWN_STATE]

    def schedule(self) -> tuple[dict[int, list[tuple[str, int, int | None]]], Counter[str]]:
        """Each CPU's slices as (name, from, to), and the faults, by the rules of Perfetto's trace processor.

        They are those of ftrace_sched_event_tracker.cc and thread_state_tracker.cc in src/trace_processor/importers.
        It sorts events by time, and those of one time by their place in the file.
        """
        slices: dict[int, list[tuple[str, int, int | None]]] = defaultdict(list)
        faults: Counter[str] = Counter()
        running: dict[int, int] = {}
        is_running: dict[int, bool] = {}
        for event in self.events:
            if waking := event.get("sched_waking"):
                is_running.setdefault(waking["pid"], False)
            if not (switch := event.get("sched_switch")):
                continue
            cpu, previous, following = event["cpu"], switch["prev_pid"], switch["next_pid"]
            if running.get(cpu) == previous:
                slices[cpu][-1] = *slices[cpu][-1][:2], event["timestamp"]
            faults["mismatched_sched_switch_tids"] += running.pop(cpu, previous) != previous
            faults["thread states that never end"] += previous != 0 and not is_running.get(previous, True)
            faults["threads on two CPUs"] += following != 0 and following in running.values()
            running[cpu], is_running[previous], is_running[following] = following, False, True
            slices[cpu].append((switch["next_comm"], event["timestamp"], None))
        return slices, +faults

    def all(self, kind: str) -> list[Message]:
        return [packet[kind] for packet in self.packets if kind in packet]

    def track_events(self) -> list[Message]:
        """Each with its `timestamp`, and with its `track`, which must have come before it."""
        tracks, events = {}, []
        for packet in self.packets:
            if track := packet.get("track_descriptor"):
                assert track["uuid"] not in tracks
                tracks[track["uuid"]] = track
            if event := packet.get("track_event"):
                events.append({**event, "timestamp": packet["timestamp"], "track": tracks[event["track_uuid"]]})
        return events

    def samples(self) -> list[Message]:
        """Each with its `timestamp`, `counter` and `stack`, outermost first, from what its sequence has told before."""
        sequences: dict[int, Any] = {}
        samples = []
        for packet in self.packets:
            number = packet["trusted_packet_sequence_id"]
            if packet.get("sequence_flags", 0) & 1:
                sequences[number] = defaultdict(dict, packet["trace_packet_defaults"]["perf_sample_defaults"])
            for table, rows in packet.get("interned_data", {}).items():
                for row in rows:
                    assert row["iid"] > 0 and row["iid"] not in sequences[number][table]
                    sequences[number][table][row["iid"]] = row
            if "callstack_iid" not in (sample := packet.get("perf_sample", {})):
                continue
            known = sequences[number]
            frames = [known["frames"][iid] for iid in known["callstacks"][sample["callstack_iid"]]["frame_ids"]]
            assert all(known["mapping_paths"][known["mappings"][f["mapping_id"]]["path_string_ids"][0]] for f in frames)
            stack = [known["function_names"][frame["function_name_id"]]["str"] for frame in frames]
            more = {"timestamp": packet["timestamp"], "counter": known["timebase"]["name"], "stack": stack}
            samples.append(sample | more)
        return samples
