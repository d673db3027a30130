#include "host/commands/shared_options.hpp"

#include <bit>

#include "common/base/error.hpp"
#include "host/model/device.hpp"

namespace sonde {
namespace {

Option time_option(const std::string& name, std::string help, std::function<void(std::uint64_t)> set_ns) {
  return {name, "SECONDS", std::move(help),
          [name, set_ns = std::move(set_ns)](const std::string& text) { set_ns(parse_seconds_as_ns(name, text)); }};
}

}  // namespace

Option file_argument(std::string& path) {
  return text_option("file", "FILE", "The recording to read; - is standard input", path, Option::Count::required);
}

Option optional_text(std::string names, std::string value_name, std::string help, std::optional<std::string>& target) {
  return {std::move(names), std::move(value_name), std::move(help),
          [&target](const std::string& text) { target = text; }};
}

Option pid_option(std::string help, std::optional<std::int32_t>& pid) {
  return count_option<std::int32_t>("--pid", std::move(help), pid, 0, INT32_MAX);
}

Option cpu_option(std::optional<std::uint32_t>& cpu) {
  return count_option<std::uint32_t>("--cpu", "Only this CPU", cpu, 0, INT32_MAX);
}

Option from_option(std::function<void(std::uint64_t)> set_ns) {
  return time_option("--from", "Only from this time on, as replay prints times", std::move(set_ns));
}

Option to_option(std::function<void(std::uint64_t)> set_ns) {
  return time_option("--to", "Only up to this time", std::move(set_ns));
}

void check_time_order(std::uint64_t from_ns, std::uint64_t to_ns) {
  if (from_ns > to_ns) throw UsageError{"--from is later than --to", "swap them"};
}

Option sysroot_option(std::vector<std::string>& sysroots) {
  return {"--sysroot", "DIR", "A folder with the device's programs or debug files, for names (repeatable)",
          [&sysroots](const std::string& folder) { sysroots.push_back(folder); }, Option::Count::repeated};
}

std::vector<Option> symbol_options(SymbolOptions& options) {
  return {sysroot_option(options.sysroots),
          {"--vmlinux", "FILE", "The device's kernel as it was linked, for the names and lines of kernel code",
           [&options](const std::string& path) { options.vmlinux = path; }}};
}

Option unwind_option(UnwindOptions& options) {
  return {"--unwind", "METHODS", "Unwind only by these, of cfi,exidx,code,go", [&options](std::string_view list) {
            options.cfi = options.exidx = options.code = options.go = false;
            for_each_item(list, [&options](const std::string& method) {
              if (method == "cfi") {
                options.cfi = true;
              } else if (method == "exidx") {
                options.exidx = true;
              } else if (method == "code") {
                options.code = true;
              } else if (method == "go") {
                options.go = true;
              } else {
                throw UsageError{"--unwind knows no method '" + method + "'",
                                 "give one or more of cfi, exidx, code and go, with commas between them"};
              }
            });
          }};
}

Option line_size_option(std::optional<std::uint32_t>& bytes) {
  return {"--line-size", "BYTES", "The size of a cache line, in place of what the recording tells",
          [&bytes](const std::string& text) {
            const auto size = parse_count("--line-size", text, smallest_cache_line, largest_cache_line);
            if (!std::has_single_bit(size)) {
              throw UsageError{"--line-size cannot be " + text, "give a power of two, such as 64"};
            }
            bytes = static_cast<std::uint32_t>(size);
          }};
}

Command with_options(Command command, const std::vector<Option>& more) {
  command.options.insert(command.options.end(), more.begin(), more.end());
  return command;
}

}  // namespace sonde
