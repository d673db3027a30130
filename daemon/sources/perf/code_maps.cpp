#include "daemon/sources/perf/code_maps.hpp"

#include <linux/perf_event.h>

#include <algorithm>
#include <array>
#include <utility>

#include "common/abi/perf_record.hpp"
#include "common/base/text.hpp"
#include "daemon/sources/proc/proc_scan.hpp"
#include "daemon/sources/task_list.hpp"

namespace sonde {
namespace {

constexpr std::size_t most_waiting_changes = 2048;
// A record that exists in one round is drained in the next, and applied in the one after that at the latest.
constexpr std::uint64_t rounds_to_apply = 2;
// The rest is for those changes, and for one more image of the largest size.
constexpr std::size_t most_image_memory = CodeMaps::most_memory - 132 * 1024;

// The host can unwind only through files and the kernel's own pages. The others can be so large that they would let
// much of a secret through.
bool names_code(std::string_view path) {
  if (path.starts_with('[')) return path == "[vdso]" || path == "[sigpage]";
  return !path.empty() && path != "//anon" && !path.starts_with("/dev/zero") && !path.starts_with("/SYSV");
}

}  // namespace

bool AddressRanges::add(Range range) {
  if (range.start >= range.end) return true;
  const auto first_part = range.start >> part_bits;
  const auto parts = std::min<std::uint64_t>(((range.end - 1) >> part_bits) - first_part + 1, parts_.size());
  for (std::size_t part = 0; part < parts; ++part) parts_.set(static_cast<std::uint8_t>(first_part + part));
  const auto first = std::ranges::lower_bound(ranges_, range.start, {}, &Range::end);
  const auto last = std::ranges::upper_bound(first, ranges_.end(), range.end, {}, &Range::start);
  if (first != last) {
    *first = {std::min(range.start, first->start), std::max(range.end, std::prev(last)->end)};
    ranges_.erase(first + 1, last);
    return true;
  }
  if (ranges_.size() == most_ranges) return false;
  const auto place = first - ranges_.begin();
  if (ranges_.size() == ranges_.capacity()) ranges_.reserve(std::min(ranges_.size() * 5 / 4 + 4, most_ranges));
  ranges_.insert(ranges_.begin() + place, range);
  return true;
}

std::size_t CodeMaps::Image::memory() const {
  constexpr std::size_t allocators_share = 64;
  return sizeof(Images::value_type) + allocators_share + code.named.memory() + code.anonymous.memory();
}

void CodeMaps::note(ByteView task_record) {
  constexpr auto order = std::endian::native;
  const auto record = take_perf_record(task_record, order);
  if (!record || record->body.size() < 8) return;
  Cursor in{record->body, order};
  Change change{Cursor{record->body.last(8), order}.u64(), {}, in.i32()};
  const auto second_id = in.i32();  // The thread, or for a fork or an exit the parent.
  if (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2) {
    if ((record->misc & PERF_RECORD_MISC_MMAP_DATA) != 0) return;
    change.range.start = in.u64();
    change.range.end = change.range.start + in.u64();
    in.take(record->type == PERF_RECORD_MMAP2 ? 40 : 8);
    change.kind = names_code(text_before_nul(in.rest())) ? Change::Kind::named_map : Change::Kind::anonymous_map;
  } else if (record->type == PERF_RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC) != 0) {
    change.kind = Change::Kind::exec;
  } else if ((record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT) && in.i32() == change.pid) {
    change.kind = record->type == PERF_RECORD_FORK ? Change::Kind::fork : Change::Kind::exit;
    change.range.start = static_cast<std::uint32_t>(second_id);
  } else {
    return;
  }
  if (!in.ok() || change.pid <= 0) return;
  if (changes_.size() == most_waiting_changes) apply_until(UINT64_MAX);
  changes_.push_back(change);
  sorted_ = false;
  newest_ns_ = std::max(newest_ns_, change.time_ns);
}

void CodeMaps::note_gap() {
  if (round_ == 0) return;  // The scan is yet to come.
  distrust_images();
  // An exec that is still on its way would vouch for maps that were lost after it.
  distrust_until_round_ = round_ + rounds_to_apply;
}

void CodeMaps::distrust_images() {
  for (auto& [key, image] : images_) image.complete = false;
}

void CodeMaps::catch_up(Sink& sink, std::uint64_t until_ns) {
  if (tasks_ != nullptr) tasks_->drain(sink, until_ns);
}

const ProcessCode& CodeMaps::code_of(std::int32_t pid, std::int32_t tid, std::uint64_t time_ns) {
  apply_until(time_ns);
  make_room();
  Image& image = find_or_add(pid, time_ns);
  if (!image.complete && !image.ended_round) read_maps(image, tid);
  return image.code;
}

void CodeMaps::drain(Sink& sink, std::uint64_t until_ns) {
  if (round_++ == 0) scan(sink, until_ns);
  // Whatever caused a record of the last round has been drained by now, on whichever CPU it happened.
  apply_until(std::exchange(settled_ns_, newest_ns_));
  if (round_ <= distrust_until_round_) distrust_images();
  if (!std::exchange(has_ended_images_, false)) return;
  forget_if([this](const Image& image) {
    const bool is_past = image.ended_round && *image.ended_round + 2 <= round_;
    has_ended_images_ = has_ended_images_ || (image.ended_round && !is_past);
    return is_past;
  });
}

// A process may be gone by the time that its first sample is drained. Those that do not fit are read when sampled.
void CodeMaps::scan(Sink& sink, std::uint64_t until_ns) {
  const auto pids = ids_in(proc_);
  for (auto pid = pids.rbegin(); pid != pids.rend() && image_memory_ < most_image_memory / 4 * 3; ++pid) {
    Image& image = find_or_add(*pid, 0);
    read_maps(image, *pid);
    if (image.code.named.end() == 0) {  // One of the kernel's threads, or a leader that has exited.
      image_memory_ -= image.memory();
      images_.erase({*pid, 0});
    }
    if ((pid - pids.rbegin()) % 16 == 15) catch_up(sink, until_ns);
  }
}

void CodeMaps::read_maps(Image& image, std::int32_t tid) {
  ProcessCode read;
  LineReader maps{proc_ + "/" + std::to_string(tid) + "/maps"};
  for (std::string lines; !(lines = maps.next_lines(4096)).empty();) {
    for (std::string_view rest = lines; !rest.empty();) {
      const auto line = take_until(rest, '\n');
      const auto access = line.find(' ');
      if (access == std::string_view::npos || line.size() < access + 4 || line[access + 3] != 'x') continue;
      const auto map = parse_maps_line(line);
      if (map) (names_code(map->path) ? read.named : read.anonymous).add({map->start, map->end});
    }
  }
  image.complete = true;
  if (read.named.end() != 0) edit(image, [&](ProcessCode& code) { code = std::move(read); });
}

void CodeMaps::apply_until(std::uint64_t time_ns) {
  if (!std::exchange(sorted_, true)) {
    // With a coarse clock, a process still begins before its maps and ends after them.
    const auto order = [](const Change& change) {
      constexpr std::array<int, 5> ranks{2, 2, 0, 1, 3};
      return std::pair{change.time_ns, ranks.at(static_cast<std::size_t>(change.kind))};
    };
    std::ranges::sort(changes_, std::ranges::greater{}, order);
  }
  for (; !changes_.empty() && changes_.back().time_ns <= time_ns; changes_.pop_back()) apply(changes_.back());
}

void CodeMaps::apply(const Change& change) {
  make_room();
  Image* const current = find(change.pid, change.time_ns);
  switch (change.kind) {
    case Change::Kind::exit:
      return end_image(current);
    case Change::Kind::exec:
      end_image(current);
      begin_image(change.pid, change.time_ns).complete = true;
      return;
    case Change::Kind::fork: {
      // The scan has found it, and perhaps not its parent.
      if (round_ <= 1 + rounds_to_apply && current != nullptr && !current->ended_round) return;
      end_image(current);
      const Image* parent = find(static_cast<std::int32_t>(change.range.start), change.time_ns);
      Image& child = begin_image(change.pid, change.time_ns);
      if (parent == nullptr) return;
      child.complete = parent->complete;
      return edit(child, [&](ProcessCode& code) { code = parent->code; });
    }
    case Change::Kind::named_map:
    case Change::Kind::anonymous_map:
      break;
  }
  // Nothing tells of an unmap, so a full set may hold much that has gone.
  Image& image = find_or_add(change.pid, change.time_ns);
  edit(image, [&](ProcessCode& code) {
    if (change.kind == Change::Kind::anonymous_map) {
      code.anonymous.add(change.range);
    } else if (!code.named.add(change.range)) {
      image.complete = false;
    }
  });
}

CodeMaps::Image* CodeMaps::find(std::int32_t pid, std::uint64_t time_ns) {
  auto found = images_.upper_bound({pid, time_ns});
  if (found == images_.begin() || (--found)->first.first != pid) return nullptr;
  found->second.last_use = ++uses_;
  return &found->second;
}

CodeMaps::Image& CodeMaps::find_or_add(std::int32_t pid, std::uint64_t time_ns) {
  Image* image = find(pid, time_ns);
  return image != nullptr ? *image : begin_image(pid, 0);
}

CodeMaps::Image& CodeMaps::begin_image(std::int32_t pid, std::uint64_t time_ns) {
  const auto [place, is_new] = images_.try_emplace({pid, time_ns});
  Image& image = place->second;
  if (!is_new) image_memory_ -= image.memory();
  image = {};
  image.last_use = image.code.version = ++uses_;
  image_memory_ += image.memory();
  return image;
}

// If other threads outlive the leader, their next sample has /proc read.
void CodeMaps::end_image(Image* image) {
  if (image == nullptr) return;
  image->ended_round = round_;
  has_ended_images_ = true;
}

template <class Edit>
void CodeMaps::edit(Image& image, const Edit& change) {
  image_memory_ -= image.memory();
  change(image.code);
  image.code.version = ++uses_;
  image_memory_ += image.memory();
}

template <class Test>
void CodeMaps::forget_if(const Test& test) {
  std::erase_if(images_, [&](const auto& entry) {
    if (!test(entry.second)) return false;
    image_memory_ -= entry.second.memory();
    return true;
  });
}

// Each pass drops the images that were last used in the older half of the time since the oldest use.
void CodeMaps::make_room() {
  while (image_memory_ > most_image_memory) {
    std::uint64_t oldest = uses_;
    for (const auto& [key, image] : images_) oldest = std::min(oldest, image.last_use);
    forget_if([middle = oldest + (uses_ - oldest) / 2](const Image& image) { return image.last_use <= middle; });
  }
}

}  // namespace sonde
