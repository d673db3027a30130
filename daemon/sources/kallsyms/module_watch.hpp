#pragma once

#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "daemon/sources/doorbell.hpp"
#include "daemon/sources/kallsyms/kernel_image.hpp"
#include "daemon/sources/kallsyms/module_symbols.hpp"

namespace sonde {

// A module came, or went if its map is empty.
struct ModuleChange {
  std::uint64_t time_ns = 0;
  wire::Mapping map;
  std::vector<wire::Frame> symbols{};  // None if it went before they were read, or they found no room.
};

// Follows the kernel's modules. Its thread sleeps until the kernel announces one, and then notes the time and reads the
// symbols at once: the module may soon be gone, and another at its address.
class ModuleWatch {
 public:
  // Whether the modules that are there already are changes too, at `start_ns`.
  enum class First : bool { left_to_caller, kept };
  using Number = std::uint64_t;

  // The changes take up to `room` bytes. Beyond that, the modules that went longest ago are forgotten.
  ModuleWatch(First first, std::uint64_t start_ns, std::size_t room);
  ~ModuleWatch();

  // The modules of which no change tells the symbols, and that have been there since `time_ns`.
  std::vector<wire::Mapping> standing_since(std::uint64_t time_ns) const;

  // Looks for what was not announced, which is cheap. Returns the time, up to `time_ns`, before which all is told.
  std::uint64_t settle(std::uint64_t time_ns);
  // The same, but waits for the symbols.
  void finish();

  // The next finished change from number `next` on, which it advances. They come in time order.
  std::optional<ModuleChange> read(Number& next) const;
  // Removes the first change, if it is finished.
  std::optional<ModuleChange> take();
  // Whether any module may have come since the last call, if only to go again unseen.
  bool take_stir();
  // Forgets the modules that went before this time.
  void forget_before(std::uint64_t time_ns);

 private:
  struct Entry {
    Number number = 0;
    ModuleChange change;
    bool wants_symbols = false;
    bool is_first = false;  // Then nothing waits for its symbols.

    bool is_finished() const { return !wants_symbols || is_first; }
    std::size_t size() const;
  };
  struct Known {
    LoadedModule module;
    std::uint64_t since_ns = 0;
  };

  void run();
  bool wait(int time_ms);
  void read_symbols(std::unique_lock<std::mutex>& lock);
  void give_symbols(const std::string& module, std::vector<wire::Frame> frames);
  void look();
  void look_if_changed();
  void add(std::uint64_t time_ns, const wire::Mapping& map, bool is_first = false);
  void add_end(std::uint64_t time_ns, const wire::Mapping& map);
  bool forget_oldest(std::uint64_t before_ns);
  Entry* entry_wanting(std::string_view module);
  bool is_any_loading() const;

  const std::size_t room_;
  const bool has_modules_ = path_exists("/proc/modules");
  File uevents_;
  Doorbell doorbell_;
  ModuleSymbols symbols_;  // The thread's own.

  mutable std::mutex mutex_;
  std::condition_variable progress_;
  std::string fingerprint_;
  bool is_stirred_ = false;
  std::uint64_t looked_ns_ = 0;
  std::vector<Known> known_;
  std::list<Entry> entries_;
  std::size_t used_ = 0;
  Number next_number_ = 0;
  std::uint64_t generation_ = 0;  // Grows whenever the lines of /proc/kallsyms may have shifted.
  std::uint64_t read_generation_ = 0;
  bool stopping_ = false;

  std::thread thread_;
};

}  // namespace sonde
