#pragma once

#include "host/commands/annotate/sampled_code.hpp"

// Functions instruction by instruction, with their samples. It all lasts as long as the SampledCode.
namespace sonde {

struct AnnotatedSource {
  std::string function;
  std::optional<std::string> file;
  std::optional<std::uint32_t> line;
  std::optional<std::string> text;
  bool inlined = false;  // Into the next.
  friend bool operator==(const AnnotatedSource&, const AnnotatedSource&) = default;
};

struct BranchTarget {
  std::uint64_t address = 0;
  const ElfFunction* function = nullptr;  // That holds it, if one does.
};

struct AnnotatedItem {
  isa::Item item;  // Only an address, in a function that has an obstacle.
  Weight weight;
  bool is_target = false;  // Of a jump within the function.
  std::vector<BranchTarget> targets;
  std::optional<DataAccess> access;
  std::vector<AnnotatedSource> source;  // Innermost first.
};

struct AnnotatedFunction {
  SampledFunction sampled;
  std::optional<UnknownReason> obstacle;  // To reading its instructions. The items are then the sampled addresses.
  std::vector<AnnotatedItem> items;
  std::uint64_t undecoded = 0;  // Items.
  Weight unlisted;              // In a part of it that the file lacks, or that is beyond the lister's limit.
};

struct Annotation {
  static constexpr std::size_t most_unsampled = 16;

  // Those of that name with samples, largest first, or else the first few without.
  std::vector<AnnotatedFunction> functions;
  std::size_t left_out = 0;  // Of those without samples.
  Weight moved;              // To the instruction before.
  // What is lacking in the functions' files. With no function, in all those where it could be.
  DoubtTally doubts;
  // With no function:
  bool is_out_of_reach = false;  // It has samples, but its file is not at hand.
  std::vector<std::string> inlined_into;
  std::vector<std::string> near_names;
};

// `symbol` is a function's name, mangled or not. It may lack the parameters, or a compiler's suffix such as ".part.0".
Annotation annotate(SampledCode& code, std::string_view symbol);

}  // namespace sonde
