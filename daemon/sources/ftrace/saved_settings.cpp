#include "daemon/sources/ftrace/saved_settings.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <utility>

#include "common/base/error.hpp"
#include "common/base/ids.hpp"
#include "common/base/text.hpp"
#include "daemon/sources/free_memory.hpp"

namespace sonde {
namespace {

constexpr std::string_view settings_file = "/sonded.settings";

std::string_view between(std::string_view text, char opening, char closing) {
  take_until(text, opening);
  return trim(take_until(text, closing));
}

// A ring that was never used reads "7 (expanded: 1408)".
bool is_unexpanded(std::string_view size) { return size.find("(expanded:") != std::string_view::npos; }

// Once any ring is sized, the kernel no longer grows it on first use. So the later size is the one to give back, but
// not where the device would miss that memory.
std::string size_to_restore(const TraceFolder& top, std::string_view sizes) {
  const auto expanded = between(sizes, ':', ')');
  const auto cost = parse_number<std::uint64_t>(expanded).value_or(0) * 1024 * list_folder(top.path("per_cpu")).size();
  try {
    if (cost <= read_free_memory().for_kernel / 16) return std::string{expanded};
  } catch (const SetupError&) {
    // The other settings must still go back.
  }
  return std::string{take_word(sizes)};
}

// Anybody can write to some of the folders. /run/sonde belongs to the service's user, and root shares it.
bool is_trusted(uid_t writer, const std::string& folder) {
  struct stat status {};
  return writer == ::geteuid() || writer == 0 || (::stat(folder.c_str(), &status) == 0 && writer == status.st_uid);
}

}  // namespace

std::string setting_value(std::string_view file, std::string_view text) {
  if (file == "trace_clock") return std::string{between(text, '[', ']')};
  // A filter that was refused is shown with its error, and is not in force.
  if (file.ends_with("/filter")) {
    return trim(text) == "none" || text.find("parse_error: ") != std::string_view::npos ? "0" : std::string{trim(text)};
  }
  if (is_unexpanded(text)) return std::string{trim(text)};
  std::vector<std::string> lines;
  while (!text.empty()) {
    auto line = take_until(text, '\n');
    if (!line.starts_with('#') && line != "no pid") lines.emplace_back(take_word(line));  // Drops " [module]".
  }
  return join(lines, "\n");
}

SavedSettings::SavedSettings(TraceFolder top, std::vector<std::string> folders)
    : top_{std::move(top)}, folders_{std::move(folders)} {}

bool SavedSettings::has_saved(std::string_view file) const {
  return std::ranges::any_of(saved_, [&](const auto& setting) { return setting.first == file; });
}

void SavedSettings::save(const std::string& file) {
  if (has_saved(file)) return;
  const auto text = top_.try_read(file);
  if (!text) return;
  saved_.emplace_back(file, setting_value(file, *text));
  store();
}

// The file holds the boot ID, then names and values, each ended by a NUL.
void SavedSettings::store() {
  std::string content = boot_id() + '\0';
  for (const auto& [file, value] : saved_) content.append(file).append(1, '\0').append(value).append(1, '\0');
  for (const auto& folder : folders_) {
    const auto path = std::string{folder}.append(settings_file);
    const auto draft = path + ".new";
    ::unlink(draft.c_str());
    const File file = File::try_open(draft, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (file && file.write_all(as_bytes(content)) && std::rename(draft.c_str(), path.c_str()) == 0) {
      stored_at_ = path;
      return;
    }
  }
  throw SetupError{"cannot save the tracing settings in " + join(folders_, ", "), "make one of them writable"};
}

void SavedSettings::load() {
  for (const auto& folder : folders_) {
    const auto path = std::string{folder}.append(settings_file);
    const File file = File::try_open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    struct stat status {};
    if (!file || ::fstat(file.descriptor(), &status) != 0 || !is_trusted(status.st_uid, folder)) continue;
    stored_at_ = path;
    const auto content = file.read_to_end().value_or("");
    std::string_view rest = content;
    if (trim(take_until(rest, '\0')) != boot_id()) return;
    while (!rest.empty()) {
      const auto name = take_until(rest, '\0');
      saved_.emplace_back(name, take_until(rest, '\0'));
    }
    return;
  }
}

bool SavedSettings::restore() {
  // Only the lease's holder writes the file, so one search is enough. A later one could wait for a disk that has gone.
  if (!std::exchange(has_searched_, true) && saved_.empty()) load();
  const bool any = !saved_.empty();
  // Our tracer goes first, or it would run for a moment with its filters gone.
  if (has_saved("current_tracer")) top_.try_write("current_tracer", "nop");
  for (; !saved_.empty(); saved_.pop_back()) {
    auto& [file, value] = saved_.back();
    if (is_unexpanded(value)) value = size_to_restore(top_, value);
    // One failure must not keep the rest from returning.
    top_.try_write_lines(file, value.empty() ? value : value + '\n');
  }
  if (!stored_at_.empty()) ::unlink(std::exchange(stored_at_, {}).c_str());
  return any;
}

}  // namespace sonde
