#include "host/code/symbols/unknown_reason.hpp"

namespace sonde {

ReasonText describe(UnknownReason reason) {
  constexpr std::string_view give_the_build = "give --sysroot DIR with the build that ran, or let record fetch it";
  constexpr std::string_view give_the_files =
      "give --sysroot DIR with a copy of the device's files, or let record fetch them";
  switch (reason) {
    case UnknownReason::no_address:
      return {"no_address", "the sample has no address", ""};
    case UnknownReason::other_mode:
      return {"other_mode", "the CPU was in a guest, a hypervisor or an unknown mode", ""};
    case UnknownReason::no_map:
      return {"no_map", "no recorded map holds the address", ""};
    case UnknownReason::anonymous:
      return {"anonymous", "the code is in anonymous memory, as a JIT compiler's is",
              "have the compiler write /tmp/perf-PID.map"};
    case UnknownReason::no_file:
      return {"no_file", "the kernel supplies this code, and it has no file", ""};
    case UnknownReason::not_found:
      return {"not_found", "the file was not found", give_the_files};
    case UnknownReason::not_elf:
      return {"not_elf", "the file found is not ELF, is cut short, or cannot be read", give_the_build};
    case UnknownReason::wrong_machine:
      return {"wrong_machine", "the file found is for another kind of machine", give_the_build};
    case UnknownReason::build_id_differs:
      return {"build_id_differs", "the file found is another build", give_the_build};
    case UnknownReason::no_build_id:
      return {"no_build_id", "no build ID was recorded, so this machine's files cannot stand in",
              "give --sysroot DIR with a copy of the device's files"};
    case UnknownReason::deleted:
      return {"deleted", "the file was deleted or replaced and no build ID was recorded, so its path may name another",
              "link it with -Wl,--build-id, or restart it, and record again"};
    case UnknownReason::outside_segments:
      return {"outside_segments", "the file found does not say where that part was loaded",
              "give --sysroot DIR with the file itself, and not only its debug file"};
    case UnknownReason::no_symbol:
      return {"no_symbol", "no symbol covers the address",
              "if the file is stripped, give --sysroot DIR with an unstripped copy or its debug file, or set "
              "DEBUGINFOD_URLS"};
    case UnknownReason::kernel_hidden:
      return {"kernel_hidden", "the device hid its kernel's addresses", "record again as the warning says"};
    case UnknownReason::no_kernel_symbols:
      return {
          "no_kernel_symbols", "the recording holds no kernel symbols for it",
          "give --vmlinux FILE, and --sysroot DIR for modules, or record with sonded and leave room in any --max-size"};
    case UnknownReason::outside_kernel:
      return {"outside_kernel",
              "the address is in no known part of the kernel or its modules, or in one whose symbols are damaged", ""};
    case UnknownReason::kernel_differs:
      return {"kernel_differs", "the kernel or module found is another build",
              "give --vmlinux FILE, and --sysroot DIR for modules, from the build that ran"};
    case UnknownReason::kernel_offset_unknown:
      return {"kernel_offset_unknown", "the recording does not show where the kernel or module was loaded",
              "record with sonded, as root and with kernel.kptr_restrict below 2"};
    case UnknownReason::no_code:
      return {"no_code", "only a debug file was found, which holds no instructions",
              "give --sysroot DIR with the file itself too, or let record fetch it"};
    case UnknownReason::no_vmlinux:
      return {"no_vmlinux", "the kernel's instructions are not in the recording",
              "give --vmlinux FILE from the build that ran"};
    case UnknownReason::module_code:
      return {"module_code", "the code is a kernel module's or was generated, and only linked files are read", ""};
    case UnknownReason::other_isa:
      return {"other_isa", "only PowerPC, ARM, arm64 and x86-64 instructions are read",
              "'sonde report --lines' shows the samples by source line"};
    case UnknownReason::no_dwarf:
      return {"no_dwarf", "the file has no debug information, so no source lines or types",
              "build it with -g, and give --sysroot DIR with the unstripped file or its debug file, or set "
              "DEBUGINFOD_URLS"};
  }
  return {};
}

}  // namespace sonde
