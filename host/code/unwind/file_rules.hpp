#pragma once

#include <unordered_map>

#include "host/code/unwind/arm/code_map.hpp"
#include "host/code/unwind/arm_rules.hpp"
#include "host/code/unwind/cfi.hpp"
#include "host/code/unwind/unwinder.hpp"

namespace sonde::unwind {

// What a file says of one place where a frame stands.
struct Site {
  std::uint64_t address = 0;  // The linker's, without ARM's Thumb bit.
  bool follows_call = false;  // Set for a return address alone. Without it, only a rule makes one valid.
  std::optional<Rule> rule;
  bool needs_check = false;                       // The rule is from .ARM.exidx, and this is no call.
  std::optional<std::uint64_t> checked_function;  // A function start from which that rule was seen to hold.
  FloatTrap float_trap;                           // On ARM32, for FrameStop::in_kernel.
};

// The rules of one program or library. Each is worked out once, by the best method that covers its address.
class FileRules {
 public:
  // The file must have its `program`.
  FileRules(const Isa& isa, UnwindOptions options, const FoundFile& file, MapKind kind);

  bool is_for(const Isa& isa, const FoundFile& file) const {
    return &isa == &isa_ && file.program == program_ && file.debug == debug_;
  }
  const ElfFile& program() const { return *program_; }
  std::optional<std::uint64_t> address_of(std::uint64_t file_offset) const;

  // Null if the offset is in no segment. The site lasts as long as the rules.
  Site* site_at(std::uint64_t file_offset, FrameStop stop);

 private:
  Site study(std::uint64_t pointer, FrameStop stop);
  std::optional<Rule> known_rule(std::uint64_t address, FrameStop stop);
  std::optional<Rule> cfi_rule(std::uint64_t address);
  std::optional<Rule> code_rule(std::uint64_t pointer, FrameStop stop);
  const arm::CodeMap& code_map();
  bool is_entry_code(std::uint64_t address);

  const Isa& isa_;
  UnwindOptions options_;
  MapKind kind_;
  std::shared_ptr<const ElfFile> program_;
  std::shared_ptr<const ElfFile> debug_;
  std::vector<ElfSegment> segments_;
  CfiTable eh_frame_;
  // These two are costly, and wait until they are needed.
  std::optional<CfiTable> debug_frame_;
  std::optional<arm::CodeMap> code_map_;
  std::array<std::unordered_map<std::uint64_t, Site>, 3> sites_;  // By FrameStop, then by offset.
};

}  // namespace sonde::unwind
