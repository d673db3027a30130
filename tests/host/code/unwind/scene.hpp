#pragma once

#include <fcntl.h>

#include <map>
#include <sstream>

#include "host/code/unwind/unwinder.hpp"
#include "tests/host/code/symbols/toolchain.hpp"
#include "tests/host/model/records.hpp"

namespace sonde::test {

// A process that runs one static program, and samples of it with chosen registers and stacks.
class Scene {
 public:
  static constexpr std::uint64_t sp = 0x7000'0000;
  using Numbers = std::map<unsigned, std::uint64_t>;  // Registers, as perf numbers them.

  // `inputs` are the compiler's arguments.
  Scene(const std::string& prefix, std::string arch, const std::string& inputs) {
    output_of(prefix + "g++ -static -o " + path() + " " + inputs);
    const auto file = ElfFile::open(File::open(path(), O_RDONLY)).value();
    abi_ = file.abi();
    device.arch = std::move(arch);
    device.byte_order = abi_.byte_order;
    const auto first = file.segments().at(0);
    map(first.address - first.offset, 0x40'0000, "/program");
    std::istringstream symbols{output_of(prefix + "nm -n " + path() + " | grep -i '^[0-9a-f]* [tw] [^$]'")};
    for (std::string address, type, name; symbols >> address >> type >> name;) {
      labels_[name] = std::stoull(address, nullptr, 16);
      names_[labels_[name]] = name;
    }
  }
  // From tests/host/code/unwind/specimens.
  static std::string assembly(const std::string& name) {
    return "-nostdlib -Wl,--eh-frame-hdr " + source_path("tests/host/code/unwind/specimens/" + name);
  }

  std::string path() const { return folder_.path() + "/program"; }
  std::uint64_t operator[](const std::string& label) const { return labels_.at(label); }
  void map(std::uint64_t start, std::uint64_t size, std::string_view name) {
    machine_.apply(at(1, 10, 10, bare_map(start, start + size, name)));
  }

  // The label at or before each frame, innermost first, and then how the stack ended.
  std::string unwind(const Sample& sample) {
    if (!unwinder_) {
      symbolizer_.emplace(SymbolOptions{{folder_.path()}}, machine_, device, kernel_symbols);
      unwinder_.emplace(options, *symbolizer_, machine_, device);
    }
    unwinder_->unwind(sample, 10, stack);
    std::string text;
    for (const auto& frame : stack.frames) {
      const auto next = names_.upper_bound(value_of(frame.instruction()));
      const bool is_named = next != names_.begin() && value_of(frame.address) < names_.rbegin()->first + 0x1000;
      text += (is_named ? std::prev(next)->second : "?") + " ";
    }
    return text + std::string{stack.cut ? describe(*stack.cut).name : stack.reaches_entry ? "entry" : "open"};
  }

  std::string unwind(const Numbers& registers, const std::vector<std::uint64_t>& words) {
    return unwind(sample(registers, words));
  }

  // Lasts until the next one.
  Sample sample(const Numbers& registers, const std::vector<std::uint64_t>& words) {
    UserState user;
    registers_.clear();
    words_.clear();
    for (const auto& [number, value] : registers) {
      user.register_mask |= std::uint64_t{1} << number;
      append_unsigned(registers_, value, 8, abi_.byte_order);
    }
    for (const auto word : words) append_unsigned(words_, word, abi_.word_bytes(), abi_.byte_order);
    user.word_size = abi_.word_size;
    user.registers = registers_;
    user.stack = words_;
    Sample made;
    made.mode = CpuMode::user;
    made.user = user;
    return made;
  }

  // A sample in the kernel, whose chain is of these addresses. It lasts until the next one.
  Sample in_kernel(const std::vector<std::uint64_t>& addresses, Sample made = {}) {
    chain_.clear();
    for (const auto word : addresses) append_unsigned(chain_, word, 8, abi_.byte_order);
    made.mode = CpuMode::kernel;
    made.call_chain = chain_;
    return made;
  }

  Device device;
  KernelSymbols kernel_symbols;
  UnwindOptions options;
  Stack stack;

 private:
  ScratchFolder folder_;
  TargetAbi abi_{WordSize::bits32, std::endian::little};
  Machine machine_;
  std::optional<Symbolizer> symbolizer_;
  std::optional<Unwinder> unwinder_;
  std::map<std::string, std::uint64_t> labels_;
  std::map<std::uint64_t, std::string> names_;
  Bytes registers_;
  Bytes words_;
  Bytes chain_;
};

}  // namespace sonde::test
