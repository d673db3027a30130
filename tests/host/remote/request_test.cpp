#include "host/remote/request.hpp"

#include <catch2/catch.hpp>

#include "common/base/text.hpp"
#include "common/wire/archive.hpp"

namespace sonde::test {
namespace {

struct Fitting {
  Fitting() { what.add_to(options); }

  void give(const std::string& name, const std::string& value = "") {
    std::ranges::find(options, name, &Option::names)->set(value);
  }
  wire::Request fit_to(const wire::Greeting& daemon) {
    return RequestTemplate{what, {}, fetch}.fit_to(daemon, {}, [this](const auto& text) { warnings.push_back(text); });
  }
  static wire::Greeting daemon_without(std::string_view capability) {
    wire::Greeting greeting;
    greeting.capabilities = wire::request_capabilities();
    std::erase(greeting.capabilities, capability);
    return greeting;
  }

  RequestOptions what;
  FetchChoice fetch = FetchChoice::by_default;
  std::vector<Option> options;
  std::vector<std::string> warnings;
};

TEST_CASE_METHOD(Fitting, "what a daemon lacks is left out of a preset, and refused if the user named it") {
  give("--preset", "sched");
  CHECK(fit_to(daemon_without("off-cpu")).stacks);
  CHECK(warnings.empty());
  const auto fitted = fit_to(daemon_without("stacks"));
  CHECK_FALSE(fitted.stacks);
  CHECK_FALSE(fitted.events.empty());
  CHECK(fitted.side_by_side);
  CHECK_THAT(join(warnings, "\n"), Catch::Contains("preset's stacks"));
  give("--stacks");
  CHECK_THROWS_WITH(fit_to(daemon_without("stacks")), Catch::Contains("does not offer --stacks; upgrade"));
}

TEST_CASE_METHOD(Fitting, "files are held for samples unless refused, and only --fetch insists on it") {
  give("-e,--event", "sched");
  CHECK_FALSE(fit_to(daemon_without("")).fetch);
  CHECK_FALSE(fit_to(daemon_without("fetch")).fetch);
  give("--sample", "99");
  CHECK(fit_to(daemon_without("")).fetch);
  CHECK(warnings.empty());
  CHECK_FALSE(fit_to(daemon_without("fetch")).fetch);
  CHECK_THAT(join(warnings, "\n"), Catch::Contains("does not offer its files"));
  fetch = FetchChoice::asked;
  CHECK_THROWS_WITH(fit_to(daemon_without("fetch")), Catch::Contains("does not offer --fetch"));
  fetch = FetchChoice::refused;
  CHECK_FALSE(fit_to(daemon_without("")).fetch);
}

TEST_CASE_METHOD(Fitting, "a greeting without a list stands for the first release") {
  // Class version 0: three empty names, the recording "r", and keeps_ns.
  Bytes payload(1 + 4 + 3 * 8);
  payload[0] = 1;
  append(payload, Bytes{1, 0, 0, 0, 0, 0, 0, 0, 'r', 5, 0, 0, 0, 0, 0, 0, 0});
  const auto release = wire::decode<wire::Greeting>({wire::FrameType::greeting, false, 0, payload}).value();
  CHECK(release.holds("r"));
  CHECK(join(release.capabilities, " ") ==
        "event kprobe tracer function event-stacks take-over sample pid buffer duration max-size codec stacks off-cpu "
        "stack-size fetch resume counter optional-events whole-stacks");
  const auto by_default = fit_to(release);
  CHECK((!by_default.stacks && by_default.sample_hz == 99 && !by_default.optional_events.empty()));
  REQUIRE(warnings.size() == 1);
  CHECK_THAT(warnings.front(), Catch::Contains("would send whole stacks"));
  warnings.clear();
  give("--preset", "sched");
  give("--whole-stacks");
  CHECK_FALSE(fit_to(release).side_by_side);
  CHECK(warnings.empty());
}

}  // namespace
}  // namespace sonde::test
