#pragma once

#include "common/options/command.hpp"
#include "common/options/values.hpp"
#include "host/code/unwind/unwinder.hpp"

// The options that several commands have. Each refers to what it sets.
namespace sonde {

Option file_argument(std::string& path);
Option optional_text(std::string names, std::string value_name, std::string help, std::optional<std::string>& target);

// `target` is a Number, or an optional one.
template <class Number>
Option count_option(const std::string& name, std::string help, auto& target, std::uint64_t least, std::uint64_t most) {
  return {name, "N", std::move(help), [=, &target](const std::string& text) {
            target = static_cast<Number>(parse_count(name, text, least, most));
          }};
}

Option pid_option(std::string help, std::optional<std::int32_t>& pid);
Option cpu_option(std::optional<std::uint32_t>& cpu);
Option from_option(std::function<void(std::uint64_t)> set_ns);
Option to_option(std::function<void(std::uint64_t)> set_ns);
// Throws UsageError if those two are in the wrong order.
void check_time_order(std::uint64_t from_ns, std::uint64_t to_ns);
Option sysroot_option(std::vector<std::string>& sysroots);
// --sysroot and --vmlinux.
std::vector<Option> symbol_options(SymbolOptions& options);
Option unwind_option(UnwindOptions& options);
Option line_size_option(std::optional<std::uint32_t>& bytes);
// The command, with more options after its own.
Command with_options(Command command, const std::vector<Option>& more);

}  // namespace sonde
