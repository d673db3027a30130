"""`sonde pmu` on small tables, and on the vendors' own beside libpfm4. No counter is opened."""

import json
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from inputs import SHARED
from pmu_formats import ARMV7, ARMV8, PCU, QPI, format_of, write_format
from runner import sonde

CORPUS = SHARED / "corpus/pmu-json"
needs_corpus = pytest.mark.skipif(not CORPUS.exists(), reason=f"{CORPUS} is absent")

CREDITS = "UNC_Q_RxL_CREDITS_CONSUMED_VN0.DRS"
SMALL_TABLE = [
    {"Unit": "QPI LL", "EventName": CREDITS, "EventCode": "0x1E", "UMask": "0x1", "ExtSel": "1"},
    {"Unit": "PCU", "EventName": "CORES_C3", "EventCode": "0x80", "UMask": "0x80", "PublicDescription": "Asleep"},
    {"EventName": "EVIL\x1b[2J", "EventCode": "0x3C", "BriefDescription": "Cycles \x9b awake"},
]


def pmu(*arguments, status=0):
    return sonde("pmu", *arguments, status=status)


def pmu_json(*arguments):
    return json.loads(pmu(*arguments, "--json").stdout)


@pytest.fixture(name="table")
def small_table(tmp_path):
    (tmp_path / "table.json").write_text(json.dumps({"Events": SMALL_TABLE}))
    return tmp_path / "table.json"


def test_extsel_is_bit_8_of_the_code_and_only_the_format_moves_it(table, tmp_path):
    listed = pmu_json("list", "--table", table)[0]
    assert [listed[key] for key in ("name", "unit", "event", "umask")] == [CREDITS, "QPI LL", 0x11E, 1]
    qpi = write_format(tmp_path / "uncore_qpi_0/format", QPI)
    expected = {"config": "0x20011e", "config1": "0x0", "config2": "0x0"}
    for spec in CREDITS, CREDITS.lower(), f"uncore_qpi/{CREDITS}/", "qpi/event=0x11e,umask=1/", "event=286,umask=1":
        assert pmu_json("encode", spec, "--table", table, "--format", qpi) == expected
    assert pmu_json("encode", f"{CREDITS}/mask0=7/", "--table", table, "--format", qpi.parent)["config2"] == "0x7"
    assert "0x20011e" in pmu("encode", CREDITS, "--table", table, "--format", qpi).stdout
    message = pmu("encode", "event=512", "--format", qpi, status=1).stderr
    assert re.search(r"512 \(0x200\) is too wide for the term event; the maximum on \w+ is 511", message)


def test_a_power_units_umask_is_its_occ_sel(table, tmp_path):
    pcu = write_format(tmp_path / "pcu", PCU)
    assert pmu_json("encode", "cores_c3", "--table", table, "--format", pcu)["config"] == "0x8080"


def test_list_searches_names_and_descriptions(table):
    def found(*words):
        return [event["name"] for event in pmu_json("list", *words, "--table", table)]

    assert found("rxl_credits") == [CREDITS]
    assert found("ASLEEP", "cores") == ["CORES_C3"]
    assert found("asleep", "credits") == []
    text = pmu("list", "awake", "--table", table).stdout
    assert r"EVIL\x1b[2J" in text and "\x1b" not in text and "\x9b" not in text


def test_architected_and_generic_events_need_no_table(tmp_path):
    assert {"cycles", "page-faults", "STALL_BACKEND"} <= {event["name"] for event in pmu_json("list")}
    assert pmu_json("encode", "stall_backend", "--format", write_format(tmp_path, ARMV8))["config"] == "0x24"
    assert "generic event of the kernel, of type 0" in pmu("encode", "cycles", "--format", tmp_path).stderr


def test_wrong_usage_and_wrong_paths_are_named(table, tmp_path):
    assert "see 'sonde pmu --help'" in pmu(status=2).stderr
    assert "did you mean encode?" in pmu("encde", status=2).stderr
    assert "see 'sonde pmu encode --help'" in pmu("encode", status=2).stderr
    assert "either --format DIR or --target" in pmu("encode", "r1", status=2).stderr
    assert "no event table at" in pmu("list", "--table", tmp_path / "absent", status=1).stderr
    assert "No such file" in pmu("encode", "r1", "--format", tmp_path / "absent", status=1).stderr
    assert "has no mapfile.csv" in pmu("list", "--table", tmp_path, status=1).stderr
    qpi = write_format(tmp_path / "qpi", QPI | {"umask": "config:8-99"})
    assert 'umask as "config:8-99"' in pmu("encode", CREDITS, "--table", table, "--format", qpi, status=1).stderr
    assert "did you mean cores_c3" in pmu("encode", "CORE_C3", "--table", table, "--format", qpi, status=1).stderr


@needs_corpus
@pytest.mark.parametrize(
    "cpuinfo, count, missing",
    [
        ("model name\t: ARMv7 Processor rev 4 (v7l)\nCPU implementer\t: 0x41\nCPU part\t: 0xd03\n", 59, 0),
        ("CPU implementer\t: 0x41\nCPU part\t: 0xc07\n", 42, 0),
        ("vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 45\nstepping\t: 7\n", 354 + 540, 0),
        ("vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 63\nstepping\t: 2\n", 1278, 1),
    ],
)
def test_the_cpu_chooses_from_a_folder(tmp_path, cpuinfo, count, missing):
    (tmp_path / "cpuinfo").write_text("processor\t: 0\n" + cpuinfo)
    result = pmu("list", "--table", CORPUS, "--cpuinfo", tmp_path / "cpuinfo", "--json")
    assert (len(json.loads(result.stdout)), result.stderr.count("is missing")) == (count, missing)
    assert "--target TARGET or --cpuinfo" in pmu("list", "--table", CORPUS, status=1).stderr


def encode_all(names, folder, *options):
    """Each name's config and config1."""
    words = {}
    for start in range(0, len(names), 200):
        batch = [*names[start:][:200], "r0"]
        for counter in pmu_json("encode", ",".join(batch), "--format", folder, *options)["counters"][:-1]:
            words[counter["name"]] = (int(counter["config"], 16), int(counter["config1"], 16))
    return words


@needs_corpus
@pytest.mark.parametrize("core, nameless", [("a7", 11), ("a9", 45), ("a15", 0), ("a53", 25)])
def test_every_arm_event_is_listed_and_encodes(tmp_path, core, nameless):
    path = CORPUS / f"arm-cortex-{core}.json"
    events = json.loads(path.read_text())["events"]
    codes = {event.get("name", hex(event["code"])): event["code"] for event in events}
    assert sum("name" not in event for event in events) == nameless
    assert {event["name"]: event["event"] for event in pmu_json("list", "--table", path)} == codes
    folder = write_format(tmp_path, format_of(path.name, "cpu"))
    assert encode_all(list(codes), folder, "--table", path) == {name: (code, 0) for name, code in codes.items()}
    # Arm's own file is the outside source for the names that are built in.
    common = {name: (code, 0) for name, code in codes.items() if code < 0x40 and not name.startswith("0x")}
    assert len(common) >= 18 and encode_all(list(common), write_format(tmp_path, ARMV7)) == common


LIBPFM_BOXES = {
    "CBO": "cbo0",
    "HA": "ha0",
    "iMC": "imc0",
    "QPI LL": "qpi0",
    "R3QPI": "r3qpi0",
    "SBO": "sbo0",
    "UBOX": "ubo",
}
# Where libpfm4 4.13 and Intel's table name different numbers. Sonde follows the table.
DIFFERENCES = {
    "libpfm4 fills in the state filter": r"UNC_C_LLC_LOOKUP\.",
    "libpfm4 takes the fixed counter": r"UNC_M_CLOCKTICKS",
    "libpfm4 takes the precise variant": r"BR_(INST|MISP)_RETIRED\.ALL_BRANCHES",
    "libpfm4 has another code": r"UNC_Q_CTO_COUNT|UNC_P_FREQ_MIN_PERF_P_CYCLES",
    "libpfm4 swaps two umasks": r"UNC_H_BYPASS_IMC\.|UNC_M_CAS_COUNT\.RD_[RW]MM",
    "libpfm4 shifts the umask four bits too far": r"UNC_M_(RD|WR)_CAS_RANK\d\.BANK(1[2-5]|G)",
    "libpfm4 repeats another event's umask": r".*(_VR1_|STALL_NO_SBO_CREDIT|RETRY2\.BL_SBO)",
    "libpfm4 has Ivytown's ring umasks": r".*_RING_(.._USED|BOUNCES)\.",
}


def libpfm_words(model, unit, names):
    box = "ha" if (model, unit) == ("snbep", "HA") else LIBPFM_BOXES.get(unit, unit.lower())
    command = [sys.executable, Path(__file__).with_name("libpfm.py"), model if unit == "cpu" else f"{model}_unc_{box}"]
    known = json.loads(
        subprocess.run(command, input=" ".join(names), capture_output=True, text=True, check=True).stdout
    )
    # It gives whole registers. The kernel sets a core's enable, interrupt, user and kernel bits by itself.
    kernels = 0x530000 if unit == "cpu" else 0
    return {name: (codes[0] & ~kernels, (codes + [0])[1]) for name, codes in known.items()}


@needs_corpus
@pytest.mark.parametrize(
    "name, model, extended_qpi, refused, compared, different",
    [
        ("Jaketown_core", "snb_ep", 0, {}, 217, 2),
        ("Jaketown_uncore", "snbep", 48, {"PCU": 12, "UBOX": 5}, 369, 5),
        ("ivytown_uncore", "ivbep", 169, {"PCU": 21}, 823, 33),
        ("haswellx_uncore", "hswep", 120, {}, 1043, 123),
    ],
)
def test_every_intel_event_encodes_as_in_libpfm(tmp_path, name, model, extended_qpi, refused, compared, different):
    path = CORPUS / f"intel-{name}.json"
    events = json.loads(path.read_text())["Events"]
    assert [event["name"] for event in pmu_json("list", "--table", path)] == [event["EventName"] for event in events]
    ours, theirs, refusals = {}, {}, Counter()
    for unit in {event.get("Unit", "cpu") for event in events}:
        folder = write_format(tmp_path / unit, format_of(path.name, unit))
        names = []
        for event in (event for event in events if event.get("Unit", "cpu") == unit):
            # Only the QPI driver's format has a ninth bit for the code.
            if event.get("ExtSel") == "1" and unit != "QPI LL":
                message = pmu("encode", event["EventName"], "--table", path, "--format", folder, status=1).stderr
                assert f"too wide for the term event; the maximum on {unit} is 255" in message
                refusals[unit] += 1
            else:
                names.append(event["EventName"])
        ours |= encode_all(names, folder, "--table", path)
        theirs |= libpfm_words(model, unit, names)
    assert refusals == refused and len(ours) + refusals.total() == len(events)

    for event in events:
        if event["EventName"] in ours and "Unit" in event:
            config = int(event["EventCode"], 16) | int(event["UMask"], 16) << 8 | int(event["ExtSel"]) << 21
            assert ours[event["EventName"]] == (config, 0)
        elif "Unit" not in event:
            assert ours[event["EventName"]][1] == int(event["MSRValue"], 16)
    assert sum(event.get("Unit") == "QPI LL" and event["ExtSel"] == "1" for event in events) == extended_qpi

    unequal = [event for event, words in theirs.items() if ours[event] != words]
    assert [event for event in unequal if not any(re.match(known, event) for known in DIFFERENCES.values())] == []
    assert (len(theirs), len(unequal)) == (compared, different)
