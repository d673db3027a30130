"""The Yocto recipe and the Buildroot package, as far as they can be tried without Yocto and Buildroot."""

import hashlib
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from runner import PROJECT

VERSION = re.search(r"project\(sonde VERSION (\S+)", (PROJECT / "CMakeLists.txt").read_text())[1]
RECIPE = PROJECT / f"packaging/yocto/recipes-kernel/sonded/sonded_{VERSION}.bb"
BUILDROOT = PROJECT / "packaging/buildroot"
ALWAYS = {"etc/sonde/sonded.conf", "usr/bin/sonded"}
UNITS = {"usr/lib/systemd/system/sonded.service", "usr/lib/systemd/system/sonded.socket"}


def yocto(name):
    value = re.search(rf'^{name} = "(.*)"$', RECIPE.read_text(), re.M)[1]
    return value.replace("${systemd_system_unitdir}", "/usr/lib/systemd/system")


def buildroot(name, *settings):
    command = ["make", "-sf", BUILDROOT / "external.mk", f"BR2_EXTERNAL_SONDE_PATH={BUILDROOT}", *settings]
    return subprocess.check_output([*command, f"--eval=show: ; @echo $({name})", "show"], text=True).strip()


def installed_with(options, folder):
    """Configures with a recipe's options, and installs the native daemon as if that build had made it."""
    build = folder / "build"
    trusted = ["-DCMAKE_C_COMPILER_WORKS=ON", "-DCMAKE_CXX_COMPILER_WORKS=ON"]
    command = ["cmake", "-S", PROJECT, "-B", build, "-DCMAKE_INSTALL_PREFIX=/usr", *trusted, *options.split()]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stderr == ""  # No unknown option.
    sought = set(re.findall(r"^(\w+)_INCLUDE_DIR:", (build / "CMakeCache.txt").read_text(), re.M))
    assert sought == {"asio", "cereal", "xxhash", "zstd", "mbedcrypto", "mbedx509", "mbedtls"}  # As the recipes say.
    (build / "bin").mkdir(exist_ok=True)
    shutil.copy(PROJECT / "build/native/bin/sonded", build / "bin")
    root = folder / "root"
    subprocess.run(["cmake", "--install", build], env=os.environ | {"DESTDIR": str(root)}, check=True)
    files = {str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()}
    # Yocto refuses a file that no package takes. Its classes and the recipe have packages for these.
    return {name for name in files if not re.match("usr/share/(doc|man|bash-completion|zsh)/", name)}


def test_the_yocto_recipe_fits_the_project(tmp_path):
    assert yocto("LIC_FILES_CHKSUM").endswith(hashlib.md5((PROJECT / "LICENSE").read_bytes()).hexdigest())
    assert installed_with(yocto("EXTRA_OECMAKE"), tmp_path) == ALWAYS | UNITS


@pytest.mark.parametrize("init, expected", [("BR2_INIT_SYSTEMD=y", ALWAYS | UNITS), ("BR2_INIT_BUSYBOX=y", ALWAYS)])
def test_the_buildroot_package_fits_the_project(tmp_path, init, expected):
    assert buildroot("SONDED_VERSION") == VERSION
    assert Path(buildroot("SONDED_SITE")).resolve() == PROJECT
    assert installed_with(buildroot("SONDED_CONF_OPTS", init), tmp_path) == expected


def test_buildroot_selects_each_package_that_it_depends_on():
    selected = re.findall(r"select BR2_PACKAGE_(\w+)", (BUILDROOT / "package/sonded/Config.in").read_text())
    assert [name.lower().replace("_", "-") for name in selected] == buildroot("SONDED_DEPENDENCIES").split() != []
