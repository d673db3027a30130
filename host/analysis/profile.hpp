#pragma once

#include <string>
#include <vector>

#include "host/analysis/summary.hpp"
#include "host/symbols/symbol_options.hpp"
#include "host/symbols/unknown_reason.hpp"

namespace sonde {

struct ProfileOptions {
  SymbolOptions symbols;
  std::optional<std::int32_t> pid;     // A process, or one thread.
  std::optional<std::string> counter;  // Only the counter of this name.
  bool stacks = false;                 // Fill CounterProfile::stacks too.
};

// What the samples of one row have in common.
struct ProfilePlace {
  std::optional<std::string> comm;
  std::optional<std::int32_t> pid;
  std::optional<std::string> file;
  bool deleted = false;
  std::optional<std::string> symbol;
  std::optional<UnknownReason> reason;  // Set exactly when there is no symbol.
  bool unverified = false;
  std::uint32_t file_id = 0;  // Keeps apart two files that had the same path.
  friend auto operator<=>(const ProfilePlace&, const ProfilePlace&) = default;
};

// Samples in one file that got no name, or got one from a file that could not be verified.
struct FileDoubt {
  std::optional<std::string> file;
  std::optional<UnknownReason> reason;  // Nothing if named but unverified.
  std::string build_id;                 // As recorded, in hex.
  std::string host_path;                // The file that was used or refused.
  std::string host_build_id;
  friend auto operator<=>(const FileDoubt&, const FileDoubt&) = default;
};

// The thread's name, then the frames from the outermost in. A frame without a symbol is its file's name in brackets.
using NamedStack = std::vector<std::string>;

template <class What>
struct Counted {
  What what;
  std::uint64_t samples = 0;
};

struct CounterProfile {
  std::string name;
  std::uint64_t samples = 0;
  std::vector<Counted<ProfilePlace>> rows;
  std::map<NamedStack, std::uint64_t> stacks;
};

// Lists are largest first, and ties in the order of their keys.
struct Profile {
  std::vector<CounterProfile> counters;  // Those with a chosen sample.
  std::vector<Counted<FileDoubt>> unknown;
  std::vector<Counted<FileDoubt>> unverified;
  Summary recording;  // Of all records, chosen or not.
};

Profile build_profile(Input& input, const ProfileOptions& options);

}  // namespace sonde
