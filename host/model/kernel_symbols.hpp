#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "common/abi/target.hpp"

// What the kernel's addresses meant: its symbols, and the modules that came and went.
namespace sonde {

// How many times the kernel's modules have changed since the recording began.
using ModuleEra = std::uint32_t;

// Where a module lies. From Linux 6.4 the range can reach over its neighbours, since the size in /proc/modules includes
// parts that lie elsewhere (kernel/module/procfs.c module_total_size).
struct ModuleMap {
  std::string name;  // Without brackets.
  TargetAddress start{};
  TargetAddress end{};
  Bytes build_id{};

  bool empty() const { return end <= start; }
  bool contains(TargetAddress address) const { return address >= start && address < end; }
  bool is_same_load(const ModuleMap& other) const {
    return start == other.start && name == other.name && build_id == other.build_id;
  }
  friend auto operator<=>(const ModuleMap&, const ModuleMap&) = default;
};

// Which module was loaded where, in each era.
class ModuleHistory {
 public:
  using Index = std::uint32_t;
  // One build of a module at one address, however often it was loaded there.
  struct Module {
    bool is_loaded_in(ModuleEra era) const;
    bool has_code_at(TargetAddress address) const { return address >= map.start && address < code_end; }

    ModuleMap map;             // Empty if only kallsyms tells of it.
    TargetAddress code_end{};  // The end of the page in which its last function starts.
    bool has_symbols = false;
    std::vector<ModuleEra> turns{};  // It was loaded at the first, unloaded at the second, and so on.
  };

  ModuleEra era() const { return era_; }
  void begin_era() { ++era_; }
  const Module& operator[](Index index) const { return modules_[index]; }

  // These change the present era. A module with the map and the `symbols_hash` of an earlier one is that one again.
  Index load(const ModuleMap& map, std::optional<std::size_t> symbols_hash = {});
  void unload(std::string_view name);
  void note_symbol(Index index, TargetAddress address, bool is_code);
  // Unloads the modules of earlier eras whose code a new one overlaps.
  void unload_overlapped();

  // Whether a symbol of the module stands in that era.
  bool holds(Index index, TargetAddress symbol, ModuleEra era) const;
  std::optional<Index> loaded(std::string_view name, ModuleEra era) const;
  // Whether a module of this name had a map, at any time.
  bool was_mapped(std::string_view name) const;
  // The modules whose code lay, at some time, where that of another did.
  std::vector<Index> rivals() const;

 private:
  ModuleEra era_ = 0;
  std::vector<Module> modules_;
  std::map<std::string, Index, std::less<>> loaded_;
  std::map<std::string, std::vector<Index>, std::less<>> by_name_;
  std::map<std::pair<ModuleMap, std::size_t>, Index> by_content_;
};

struct KernelSymbol {
  std::string_view name;
  std::string_view module;  // Empty for the kernel's own image.
  TargetAddress start{};
  std::optional<std::uint64_t> size;  // Up to the next symbol; unknown for a module's last, and for its last function.
  bool in_module_map = false;         // It and the address lie in the known map of its module.
};

// The device's /proc/kallsyms, through all changes of its modules.
class KernelSymbols {
 public:
  // Takes whole lines, at any time. Lines that are not symbols are passed over.
  void add(std::string_view kallsyms);

  // Lines are missing after the last one added, so its end is unknown.
  void mark_gap();
  // The modules that were there at the start, before their symbols are added.
  void place_modules(const std::vector<ModuleMap>& maps);
  // Begins the next era. An empty map unloads its module; the others are loaded, with these lines.
  void change_modules(const std::vector<ModuleMap>& maps, std::string_view kallsyms);
  const ModuleHistory& modules() const { return modules_; }

  // One of the four calls above, as data. The numbers are part of the packed format.
  struct Change {
    enum class Kind : std::uint8_t { add = 1, mark_gap = 2, place_modules = 3, change_modules = 4 };
    Kind kind{};
    std::string_view kallsyms{};
    std::vector<ModuleMap> maps{};
  };
  using Watcher = std::function<void(const Change&)>;
  // Tells the watcher the symbols so far, and then each change: enough to make a copy. Nothing but add() may have been
  // called before. An empty watcher ends the watch.
  void watch(Watcher watcher);
  void apply(const Change& change);

  // The symbol that the kernel would name for `address`, now or in an earlier era. Its views last until the next
  // change.
  std::optional<KernelSymbol> find(TargetAddress address) const { return find(address, modules_.era()); }
  std::optional<KernelSymbol> find(TargetAddress address, ModuleEra era) const;

  struct Named {
    TargetAddress address{};
    bool is_global_code = false;
  };
  // A symbol of the kernel's own image, unless several have that name. It takes a pass over them all.
  std::optional<Named> find_in_image(std::string_view name) const;

  // Does the work that find() has put off. From then until the next change, several threads may call find().
  void settle() const {
    if (sorted_count_ != entries_.size()) sort();
  }

  // In the form of /proc/kallsyms, by address. Aliases are left out, but for the linker's marks. It has the modules of
  // every era. Where several of them had one address, it has `reused_name` in place of theirs.
  static constexpr std::string_view reused_name = "address_of_several_modules";
  std::string listing() const;
  // The address of _stext.
  std::optional<TargetAddress> text_start() const { return image_.text_start; }

  // Whether the address is in the code that ran at boot. It is in no map, but the idle task's stack leads there.
  bool is_init_code(TargetAddress address) const { return image_.in_init_code(address); }

  bool empty() const { return entries_.empty(); }
  bool lists_image() const { return lists_image_; }
  // There were symbols, but all at address zero: kernel.kptr_restrict hid them.
  bool hidden() const { return entries_.empty() && saw_zero_address_; }

 private:
  static constexpr ModuleHistory::Index no_module = UINT32_MAX;
  struct Entry {
    TargetAddress start{};
    std::uint32_t name_offset = 0;
    ModuleHistory::Index module = 0;
    std::uint16_t name_size = 0;
    bool is_code = false;
    bool is_global = false;
  };
  // The linker's marks for the parts of the kernel's image, where they are listed.
  struct ImageBounds {
    void note(std::string_view name, char type, TargetAddress address);
    bool contain(TargetAddress address) const;
    bool in_init_code(TargetAddress address) const { return init_start && address >= init_start && address < init_end; }

    std::optional<TargetAddress> text_start, text_end, init_start, init_end, end;
    bool lists_data = false;
  };
  void sort() const;
  void add_lines(std::string_view kallsyms, const std::set<ModuleHistory::Index>& listed_before);
  std::string_view name_of(const Entry& entry) const;
  std::string_view module_of(const Entry& entry) const;

  Watcher watcher_;
  std::string names_;
  ImageBounds image_;
  ModuleHistory modules_;
  std::set<TargetAddress> before_gaps_;
  mutable std::vector<Entry> entries_;
  mutable std::size_t sorted_count_ = 0;
  bool lists_image_ = false;
  bool saw_zero_address_ = false;
};

}  // namespace sonde
