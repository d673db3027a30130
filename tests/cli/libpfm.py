"""Prints, as JSON, the register values that libpfm4 gives each event on standard input. It opens no counter."""

import ctypes
import json
import os
import sys


def main() -> None:
    os.environ["LIBPFM_FORCE_PMU"] = sys.argv[1]
    os.environ["LIBPFM_ENCODE_INACTIVE"] = "1"
    library = ctypes.CDLL("libpfm.so.4")
    assert library.pfm_initialize() == 0
    user_and_kernel = 0x9
    known = {}
    for name in sys.stdin.read().split():
        codes, count = (ctypes.c_uint64 * 8)(), ctypes.c_int(8)
        pointer = ctypes.cast(codes, ctypes.POINTER(ctypes.c_uint64))
        event = f"{sys.argv[1]}::{name.replace('.', ':')}".encode()
        if not library.pfm_get_event_encoding(
            event, user_and_kernel, None, None, ctypes.byref(pointer), ctypes.byref(count)
        ):
            known[name] = codes[: count.value]
    json.dump(known, sys.stdout)


if __name__ == "__main__":
    main()
