"""sonded's config file. Every run has --print-config, so nothing here traces or listens."""

import re
import subprocess

import pytest
from runner import PATIENCE_S, PROJECT, SONDED

SAMPLE = PROJECT / "systemd/sonded.conf"
SERVING = "listen = :1\ninsecure = true\n"


def sonded(path, *arguments):
    command = [SONDED, "--print-config", "--config", path, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S)


@pytest.fixture
def run(tmp_path):
    def with_config(content, *arguments, status=0):
        (tmp_path / "a.conf").write_bytes(content if isinstance(content, bytes) else content.encode())
        result = sonded(tmp_path / "a.conf", *arguments)
        assert result.returncode == status, result.stderr
        return result.stderr.replace(f"{tmp_path}/", "") if status else result.stdout

    return with_config


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", " \t\n\n  ").rstrip(),
        lambda text: text.replace(" = ", "="),
        lambda text: re.sub(r"(?m)^[a-z-]+ =", lambda key: key[0].upper(), text).replace("true", "Yes"),
        lambda text: re.sub(r" = (.*)", r' = "\1"', text),
    ],
)
def test_the_sample_reads_the_same_however_it_is_saved(run, change):
    expected = "listen = 0.0.0.0:7447\nkey = /var/lib/sonde/sonded.key\nmake-key = true\n"
    assert run(change(SAMPLE.read_text())) == expected


def test_the_samples_commented_lines_are_valid(run):
    text = re.sub(r"(?m)^#(?=[a-z])", "", SAMPLE.read_text())
    assert "connect = collector.example.com:7447\n" in run(re.sub(r"(?m)^listen.*", "", text))


@pytest.mark.parametrize(
    "text",
    [
        "listen = [::]:7447\nkey = /keys/my board, no#2.key\n",
        "connect = [fe80::1]\nkey = '/keys/no #2'\n",
        "listen = :1\nkey = '/keys/a ;b'\n",
        "output = a=b\nevent = sched:sched_switch, irq\n"
        'filter = prev_comm == "a b" && x != 1\n'
        "event = [st]*\nfilter = 'comm == \"a #b\"'\nkprobe = r:done vfs_read $retval\nevent = signal\n",
    ],
)
def test_values_and_their_order_arrive_as_typed(run, text):
    assert run(text) == text


@pytest.mark.parametrize(
    "text, arguments, expected",
    [
        (SERVING + "memory = 2M", "--memory 8M", SERVING + "memory = 8M\n"),
        ("listen = :1\nkey = k\nmake-key = on", "--insecure", SERVING),
        (SERVING, "--key k", "listen = :1\nkey = k\n"),
        ("listen = :1\nkey = k\nmake-key = on", "--key other", "listen = :1\nkey = other\n"),
        (SERVING, "--connect h:2", "insecure = true\nconnect = h:2\n"),
        (SERVING + "memory = 2M", "-o f", "memory = 2M\noutput = f\n"),
        ("output = f\nevent = a\nfilter = x\nstacks = false", "-e b", "output = f\nevent = b\n"),
    ],
)
def test_the_command_line_wins(run, text, arguments, expected):
    assert run(text, *arguments.split()) == expected


@pytest.mark.parametrize(
    "line, expected",
    [
        ("memroy = 8M", "there is no key 'memroy'; did you mean memory?"),
        ("link_timeout = 8", "there is no key 'link_timeout'; did you mean link-timeout?"),
        ("command = reboot", "there is no key 'command'"),
        ("config = b.conf", "'config' cannot be set in a file"),
        ("clean-up = true", "'clean-up' cannot be set in a file"),
        ("memory = lots", "memory: --memory cannot be 'lots'; give a size"),
        ("stacks = maybe", "stacks cannot be 'maybe'; give true or false"),
        ("memory =", "memory has no value"),
        ("listen = :2", "listen is set already, at a.conf:1"),
        ("key = /k # mine", "it is unclear where the value of key ends"),
        ("key = /k ; mine", "it is unclear where the value of key ends"),
        ("snapshot-dir = ;/data", "it is unclear where the value of snapshot-dir ends"),
        ('key = "/k', "it is unclear where the value of key ends"),
        ("memory 8M", "'memory 8M' is not a setting; write KEY = VALUE"),
        ("[sonded]", "'[sonded]' is not a setting"),
        ("[a=b]", "'[a=b]' is not a setting"),
        ("x", "'x' is not a setting"),
        ("key = \xa0/k", "this line has a no-break space"),
        ("# old Mac\rmemory = 8M", "this is not plain text"),
    ],
)
def test_a_mistake_is_named_with_its_line(run, line, expected):
    assert run(SERVING + line, status=2).startswith(f"sonded: a.conf:3: {expected}")


def test_settings_that_do_not_fit_together_are_refused(run):
    assert "give one of --listen" in run(SERVING + "connect = h:1", status=2)
    assert "--key and --insecure" in run(SERVING + "key = k", status=2)
    assert "--make-key" in run(SERVING + "make-key = true", status=2)
    assert "--key FILE" in run("listen = :1", status=2)
    assert "add --tracer" in run("output = f\nfunction = vfs_*", status=2)


def test_a_wrong_file_is_refused(run, tmp_path):
    assert "save the file as UTF-8" in run(SERVING.encode("utf-16"), status=2)
    assert run("#" * (256 * 1024 - len(SERVING) - 1) + "\n" + SERVING) == SERVING
    for path, expected in ("/dev/zero", "over 256 KiB"), (tmp_path, "directory"), (tmp_path / "no", "No such file"):
        result = sonded(path)
        assert result.returncode == 2 and str(path) in result.stderr and expected in result.stderr
