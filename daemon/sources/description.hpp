#pragma once

#include "common/wire/messages.hpp"

namespace sonde {

// As ftrace names CLOCK_MONOTONIC.
constexpr std::string_view monotonic_trace_clock = "mono";

// What holds whatever is recorded. The capture adds the time and the sources the rest, and ftrace corrects the word
// size and the clock.
wire::Description describe_device();

// As `uname -m` prints it.
std::string kernel_arch();

}  // namespace sonde
