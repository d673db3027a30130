#pragma once

#include "common/wire/messages.hpp"
#include "daemon/sources/line_reader.hpp"

namespace sonde {

struct LoadedModule {
  wire::Mapping map;  // Named "[module]".
  bool is_loading = false;
  bool is_unloading = false;
};

// From the text of /proc/modules, and so without build IDs. Hidden addresses give none.
std::vector<LoadedModule> parse_modules(std::string_view text);
// Those whose code can run now.
std::vector<LoadedModule> loaded_modules();
bool is_same_load(const wire::Mapping& a, const wire::Mapping& b);

// Of lines of /proc/kallsyms: the size of those that come before any module's.
std::size_t image_lines_size(std::string_view lines);
// Named as in its map. Empty for the kernel's own image.
std::string_view module_of_line(std::string_view line);

// Streams /proc/kallsyms, and learns the extent of the kernel's code on the way.
class KallsymsReader {
 public:
  // Of the modules, it gives only these, and only if they are still there: another's symbols belong to another time.
  explicit KallsymsReader(std::vector<wire::Mapping> modules);

  // Whole lines, maybe none. Nothing at the end. If modules change meanwhile, their lines come again.
  std::optional<std::string> next();
  // Once all is read, unless the addresses are hidden.
  std::optional<wire::Mapping> kernel_map() const;
  std::uint64_t image_size() const { return image_size_; }

 private:
  void follow_modules();

  LineReader file_;
  std::vector<wire::Mapping> modules_;
  std::vector<LoadedModule> last_loaded_;
  bool may_have_skipped_ = false;
  int rereadings_ = 0;
  std::uint64_t image_size_ = 0;  // Of the lines before the modules'.
  std::uint64_t text_start_ = 0;
  std::uint64_t text_end_ = 0;
};

}  // namespace sonde
