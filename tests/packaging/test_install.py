"""cmake --install of the native build. tests/guest/test_ssh.py has an installed sonde find its daemons."""

import os
import subprocess

import pytest
from runner import PROJECT


def install(root, prefix, *options):
    command = ["cmake", "--install", PROJECT / "build/native", "--prefix", prefix, *options]
    subprocess.run(command, env={**os.environ, "DESTDIR": str(root)}, stdout=subprocess.DEVNULL, check=True)
    return {str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()}


def test_the_daemon_comes_with_its_service_and_no_key(tmp_path):
    assert install(tmp_path, "/usr", "--component", "sonded") == {
        "etc/sonde/sonded.conf",
        "usr/bin/sonded",
        "usr/lib/systemd/system/sonded.service",
        "usr/lib/systemd/system/sonded.socket",
        "usr/lib/sysusers.d/sonded.conf",
        "usr/share/bash-completion/completions/sonded",
        "usr/share/doc/sonded/LICENSE",
        "usr/share/man/man5/sonded.conf.5",
        "usr/share/man/man8/sonded.8",
        "usr/share/zsh/site-functions/_sonded",
    }


def test_the_installed_sonde_runs_and_has_its_manual(tmp_path):
    files = install(tmp_path, "/usr", "--component", "sonde")
    assert "usr/share/doc/sonde/docs/commands.md" in files
    assert {name for name in files if "/docs/" not in name} == {
        "usr/bin/sonde",
        "usr/share/bash-completion/completions/sonde",
        "usr/share/doc/sonde/LICENSE",
        "usr/share/doc/sonde/README.md",
        "usr/share/man/man1/sonde.1",
        "usr/share/zsh/site-functions/_sonde",
    }
    recording = min((PROJECT / "tests/recordings").rglob("*.sonde"))
    subprocess.run([tmp_path / "usr/bin/sonde", "report", recording, "--html", "page.html"], cwd=tmp_path, check=True)
    assert "flamegraph" in (tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "prefix, program, config",
    [
        ("/usr", "/usr/bin/sonded", "/etc/sonde/sonded.conf"),
        ("/usr/local", "/usr/local/bin/sonded", "/usr/local/etc/sonde/sonded.conf"),
        ("/opt/lab", "/opt/lab/bin/sonded", "/etc/opt/lab/sonde/sonded.conf"),
    ],
)
def test_the_unit_names_the_files_where_they_are(tmp_path, prefix, program, config):
    assert {program[1:], config[1:]} <= install(tmp_path, prefix, "--component", "sonded")
    unit = (tmp_path / prefix[1:] / "lib/systemd/system/sonded.service").read_text()
    assert f"\nExecStart={program} --config {config}\n" in unit
    assert f"\nExecStopPost=-{program} --clean-up\n" in unit


def test_a_second_installation_keeps_the_config_file(tmp_path):
    files = install(tmp_path, "/usr")
    assert {"usr/bin/sonde", "usr/bin/sonded"} <= files
    (tmp_path / "etc/sonde/sonded.conf").write_text("memory = 8M\n")
    assert install(tmp_path, "/usr") == files
    assert (tmp_path / "etc/sonde/sonded.conf").read_text() == "memory = 8M\n"
