#pragma once

#include <set>

#include "host/pass/pass.hpp"

namespace sonde {

// Tallies what a packed recording holds that its owner may not want to share.
class PrivateText {
 public:
  using Names = std::set<std::string, std::less<>>;

  // Keeps the reference.
  explicit PrivateText(const Input& input) : input_{input} {}

  void add(const Record& record);
  void add_thread(std::string_view name);
  void add(const CodeName& name, const std::vector<SourceFrame>& source);

  // One phrase for each kind that is there: "the text of 12 markers".
  std::vector<std::string> phrases() const;

 private:
  void add_event(ByteView payload);

  const Input& input_;
  Names threads_;
  Names mapped_files_;
  Names functions_;
  Names source_files_;
  std::map<const EventFormat*, std::uint64_t> events_;  // Null for those with no format.
  std::map<std::string, std::uint64_t> other_records_;  // By their stream's name.
  std::uint64_t data_addresses_ = 0;
  bool has_kernel_addresses_ = false;
};

// "a, b, c and 4 more".
std::string first_few(const PrivateText::Names& texts);

}  // namespace sonde
