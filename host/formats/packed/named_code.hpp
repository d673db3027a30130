#pragma once

#include <deque>
#include <map>

#include "host/formats/packed/entries.hpp"
#include "host/pass/stored_stacks.hpp"

namespace sonde::packed {

// The stacks and names that a packed recording holds, as far as it has been read. What is malformed throws.
class NamedCode : public StoredStacks {
 public:
  void locate_new_code(const Machine& machine, std::optional<std::int32_t> pid) final;
  const Stack& stack() const final { return stack_; }
  CodeName name(const CodeLocation& location) const final;
  std::vector<SourceFrame> source(const CodeLocation& location) const final;
  std::optional<std::uint64_t> function_start(const CodeLocation& location) const final;

 protected:
  void add_word(std::string_view text);
  void add_code(const StoredCode& stored);
  // For each sample. The code since the sample before is this one's.
  void set_stack(const StoredStack& stored);

 private:
  struct Spelling {
    std::string text;
    std::optional<std::uint8_t> enumerator{};  // What it last meant.
  };
  struct Naming {
    CpuMode mode = CpuMode::unknown;
    std::optional<TargetAddress> address;
    CodeName name{};
    std::vector<SourceFrame> source{};
    std::optional<std::uint64_t> function_start{};
  };

  Spelling& word(std::uint64_t number);
  std::optional<std::string_view> text_of(std::optional<Word> number);
  template <class Enum>
  Enum enumerator(std::uint64_t number, std::size_t count, std::string_view (*name)(Enum));

  std::deque<Spelling> words_;
  std::size_t word_bytes_ = 0;
  std::map<std::tuple<bool, Bytes, std::optional<Word>>, FoundFile> searches_;
  std::deque<Naming> namings_;
  std::size_t first_of_sample_ = 0;  // The namings from here to `end_of_sample_` came with the latest sample.
  std::size_t end_of_sample_ = 0;
  std::map<CodeLocation, const Naming*> located_;
  Stack stack_;
};

}  // namespace sonde::packed
