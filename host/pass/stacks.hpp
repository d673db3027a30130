#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "host/code/symbols/unknown_reason.hpp"
#include "host/code/unwind/unwinder.hpp"
#include "host/formats/input.hpp"
#include "host/pass/interner.hpp"
#include "host/pass/stored_stacks.hpp"
#include "host/pass/weights.hpp"

// A recording's distinct stacks with their names, as tables that refer to each other by index.
namespace sonde {

// A function of one file, all of a file's code that cannot be divided into functions, or the mark of a cut.
struct Function {
  enum class Kind : std::uint8_t { user, kernel, cut };

  std::optional<std::string> file;
  bool deleted = false;
  std::string label;                    // The symbol, "busybox+0x1a2b4", "[busybox]", "[unknown]", "[cut: masked]".
  std::optional<UnknownReason> reason;  // Why there is no symbol.
  bool unverified = false;
  Kind kind = Kind::user;
  std::uint32_t file_id = 0;  // Keeps apart two files that had the same path.

  bool has_symbol() const { return !reason && kind != Kind::cut; }
  friend auto operator<=>(const Function&, const Function&) = default;
};

struct NamedFrame {
  std::uint32_t function = 0;
  bool inlined = false;  // Into the next frame out.
  friend auto operator<=>(const NamedFrame&, const NamedFrame&) = default;
};

struct SourceLine {
  std::uint32_t file = 0;  // Index into NamedStacks::source_files.
  std::uint32_t line = 0;  // 0 if unknown.
  friend auto operator<=>(const SourceLine&, const SourceLine&) = default;
};

// Code in one file that got no name, or got one from a file that could not be verified.
struct FileDoubt {
  std::optional<std::string> file;
  std::optional<UnknownReason> reason;  // Nothing if named but unverified.
  std::string build_id;                 // As recorded, in hex.
  std::string host_path;                // The file that was refused, or used unverified.
  std::string host_build_id;
  friend auto operator<=>(const FileDoubt&, const FileDoubt&) = default;
};

// One instruction.
struct Place {
  std::vector<NamedFrame> frames;  // The symbol's, then those inlined into it.
  std::vector<SourceLine> lines;   // One for each frame.
  std::optional<std::uint32_t> doubt;
  std::optional<std::uint32_t> file{};      // The FileId of the map that held it.
  std::optional<std::uint64_t> position{};  // An offset in the file for mapped user code, else the address.
};

struct PlaceStack {
  std::vector<std::uint32_t> places;  // Innermost first, and never empty.
  std::optional<CutReason> cut;
  std::optional<std::uint32_t> unchecked_caller;  // The place beyond the cut, if its file is what was missing.
  bool reaches_entry = false;
  std::array<std::uint32_t, unwind_method_count> methods{};  // How many frames each one unwound.
  friend bool operator==(const PlaceStack&, const PlaceStack&) = default;
};

struct NamedStacks {
  std::vector<Function> functions;
  std::vector<std::string> source_files;  // The first is empty, for an unknown line.
  std::vector<FileDoubt> doubts;
  std::vector<std::string> warnings;  // The symbolizer's.
  std::vector<Place> places;
  std::vector<PlaceStack> stacks;
  std::map<CutReason, std::uint32_t> cut_marks;  // Into `functions`.
  std::map<std::uint32_t, StackNeed> needs;      // Of those `stacks` that were too short.

  // Replaces `frames` by the stack's, outermost first. A cut stack starts with the mark of its cut.
  void frames_of(const PlaceStack& stack, std::vector<NamedFrame>& frames) const;
};

struct StackOptions {
  SymbolOptions symbols;
  UnwindOptions unwind;
  bool inlined_frames = true;
};

FileDoubt doubt_about(const Machine& machine, const CodeLocation& location, const CodeName& name);

// Turns samples into numbered stacks, and names them at the end: each place once, with all that is known of its file.
class StackCollector {
 public:
  // Keeps the references to the machine and the input. Throws for options that a packed recording cannot follow.
  StackCollector(StackOptions options, const Machine& machine, const Input& input);

  Symbolizer& symbolizer() { return symbolizer_; }
  bool was_given_files() const { return !options_.symbols.sysroots.empty() || options_.symbols.vmlinux; }
  // As the symbolizer's, but a packed recording answers for itself.
  CodeName name(const CodeLocation& location);
  std::vector<SourceFrame> source(const CodeLocation& location);
  std::vector<std::string> warnings() const;
  // What a report says of a file that was used, so that it is the same on every machine: "SYSROOT/bin/sh" if it is
  // unverified, and else nothing, since it is the right file wherever it lay. Of a refused file, only a path that is
  // the device's own.
  std::string portable_path(const CodeName& name) const;
  // As the linker saw it, for a function that has no symbol.
  std::optional<std::uint64_t> function_start(const CodeLocation& location, const CodeName& name);

  // The machine must stand at the sample's time. The stack lasts until the next call.
  const Stack& unwind(const Sample& sample, std::optional<std::int32_t> pid);
  // The index that the sample's stack will have in NamedStacks::stacks.
  std::uint32_t add(const Sample& sample, std::optional<std::int32_t> pid, const Stack& unwound);
  // Once, after the last record.
  NamedStacks name_all();

 private:
  struct Hash {
    std::size_t operator()(const CodeLocation& location) const;
    std::size_t operator()(const PlaceStack& stack) const;
    std::size_t operator()(const Function& function) const;
  };

  struct RecentCaller {
    std::uint64_t position = 0;
    const MapName* name = nullptr;
    FileId file{};
    std::uint32_t place = 0;
  };

  std::uint32_t place_of_caller(const Mapping& mapping, TargetAddress address);
  Place name_place(const CodeLocation& location);
  Function function_at(const CodeLocation& location, const CodeName& name);
  std::string label_at(const CodeLocation& location, const CodeName& name);

  StackOptions options_;
  const Machine& machine_;
  const StoredStacks* stored_;  // Null unless the input is packed.
  Symbolizer symbolizer_;
  Unwinder unwinder_;
  HashInterner<CodeLocation, Hash> locations_;
  // By position. Few callers make up most frames, and these stay in the CPU's cache.
  std::vector<RecentCaller> recent_callers_ = std::vector<RecentCaller>(2048);
  HashInterner<PlaceStack, Hash> stacks_;
  HashInterner<Function, Hash> functions_;
  Interner<std::string> source_files_;
  Interner<FileDoubt> doubts_;
  std::map<std::uint32_t, StackNeed> needs_;
  Stack unwound_;  // This and stack_ are reused, so that a repeated stack allocates nothing.
  PlaceStack stack_;
};

// These are of all counters, so their amounts have a unit of 1.
struct CountedDoubt {
  FileDoubt doubt;
  Weight stacks{};     // Samples with such code in any frame.
  Weight innermost{};  // Those with it innermost.
};

struct CountedCut {
  CutReason reason{};
  std::optional<std::string> file;  // Of the last frame found.
  Weight weight;
  StackNeed need{};
};

// What stayed unknown or unverified, and what was cut. The most frequent come first.
struct Shortfalls {
  std::vector<CountedDoubt> unknown;
  std::vector<CountedDoubt> unverified;
  std::vector<CountedCut> cuts;
};

// `stacks` are indexes into NamedStacks::stacks, and may repeat.
Shortfalls count_shortfalls(const NamedStacks& named, const std::vector<Weighed<std::uint32_t>>& stacks);

}  // namespace sonde
