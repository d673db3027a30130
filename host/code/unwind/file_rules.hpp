#pragma once

#include <deque>

#include "host/code/unwind/arm/code_map.hpp"
#include "host/code/unwind/arm_rules.hpp"
#include "host/code/unwind/cfi.hpp"
#include "host/code/unwind/function_starts.hpp"
#include "host/code/unwind/go_rules.hpp"
#include "host/code/unwind/quick_step.hpp"
#include "host/code/unwind/unwinder.hpp"

namespace sonde::unwind {

// What a file says of one place where a frame stands.
struct Site {
  std::optional<QuickRule> quick;  // The rule again, if it has that form and needs no check.
  std::uint64_t address = 0;       // The linker's, without ARM's Thumb bit.
  bool follows_call = false;       // Set for a return address alone. Without it, only a rule makes one valid.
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
  // The linker's address.
  std::optional<std::uint64_t> function_start(std::uint64_t file_offset);
  // Whether the code at that address is called by nothing, and so may have a null return address.
  bool starts_process(std::uint64_t address);

 private:
  // A place in the table of sites, which is flat so that a search misses the CPU's cache only once.
  struct Slot {
    std::uint64_t file_offset = 0;
    std::uint32_t number = 0;  // In sites_, from 1.
    FrameStop stop{};
  };

  Slot& slot_for(std::uint64_t file_offset, FrameStop stop);
  Site study(std::uint64_t pointer, FrameStop stop);
  std::optional<Rule> known_rule(std::uint64_t address, FrameStop stop);
  const std::optional<Rule>& eh_frame_rule(std::uint64_t address);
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
  std::shared_ptr<const GoTable> go_table_;
  std::optional<GoRules> go_;
  Arm64Frames arm64_frames_{*program_};
  std::optional<std::set<std::uint64_t>> start_up_code_;
  std::optional<std::uint64_t> last_address_;  // A site asks for the same row twice.
  std::optional<Rule> last_rule_;
  // These three are costly, and wait until they are needed.
  std::optional<CfiTable> debug_frame_;
  std::optional<arm::CodeMap> code_map_;
  std::optional<FunctionStarts> function_starts_;
  std::deque<Site> sites_;
  std::vector<Slot> slots_ = std::vector<Slot>(16);  // A power of two, and at most half full.
};

}  // namespace sonde::unwind
