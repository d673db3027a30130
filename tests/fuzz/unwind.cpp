// Input: a byte of options, 37 registers of 32 bits, 256 bytes of stack, and an ELF file, which is mapped at 0x10000.
#include <elf.h>
#include <fcntl.h>

#include <cstdlib>
#include <filesystem>

#include "host/code/unwind/unwinder.hpp"
#include "tests/fuzz/scratch_root.hpp"

namespace {

using namespace sonde;

constexpr std::size_t register_count = 37;
constexpr std::size_t stack_bytes = 256;

struct Kernel {
  const char* arch;
  std::size_t pc;  // As perf numbers it.
};

Kernel kernel_for(const ElfFile& file) {
  switch (file.machine()) {
    case EM_ARM:
    case EM_AARCH64:
      return {"aarch64", 32};
    case EM_PPC:
    case EM_PPC64:
      return {"ppc64", 32};
    case EM_S390:
      return {"s390x", 33};
    default:
      return {"x86_64", 8};
  }
}

void check(const Stack& stack) {
  const auto steps = stack.frames.size() - (stack.reaches_entry || stack.frames.empty() ? 0 : 1);
  if (stack.reaches_entry && stack.cut) std::abort();
  if (stack.frames.size() > most_user_frames || stack.methods.size() != steps) std::abort();
}

}  // namespace

// libdw makes room for any register number that a table names, up to 2 GiB, and copes if that is refused.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" const char* __asan_default_options() { return "allocator_may_return_null=1:max_allocation_size_mb=64"; }

// libelf 0.188 does not free the section names that elf_strptr has read from some damaged files.
extern "C" const char* __lsan_default_suppressions() { return "leak:libelf.so"; }

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const ScratchRoot root;
  if (size < 1 + register_count * 4 + stack_bytes) return 0;
  const ByteView rest = ByteView{data, size}.subspan(1 + register_count * 4);
  const auto path = root.path + "/program";
  if (!File::open(path, O_WRONLY | O_CREAT | O_TRUNC).write_all(rest.subspan(stack_bytes))) std::abort();
  const auto file = ElfFile::open(File::open(path, O_RDONLY));
  if (!file) return 0;

  const Kernel kernel = kernel_for(*file);
  Device device;
  device.arch = kernel.arch;
  device.byte_order = file->abi().byte_order;
  device.masks_stacks = (data[0] & 16) != 0;
  MapAdded map;
  map.start = TargetAddress{0x10000};
  map.end = TargetAddress{0x20000};
  map.path = "/program";
  Machine machine;
  machine.apply({0, 0, 1, 1, map});
  const KernelSymbols kernel_symbols;
  Symbolizer symbolizer{{{root.path}}, machine, device, kernel_symbols};
  Unwinder unwinder{{(data[0] & 1) == 0, (data[0] & 2) == 0, (data[0] & 4) == 0}, symbolizer, machine, device};

  Stack stack;
  for (std::uint64_t distance = 0; distance < 128; distance += 2) {
    Bytes registers;
    for (std::size_t i = 0; i < register_count; ++i) {
      const std::uint64_t value = load<std::uint32_t>(data + 1 + i * 4, std::endian::little);
      append_unsigned(registers, value + (i == kernel.pc ? distance : 0), 8, device.byte_order);
    }
    Sample sample;
    sample.mode = (data[0] & 8) == 0 ? CpuMode::user : CpuMode::kernel;
    sample.user = {file->abi().word_size, (std::uint64_t{1} << register_count) - 1, registers, rest.first(stack_bytes)};
    unwinder.unwind(sample, 1, stack);
    check(stack);
  }
  return 0;
}
