#pragma once

#include "host/analysis/interner.hpp"
#include "host/analysis/named_stacks.hpp"
#include "host/code/unwind/unwinder.hpp"
#include "host/formats/input.hpp"

namespace sonde {

struct StackOptions {
  SymbolOptions symbols;
  UnwindOptions unwind;
  bool inlined_frames = true;
  bool lines = false;  // Read source lines even without inlined frames.
};

FileDoubt doubt_about(const Machine& machine, const CodeLocation& location, const CodeName& name);

// Turns samples into numbered stacks, and names them at the end: each place once, with all that is known of its file.
class StackCollector {
 public:
  // Keeps the references.
  StackCollector(const StackOptions& options, const Machine& machine, const Input& input);

  // The index that the sample's stack will have in NamedStacks::stacks. The machine must stand at the sample's time.
  std::uint32_t add(const Sample& sample, std::optional<std::int32_t> pid);
  // Once, after the last record.
  NamedStacks name_all();

 private:
  struct Hash {
    std::size_t operator()(const CodeLocation& location) const;
    std::size_t operator()(const PlaceStack& stack) const;
  };

  Place name_place(const CodeLocation& location);
  Function function_at(const CodeLocation& location, const CodeName& name) const;

  const StackOptions& options_;
  const Machine& machine_;
  Symbolizer symbolizer_;
  Unwinder unwinder_;
  HashInterner<CodeLocation, Hash> locations_;
  HashInterner<PlaceStack, Hash> stacks_;
  Interner<Function> functions_;
  Interner<std::string> source_files_;
  Interner<FileDoubt> doubts_;
  Stack unwound_;  // This and stack_ are reused, so that a repeated stack allocates nothing.
  PlaceStack stack_;
};

}  // namespace sonde
