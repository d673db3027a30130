// Config files. One that is accepted must give the same settings again once they are printed.
#include <algorithm>
#include <cstdlib>

#include "common/base/error.hpp"
#include "common/options/config_file.hpp"
#include "common/options/request_options.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace sonde;
  RequestOptions what;
  Command command;
  what.add_to(command.options);
  const auto& rules = command.config.emplace();
  std::vector<Setting> settings;
  try {
    settings = parse_config(command, "file", as_text(ByteView{data, size}));
    for (const auto& setting : settings) apply_setting(setting);
  } catch (const UsageError&) {
    return 0;
  }
  const auto again = parse_config(command, "printed", config_text(rules, settings));
  if (!std::ranges::equal(settings, again, {}, &Setting::value, &Setting::value)) std::abort();
  return 0;
}
