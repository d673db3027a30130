#include "host/commands/replay/replay.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include <catch2/catch.hpp>

#include "common/base/text.hpp"
#include "tests/host/output/capture.hpp"
#include "tests/host/pass/fake_input.hpp"

namespace sonde {
namespace {

using namespace std::string_view_literals;
using Lines = std::vector<std::string>;

constexpr std::string_view note_format =
    "name: note\nID: 7\nformat:\n"
    "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
    "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
    "\tfield:u64 big;\toffset:8;\tsize:8;\tsigned:0;\n"
    "\tfield:char word[4];\toffset:16;\tsize:4;\tsigned:0;\n\n"
    "print fmt: \"big=%llu word=%s\", REC->big, REC->word\n";
constexpr auto plain_note = "\7\0\0\0\13\0\0\0\5\0\0\0\0\0\0\0abc\0"sv;
constexpr auto awkward_note = "\7\0\0\0\143\0\0\0\1\0\0\0\0\0\40\0\33\377\"\0"sv;

struct Replayed {
  Lines lines;
  Lines warnings;
};

std::vector<Record> mixed_records() {
  using test::at;
  return {
      at(1, 10, 11, ThreadNamed{"worker"}),
      at(1'000'001'500, {}, 11, TraceEvent{as_bytes(plain_note)}),
      {2'000'000'000, 1, {}, 99, TraceEvent{as_bytes(awkward_note)}},
      at(3'000'000'000, 10, 11, test::sample_at(CpuMode::kernel, 0xc0000110)),
      {4'000'000'000, 1, {}, {}, Loss{StreamKind::events, LossCause::ring_full, 2'500'000'000, {}}},
  };
}

Replayed replayed(const ReplayOptions& options, std::vector<Record> records = mixed_records(), bool live = false) {
  test::FakeInput input{std::move(records)};
  REQUIRE(input.catalog()->add_format("demo", note_format));
  Replayed result;
  const auto text = test::printed_by([&](Writer& out) {
    if (live) input.before_next = [&] { out.flush(); };
    result.warnings = replay(input, options, out);
  });
  for (std::string_view rest = text; !rest.empty();) result.lines.emplace_back(take_until(rest, '\n'));
  return result;
}

ReplayOptions as_json() {
  ReplayOptions options;
  options.json = true;
  return options;
}

TEST_CASE("text is laid out as the kernel's, live or not, and cannot steer a terminal") {
  const auto result = replayed({}, mixed_records(), GENERATE(false, true));
  CHECK(result.lines ==
        Lines{"          worker-11      [000]     1.000002: note: big=5 word=abc",
              R"(           <...>-99      [001]     2.000000: note: big=9007199254740993 word=\x1b\xff")",
              "          worker-11      [000]     3.000000: cpu-clock: 0xc0000110 copy+0x10 ([kernel.kallsyms])",
              "           <...>-?       [001]     4.000000: LOST: an unknown number of events since 2.500000: "
              "the kernel's ring was full"});
  CHECK(result.warnings.empty());
}

TEST_CASE("JSON has every key, and survives large numbers and bad UTF-8") {
  const auto lines = replayed(as_json()).lines;
  REQUIRE(lines.size() == 4);
  CHECK(lines[0] == R"({"kind":"event","time_ns":1000001500,"cpu":0,"pid":10,"tid":11,"comm":"worker","system":"demo",)"
                    R"("event":"note","fields":{"big":5,"word":"abc"},"text":"big=5 word=abc"})");
  CHECK_THAT(lines[1], Catch::Contains(R"("pid":null,"tid":99,"comm":null)") &&
                           Catch::Contains(R"({"big":"9007199254740993","word":"\u001b\ufffd\""})"));
  CHECK_THAT(lines[2], Catch::Contains(R"("system":null,"event":"cpu-clock","fields":{})") &&
                           Catch::Contains(R"("mode":"kernel","address":"0xc0000110","period":1000,"call_chain":[])"));
  CHECK_THAT(lines[3], Catch::Contains(R"("system":null,"event":null,"fields":{"source":"events","cause":"ring_full",)"
                                       R"("count":null,"unit":"events","since_ns":2500000000})"));
}

TEST_CASE("a declared stream shows its records and its losses under its own name") {
  const StreamType ticks{StreamKind{200}, "ticks", "tick", "ticks of the toy", StreamEncoding::timed_records};
  const std::vector records{test::at(1000, {}, {}, StreamData{&ticks, as_bytes("\1\377")}),
                            test::at(2000, {}, {}, Loss{ticks.kind, LossCause::spool_full, {}, 1, &ticks})};
  CHECK(replayed({}, records).lines ==
        Lines{"           <...>-?       [000]     0.000001: ticks: 01ff",
              "           <...>-?       [000]     0.000002: LOST: 1 tick: sonded's memory was full"});
  auto options = as_json();
  options.events = {"tick*"};
  const auto lines = replayed(options, records).lines;
  CHECK(lines.at(0) == R"({"kind":"data","time_ns":1000,"cpu":0,"stream":"ticks","bytes":"01ff"})");
  CHECK_THAT(lines.at(1),
             Catch::Contains(R"("source":"ticks","cause":"spool_full","count":1,"unit":"ticks of the toy")"));
  options.events = {"demo"};
  CHECK(replayed(options, records).lines.size() == 1);
}

TEST_CASE("a tracepoint's sample shows its event") {
  auto sample = test::sample_at(CpuMode::kernel, 0xc0000110);
  sample.tracepoint = as_bytes(plain_note);
  auto options = as_json();
  options.events = {"demo:note"};
  CHECK_THAT(replayed(options, {test::at(1, 10, 11, sample)}).lines.at(0),
             Catch::Contains(R"("event":"note","fields":{"big":5,"word":"abc"},"text":"big=5 word=abc")"));
}

TEST_CASE("options choose lines, and keep the losses that overlap") {
  ReplayOptions options;
  const auto seconds_shown = [&] {
    std::string seconds;
    for (const auto& line : replayed(std::exchange(options, {})).lines) seconds += line.at(line.find(": ") - 8);
    return seconds;
  };
  options.events = {"demo"};
  CHECK(seconds_shown() == "124");
  options.events = {"cpu-*"};
  CHECK(seconds_shown() == "34");
  options.pid = 10;
  CHECK(seconds_shown() == "134");
  options.pid = 99;
  CHECK(seconds_shown() == "24");
  options.cpu = 0;
  CHECK(seconds_shown() == "13");
  options.from_ns = options.to_ns = 1'000'002'000;
  CHECK(seconds_shown() == "1");
  options.from_ns = options.to_ns = 3'000'000'000;
  CHECK(seconds_shown() == "34");
  options.from_ns = options.to_ns = 1'000'001'000;
  CHECK_THAT(replayed(options).warnings.at(0), Catch::Contains("no event or sample lies in the chosen time"));
  CHECK(seconds_shown().empty());
  options.events = {"demo:noet"};
  CHECK_THAT(replayed(options).warnings.at(0), Catch::Contains("did you mean demo:note?"));
}

TEST_CASE("an event with no format or a short payload is shown and counted") {
  const auto options = GENERATE(ReplayOptions{}, as_json());
  const auto result = replayed(options, {test::at(1, {}, 1, TraceEvent{as_bytes("\11\0\0\0"sv)}),
                                         test::at(2, {}, 1, TraceEvent{as_bytes(plain_note).first(10)})});
  REQUIRE(result.lines.size() == 2);
  CHECK_THAT(result.lines[0], Catch::Contains("no format for this event; 4 bytes: 09000000"));
  CHECK(result.warnings == Lines{"events with no format: 1", "events with a damaged payload: 1"});
}

TEST_CASE("two threads print what one does, while the catalog changes under them") {
  std::vector<Record> records;
  for (std::uint64_t i = 0; i < 40'000; ++i) {
    // Mostly events, so that many batches are on their way at once.
    records.push_back(mixed_records().at(i % 100 < 5 ? i % 5 : 1 + i % 2));
    records.back().time_ns = 1000 * i;
    if (i % 1000 == 999) records.back().body = TraceEvent{as_bytes(plain_note).first(10)};
    if (auto* sample = std::get_if<Sample>(&records.back().body); sample != nullptr && i % 15'000 == 3) {
      sample->tracepoint = as_bytes(plain_note);
    }
  }
  const auto print = [&](bool two_threads) {
    test::FakeInput input{records};
    REQUIRE(input.catalog()->add_format("demo", note_format));
    input.before_next = [&, count = 0]() mutable {
      if (++count != 25'000) return;
      input.announce_change();
      input.catalog()->add_format("demo", "name: later" + std::string{note_format.substr(note_format.find('\n'))});
    };
    ReplayOptions options;
    options.two_threads = two_threads;
    Lines warnings;
    auto text = test::printed_by([&](Writer& out) { warnings = replay(input, options, out); });
    CHECK(warnings == Lines{"events with a damaged payload: 40"});
    return text;
  };
  const auto expected = print(false);
  CHECK(std::ranges::count(expected, '\n') == 39'600);
  CHECK(expected.find(" later: ") != std::string::npos);
  CHECK((print(true) == expected));
}

TEST_CASE("each odd byte is escaped, wherever in the text it lies") {
  for (const char odd : {'\1', '\37', '\177', '\200', '\237', '\377'}) {
    for (std::size_t at = 16; at < 20; ++at) {
      std::string payload{plain_note};
      payload[at] = odd;
      const auto line = replayed({}, {test::at(1, {}, 1, TraceEvent{as_bytes(payload)})}).lines.at(0);
      CHECK_THAT(line, Catch::Contains("\\x" + to_hex(as_bytes({&odd, 1}))));
    }
  }
}

TEST_CASE("a full disk is a failure and a closed pipe is not") {
  const File full = File::open("/dev/full", O_WRONLY);
  Writer to_full{full.descriptor(), "the disk"};
  to_full.write("x");
  CHECK_THROWS_WITH(to_full.flush(), Catch::Contains("cannot write to the disk: No space left"));

  std::signal(SIGPIPE, SIG_IGN);
  std::array<int, 2> ends{};
  REQUIRE(::pipe(ends.data()) == 0);
  ::close(ends[0]);
  const File pipe{ends[1]};
  Writer to_pipe{pipe.descriptor(), "the pipe"};
  ReplayOptions options;
  options.two_threads = GENERATE(false, true);
  test::FakeInput input{std::vector<Record>(30'000, mixed_records().back())};
  CHECK_THROWS_WITH(replay(input, options, to_full), Catch::Contains("No space left"));
  CHECK(replay(input, options, to_pipe).empty());
  CHECK(to_pipe.closed());
  CHECK(input.next() != nullptr);
}

}  // namespace
}  // namespace sonde
