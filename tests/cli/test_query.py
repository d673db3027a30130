"""sonde query and the SQLite export, against replay, report, made recordings and the real sqlite3."""

import csv
import io
import json
import re
import shutil
import subprocess
from collections import Counter

import pytest
from inputs import KEPT, prepared
from profiles import HOSTILE_COMM, Profile, ProfiledProgram, usual_recording, write_waits
from runner import PROJECT, SONDE, rows, sonde
from trace_dat import TraceDat

ARM = KEPT / "armhf.sonde"
MANUAL = (PROJECT / "docs/query.md").read_text()
HOSTILE = {
    b"</script>": "</script>",
    b"a\"b,'c\\": "a\"b,'c\\",
    b"=1+1": "=1+1",
    b"+1": "+1",
    b"-1": "-1",
    b"@SUM(A1)": "@SUM(A1)",
    b"\x1b[2J\xc2\x9b\r": r"\x1b[2J\xc2\x9b\x0d",
    b"\xff\xc3 \xc3\xa9": r"\xff\xc3 " + "é",
    b"');DROP TABLE x": "');DROP TABLE x",
}


def sqlite3(database, statement):
    text = subprocess.check_output(["sqlite3", "-readonly", "-json", database, statement])
    return [tuple(row.values()) for row in json.loads(text or "[]")]


def export(folder, *arguments):
    sonde("export", *arguments, "--to", "sqlite", "-o", folder / "out.db")
    return folder / "out.db"


def write_trace(path, names, events):
    """Of one big-endian CPU. An event is (time in ns, thread, name, value...)."""
    data = TraceDat(names, order=">", cpus=1)
    for time_ns, *event in events:
        data.event(time_ns, 0, *event)
    return data.write(path)


def refusal(status, *arguments, cwd=None):
    result = sonde("query", *arguments, status=status, cwd=cwd)
    assert result.stdout == ""
    return result.stderr


def output(*arguments):
    return subprocess.check_output([SONDE, "query", *arguments], stderr=subprocess.DEVNULL).decode()


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    folder = tmp_path_factory.mktemp("database")
    return export(folder, ARM, "--sysroot", folder)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return ProfiledProgram(tmp_path_factory.mktemp("root"))


@pytest.mark.parametrize(
    "name",
    ["armhf", "armhf-light-stacks", "ppc32", "s390x", "arm64"]
    + ["fixtures/armhf-all-events.dat.zst", "fixtures/ppc32-all-events.dat.zst", "fixtures/s390x-stacks.perf.data.zst"],
)
def test_sqlite3_finds_what_the_other_commands_print(name, tmp_path):
    arguments = prepared(name, tmp_path)
    database = export(tmp_path, *arguments)
    assert sqlite3(database, "PRAGMA integrity_check") == [("ok",)]
    info = json.loads(sonde("info", arguments[0], "--json").stdout)
    keys = ["arch", "word_size", "byte_order", "events", "samples", "lost", "lost_exact", "complete", "first_time_ns"]
    assert sqlite3(database, f"SELECT {','.join(keys)} FROM device") == [tuple(info[key] for key in keys)]
    assert rows(arguments[0], f"SELECT {','.join(keys)} FROM device") == [tuple(info[key] for key in keys)]
    counts = "SELECT (SELECT count(*) FROM events) e, (SELECT count(*) FROM samples) s, total(count) FROM losses"
    assert sqlite3(database, counts) == rows(arguments[0], counts) == [(info["events"], info["samples"], info["lost"])]

    def plain(value):
        """Numbers in either command's notation. Text that has to be escaped has a test of its own."""
        if isinstance(value, dict):
            return {key: plain(each) for key, each in value.items()}
        if isinstance(value, (list, tuple)):
            return [plain(each) for each in value]
        if isinstance(value, str) and re.fullmatch(r"0x[0-9a-f]+|-?[1-9]\d{15,}", value):
            return int(value, 0)
        return None if isinstance(value, str) and re.search(r"\\x|[^\t\n -~]", value) else value

    lines = [json.loads(line) for line in sonde("replay", *arguments, "--json").stdout.splitlines()]
    for kind, keys in ("event", "system event text fields"), ("sample", "counter period address"):
        keys = ["time_ns", "cpu", "pid", "tid", "comm", *keys.split()]
        ours = sqlite3(database, f"SELECT {','.join(keys)} FROM {kind}s ORDER BY id")
        ours = [(*row[:-1], json.loads(row[-1])) if kind == "event" else row for row in ours]
        assert plain(ours) == plain([[line[key] for key in keys] for line in lines if line["kind"] == kind])

    keys = ["pid", "start", "end", "offset", "path", "inode", "generation", "build_id", "synthesized"]
    maps = json.loads(sonde("maps", arguments[0], "--json").stdout)
    assert plain(sqlite3(database, f"SELECT {','.join(keys)} FROM maps")) == plain([[m[k] for k in keys] for m in maps])
    amount = "iif((SELECT count(DISTINCT period) FROM samples) > 1, sum(period), count(*))"
    folded = f"SELECT comm || ';' || folded || ' ' || {amount} FROM samples JOIN stacks s ON s.id = stack_id"
    folded = sqlite3(database, folded + " GROUP BY comm, folded")
    assert sorted(line for line, in folded) == sorted(sonde("report", *arguments, "--folded").stdout.splitlines())


def test_each_example_answers_alike_from_a_recording_its_export_and_sqlite3(database):
    examples = re.findall(r"```sql\n(.*?)```", MANUAL, re.S) + re.findall(r'sonde query \S+ "(.*?)"', MANUAL)
    assert len(examples) >= 10
    for example in examples:
        ours = rows(ARM, example, "--sysroot", database.parent)
        assert ours and ours == rows(database, example), example
        assert [pytest.approx(row) for row in ours] == sqlite3(database, example), example


def test_the_manual_has_every_table_and_column(database):
    documented = {}
    for section in MANUAL.split("\n## Cost")[0].split("\n### ")[1:]:
        cells = " ".join(re.findall(r"(?m)^\| (`.*?) \|", section))
        documented[section.split()[0]] = sorted(re.findall(r"`(\w+)`", cells))
    tables = sqlite3(database, "SELECT name FROM sqlite_master WHERE type != 'index'")
    assert documented == {t: sorted(row[1] for row in sqlite3(database, f"PRAGMA table_info({t})")) for t, in tables}
    assert sqlite3(database, "PRAGMA user_version") == rows(ARM, "SELECT schema_version FROM device") == [(1,)]


def test_filling_only_what_is_read_changes_no_answer(database):
    tables = [name for name, in sqlite3(database, "SELECT name FROM sqlite_master WHERE type != 'index'")]
    assert "events" in tables
    statements = [f"SELECT * FROM {table}" for table in tables] + [
        "SELECT count(*) FROM EVENTS",
        "SELECT count(*) FROM fields",
        "SELECT count(*) FROM main.Samples",
        "SELECT count(*) FROM events JOIN threads USING (tid)",
        "SELECT count(*) FROM samples NATURAL JOIN frames",
        "SELECT count(*) FROM samples WHERE EXISTS (SELECT 1 FROM losses)",
        "SELECT count(*) FROM samples, stacks WHERE stack_id = stacks.rowid",
        "SELECT count(*) WHERE ('sched', 'sched_switch', 'prev_pid', 'pid_t') IN formats",
        "SELECT count(*) FROM events WHERE thread_id IN (SELECT id FROM threads WHERE tid > 1)",
        "SELECT count(*) FROM slices JOIN events ON time_ns BETWEEN from_ns AND to_ns",
        "SELECT count(*) FROM pragma_table_info('events'); -- A comment",
    ]
    for statement in statements:
        ours = rows(ARM, statement, "--sysroot", database.parent)
        assert ours == rows(database, statement) != [(0,)], statement


def test_the_scheduler_s_tables(tmp_path):
    def switch(time_ns, previous, state, following):
        return time_ns, previous[1], "sched:sched_switch", *previous, state, *following

    idle, hog, urgent = (b"swapper/0", 0, 120), (b"hog", 10, 120), (b"urgent", 20, 9)
    events = [
        switch(1000, idle, 0, hog),
        (1100, 10, "ftrace:print", 0, b"B|10|work\n"),
        (1200, 10, "irq:softirq_entry", 1),
        (1250, 10, "sched:sched_wakeup", *urgent, 0),
        (1300, 10, "irq:softirq_exit", 1),
        switch(1400, hog, 0, urgent),
        (1500, 20, "power:cpu_frequency", 600000, 0),
        switch(2000, urgent, 1, hog),
        (2100, 10, "ftrace:print", 0, b"E|10\n"),
        switch(2500, hog, 1, idle),
    ]
    file = write_trace(tmp_path / "trace.dat", {10: b"hog", 20: b"urgent"}, events)
    slices = rows(file, "SELECT comm, from_ns, to_ns, duration_ns, priority FROM slices WHERE NOT is_open")
    assert slices == [("hog", 1000, 1400, 400, 120), ("urgent", 1400, 2000, 600, 9), ("hog", 2000, 2500, 500, 120)]
    delays = """SELECT d.tid, d.duration_ns, d.priority, cause, waker.comm, by_interrupt, kind, number, i.duration_ns
        FROM delays d LEFT JOIN threads waker ON waker.id = waker_id LEFT JOIN interrupts i ON i.id = interrupt_id"""
    assert rows(file, delays) == [
        (20, 150, 9, "wake_up", "hog", 1, "softirq", 1, 100),
        (10, 600, 120, "preempted", None, 0, None, None, None),
    ]
    assert rows(file, "SELECT tid, name, duration_ns, depth, is_instant FROM markers") == [(10, "work", 1000, 0, 0)]
    assert rows(file, "SELECT * FROM levels") == [(1500, "frequency_khz", 0, None, None, 600000)]


def test_waits(tmp_path):
    waits = "SELECT tid, off_cpu, duration_ns, ended_by FROM waits JOIN samples ON id = sample_id"
    expected = [(7, 1, 300, "resumed"), (7, 1, 500, "resumed"), (7, 1, 0, "recording")]
    assert rows(write_waits(tmp_path / "perf.data"), waits) == expected


def test_frames_have_inlined_functions_and_lines(program, tmp_path):
    file = usual_recording(program).write(tmp_path / "perf.data")
    frames = """SELECT function, inlined, line, position FROM frames
        WHERE stack_id = (SELECT stack_id FROM frames WHERE function = 'tucked') ORDER BY depth"""
    here, call = (f"{program.offsets[name] + step:#018x}" for name, step in [("tucked_here", 4), ("main", 2)])
    expected = [("tucked", 1, 3, here), ("host", 0, 6, here), ("main", 0, 12, call)]
    assert rows(file, frames, "--sysroot", program.root) == expected


def test_wide_numbers_and_addresses_stay_exact(tmp_path):
    wide = [5, 2**53, 2**53 + 1, 2**63 - 1, 2**63, 2**64 - 1]
    events = [(2**63 - 3 + i, 1, "made:numbers", n, -(2**63), n, 7, 2**32 - 1) for i, n in enumerate(wide)]
    file = write_trace(tmp_path / "trace.dat", {}, events)
    expected = [5, 2**53, "9007199254740993", "9223372036854775807", "0x8000000000000000", "0xffffffffffffffff"]
    for source in file, export(tmp_path, file):
        for order in "fields ->> 'wide'", "fields ->> 'pointer'", "time_ns":
            assert rows(source, f"SELECT fields ->> 'wide' FROM events ORDER BY {order}") == [(n,) for n in expected]
        last = "SELECT max(time_ns), fields ->> 'low', fields ->> '$.pair[1]' FROM events"
        assert rows(source, last) == [("0x8000000000000002", str(-(2**63)), 2**32 - 1)]
        assert rows(source, "SELECT id FROM events WHERE fields ->> 'pointer' = printf('0x%016x', -1)") == [(5,)]
        assert "2^63 or more" in sonde("query", source, "SELECT total(fields ->> 'wide') FROM events").stderr


def test_names_and_markers_stay_text(tmp_path):
    names = dict(enumerate(HOSTILE, 1))
    file = write_trace(tmp_path / "trace.dat", names, [(tid, tid, "ftrace:print", 0, names[tid]) for tid in names])
    database = export(tmp_path, file)
    statement = "SELECT e.comm, fields ->> 'buf' AS buf, m.name FROM events e JOIN markers m ON from_ns = time_ns"
    expected = [(text,) * 3 for text in HOSTILE.values()]
    assert rows(file, statement) == rows(database, statement) == sqlite3(database, statement) == expected
    assert output(file, statement, "--json").isascii()
    cells = list(csv.reader(io.StringIO(output(file, statement, "--csv"), newline=""), strict=True))
    assert cells[1:] == [["'" + text if text[0] in "=+-@" else text] * 3 for text in HOSTILE.values()]
    table = output(file, statement).split("\n")[1:-1]
    assert [re.split(r"  +", line) for line in table] == [list(row) for row in expected]
    assert subprocess.check_output(["sqlite3", database, ".dump"]).decode().replace("\n", "").isprintable()


def test_symbols_stay_text(program, tmp_path):
    file = Profile(program).process(1, HOSTILE_COMM).add(1, ["hostile"]).write(tmp_path / "perf.data")
    text = output(file, "SELECT * FROM samples, stacks, frames", "--sysroot", program.root)
    assert text.count("\n") == 2 and text.replace("\n", "").isprintable() and r"\x1b[2J\xff\x0a(a+[b" in text


def test_the_forms_of_computed_values(database):
    statement = """SELECT -5 AS "=a", -1.5 AS b, '-5' AS b, NULL AS d, '' AS e, ' =1' AS f, x'00ff' AS g, -1e999 AS h,
        char(27, 10, 34) || CAST(x'ff' AS TEXT) AS i"""
    assert output(database, statement, "--csv") == (
        "'=a,b,b,d,e,f,g,h,i\r\n" + '-5,-1.5,\'-5,,"",\' =1,x\'00ff\',\'-inf,"\\x1b\n""\\xff"\r\n'
    )
    values = [-5, -1.5, "-5", None, "", " =1", "x'00ff'", "-inf", '\x1b\n"\ufffd']
    assert json.loads(output(database, statement, "--json")) == [dict(zip("=a b b:2 d e f g h i".split(), values))]
    assert output(database, statement).endswith('-inf  \\x1b\\x0a"\\xff\n')
    assert output(database, "SELECT NULL AS a", "--csv") == 'a\r\n""\r\n'
    assert [output(database, "SELECT 1 AS a WHERE 0", *form) for form in ([], ["--csv"], ["--json"])] == [
        "a\n",
        "a\r\n",
        "[\n]\n",
    ]


def test_a_long_result_streams(database):
    numbers = "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers) SELECT n FROM numbers"
    assert Counter(output(database, numbers + " LIMIT 20001").split()) == Counter([*map(str, range(1, 20002)), *"nnn"])
    with subprocess.Popen([SONDE, "query", database, numbers], stdout=subprocess.PIPE) as endless:
        assert endless.stdout.readline() == b"n\n"
        endless.stdout.close()
        assert endless.wait(60) == 0


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM events",
        "WITH a AS (SELECT 1) UPDATE events SET cpu = 9",
        "CREATE TEMP TABLE a (b)",
        "ATTACH 'new.db' AS new",
        "VACUUM INTO 'new.db'",
        "VACUUM",
        "PRAGMA journal_mode = WAL",
        "PRAGMA user_version = 2",
        "BEGIN",
        "SELECT load_extension('./absent')",
    ],
)
def test_a_query_only_reads(statement, database, tmp_path):
    shutil.copy(database, tmp_path / "copy.db")
    for file in ARM, "copy.db":
        assert "a query can only read" in refusal(2, file, statement, cwd=tmp_path)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [database.read_bytes()]


@pytest.mark.parametrize(
    "arguments, expected",
    [
        (["SELECT * FROM event"], "no such table: event; did you mean events"),
        (["SELECT * FROM sched_switch"], "FROM events WHERE event = 'sched_switch'"),
        (["SELECT e.time_n FROM events e"], "did you mean time_ns? events has id, time_ns, cpu"),
        (["SELECT next_pid FROM events"], "fields ->> 'next_pid'"),
        (['SELECT id FROM events WHERE comm = "sh"'], "single quotes: 'sh'"),
        (["SELECT cpu FROM events, samples"], "TABLE.cpu"),
        (["SELEC 1"], "syntax error"),
        (["SELECT 1; SELECT 2"], "more than one statement"),
        (["SELECT $pid"], "has a parameter"),
        ([" "], "is empty"),
        (["SELECT 1", "--csv", "--json"], "exclude each other"),
    ],
)
def test_a_wrong_statement_gets_its_remedy(arguments, expected):
    assert expected in refusal(2, ARM, *arguments)


@pytest.mark.parametrize(
    "statement, expected",
    [
        ("SELECT 1", "lost 290 events in 1 gap"),
        ("SELECT * FROM interrupts", "the table interrupts is empty; 'sonde record -e irq'"),
        ("SELECT fields ->> 'next_pdi' FROM events", "no event here has a field 'next_pdi'; did you mean next_pid"),
        ("SELECT 1 FROM events WHERE event='sched:sched_switch'", "'sched:sched_switch'; did you mean sched_switch?"),
        ("SELECT 1 FROM fields WHERE EVENT IN ('print', 'sched_swich')", "'sched_swich'; did you mean sched_switch"),
        ("SELECT 1 FROM formats f WHERE f.event != 'nothing'", "no event here is named 'nothing'"),
        ("SELECT id FROM samples WHERE address > 0x8000", "printf('0x%016x'"),
        ("SELECT id FROM samples WHERE address = '0x8000'", "printf('0x%016x'"),
    ],
)
def test_warnings(statement, expected, database):
    assert expected in sonde("query", ARM, statement).stderr and expected in sonde("query", database, statement).stderr


def test_a_sound_query_adds_no_warnings():
    statement = "SELECT fields ->> 'next_pid', fields ->> '$.prev_state' & 0x1 FROM events"
    file = KEPT / "armhf-light-stacks.sonde"
    assert sonde("query", file, statement).stderr == sonde("info", file).stderr


def test_an_event_that_occurs_adds_no_warning():
    statement = "SELECT count(*) FROM events WHERE event = 'sched_switch' OR event = 'sched_' || 'x' OR comm = 'x'"
    assert "no event here" not in sonde("query", ARM, statement).stderr


@pytest.mark.parametrize("front", ["/* x */ ; ", "-- x\n;\f;/**/"])
def test_comments_and_empty_statements_may_come_first(front):
    assert output(ARM, "--csv", "--", front + "select 1") == "1\r\n1\r\n"


def test_text_cannot_turn_a_line_round():
    shown = output(ARM, "SELECT char(0x202e, 0x2066, 0x202f, 0x5d0) AS text")
    assert shown == "text\n" + r"\xe2\x80\xae\xe2\x81\xa6" + "\u202f\u05d0\n"


def test_a_cut_recording_from_a_pipe():
    command = [SONDE, "query", "-", "SELECT complete FROM device", "--csv"]
    result = subprocess.run(command, input=ARM.read_bytes()[:-50], capture_output=True, check=True)
    assert result.stdout == b"complete\r\n0\r\n" and b"the recording is cut" in result.stderr


@pytest.mark.parametrize("name", [":memory:", "file:a?mode=memory#%41"])
def test_a_database_may_have_any_name(name, tmp_path):
    subprocess.run([SONDE, "export", ARM, "--to", "sqlite", "-o", name], cwd=tmp_path, check=True)
    counted = subprocess.check_output([SONDE, "query", name, "SELECT count(*) n FROM events"], cwd=tmp_path)
    assert counted == b"n\n2675\n" and [path.name for path in tmp_path.iterdir()] == [name]


def test_other_databases_are_refused(database, tmp_path):
    file = tmp_path / "other.db"
    for change, expected in ("user_version = 99", "has version 99"), ("application_id = 0", "sonde did not make"):
        shutil.copy(database, file)
        subprocess.run(["sqlite3", file, "PRAGMA " + change], check=True)
        assert expected in refusal(1, file, "SELECT 1")
    file.write_bytes(database.read_bytes()[:50000])
    assert "export the recording again" in refusal(1, file, "SELECT count(text) FROM events")
