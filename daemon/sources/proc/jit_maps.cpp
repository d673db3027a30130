#include "daemon/sources/proc/jit_maps.hpp"

#include <algorithm>
#include <map>

#include "common/abi/elf_layout.hpp"
#include "common/abi/jit_map.hpp"
#include "common/base/text.hpp"
#include "common/options/values.hpp"
#include "common/wire/archive.hpp"
#include "daemon/sources/clock.hpp"

namespace sonde {

// For one recording or snapshot.
class JitMaps::Reader {
 public:
  Reader(std::shared_ptr<JitMaps> owner, Metadata& metadata, wire::Compressor& compressor)
      : owner_{std::move(owner)}, metadata_{metadata}, compressor_{compressor}, room_{metadata.room / 4} {}

  // Whether there are steps to take.
  bool find_work() {
    if (std::exchange(round_, owner_->round_) == owner_->round_) return false;
    if (owner_->has_too_many_ && !std::exchange(has_told_of_too_many_, true))
      metadata_.notify("warning: only " + std::to_string(most_processes) + " processes' JIT maps are read at a time");
    std::erase_if(places_, [this](const auto& place) {
      return std::ranges::count(owner_->watches_, place.first, &Watch::serial) == 0;
    });
    return next_watch() != nullptr;
  }

  bool step(Frames& out) {
    Watch* watch = next_watch();
    if (watch == nullptr) return false;
    const auto lines = read_lines(*watch, places_[watch->serial]);
    if (lines.empty()) return true;
    const JitProcess& process = watch->process;
    // The file may not tell when a process began that is older than it.
    const auto from_ns = process.from_ns() < metadata_.from_ns ? 0 : process.from_ns();
    const auto owner = std::to_string(process.pid()) + ' ' + std::to_string(from_ns) + ' ' +
                       std::to_string(watch->ended_ns.value_or(now_ns()));
    auto frame = wire::encode(wire::Texts{{{wire::TextKind::jit_map, owner, lines}}}, compressor_);
    if (frame.wire_size() > std::min(room_, metadata_.room)) return give_up("a quarter of " + metadata_.limit_option);
    room_ -= frame.wire_size();
    out.push_back(std::move(frame));
    return read_bytes_ < most_bytes || give_up(size_text(most_bytes));
  }

 private:
  // How far one process's file has been read.
  struct Place {
    std::uint64_t changes = 0;
    std::uint64_t offset = 0;
    Bytes before;  // The last bytes that were read, which show whether the file has been written anew.
    bool is_inside_line = false;
    bool is_done = false;
  };

  // Also says why a file is not read, once that can no longer change.
  Watch* next_watch() {
    constexpr int most_refusals = 4;
    for (Watch& watch : owner_->watches_) {
      if (!watch.is_sampled || watch.ended_ns.value_or(UINT64_MAX) < metadata_.from_ns) continue;
      const JitProcess& process = watch.process;
      Place& place = places_[watch.serial];
      const bool is_final = !process.has_folder();
      if (!has_given_up_ && process.file() && (place.changes != process.changes() || (is_final && !place.is_done)))
        return &watch;
      watch.is_read = is_final;
      if (process.file() || process.refusal().empty() || place.is_done) continue;
      place.is_done = is_final || owner_->has_ended_ || owner_->history_ns_ != 0;
      if (!place.is_done || ++refusals_ > most_refusals) continue;
      metadata_.notify("warning: " + process.path() + " names no code of process " + std::to_string(process.pid()) +
                       ": " + std::string{process.refusal()});
    }
    return nullptr;
  }

  // The well-formed ones of the next piece.
  std::string read_lines(const Watch& watch, Place& place) {
    constexpr std::uint64_t piece_size = 60'000;
    constexpr std::size_t checked_size = 64;
    const JitProcess& process = watch.process;
    const auto read = ranges_of(process.file());
    if (place.offset > process.size() || read(place.offset - place.before.size(), place.before.size()) != place.before)
      place = {};
    // Later lines replace earlier ones, so the end of a file is right without its start.
    if (process.size() - place.offset > JitSymbol::largest_map) {
      place = {0, process.size() - JitSymbol::largest_map, {}, true};
      metadata_.notify("warning: only the last " + size_text(JitSymbol::largest_map) + " of " + process.path() +
                       " are read");
    }
    const Bytes piece =
        read(place.offset, static_cast<std::size_t>(std::min(process.size() - place.offset, piece_size)));
    const bool is_last = piece.size() < piece_size;
    // A line without its end may still be being written.
    auto text = as_text(piece);
    const auto whole = text.substr(0, text.rfind('\n') + 1);
    if (is_last ? process.has_folder() : !whole.empty()) text = whole;
    const auto taken = as_bytes(text);
    if (place.is_inside_line) take_until(text, '\n');
    if (!taken.empty()) {
      const auto last = taken.last(std::min(taken.size(), checked_size));
      place = {place.changes, place.offset + taken.size(), {last.begin(), last.end()}, taken.back() != '\n'};
    }
    read_bytes_ += taken.size();
    if (is_last) {
      place.changes = process.changes();
      place.is_done = !process.has_folder();
    }
    std::string lines;
    while (!text.empty()) {
      if (const auto line = take_until(text, '\n'); parse_jit_line(line)) lines.append(line).push_back('\n');
    }
    if (lines.empty() && read_bytes_ >= most_bytes) give_up(size_text(most_bytes));
    return lines;
  }

  bool give_up(const std::string& limit) {
    has_given_up_ = true;
    metadata_.notify("warning: JIT maps have reached " + limit +
                     ", so code made from now on has no name, or an old one");
    return false;
  }

  std::shared_ptr<JitMaps> owner_;
  Metadata& metadata_;
  wire::Compressor& compressor_;
  std::uint64_t room_;
  std::uint64_t round_ = 0;
  std::uint64_t read_bytes_ = 0;
  std::map<std::uint64_t, Place> places_;  // By serial.
  int refusals_ = 0;
  bool has_given_up_ = false;
  bool has_told_of_too_many_ = false;
};

JitMaps::Watch* JitMaps::latest_of(std::int32_t pid) {
  const auto has_pid = [pid](const Watch& watch) { return watch.process.pid() == pid; };
  const auto found = std::find_if(watches_.rbegin(), watches_.rend(), has_pid);
  return found != watches_.rend() ? &*found : nullptr;
}

void JitMaps::note_code(std::int32_t pid, std::uint64_t time_ns) {
  Watch* known = latest_of(pid);
  if (known != nullptr && time_ns <= known->ended_ns.value_or(UINT64_MAX)) {
    known->latest_ns = std::max(known->latest_ns, time_ns);
    return;
  }
  const auto not_before_ns = known != nullptr ? *known->ended_ns + 1 : 0;
  if (watches_.size() == most_processes) {
    // Most such code is a regular expression's or a trampoline, and has no map.
    const auto idle = std::ranges::find_if(watches_, [](const Watch& watch) { return !watch.process.file(); });
    has_too_many_ = has_too_many_ || idle == watches_.end();
    if (idle == watches_.end()) return;
    watches_.erase(idle);
  }
  Watch& watch = watches_.emplace_back(Watch{{pid, time_ns, not_before_ns}, ++serials_, time_ns});
  if (watch.process.was_gone()) watch.ended_ns = now_ns();
}

void JitMaps::note_fork(std::int32_t parent, std::int32_t child, std::uint64_t time_ns) {
  note_end(child, time_ns);
  const Watch* watch = latest_of(parent);
  if (watch != nullptr && time_ns <= watch->ended_ns.value_or(UINT64_MAX)) note_code(child, time_ns);
}

void JitMaps::note_end(std::int32_t pid, std::uint64_t time_ns) {
  Watch* watch = latest_of(pid);
  if (watch != nullptr && !watch->ended_ns && time_ns > watch->latest_ns) watch->ended_ns = time_ns - 1;
}

void JitMaps::note_sampled(std::int32_t pid) {
  for (Watch& watch : watches_) {
    if (watch.process.pid() == pid && watch.process.has_folder()) watch.is_sampled = true;
  }
}

// The samples of a process may come a round after its end.
void JitMaps::end_round(bool is_last) {
  ++round_;
  has_ended_ = is_last;
  for (Watch& watch : watches_) {
    if (!watch.process.has_folder()) continue;
    if (watch.is_sampled) watch.process.look();
    if (watch.ended_ns && (++watch.rounds_since_end > 1 || is_last)) watch.process.leave_folder();
  }
  watches_.remove_if([this](const Watch& watch) {
    if (watch.process.has_folder()) return false;
    if (!watch.is_sampled || (!watch.process.file() && watch.process.refusal().empty())) return true;
    return history_ns_ == 0 ? watch.is_read : now_ns() > watch.ended_ns.value_or(0) + history_ns_;
  });
}

void JitMaps::add_to(Metadata& metadata, wire::Compressor& compressor) {
  const auto reader = std::make_shared<Reader>(shared_from_this(), metadata, compressor);
  metadata.updates.emplace_back([&metadata, reader] {
    if (reader->find_work()) metadata.jobs.emplace_back([reader](Frames& out) { return reader->step(out); });
  });
}

}  // namespace sonde
