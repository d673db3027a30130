#pragma once

#include <string>
#include <vector>

#include "host/formats/input.hpp"
#include "host/pass/weights.hpp"

// Warnings in the order of how much of an answer they affect, for output that has room for only a few.
namespace sonde {

struct RankedWarning {
  // For what cannot be measured. One that may affect the answer comes after all that are known to affect a twentieth.
  static constexpr std::int64_t affects_all = whole_share;
  static constexpr std::int64_t may_affect = whole_share / 20;
  static constexpr std::int64_t affects_little =
      whole_share / 200;  // One that affects less is told only if no other is.

  std::string text;
  std::int64_t harm = may_affect;  // A share of the answer.
};

// input_warnings(), with their ranks.
std::vector<RankedWarning> ranked_input_warnings(const Input& input);
constexpr std::string_view hidden_kernel_warning =
    "the device hid its kernel's addresses, so kernel code has no names; record as root after "
    "'sysctl kernel.kptr_restrict=1' on the device";

std::vector<std::string> texts_of(const std::vector<RankedWarning>& warnings);
// The worst, up to three, each short enough for three lines of `width`. The last says how many more --all would show.
std::vector<std::string> worst_warnings(std::vector<RankedWarning> warnings, std::size_t width);
// The lines that print_warnings() takes for them, on a terminal that wraps at `width`.
std::size_t lines_of_warnings(const std::vector<std::string>& warnings, std::size_t width);

}  // namespace sonde
