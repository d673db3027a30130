#include "host/commands/record/record_arguments.hpp"

#include <filesystem>

#include "common/base/error.hpp"
#include "common/link/link.hpp"
#include "host/code/symbols/search_paths.hpp"
#include "host/commands/shared_options.hpp"

namespace sonde {

void RecordArguments::add_to(std::vector<Option>& options) {
  using Value = const std::string&;
  using std::chrono::seconds;
  const auto set_path = [this](Value name, bool resuming) {
    if (name.empty()) throw UsageError{"the output's name is empty", "name a file"};
    if (!path.empty() && path != name) throw UsageError{"-o and --resume name two files", "keep one"};
    path = name;
    resume = resume || resuming;
  };
  target.add_to(options);
  options.insert(
      options.end(),
      {{"-o,--output", "FILE", "Where to keep the recording", [set_path](Value name) { set_path(name, false); }},
       {"--resume", "FILE", "In place of -o: go on with the recording that was begun in this file",
        [set_path](Value name) { set_path(name, true); }},
       flag_option("--live", "Also print the events as they come, as replay would", live),
       flag_option("--fetch", "Then copy the sampled programs and libraries from the device, for report", fetch),
       flag_option("--json", "Print the live view as JSON", view.json),
       sysroot_option(view.symbols.sysroots),
       {"--retry", "SECONDS", "How long to try to replace a broken link (600)",
        [this](Value time) { patience.retry = parse_time("--retry", time, seconds{0}); }},
       link_timeout_option(patience.link_timeout),
       {"--memory", "SIZE", "With ssh://, the daemon's budget",
        [this](Value size) {
          target.daemon_options.insert(target.daemon_options.end(), {"--memory", size});
        }},
       target.all_option()});
  what.add_to(options);
  options.push_back(table_option(tables));
}

Order RecordArguments::order(const Warn& warn) const {
  if (path.empty()) throw UsageError{"--output is required", "name a file with -o, or continue one with --resume"};
  if (path == "-" && resume) throw UsageError{"--resume cannot read standard output back", "name a file"};
  if (path == "-" && live) throw UsageError{"--live and '-o -' both need standard output", "name a file"};
  if (!live && (view.json || !view.symbols.sysroots.empty())) {
    throw UsageError{"--json and --sysroot shape the live view", "add --live, or leave them out"};
  }
  auto order = make_order(what, tables, warn);
  auto& request = order.request;
  request.fetch = fetch;
  if (!fetch) return order;
  if (request.sample_hz == 0 && !request.off_cpu) {
    throw UsageError{"--fetch brings the files that were sampled", "add --stacks, --off-cpu or --sample"};
  }
  std::error_code ignored;
  const auto output = std::filesystem::status(path, ignored);
  if (path == "-" || (exists(output) && !is_regular_file(output))) {
    throw UsageError{"--fetch reads the recording again, to learn which files it needs", "give -o a plain file"};
  }
  if (file_cache_root().empty()) throw SetupError{"--fetch has no folder for its files", "set XDG_CACHE_HOME or HOME"};
  return order;
}

}  // namespace sonde
