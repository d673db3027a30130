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
// A text that differs for other builds of these modules.
std::string builds_identity(const std::vector<wire::Mapping>& modules);

// Of lines of /proc/kallsyms: the size of those that come before any module's.
std::size_t image_lines_size(std::string_view lines);
// Named as in its map. Empty for the kernel's own image.
std::string_view module_of_line(std::string_view line);

// The extent of the kernel's own code. The end is 0 if the addresses are hidden; the start can really be 0, on s390.
struct KernelText {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
};
std::optional<wire::Mapping> kernel_map(const KernelText& text);
wire::Scan kernel_scan(std::vector<wire::Mapping> maps, std::uint64_t time_ns);

// Streams /proc/kallsyms, and learns the extent of the kernel's code on the way.
class KallsymsReader {
 public:
  // Of the modules, it gives only these, and only if they are still there: another's symbols belong to another time.
  explicit KallsymsReader(std::vector<wire::Mapping> modules);

  // Whole lines, maybe none. Nothing at the end. If modules change meanwhile, their lines come again.
  std::optional<std::string> next();
  // Once the image's lines are read.
  const KernelText& text() const { return text_; }
  bool has_failed() const { return file_.has_failed(); }
  // Lines of modules may have come twice, or not at all.
  bool was_disturbed() const { return rereadings_ != 0 || has_failed(); }

 private:
  void follow_modules();

  LineReader file_;
  std::vector<wire::Mapping> modules_;
  std::vector<LoadedModule> last_loaded_;
  bool may_have_skipped_ = false;
  int rereadings_ = 0;
  KernelText text_;
};

}  // namespace sonde
