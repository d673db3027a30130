#pragma once

#include <bitset>
#include <map>

#include "daemon/sources/source.hpp"

namespace sonde {

// A set of addresses.
class AddressRanges {
 public:
  struct Range {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
  };
  static constexpr std::size_t most_ranges = 2048;

  // False if that would take more than most_ranges.
  bool add(Range range);
  [[gnu::always_inline]] bool contain(std::uint64_t address) const {
    if (!parts_[static_cast<std::uint8_t>(address >> part_bits)]) return false;
    const Range* range = ranges_.data();
    for (std::size_t count = ranges_.size(); count > 1; count -= count / 2) {
      if (range[count / 2].start <= address) range += count / 2;
    }
    return address >= range->start && address < range->end;
  }
  std::uint64_t end() const { return ranges_.empty() ? 0 : ranges_.back().end; }
  std::size_t memory() const { return ranges_.capacity() * sizeof(Range); }

 private:
  static constexpr unsigned part_bits = 16;

  std::vector<Range> ranges_;  // In order, and apart.
  std::bitset<256> parts_;     // The parts that they touch, modulo its size. It spares most words the search.
};

// Where one process has code.
struct ProcessCode {
  AddressRanges named;        // Files, and the kernel's pages such as the vdso.
  AddressRanges anonymous;    // A JIT compiler's, or an executable heap.
  std::uint64_t version = 0;  // Differs wherever the ranges may.
};

// Knows each process's code at the time of a sample, from /proc and the task records. The rings are drained one after
// another, so it puts the records in order, and keeps a program that has ended until no sample of it can be left.
// It has no ring: it is a RingReader to get a turn in each round, which must come after that of the task records.
class CodeMaps final : public RingReader {
 public:
  static constexpr std::size_t most_memory = 384 * 1024;

  explicit CodeMaps(std::string proc = "/proc") : proc_{std::move(proc)} {}
  // `tasks` is on, and passes its records to note().
  void follow(RingReader& tasks) { tasks_ = &tasks; }

  void note(ByteView task_record);
  // Task records are missing, so /proc is read again for each process that is sampled.
  void note_gap();
  // Takes in the task records so far. Then it can tell of every sample that was in a ring before the call.
  void catch_up(Sink& sink, std::uint64_t until_ns);
  // Lasts until the next call of any member. Empty for a process of which nothing can be learnt.
  const ProcessCode& code_of(std::int32_t pid, std::int32_t tid, std::uint64_t time_ns);
  std::size_t memory() const { return image_memory_ + changes_.capacity() * sizeof(Change); }

  void drain(Sink& sink, std::uint64_t until_ns) override;

 private:
  struct Change {
    enum class Kind : std::uint8_t { named_map, anonymous_map, fork, exec, exit };
    std::uint64_t time_ns = 0;
    AddressRanges::Range range;  // For a fork, it starts with the parent's pid.
    std::int32_t pid = 0;
    Kind kind{};
  };
  // A process from its fork or an exec, to the next exec or its exit.
  struct Image {
    ProcessCode code;
    std::uint64_t last_use = 0;
    std::optional<std::uint64_t> ended_round;
    bool complete = false;
    std::size_t memory() const;
  };
  using Images = std::map<std::pair<std::int32_t, std::uint64_t>, Image>;  // By pid, and the time at which it began.

  void scan(Sink& sink, std::uint64_t until_ns);
  void read_maps(Image& image, std::int32_t tid);
  void distrust_images();
  void apply_until(std::uint64_t time_ns);
  void apply(const Change& change);
  Image* find(std::int32_t pid, std::uint64_t time_ns);
  Image& find_or_add(std::int32_t pid, std::uint64_t time_ns);
  Image& begin_image(std::int32_t pid, std::uint64_t time_ns);
  void end_image(Image* image);
  template <class Edit>
  void edit(Image& image, const Edit& change);
  template <class Test>
  void forget_if(const Test& test);
  void make_room();

  std::string proc_;
  RingReader* tasks_ = nullptr;
  std::vector<Change> changes_;  // Not yet applied. The latest first, when sorted.
  bool sorted_ = true;
  std::uint64_t newest_ns_ = 0;
  std::uint64_t settled_ns_ = 0;  // The newest record of the round before.
  Images images_;
  std::size_t image_memory_ = 0;
  std::uint64_t uses_ = 0;
  std::uint64_t round_ = 0;
  std::uint64_t distrust_until_round_ = 0;
  bool has_ended_images_ = false;
};

}  // namespace sonde
