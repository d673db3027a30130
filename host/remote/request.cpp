#include "host/remote/request.hpp"

#include "common/base/error.hpp"
#include "common/base/file.hpp"
#include "host/decode/pmu/event_tables.hpp"

namespace sonde {
namespace {

bool is_set(const wire::Request& request, auto field) {
  if constexpr (requires { (request.*field).empty(); }) {
    return !(request.*field).empty();
  } else {
    return request.*field != wire::Request{}.*field;
  }
}

bool samples_user_space(const wire::Request& request) {
  return request.stacks || request.off_cpu || request.counters.empty() ||
         !std::ranges::all_of(request.counters, &wire::CounterChoice::exclude_user);
}

}  // namespace

Option table_option(std::vector<std::string>& paths) {
  const auto add = [&paths](const std::string& path) {
    if (!path_exists(path)) throw SetupError{"there is no event table at " + path, "name a JSON file, or a folder"};
    paths.push_back(path);
  };
  return {"--table", "JSON|DIR", "Vendors' event names: a table, or a folder from which the device's CPU chooses", add,
          Option::Count::repeated};
}

std::vector<ResolvedCounter> resolve_with_tables(const CounterWish& wish, const wire::Pmus& device,
                                                 const std::vector<std::string>& tables, const Warn& warn) {
  std::vector<std::string> warnings;
  const auto lookup = tables.empty() ? EventLookup{} : event_tables_for(tables, device, warnings);
  for (const auto& warning : warnings) warn("warning: " + warning);
  return resolve_counters(wish, device, lookup);
}

void require_capability(const wire::Greeting& daemon, std::string_view capability, const std::string& what) {
  if (daemon.can(capability)) return;
  throw SetupError{"the device's sonded does not offer " + what, "upgrade it, or leave that out"};
}

RequestTemplate::RequestTemplate(const RequestOptions& what, std::vector<std::string> tables, FetchChoice fetch)
    : counters_{what.counters()}, tables_{std::move(tables)}, fetch_{fetch} {
  if (!counters_ && !tables_.empty())
    throw UsageError{"--table holds names for --counter", "add that, or leave it out"};
  request = what.request();
  wire::Request::for_each_option([&](std::string_view name, std::uint32_t, auto field) {
    if (is_set(request, field) && !is_set(what.named(), field)) implied_.insert(name);
  });
  request.fetch = fetch != FetchChoice::refused && (request.sample_hz != 0 || request.off_cpu);
  if (fetch == FetchChoice::asked && !request.fetch) {
    throw UsageError{"--fetch brings the files that were sampled", "add --stacks, --off-cpu or --sample"};
  }
}

wire::Request RequestTemplate::fit_to(const wire::Greeting& daemon, const wire::Pmus& pmus, const Warn& warn) const {
  auto fitted = request;
  if (counters_) fitted.counters = choices_of(resolve_with_tables(*counters_, pmus, tables_, warn), warn);
  if (fitted.optional_stacks && !daemon.can("optional-stacks")) {
    fitted.stacks = fitted.optional_stacks = fitted.optional_samples = false;
    warn(
        "warning: the device's sonded would send whole stacks, secrets included, so they are left out; upgrade it, or "
        "give --stacks");
  }
  if (fitted.fetch && fetch_ == FetchChoice::by_default) {
    const bool is_wanted = samples_user_space(fitted);
    fitted.fetch = is_wanted && daemon.can("fetch");
    if (is_wanted && !fitted.fetch)
      warn("warning: the device's sonded does not offer its files; name them by --sysroot");
  }
  wire::Request::for_each_option([&](std::string_view name, std::uint32_t, auto field) {
    if (!is_set(fitted, field) || daemon.can(name)) return;
    if (!implied_.contains(name)) require_capability(daemon, name, "--" + std::string{name});
    fitted.*field = wire::Request{}.*field;
    warn("warning: the device's sonded does not offer the preset's " + std::string{name} +
         ", so that is left out; upgrade it to record all");
  });
  fitted.side_by_side = daemon.can("side-by-side");
  return fitted;
}

}  // namespace sonde
