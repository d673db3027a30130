"""The format folders that Linux 6.1's PMU drivers put in sysfs, less the filter terms that no table sets."""

from pathlib import Path

Format = dict[str, str]

# arch/x86/events/intel/core.c
SANDY_BRIDGE = {
    "event": "config:0-7",
    "umask": "config:8-15",
    "edge": "config:18",
    "pc": "config:19",
    "any": "config:21",
    "inv": "config:23",
    "cmask": "config:24-31",
    "offcore_rsp": "config1:0-63",
    "ldlat": "config1:0-15",
}
# arch/arm/kernel/perf_event_v7.c and arch/arm64/kernel/perf_event.c
ARMV7 = {"event": "config:0-7"}
ARMV8 = {"event": "config:0-15", "long": "config1:0", "rdpmc": "config1:1"}

# arch/x86/events/intel/uncore_snbep.c. For these terms its three generations differ only in which boxes have "inv".
BOX = {"event": "config:0-7", "umask": "config:8-15", "edge": "config:18", "thresh": "config:24-31"}
QPI = BOX | {"event": "config:0-7,21", "match0": "config1:0-31", "mask0": "config2:0-31"}
UBOX = BOX | {"thresh": "config:24-28"}
PCU = {
    "event": "config:0-7",
    "occ_sel": "config:14-15",
    "edge": "config:18",
    "thresh": "config:24-28",
    "occ_invert": "config:30",
    "occ_edge": "config:14-51",
}


def format_of(table: str, unit: str) -> Format:
    """Jaketown's IRP has no driver, and gets that of Ivytown's."""
    if table.startswith("arm"):
        return ARMV8 if "a53" in table else ARMV7
    return {"cpu": SANDY_BRIDGE, "QPI LL": QPI, "UBOX": UBOX, "PCU": PCU}.get(unit, BOX)


def write_format(folder: Path, terms: Format) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for term, bits in terms.items():
        (folder / term).write_text(bits + "\n")
    return folder
