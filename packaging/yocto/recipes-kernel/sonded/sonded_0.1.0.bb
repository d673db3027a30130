SUMMARY = "Sonde's recorder of kernel events and stack samples"
DESCRIPTION = "sonded records ftrace events, perf samples and memory maps on a device, and streams them to sonde on a \
workstation. The kernel needs CONFIG_PERF_EVENTS and a tracer, such as CONFIG_ENABLE_DEFAULT_TRACERS."
SECTION = "devel"
LICENSE = "MIT"
LIC_FILES_CHKSUM = "file://LICENSE;md5=00093f3a9c652d807628a6dbb01f6783"

DEPENDS = "asio libcereal mbedtls xxhash zstd"

inherit cmake externalsrc systemd update-rc.d useradd bash-completion

EXTERNALSRC = "${@os.path.realpath(d.getVar('SONDE_CHECKOUT'))}"
EXTERNALSRC_SYMLINKS = ""

# The classes remove the units or the init script, whichever the distribution has no use for.
EXTRA_OECMAKE = "-DSONDE_HOST=OFF -DSONDE_SYSTEMD_UNIT_DIR=${systemd_system_unitdir} -DSONDE_SYSUSERS_DIR="

do_install:append() {
    install -D -m 0755 ${S}/packaging/sysvinit/sonded ${D}${sysconfdir}/init.d/sonded
}

SYSTEMD_SERVICE:${PN} = "sonded.service"
INITSCRIPT_NAME = "sonded"
INITSCRIPT_PARAMS = "defaults 90"

USERADD_PACKAGES = "${PN}"
USERADD_PARAM:${PN} = "--system --user-group --no-create-home --home-dir ${localstatedir}/lib/sonde --shell /bin/false sonde"

PACKAGES += "${PN}-zsh-completion"
FILES:${PN}-zsh-completion = "${datadir}/zsh"
FILES:${PN} += "${systemd_system_unitdir}/sonded.socket"
CONFFILES:${PN} = "${sysconfdir}/sonde/sonded.conf"
