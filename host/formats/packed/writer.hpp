#pragma once

#include <bitset>
#include <deque>
#include <unordered_map>

#include "host/formats/packed/chunks.hpp"
#include "host/formats/packed/entries.hpp"
#include "host/pass/pass.hpp"

namespace sonde {

// Writes the records that it is given as a packed recording, with what the pass knows of them at that time. Its memory
// grows with the code that it names, and not with the records.
class PackedWriter {
 public:
  // Before the pass runs. Keeps the reference.
  PackedWriter(Pass& pass, const PackFacts& facts, packed::ChunkWriter::Output output);
  PackedWriter(const PackedWriter&) = delete;
  PackedWriter& operator=(const PackedWriter&) = delete;
  ~PackedWriter();

  // `stack` is for a sample, and null otherwise.
  void write(const Record& record, const Stack* stack = nullptr);
  // Replaces the facts, for the records that follow.
  void add_packing(const PackFacts& facts);
  // After the pass has ended. `on_name` is given each address's last names.
  using NameVisitor = std::function<void(const CodeName&, const std::vector<SourceFrame>&)>;
  void finish(const PackFacts& facts, const NameVisitor& on_name);

  // What a reader knows from the records so far.
  const Machine& machine() const { return machine_; }

 private:
  struct WrittenCode {
    std::uint32_t number = 0;
    CodeLocation original{};      // In the pass's machine.
    std::uint64_t name_hash = 0;  // Of what was written.
    std::uint64_t source_hash = 0;
  };

  // A sample's process, in the pass's machine and in ours.
  struct Owner {
    std::optional<std::int32_t> original;
    std::optional<std::int32_t> written;
  };

  void add(packed::EntryKind kind, std::string& chunk, const auto&... parts);
  void add_record(packed::EntryKind kind, const Record& record, const auto&... parts);
  void add_stream_type(StreamKind kind, const StreamType& type);
  void add_sample(const Record& record, const Sample& sample, const Stack& stack);
  void add_code(const Owner& owner, CpuMode mode, std::optional<TargetAddress> address);
  void add_names(packed::StoredCode stored, const CodeName& name, const std::vector<SourceFrame>& source);
  void add_clock(const PackFacts& facts);
  void follow_device();
  void follow_catalog();
  packed::Word word(std::string_view text);
  std::optional<packed::Word> word_if(std::optional<std::string_view> text);
  void flush(packed::ChunkEnd end);
  void flush_if_full();

  Pass& pass_;
  Input& input_;
  packed::ChunkWriter chunks_;
  std::string times_;
  std::string entries_;
  std::string kernel_changes_;  // Entries that wait for a record, since they may lie after the last one.
  std::string entry_;           // These three are reused.
  std::string frames_;
  std::string methods_;
  std::uint64_t time_ns_ = 0;

  Machine machine_;
  std::string device_;
  std::size_t counters_ = 0;
  bool has_catalog_ = false;
  std::bitset<256> stream_types_;
  std::deque<std::string> word_texts_;
  std::unordered_map<std::string_view, packed::Word> words_;
  std::size_t word_bytes_ = 0;
  std::map<CodeLocation, WrittenCode> code_;  // By its place in `machine_`.
};

}  // namespace sonde
