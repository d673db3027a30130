#include "daemon/sources/kallsyms/module_watch.hpp"

#include <linux/netlink.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "daemon/sources/clock.hpp"

namespace sonde {
namespace {

// Empty if it is not allowed. Changes are then found only by settle().
File open_uevents() {
  File socket{::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_KOBJECT_UEVENT)};
  sockaddr_nl address{};
  address.nl_family = AF_NETLINK;
  address.nl_groups = 1;  // The kernel's own, and not udev's.
  if (!socket || ::bind(socket.descriptor(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) return {};
  return socket;
}

// /sys/module gains its link before the module's code first runs; the uevent count catches one that came and went.
std::string modules_fingerprint() {
  struct stat folder {};
  ::stat("/sys/module", &folder);
  return read_file("/sys/kernel/uevent_seqnum").value_or("") + std::to_string(folder.st_nlink);
}

bool maps_overlap(const wire::Mapping& a, const wire::Mapping& b) { return a.start < b.end && b.start < a.end; }

}  // namespace

std::size_t ModuleWatch::Entry::size() const {
  std::size_t size = sizeof *this + 64;
  for (const auto& frame : change.symbols) size += frame.wire_size();
  return size;
}

ModuleWatch::ModuleWatch(First first, std::uint64_t start_ns, std::size_t room) : room_{room}, looked_ns_{start_ns} {
  if (!has_modules_) return;
  uevents_ = open_uevents();
  fingerprint_ = modules_fingerprint();
  for (auto& module : loaded_modules()) {
    if (first == First::kept) add(start_ns, module.map, true);
    known_.push_back({std::move(module), start_ns});
  }
  symbols_.set_measuring(first == First::kept);
  thread_ = std::thread{[this] { run(); }};
}

ModuleWatch::~ModuleWatch() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock{mutex_};
    stopping_ = true;
  }
  doorbell_.ring();
  thread_.join();
}

std::vector<wire::Mapping> ModuleWatch::standing_since(std::uint64_t time_ns) const {
  const std::lock_guard lock{mutex_};
  std::vector<wire::Mapping> maps;
  for (const Known& known : known_) {
    const auto tells_symbols = [&](const Entry& entry) {
      return entry.change.time_ns == known.since_ns && entry.change.map.path == known.module.map.path &&
             (!entry.is_finished() || !entry.change.symbols.empty());
    };
    if (known.since_ns <= time_ns && std::ranges::none_of(entries_, tells_symbols)) maps.push_back(known.module.map);
  }
  return maps;
}

std::uint64_t ModuleWatch::settle(std::uint64_t time_ns) {
  const std::lock_guard lock{mutex_};
  look_if_changed();
  const auto open = std::ranges::find_if_not(entries_, &Entry::is_finished);
  return open == entries_.end() ? time_ns : std::min(time_ns, open->change.time_ns - 1);
}

void ModuleWatch::finish() {
  std::unique_lock lock{mutex_};
  look_if_changed();
  // Modules that come and go without pause could spoil every reading.
  progress_.wait_for(lock, std::chrono::seconds{10},
                     [this] { return std::ranges::all_of(entries_, &Entry::is_finished); });
  for (Entry& entry : entries_) entry.wants_symbols = false;
  stopping_ = true;
  doorbell_.ring();
}

std::optional<ModuleChange> ModuleWatch::read(Number& next) const {
  const std::lock_guard lock{mutex_};
  if (next == next_number_) return std::nullopt;
  const auto entry = std::ranges::find_if(entries_, [&](const Entry& each) { return each.number >= next; });
  if (entry == entries_.end() || !entry->is_finished()) return std::nullopt;
  next = entry->number + 1;
  return entry->change;
}

std::optional<ModuleChange> ModuleWatch::take() {
  const std::lock_guard lock{mutex_};
  if (entries_.empty() || !entries_.front().is_finished()) return std::nullopt;
  used_ -= entries_.front().size();
  std::optional change{std::move(entries_.front().change)};
  entries_.pop_front();
  return change;
}

bool ModuleWatch::take_stir() {
  const std::lock_guard lock{mutex_};
  return std::exchange(is_stirred_, false);
}

void ModuleWatch::forget_before(std::uint64_t time_ns) {
  const std::lock_guard lock{mutex_};
  while (forget_oldest(time_ns)) continue;
}

void ModuleWatch::run() {
  std::unique_lock lock{mutex_};
  try {
    while (!stopping_) {
      const bool is_wanted = std::ranges::any_of(entries_, &Entry::wants_symbols);
      if (!is_wanted) symbols_.leave_modules();
      const bool has_work = is_wanted || !symbols_.is_ready();
      lock.unlock();
      const bool is_announced = wait(has_work ? 0 : -1);
      lock.lock();
      if (is_announced) look();
      // A module is announced just before it drops its init code, which renumbers its symbols (do_init_module).
      if (is_announced && is_any_loading()) {
        lock.unlock();
        wait(10);
        lock.lock();
        look();
      }
      if (has_work && !stopping_) read_symbols(lock);
    }
  } catch (const std::exception&) {
    // Out of memory. The maps are still followed, without symbols.
    if (!lock) lock.lock();
    stopping_ = true;
    for (Entry& entry : entries_) entry.wants_symbols = false;
  }
  progress_.notify_all();
}

// True if a module was announced, or may have been.
bool ModuleWatch::wait(int time_ms) {
  std::array<pollfd, 2> waits{{{doorbell_.descriptor(), POLLIN, 0}, {uevents_.descriptor(), POLLIN, 0}}};
  ::poll(waits.data(), waits.size(), time_ms);
  if (waits[0].revents != 0) doorbell_.answer();
  bool is_announced = false;
  std::array<std::uint8_t, 32> start{};  // "ACTION@PATH"
  for (int count = 0; waits[1].revents != 0 && count < 256; ++count) {
    const auto size = uevents_.read_some(start);
    if (!size) return is_announced || errno == ENOBUFS;
    is_announced = is_announced || as_text(ByteView{start}.first(*size)).find("@/module/") != std::string_view::npos;
  }
  return is_announced;
}

// One piece. kallsyms goes by the number of a line, so a change in the middle of its modules spoils the rest.
void ModuleWatch::read_symbols(std::unique_lock<std::mutex>& lock) {
  ModuleSymbols::Names wanted;
  for (const Entry& entry : entries_) {
    if (entry.wants_symbols) wanted.insert(entry.change.map.path);
  }
  if (!symbols_.is_among_modules()) read_generation_ = generation_;
  lock.unlock();
  auto piece = symbols_.read_piece(wanted, room_);
  lock.lock();
  if (!symbols_.is_among_modules()) return;
  look();
  if (read_generation_ != generation_) return symbols_.leave_modules();
  for (auto& [module, frames] : piece.finished) give_symbols(module, std::move(frames));
  if (piece.is_last) {
    for (const auto& module : wanted) give_symbols(module, {});
    symbols_.leave_modules();
  }
  progress_.notify_all();
}

void ModuleWatch::give_symbols(const std::string& module, std::vector<wire::Frame> frames) {
  std::size_t size = 0;
  for (const auto& frame : frames) size += frame.wire_size();
  if (entry_wanting(module) == nullptr) return;
  while (used_ + size > room_ && forget_oldest(UINT64_MAX)) continue;
  Entry& entry = *entry_wanting(module);
  entry.wants_symbols = false;
  // A module that has been there all along can be read when it is needed.
  for (Entry& old : entries_) {
    const auto is_it = [&](const Known& known) {
      return known.since_ns == old.change.time_ns && known.module.map.path == old.change.map.path;
    };
    if (entry.is_first || used_ + size <= room_ || !old.is_first || std::ranges::none_of(known_, is_it)) continue;
    used_ -= old.size();
    old.change.symbols = {};
    used_ += old.size();
  }
  if (used_ + size > room_) return;
  entry.change.symbols = std::move(frames);
  used_ += size;
}

void ModuleWatch::look_if_changed() {
  if (!has_modules_) return;
  const auto time_ns = now_ns();
  if (modules_fingerprint() != fingerprint_ || is_any_loading()) return look();
  looked_ns_ = std::max(looked_ns_, time_ns);
}

// A new module may have run since the last look, and one that has gone until this one. If they had one address, there
// is no telling when it changed hands, so in between it is neither's.
void ModuleWatch::look() {
  const auto time_ns = std::max(now_ns(), looked_ns_);
  const auto since_ns = std::exchange(looked_ns_, time_ns);
  if (auto fingerprint = modules_fingerprint(); fingerprint != fingerprint_) {
    fingerprint_ = std::move(fingerprint);
    is_stirred_ = true;
  }
  auto gone = std::exchange(known_, {});
  std::vector<LoadedModule> fresh;
  std::vector<std::size_t> started;
  for (auto& module : loaded_modules()) {
    const auto same =
        std::ranges::find_if(gone, [&](const Known& old) { return is_same_load(old.module.map, module.map); });
    if (same == gone.end()) {
      fresh.push_back(std::move(module));
      continue;
    }
    if (same->module.is_loading && !module.is_loading) started.push_back(known_.size());
    known_.push_back({std::move(module), same->since_ns});
    gone.erase(same);
  }
  if (gone.empty() && fresh.empty() && started.empty()) return;
  ++generation_;

  const auto are_rivals = [](const LoadedModule& a, const LoadedModule& b) {
    return a.map.path == b.map.path || maps_overlap(a.map, b.map);
  };
  for (const bool is_early : {true, false}) {
    for (const Known& old : gone) {
      const bool has_rival = std::ranges::any_of(fresh, [&](const auto& each) { return are_rivals(each, old.module); });
      if (has_rival == is_early) add_end(is_early ? since_ns : time_ns, old.module.map);
    }
    for (const LoadedModule& module : fresh) {
      const bool has_rival =
          std::ranges::any_of(gone, [&](const Known& old) { return are_rivals(module, old.module); });
      if (has_rival == is_early) continue;
      known_.push_back({module, is_early ? since_ns : time_ns});
      add(known_.back().since_ns, module.map);
    }
  }
  // The symbols of its init code must not outlive that.
  for (const auto index : started) {
    Known& known = known_[index];
    if (Entry* unread = entry_wanting(known.module.map.path)) {
      unread->change.map = known.module.map;
      continue;
    }
    add_end(time_ns, known.module.map);
    add(known.since_ns = time_ns, known.module.map);
  }
  while (used_ > room_ && forget_oldest(UINT64_MAX)) continue;
  doorbell_.ring();
  progress_.notify_all();
}

void ModuleWatch::add(std::uint64_t time_ns, const wire::Mapping& map, bool is_first) {
  const bool wants_symbols = map.end > map.start && !stopping_;
  used_ += entries_.emplace_back(Entry{next_number_++, {time_ns, map}, wants_symbols, is_first}).size();
}

void ModuleWatch::add_end(std::uint64_t time_ns, const wire::Mapping& map) {
  if (Entry* entry = entry_wanting(map.path)) entry->wants_symbols = false;
  wire::Mapping empty = map;
  empty.end = empty.start;
  add(time_ns, empty);
}

// Forgets both the coming and the going. A going alone must stay: the coming has been told.
bool ModuleWatch::forget_oldest(std::uint64_t before_ns) {
  for (auto end = entries_.begin(); end != entries_.end() && end->change.time_ns < before_ns; ++end) {
    if (end->change.map.end != end->change.map.start) continue;
    const auto begin = std::find_if(entries_.begin(), end, [&](const Entry& entry) {
      return entry.change.map.path == end->change.map.path && entry.change.map.end != entry.change.map.start;
    });
    if (begin == end) continue;
    used_ -= begin->size() + end->size();
    entries_.erase(begin);
    entries_.erase(end);
    return true;
  }
  return false;
}

ModuleWatch::Entry* ModuleWatch::entry_wanting(std::string_view module) {
  const auto found = std::ranges::find_if(
      entries_, [&](const Entry& entry) { return entry.wants_symbols && entry.change.map.path == module; });
  return found != entries_.end() ? &*found : nullptr;
}

bool ModuleWatch::is_any_loading() const {
  return std::ranges::any_of(known_, [](const Known& known) { return known.module.is_loading; });
}

}  // namespace sonde
