"""Code that no build ID names: programs without one, and a JIT compiler's."""

import re
import shutil
import subprocess
from collections import defaultdict

import pytest
from runner import SONDE, build_id, document, replay, sonde
from sonde_file import TEXTS, placed_frames


def names_by_pid(path, *options):
    """Of the samples in spinning code: each one's name, with "?" if that is unverified, or else the reason."""
    names = defaultdict(set)
    for record in replay(path, *options):
        if record["kind"] != "sample" or record["mode"] != "user":
            continue
        if record["file"] in ("//anon", "/opt/app"):
            names[record["pid"]].add((record["symbol"] or record["reason"]) + "?" * bool(record["unverified"]))
    return names


def spinning(names):
    return {name for name in names if name.startswith("spin_in")}


def sysroot_with(folder, program):
    (folder / "opt").mkdir(parents=True)
    shutil.copy(program, folder / "opt/app")
    return "--sysroot", folder


def test_programs_without_build_ids_at_one_path_keep_their_own_names(guest, path, cache, tmp_path, monkeypatch):
    first_file, other_file = (guest.work / f"opt/bin/{name}_unmarked" for name in ("first", "other"))
    assert not build_id(first_file)
    monkeypatch.setattr(guest, "spares_fetching", False)
    guest.run("rm -f /opt/app; cp /opt/bin/first_unmarked /opt/app; sleep 0.1")
    first = guest.start("/opt/app spin 600")
    with guest.recording(path, "--stacks", "--sample", 99) as capture:
        guest.run("rm /opt/app; cp /opt/bin/other_unmarked /opt/app; sleep 0.1")
        other = guest.start("/opt/app spin 600")
        guest.run(f"sleep 0.8; kill -9 {first} {other}; rm /opt/app")
    assert "could not fetch" not in capture.messages()
    names = names_by_pid(path)
    assert (spinning(names[first]), spinning(names[other])) == ({"spin_in_first"}, {"spin_in_other"})
    folded = sonde("report", path, "--folded").stdout
    assert re.search(r";_start;.*;spin_in_first \d", folded)
    piped = subprocess.run([SONDE, "report", "-", "--folded"], input=path.read_bytes(), capture_output=True, check=True)
    assert piped.stdout.decode() == folded

    # Nothing passes for a GNU build ID.
    assert {row["build_id"] for row in document("maps", path) if row["path"] == "/opt/app"} == {None}
    sonde("export", path, "--to", "perf.data", "-o", tmp_path / "perf.data")
    assert b"\0sonde\0\1" not in (tmp_path / "perf.data").read_bytes()

    sonde("pack", path, "-o", tmp_path / "packed")
    shutil.rmtree(cache)
    assert sonde("report", tmp_path / "packed", "--folded").stdout == folded
    names = names_by_pid(path, *sysroot_with(tmp_path / "root", other_file))
    assert (names[first], spinning(names[other])) == ({"build_id_differs"}, {"spin_in_other"})


@pytest.mark.guests("armhf")
def test_a_file_of_the_daemon_verifies_the_unstripped_build_and_knows_what_was_replaced(bare_guest, tmp_path):
    guest, whole = bare_guest, bare_guest.work / "opt/bin/first_unmarked"
    subprocess.run(["arm-linux-gnueabihf-strip", whole, "-o", guest.work / "stripped"], check=True)
    guest.run("rm -f /opt/app; cp /opt/bin/other_unmarked /opt/app; sleep 0.1")
    script = "/opt/app spin 1; cat /w/stripped >/opt/app; sleep 0.1; /opt/app spin 1; :"
    guest.run(f"sonded -o /w/unmarked.sonde --sample 99 -- sh -c '{script}'")
    names = names_by_pid(guest.work / "unmarked.sonde", *sysroot_with(tmp_path / "root", whole))
    (tmp_path / "root/opt").rename(tmp_path / "root/build")
    assert names_by_pid(guest.work / "unmarked.sonde", "--sysroot", tmp_path / "root")[max(names)] == names[max(names)]
    replaced, stripped = (names[pid] for pid in sorted(names))
    assert (replaced, spinning(stripped)) == ({"deleted"}, {"spin_in_first"})
    names = names_by_pid(guest.work / "unmarked.sonde", *sysroot_with(tmp_path / "wrong", guest.work / "opt/bin/chain"))
    assert names[max(names)] == {"build_id_differs"}


@pytest.mark.guests("armhf")
def test_a_snapshot_names_both(bare_guest, path):
    guest = bare_guest
    guest.run("rm -f /opt/app; cp /opt/bin/first_unmarked /opt/app; sleep 0.1")
    program, compiler = guest.start("/opt/app spin 600"), guest.start("jit 600 in_flight")
    flight = "--flight --snapshot-dir /tmp/kept --sample 99 --after 0 --listen 0.0.0.0:7447 --insecure"
    guest.start(f"sonded {flight}", ready="flight recorder is on")
    guest.run("sleep 1")
    sonde("snapshot", guest.target, "--insecure", "-o", path)
    guest.run(f"kill -9 {program} {compiler}; rm -rf /tmp/kept /tmp/perf-*.map")
    names = names_by_pid(path)
    assert (spinning(names[program]), names[compiler]) == ({"spin_in_first"}, {"in_flight"})


@pytest.mark.guests("armhf")
def test_a_jit_map_comes_from_the_process_own_tmp_and_only_if_it_is_its_own(guest, path):
    guest.run("echo '20000100 4 not_its_own' >/tmp/bait")
    traps = {
        "ln -s /tmp/bait $map": "it is a link, or no regular file",
        "mkfifo $map": "it is a link, or no regular file",
        "cp /tmp/bait $map; chown 12345 $map": "neither the process's user nor root is known to own it",
        "cp /tmp/bait $map; touch -d 2001-01-01 $map": "it was not written in the life of that process",
    }

    def stopped(command):
        pid = guest.start(command)
        guest.run(f"kill -STOP {pid}")
        return pid

    trapped = {stopped(f"sh -c 'map=/tmp/perf-$$.map; {trap}; exec jit 600'"): why for trap, why in traps.items()}
    early, asleep = stopped("jit 600 JS:*early"), stopped("jit 600 never_sampled")
    with guest.recording(path, "--sample", 99, "--codec", "light") as capture:
        guest.start("unshare -pfm --mount-proc sh -c 'mount -t tmpfs tmpfs /tmp; exec jit 600 contained'")
        late = guest.start("workload as-nobody /opt/bin/jit 600 'late one'")
        others = f"$(pidof jit | tr ' ' '\\n' | grep -vx {asleep})"
        guest.run(f"pids={others}; kill -CONT $pids; sleep 1.2; kill -9 $pids; rm /tmp/perf-{early}.map; sleep 0.7")
    guest.run(f"kill -9 {asleep}; rm /tmp/perf-*.map /tmp/bait")
    names = names_by_pid(path)
    sonde("pack", path, "-o", path.with_suffix(".packed"))
    assert names_by_pid(path.with_suffix(".packed")) == names
    assert (names.pop(early), names.pop(late)) == ({"JS:*early"}, {"late one"})
    for pid, why in trapped.items():
        assert names.pop(pid) == {"anonymous"}
        assert f"/tmp/perf-{pid}.map names no code of process {pid}: {why}" in capture.messages()
    assert list(names.values()) == [{"contained"}]

    packed = b"".join(
        frame.payload for _, frame in placed_frames(path.read_bytes()) if frame.kind == TEXTS and frame.flags
    )
    texts = subprocess.run(["zstd", "-d"], input=packed, capture_output=True, check=True).stdout
    assert b"contained" in texts and not any(word in texts for word in (b"swordfish", b"never_sampled", b"not_its_own"))
