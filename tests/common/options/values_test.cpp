#include "common/options/values.hpp"

#include <algorithm>

#include <catch2/catch.hpp>

#include "common/base/error.hpp"
#include "common/options/request_options.hpp"

namespace sonde {
namespace {

using Words = std::vector<std::string>;

// `words` are options and their values, in turn.
wire::Request request_from(const Words& words) {
  RequestOptions what;
  std::vector<Option> options;
  what.add_to(options);
  for (std::size_t i = 0; i < words.size(); i += 2) {
    const auto option =
        std::ranges::find_if(options, [&](const auto& each) { return each.names.starts_with(words[i]); });
    option->set(words[i + 1]);
  }
  return what.request();
}

Words filtered_events(const Words& words) {
  Words events;
  for (const auto& event : request_from(words).events) events.push_back(event.pattern + '|' + event.filter);
  return events;
}

TEST_CASE("sizes are in powers of 1024") {
  CHECK(parse_size("--x", "512") == 512);
  CHECK(parse_size("--x", "512B") == 512);
  CHECK(parse_size("--x", "4k") == 4096);
  CHECK(parse_size("--x", " 16 MiB ") == 16'777'216);
  CHECK(parse_size("--x", "1.5MB") == 1'572'864);
  CHECK(parse_size("--x", "5G") == 5'368'709'120);
  for (const auto* text : {"", "0", "K", "-1", "1T", "1iB", "1e3", "1.2.3M", "17179869184G"}) {
    CAPTURE(text);
    CHECK_THROWS_AS(parse_size("--x", text), UsageError);
  }
  CHECK_THROWS_WITH(parse_size("--buffer", "big"), "--buffer cannot be 'big'; give a size such as 512K, 16M or 2G");

  CHECK(size_text(1023) == "1023 B");
  CHECK(size_text(1024) == "1.0 KiB");
  CHECK(size_text(1'572'864) == "1.5 MiB");
  CHECK(size_text(5'368'709'120) == "5.0 GiB");
}

TEST_CASE("seconds become exact nanoseconds") {
  CHECK(parse_seconds_as_ns("--x", "0") == 0);
  CHECK(parse_seconds_as_ns("--x", ".25") == 250'000'000);
  CHECK(parse_seconds_as_ns("--x", "123456789.000000001") == 123'456'789'000'000'001);  // A double would round it.
  for (const auto* text : {"", ".", "-1", "1.-5", "1s", "0.0000000001", "18446744074"}) {
    CAPTURE(text);
    CHECK_THROWS_AS(parse_seconds_as_ns("--x", text), UsageError);
  }
}

TEST_CASE("an address may leave out its port") {
  CHECK(parse_address("board").text() == "board:7447");
  CHECK(parse_address("board:65535").port == 65535);
  CHECK(parse_address(":80").host.empty());
  CHECK(parse_address("::1").text() == "[::1]:7447");
  CHECK(parse_address("[::1]").text() == "[::1]:7447");
  CHECK(parse_address("[fe80::1%eth0]:9").host == "fe80::1%eth0");
  CHECK(parse_address("[fe80::1%eth0]:9").port == 9);
  for (const auto* text : {"board:", "board:65536", "board:http", "[::1", "[::1]80"}) {
    CAPTURE(text);
    CHECK_THROWS_AS(parse_address(text), UsageError);
  }
}

TEST_CASE("a filter binds to the events named since the last one") {
  CHECK(filtered_events({"-e", "a, b", "-f", "x", "-e", "c", "-f", "y", "-e", "d"}) ==
        Words{"a|x", "b|x", "c|y", "d|"});
  CHECK(filtered_events({"-f", "x", "-e", "a", "-e", "b"}) == Words{"a|x", "b|x"});
  CHECK_THROWS_WITH(request_from({"-e", "a", "-f", "x", "-f", "y"}), Catch::Contains("unclear"));
  CHECK_THROWS_WITH(request_from({"-f", "x", "-e", "a", "-f", "y"}), Catch::Contains("unclear"));
  CHECK_THROWS_WITH(request_from({"-f", "x"}), Catch::Contains("no event"));
  CHECK_THROWS_WITH(request_from({"-e", "a", "-f", " "}), Catch::Contains("empty"));
}

TEST_CASE("the default choice applies only when nothing is chosen") {
  const auto overview = request_from({"--duration", "1"});
  CHECK(overview.optional_events == request_from({"--preset", "overview"}).optional_events);
  CHECK(std::ranges::count(overview.optional_events, "sched:sched_switch") == 1);
  CHECK(std::ranges::count(overview.optional_events, "irq:irq_handler_e*") == 1);
  CHECK((overview.events.empty() && overview.sample_hz == 99 && overview.stacks));
  CHECK((overview.optional_stacks && overview.optional_samples));
  CHECK_FALSE(request_from({"--preset", "overview", "--sample", "7"}).optional_samples);
  CHECK_FALSE(request_from({"--preset", "overview", "--stacks", ""}).optional_stacks);
  CHECK(request_from({"--preset", "overview,profile"}).sample_hz == 499);
  CHECK(request_from({"--sample", "999"}).optional_events.empty());
  CHECK(request_from({"--sample", "999"}).events.empty());
  CHECK(request_from({"-e", "irq"}).sample_hz == 0);
}

TEST_CASE("presets add to each other and to the other options") {
  const auto profile = request_from({"--preset", "profile", "--stack-size", "16K"});
  CHECK((profile.stacks && profile.sample_hz == 499 && profile.events.empty() && profile.optional_events.empty()));
  CHECK(request_from({"--sample", "99", "--preset", "sched"}).sample_hz == 99);
  CHECK(request_from({"--preset", "io"}).sample_hz == 0);
  CHECK(filtered_events({"--preset", "io,power", "-e", "sched:sched_wakeup", "-f", "pid == 1"}) ==
        Words{"sched:sched_wakeup|pid == 1", "sched:sched_switch|", "sched:sched_wakeup_new|", "irq:irq_handler_e*|",
              "irq:softirq_e*|"});
  CHECK(std::ranges::count(request_from({"--preset", "sched,power"}).optional_events, "power:cpu_idle") == 1);
  CHECK_THROWS_WITH(request_from({"--preset", "shed"}), Catch::Contains("give overview, sched, profile, io or power"));
}

TEST_CASE("a request's values are checked") {
  CHECK(request_from({"--pid", "7,8", "--pid", "9"}).pids == std::vector{7, 8, 9});
  CHECK_THROWS_AS(request_from({"--pid", "0"}), UsageError);
  CHECK_THROWS_AS(request_from({"--sample", "0"}), UsageError);
  CHECK_THROWS_AS(request_from({"--duration", "0"}), UsageError);
  CHECK_THROWS_AS(request_from({"--codec", "gzip"}), UsageError);
  CHECK_THROWS_WITH(request_from({"--function", "vfs_*"}), Catch::Contains("add --tracer"));
}

TEST_CASE("stacks imply a sample rate, and their size is one that the kernel takes") {
  CHECK(request_from({"--stacks", ""}).sample_hz == 499);
  CHECK(request_from({"--stacks", "", "--sample", "7"}).sample_hz == 7);
  CHECK(request_from({"--off-cpu", ""}).sample_hz == 0);
  CHECK(request_from({"--off-cpu", ""}).events.empty());
  CHECK(request_from({"--stacks", "", "--stack-size", "1001"}).stack_size == 1008);
  CHECK(request_from({"--off-cpu", "", "--stack-size", "64K"}).stack_size == 65528);
  CHECK_THROWS_AS(request_from({"--stacks", "", "--stack-size", "65K"}), UsageError);
  CHECK_THROWS_WITH(request_from({"-e", "irq", "--stack-size", "8K"}), Catch::Contains("add --stacks"));
}

}  // namespace
}  // namespace sonde
