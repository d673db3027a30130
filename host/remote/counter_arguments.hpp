#pragma once

#include "common/options/request_options.hpp"
#include "host/remote/order.hpp"

// What the commands that open counters share.
namespace sonde {

using Warn = std::function<void(const std::string&)>;

Option table_option(std::vector<std::string>& paths);

// Reads the tables that suit the device. Throws SetupError for what it lacks.
std::vector<ResolvedCounter> resolve_with_tables(const CounterWish& wish, const wire::Pmus& device,
                                                 const std::vector<std::string>& tables, const Warn& warn);

// Throws UsageError if the options do not fit together.
Order make_order(const RequestOptions& what, const std::vector<std::string>& tables, const Warn& warn);

}  // namespace sonde
