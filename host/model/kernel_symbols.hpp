#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "common/abi/target.hpp"

namespace sonde {

struct KernelSymbol {
  std::string_view name;
  std::string_view module;  // Empty for the kernel's own image.
  TargetAddress start{};
  std::optional<std::uint64_t> size;  // Up to the next symbol; unknown for a module's last, and for its last function.
};

// The device's /proc/kallsyms.
class KernelSymbols {
 public:
  // Takes whole lines, at any time. Lines that are not symbols are passed over.
  void add(std::string_view kallsyms);

  // Lines are missing after the last one added, so its end is unknown.
  void mark_gap();
  // Drops the modules' symbols in a range that another module now has.
  void forget(TargetAddress start, TargetAddress end);

  // The symbol that the kernel would name for `address`. Its views last until the next add().
  std::optional<KernelSymbol> find(TargetAddress address) const;

  // Does the work that find() has put off. From then until the next change, several threads may call find().
  void settle() const {
    if (!sorted_) sort();
  }

  // In the form of /proc/kallsyms, by address. Aliases are left out, but for the linker's marks.
  std::string listing() const;
  // The address of _stext.
  std::optional<TargetAddress> text_start() const { return image_.text_start; }

  // Whether the address is in the code that ran at boot. It is in no map, but the idle task's stack leads there.
  bool is_init_code(TargetAddress address) const { return image_.in_init_code(address); }

  bool empty() const { return entries_.empty(); }
  // There were symbols, but all at address zero: kernel.kptr_restrict hid them.
  bool hidden() const { return entries_.empty() && saw_zero_address_; }

 private:
  struct Entry {
    TargetAddress start{};
    std::uint32_t name_offset = 0;
    std::uint16_t name_size = 0;
    std::uint8_t module_size = 0;  // The module's name follows the symbol's.
    bool is_code = false;
  };
  // The linker's marks for the parts of the kernel's image, where they are listed.
  struct ImageBounds {
    void note(std::string_view name, char type, TargetAddress address);
    bool contain(TargetAddress address) const;
    bool in_init_code(TargetAddress address) const { return init_start && address >= init_start && address < init_end; }

    std::optional<TargetAddress> text_start, text_end, init_start, init_end, end;
    bool lists_data = false;
  };
  void sort() const;
  std::string_view module_of(const Entry& entry) const;

  std::string names_;
  ImageBounds image_;
  std::set<TargetAddress> before_gaps_;
  mutable std::vector<Entry> entries_;
  mutable bool sorted_ = true;
  bool saw_zero_address_ = false;
};

}  // namespace sonde
