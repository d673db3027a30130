"""A query of a recording leaves out rows and fields, and may do without a real table. No answer may show it."""

import json
import random
import subprocess

import pytest
from inputs import KEPT
from runner import PATIENCE_S, SONDE, sonde
from trace_dat import TraceDat

CONDITIONS = """
event = 'sched_switch'; event != 'sched_switch'; 'sched_switch' < event; event = 'SCHED_SWITCH' COLLATE NOCASE
event COLLATE NOCASE != 'SCHED_SWITCH'; comm COLLATE RTRIM = 'hog '; event LIKE 'SCHED%'; event GLOB 'sched_w*'
event IN ('print', 'sched_wakeup'); event IS NULL; event = 'absent'; system >= 'made'; comm = 5; comm = CAST(5 AS INT)
comm IS NOT 'hog'; comm < 'hog'; comm = '\\xff'; cpu = 1; cpu = '1'; cpu < 0.5; cpu = NULL; tid BETWEEN 7 AND 90
tid NOT BETWEEN 7 AND 90; pid != 0; (cpu, tid) > (0, 7); (cpu, tid) = (1, 7); id < 40; id = 17
id > '30'; thread_id = 2; fields ->> 'next' || '_pid' = 0; fields ->> 'prev_pid' = tid
time_ns > 100000050000; time_ns < '0x8'; text LIKE '%=S%'; fields = '{"n":1}'; length(fields) > 60
fields ->> 'next_pid' = 0; fields ->> 'next_pid' != 0; fields ->> '$.prev_pid' >= 7; fields ->> 'next_pid' = '0'
fields ->> 'next_pid' = CAST(0 AS TEXT); fields -> 'next_pid' = '0'; fields -> 'next_comm' = '"hog"'
fields ->> 'next_pid' IS NULL; fields ->> 'NEXT_PID' = 0; fields ->> 'next_pid' < 'a'; fields ->> 'next_comm' > 5
fields ->> 'next_comm' = 'hog'; fields ->> 'next_comm' = 'HOG' COLLATE NOCASE; fields ->> 'next_comm' = '\\xff'
fields ->> 'next_comm' COLLATE NOCASE = 'HOG'; fields ->> 'next_comm' = CAST(5 AS INT); fields ->> 'buf' = 'a"b\\'
fields ->> 'wide' > 5; fields ->> 'wide' = '0x8000000000000000'; fields ->> 'pointer' < '0x0000000000000006'
fields ->> 'low' = -9223372036854775808; fields ->> 'pair' = '[7,8]'; fields ->> '$.pair[1]' = 8
fields ->> 'pair' ->> 0 = 7; fields ->> '$.pair[#-1]' = 8; fields ->> '$."next_pid"' = 0
fields ->> ('next' || '_pid') = 0; '' || fields ->> 'next_pid' = 0; +fields ->> 'next_pid' = 0; -fields ->> 'n' IS NULL
fields -> '$' ->> 'next_pid' = 0; "fields"/* ' */->>'next_pid' = 0; json_extract(fields, '$.next_pid') = 0
json_extract(fields, '$.next_pid', '$.n') = '[0,null]'; json_type(fields, '$.n') = 'integer'
fields ->> 'prev_state' & 255 = 0; fields ->> 'next_pid' IN (0, 7); fields ->> 'common_pid' > 0
""".strip().replace("\n", "; ").split("; ")  # fmt: skip

# Each ? becomes a condition.
SHAPES = """
SELECT * FROM events WHERE ?
SELECT id, fields ->> 'next_comm', fields -> 'pair', fields ->> 'caller' FROM events WHERE ? AND ?
SELECT id FROM events WHERE ? OR ?
SELECT id, text FROM main.events WHERE (? OR ?) AND NOT (?) LIMIT 30 OFFSET 3
SELECT count(*) FROM events e WHERE ?
SELECT rowid, oid, * FROM events WHERE ? ORDER BY rowid DESC LIMIT 3
SELECT id FROM events WHERE ? ORDER BY id DESC LIMIT 5
SELECT id, comm FROM events WHERE ? ORDER BY id
SELECT id FROM events WHERE ? ORDER BY event DESC, cpu
SELECT min(id), max(time_ns), min(comm), max(fields ->> 'next_comm') FROM events WHERE ?
SELECT event, count(*), group_concat(id), tid FROM events WHERE ? GROUP BY event
SELECT comm, count(*) FROM events WHERE ? GROUP BY comm ORDER BY 2 DESC
SELECT comm, cpu, group_concat(id) FROM events WHERE ? GROUP BY comm, cpu ORDER BY comm DESC, cpu
SELECT pid, max(tid), id FROM events WHERE ? GROUP BY pid ORDER BY pid NULLS LAST
SELECT comm, count(*) FROM events WHERE ? GROUP BY comm COLLATE NOCASE
SELECT system, count(DISTINCT tid), count(*) FILTER (WHERE ?) FROM events GROUP BY system HAVING system != 'irq'
SELECT event, count(DISTINCT comm) FROM events WHERE ? GROUP BY event
SELECT fields ->> 'next_pid' AS p, count(*), fields ->> 'prev_pid' FROM events WHERE ? GROUP BY p
SELECT DISTINCT comm, cpu FROM events WHERE ?
SELECT DISTINCT event FROM events WHERE ? ORDER BY event
SELECT DISTINCT count(*) FROM events WHERE ? GROUP BY tid
SELECT id, lag(fields ->> 'next_pid') OVER (PARTITION BY cpu ORDER BY id) FROM events WHERE ?
SELECT id FROM (SELECT *, row_number() OVER (ORDER BY id) AS nth FROM events) WHERE ? AND nth % 3 = 0
SELECT id FROM (SELECT * FROM events LIMIT 50) WHERE ?
SELECT * FROM (SELECT cpu, event, count(*) FROM events WHERE ? GROUP BY cpu, event) WHERE cpu = 0
SELECT id FROM events WHERE ? UNION ALL SELECT tid FROM events WHERE ?
SELECT tid FROM events WHERE ? EXCEPT SELECT tid FROM events WHERE ?
SELECT event, count(*) * 1.0 / (SELECT count(*) FROM events) FROM events WHERE ? GROUP BY event
SELECT id FROM events WHERE ? AND tid IN (SELECT tid FROM events WHERE ?)
SELECT id FROM threads t WHERE EXISTS (SELECT 1 FROM events WHERE ? AND tid = t.tid)
SELECT id, (SELECT max(id) FROM events WHERE id < a.id AND ?) FROM events a WHERE ? LIMIT 40
SELECT id FROM events WHERE ? AND EXISTS (SELECT 1 FROM (SELECT '{"k":1}' AS fields) WHERE fields ->> 'k' = 1)
SELECT a.id, b.id FROM (SELECT * FROM events WHERE ?) a JOIN events b ON b.id = a.id + 1
SELECT count(*), sum(b.id) FROM (SELECT * FROM events WHERE ?) a JOIN (SELECT * FROM events WHERE ?) b USING (tid)
SELECT count(*) FROM (SELECT fields FROM events WHERE ? LIMIT 60) NATURAL JOIN events
SELECT count(*), count(name), sum(id) FROM events LEFT JOIN (SELECT 0 AS name) ON ?
SELECT count(*), count(name) FROM events LEFT JOIN (SELECT 0 AS name) ON cpu != 0 AND ?
SELECT n, id FROM (SELECT 0 AS n UNION SELECT 9) RIGHT JOIN events ON cpu = n AND ? WHERE ?
SELECT event, count(n), max(id) FROM events RIGHT JOIN (SELECT 0 AS n UNION SELECT 9) ON cpu = n AND ? GROUP BY event
SELECT event, count(n) FROM events FULL JOIN (SELECT 0 AS n UNION SELECT 9) ON cpu = n AND ? GROUP BY event
SELECT event, count(n) FROM (SELECT 9 AS n) LEFT JOIN events ON cpu = n AND ? GROUP BY event
SELECT n, id FROM (SELECT 0 AS n UNION SELECT 9) LEFT JOIN events ON cpu = n AND ?
SELECT n, id FROM (SELECT 0 AS n UNION SELECT 9) LEFT JOIN events ON cpu = n WHERE ?
SELECT count(*), count(n), count(id) FROM (SELECT 0 AS n UNION SELECT 9) FULL JOIN events ON cpu = n AND ?
SELECT event, group_concat(n || id) FROM (SELECT 0 AS n UNION SELECT 9) CROSS JOIN events WHERE ? GROUP BY event
SELECT e.event, group_concat(t.comm) FROM (SELECT * FROM events WHERE ?) e JOIN threads t ON t.id = thread_id GROUP BY 1
SELECT count(*) FROM slices JOIN (SELECT time_ns FROM events WHERE ?) ON time_ns BETWEEN from_ns AND to_ns
WITH a AS (SELECT * FROM events WHERE ?) SELECT (SELECT count(*) FROM a WHERE ?), count(*) FROM a
WITH events AS (SELECT * FROM main.events WHERE ?) SELECT id FROM events WHERE ?
WITH RECURSIVE r(n) AS (SELECT 0 UNION SELECT id FROM r, events WHERE id BETWEEN n AND n + 9 AND ?) SELECT n FROM r
SELECT * FROM fields WHERE event_id IN (SELECT id FROM events WHERE ?)
SELECT name, count(*), (SELECT count(*) FROM events WHERE ?) FROM fields WHERE event = 'sched_switch' GROUP BY name
SELECT key, count(*) FROM (SELECT fields AS f FROM events WHERE ?), json_each(f) GROUP BY key
SELECT id FROM events, (SELECT 'HOG' COLLATE NOCASE AS k FROM device) WHERE fields ->> 'next_comm' = k OR ?
SELECT id FROM events, (SELECT 'HOG' COLLATE NOCASE AS k FROM device) WHERE fields ->> 'next_comm' = k
SELECT id FROM (SELECT id, comm COLLATE NOCASE AS name FROM events WHERE ?) WHERE name = 'HOG'
SELECT id FROM (SELECT id, tid AS v FROM events WHERE ? UNION ALL SELECT id, comm FROM events) WHERE v = 5 OR v = '7'
SELECT fields ->> 'next_pid' AS p, count(*) FROM events WHERE ? GROUP BY p HAVING p != 7
SELECT (SELECT fields ->> 'n'), (SELECT count(*) FROM json_each(fields)) FROM events WHERE ?
SELECT field, (SELECT count(*) FROM events WHERE ?) FROM formats
SELECT name, type, sql, (SELECT count(*) FROM events WHERE ?) FROM sqlite_schema
SELECT *, (SELECT count(*) FROM events WHERE ?) FROM pragma_table_xinfo('events')
""".strip().split(
    "\n"
)


def statements(seed, rounds):
    """Each condition alone, and each shape `rounds` times."""
    pick = random.Random(seed).choice
    yield from (f"SELECT id FROM events WHERE {condition}" for condition in CONDITIONS)
    for shape in SHAPES * rounds:
        first, *rest = shape.split("?")
        yield first + "".join(pick(CONDITIONS) + part for part in rest)


def write_odd_trace(path):
    """Names that tie or need escaping, a thread without one, wide numbers and arrays."""
    names = {7: b"hog", 8: b"HOG", 9: b"5", 10: b"\xff", 11: b""}
    data, pick = TraceDat(names, order=">"), random.Random(1).choice
    for step in range(60):
        ms, cpu, wide = step / 100, step % 2, pick([5, 6, 2**63, 2**64 - 1])
        data.switch(ms, cpu, pick([0, *names]), sleeps=pick([False, True])).wake(ms + 0.001, cpu, pick([7, 8]))
        data.add(ms + 0.002, cpu, "made:numbers", wide, pick([-(2**63), 1]), wide, 7, pick([8, 9]))
        data.mark(ms + 0.003, cpu, pick([b'a"b\\', b"", b"\t\n"]))
        data.event(data.last_ns[cpu], cpu, pick([7, 99]), "block:block_plug", pick([1, 2]))
    return data.write(path)


def answer(file, statement):
    result = sonde("query", file, "--json", statement)
    return [list(row.values()) for row in json.loads(result.stdout)], result.stderr


def sqlite3_answer(database, statement):
    """As sonde's JSON has it, where repeated names stay apart and a wide integer is text."""
    text = subprocess.check_output(["sqlite3", "-readonly", "-json", database, statement], timeout=PATIENCE_S)
    return json.loads(
        text or "[]",
        object_pairs_hook=lambda pairs: [value for _, value in pairs],
        parse_int=lambda digits: int(digits) if abs(int(digits)) <= 2**53 else digits,
    )


def exported(file, folder):
    sonde("export", file, "--to", "sqlite", "-o", folder / "out.db", "--sysroot", folder)
    return folder / "out.db"


def test_any_statement_answers_as_sqlite3_does_of_the_export(tmp_path):
    file = write_odd_trace(tmp_path / "trace.dat")
    database = exported(file, tmp_path)
    with_rows = 0
    for statement in statements(seed=1, rounds=3):
        ours, _ = answer(file, statement)
        assert ours == sqlite3_answer(database, statement), statement
        with_rows += bool(ours)
    assert with_rows > 150


@pytest.mark.parametrize("threads", [1500, 2500])
def test_more_rows_than_memory_holds_and_more_groups_than_a_store_makes(threads, tmp_path):
    data = TraceDat({}, cpus=1)
    for step in range(5000):
        data.event(1000 + step, 0, 1 + step * 7 % threads, "ftrace:print", 0, b"%d " % step * 500)
    file = data.write(tmp_path / "trace.dat")
    database = exported(file, tmp_path)
    for statement in [
        "SELECT tid, group_concat(id), substr(min(text), -9), sum(length(text)) FROM events GROUP BY tid",
        "SELECT (SELECT sum(length(text)) FROM events WHERE id % 2 = a.id), substr(text, 9, 9) FROM events a LIMIT 2",
    ]:
        assert answer(file, statement)[0] == sqlite3_answer(database, statement)


@pytest.mark.parametrize("columns", ["fields ->> 'n'", "fields ->> 'wide'", "fields", "text"])
def test_events_that_are_left_out_still_count_in_the_warnings(columns, tmp_path):
    file = write_odd_trace(tmp_path / "trace.dat")
    # Now fields of three kinds lie outside their events.
    file.write_bytes(file.read_bytes().replace(b"offset:32;", b"offset:92;").replace(b"offset:60;", b"offset:90;"))
    whole = answer(file, f"SELECT {columns} FROM events WHERE rowid >= 0")[1]
    assert columns == "text" or ("damaged payload: 180" in whole and "2^63" in whole)
    for condition in "1", "event = 'block_plug'", "cpu = 9":
        assert answer(file, f"SELECT {columns} FROM events WHERE {condition}")[1] == whole


def test_a_count_by_event_from_a_pipe(tmp_path):
    file, statement = KEPT / "armhf.sonde", "SELECT event, count(*) FROM events WHERE tid > 0 GROUP BY event"
    piped = subprocess.run([SONDE, "query", "-", statement, "--json"], input=file.read_bytes(), capture_output=True)
    ours = [list(row.values()) for row in json.loads(piped.stdout)]
    assert ours == sqlite3_answer(exported(file, tmp_path), statement) != []
