#include "host/pass/pass.hpp"

#include <catch2/catch.hpp>

#include "tests/host/pass/fake_input.hpp"

namespace sonde {
namespace {

using test::at;

Sample kernel_sample(std::uint64_t address, std::optional<std::uint64_t> period = 1000, std::uint32_t counter = 0) {
  Sample sample = test::sample_at(CpuMode::kernel, address);
  sample.period = period;
  sample.counter = counter;
  return sample;
}

// Writes a letter for each call.
struct CallLog final : Observer {
  explicit CallLog(Pass& pass, Need wanted = {}) : needed{wanted} { pass.attach(*this); }

  Need need() const override { return needed; }
  void on_record(const Record&) override { calls += '.'; }
  void on_event(const Record&, const TraceEvent&) override { calls += 'e'; }
  void on_sample(const Record&, const Sample&) override { calls += 's'; }
  void on_loss(const Record&, const Loss&) override { calls += 'l'; }
  void on_map(const Record&, const MapAdded&) override { calls += 'm'; }
  void on_scan(const Record&, const ProcessScanned&) override { calls += 'p'; }
  void on_name(const Record&, const ThreadNamed&) override { calls += 'n'; }
  void on_fork(const Record&, const ThreadForked&) override { calls += 'f'; }
  void on_exit(const Record&, const ThreadExited&) override { calls += 'x'; }
  void on_resume(const Record&, const ThreadResumed&) override { calls += 'r'; }
  void on_data(const Record&, const StreamData&) override { calls += 'd'; }
  void on_end(const ReadStatus& status) override { calls += status.complete ? '!' : '?'; }

  Need needed;
  std::string calls;
};

struct SampleHook final : Observer {
  SampleHook(Pass& pass, std::function<void(const Record&)> hook) : call{std::move(hook)} { pass.attach(*this); }
  void on_sample(const Record& record, const Sample&) override { call(record); }

  std::function<void(const Record&)> call;
};

std::vector<Record> one_of_each_kind() {
  return {at(1, 7, 7, ProcessScanned{}), at(2, 7, 7, test::bare_map(0x1000, 0x2000, "/bin/x")),
          at(3, 7, 7, ThreadNamed{"x"}), at(4, 7, 8, ThreadForked{7, 7}),
          at(5, {}, 8, TraceEvent{}),    at(6, 7, 8, kernel_sample(0xc0000100)),
          at(7, 7, 8, ThreadResumed{}),  at(8, {}, {}, Loss{StreamKind::events, LossCause::ring_full, 5, 3}),
          at(9, 7, 8, ThreadExited{}),   at(10, {}, {}, StreamData{&type_of(StreamKind{200}), {}})};
}

TEST_CASE("every observer is told of every record, and then of the end") {
  test::FakeInput input{one_of_each_kind()};
  Pass pass{input};
  CallLog first{pass};
  CallLog second{pass};
  pass.run();
  CHECK(first.calls == ".p.m.n.f.e.s.r.l.x.d!");
  CHECK(second.calls == first.calls);
}

TEST_CASE("an observer finds the machine and the summary at its own record") {
  test::FakeInput input{{at(1, 7, 7, ThreadNamed{"old"}), at(2, {}, 7, kernel_sample(0xc0000100)),
                         at(3, 7, 7, ThreadNamed{"new"}), at(4, {}, 7, kernel_sample(0xc0000100))}};
  Pass pass{input};
  std::vector<std::string> seen;
  SampleHook hook{pass, [&](const Record&) {
                    seen.push_back(std::string{pass.task().comm.value_or("")} + " " +
                                   std::to_string(pass.task().pid.value_or(0)) + " " +
                                   std::to_string(pass.summary().samples));
                  }};
  pass.run();
  CHECK(seen == std::vector<std::string>{"old 7 1", "new 7 2"});
}

TEST_CASE("the input is asked for all that any observer needs") {
  test::FakeInput input{one_of_each_kind()};
  Pass pass{input};
  CallLog counts{pass, {.only_counts = true}};
  CallLog early{pass, {.time = {10, 20}}};
  CallLog late{pass, {.time = {50, 60}}};
  pass.run();
  CHECK_FALSE(input.need().only_counts);
  CHECK(input.need().time.first_ns == 10);
  CHECK(input.need().time.last_ns == 60);
}

TEST_CASE("events and samples that nobody needs are only counted, whether or not the input leaves them out") {
  test::FakeInput input{one_of_each_kind()};
  input.writable_skipped() = {40, {{1, 5}}, 2, 90};
  Pass pass{input};
  CallLog log{pass, {.only_counts = true}};
  pass.run();
  CHECK(input.need().only_counts);
  CHECK(log.calls == ".p.m.n.f.r.l.x.d!");
  const Summary& summary = pass.summary();
  CHECK(summary.events == 41);
  CHECK(samples_of_all_counters(summary, input.device()) == std::map<std::uint32_t, std::uint64_t>{{0, 1}, {1, 5}});
  CHECK(summary.first_time_ns == 2);
  CHECK(summary.last_time_ns == 90);
  CHECK(summary.losses.known_count() == 3);
}

TEST_CASE("an observer can stop the pass") {
  test::FakeInput input{one_of_each_kind()};
  Pass pass{input};
  SampleHook hook{pass, [&](const Record&) { pass.stop(); }};
  CallLog log{pass};
  pass.run();
  CHECK(log.calls == ".p.m.n.f.e.s!");
}

TEST_CASE("only the stacks that are asked for are named, and observers share their numbers") {
  test::FakeInput input{{at(1, 7, 7, kernel_sample(0xc0000000)), at(2, 7, 7, kernel_sample(0xc0000100)),
                         at(3, 7, 7, kernel_sample(0xc0000200)), at(4, 7, 7, kernel_sample(0xc0000100))}};
  Pass pass{input};
  std::vector<std::uint32_t> numbers;
  const auto from = [&](std::uint64_t time_ns) {
    return [&, time_ns](const Record& record) {
      if (record.time_ns >= time_ns) numbers.push_back(pass.stack_number());
    };
  };
  SampleHook first{pass, from(2)};
  SampleHook second{pass, from(3)};
  pass.run();
  CHECK(numbers == std::vector<std::uint32_t>{0, 1, 1, 0, 0});
  std::vector<std::string> labels;
  for (const Function& function : pass.named_stacks().functions) labels.push_back(function.label);
  CHECK(labels == std::vector<std::string>{"copy", "idle"});
  CHECK(pass.named_stacks().stacks.size() == 2);
}

TEST_CASE("losses add up by their declared types, and a loss of what carries a kind may hold that kind") {
  const StreamType logs{StreamKind{200}, "logs", "line", "lines", StreamEncoding::timed_records};
  LossTally losses;
  losses.add({logs.kind, LossCause::spool_full, {}, 2, &logs});
  losses.add({logs.kind, LossCause::ring_full, {}, 3, &logs});
  CHECK(losses.figures().texts() == std::vector<std::string>{"5 lines"});
  CHECK(losses.exact());
  CHECK(losses.may_hold(logs.kind));
  CHECK_FALSE(losses.may_hold(StreamKind::tasks));

  losses.add({StreamKind::records, LossCause::ring_full, {}, {}});
  CHECK(losses.known_count() == 5);
  CHECK_FALSE(losses.exact());
  CHECK(losses.may_hold(StreamKind::tasks));
  CHECK_FALSE(losses.may_hold(StreamKind::events));
}

TEST_CASE("a row weighs its samples, its periods if its counter's vary, or its waits") {
  Sample leaving = kernel_sample(0, 1, 0);
  leaving.leaves_cpu = true;
  SampleTally tally;
  tally.add(0, kernel_sample(0, 1000, 0));
  tally.add(0, kernel_sample(0, 1000, 0));
  tally.add(1, kernel_sample(0, 30, 1));
  tally.add(2, kernel_sample(0, 70, 1));
  tally.add(3, leaving);
  CHECK(tally.weight_of(3) == Weight{0, 0});
  tally.add_wait(3, 250);

  CHECK(tally.weight_of(0) == Weight{2, 2});
  CHECK(tally.sum_of(0) == Weight{2000, 2});
  CHECK(tally.counters().at({0, false}).unit() == 1000);
  CHECK(tally.weight_of(1) == Weight{30, 1});
  CHECK(tally.weight_of(2) == Weight{70, 1});
  CHECK(tally.weight_of(3) == Weight{250, 1});
  CHECK(tally.counter_of(3) == CounterId{0, true});
}

TEST_CASE("periods that add up past 64 bits keep their shares") {
  SampleTally tally;
  tally.add(0, kernel_sample(0, std::uint64_t{3} << 62));
  tally.add(0, kernel_sample(0, std::uint64_t{3} << 62));
  tally.add(1, kernel_sample(0, std::uint64_t{2} << 62));
  CHECK(tally.sum_of(0).amount == UINT64_MAX);
  CHECK(share_of(tally.weight_of(1).amount, tally.weight_of(0).amount + tally.weight_of(1).amount) == whole_share / 4);
}

}  // namespace
}  // namespace sonde
