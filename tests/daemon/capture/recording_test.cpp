// Captures of a fake source, from the request to the frames.
#include "daemon/capture/recording.hpp"

#include <random>

#include <asio/io_context.hpp>
#include <catch2/catch.hpp>

#include "common/wire/archive.hpp"
#include "tests/daemon/capture/fakes.hpp"

namespace sonde {
namespace {

using Catch::Contains;
using wire::FrameType;

// What the test decides of a source, and what it sees of it.
struct SourceScript {
  StreamPriority priority = StreamPriority::bulk;
  bool fails_trial = false;
  std::size_t texts = 1;
  std::string calls;
};

class FakeSource final : public Source {
 public:
  FakeSource(SourceContext& context, test::FakeKernel& kernel, SourceScript& script)
      : context_{context}, kernel_{kernel}, script_{script} {}
  ~FakeSource() override { script_.calls += "close "; }

  Needs needs() override {
    return {
        .stream_types = {{test::fake_kind, "fake", "fake", "fakes", StreamEncoding::timed_records, script_.priority}},
        .streams = 1,
        .claims = {{"the fake"}}};
  }
  void try_out() override {
    if (script_.fails_trial) throw SetupError{"no such fake", "name another"};
  }
  void open() override { script_.calls += "open "; }
  Job scan() override {
    return [this](Frames& out) {
      script_.calls += "scan ";
      out.push_back(wire::encode(wire::Scan{}));
      return false;
    };
  }
  void switch_on(std::uint64_t) override {
    script_.calls += "on ";
    context_.drain(kernel_);
  }
  void add_metadata(Metadata& metadata) override {
    metadata.jobs.insert(metadata.jobs.end(), script_.texts, send_frame(wire::encode(wire::Texts{})));
  }

 private:
  SourceContext& context_;
  test::FakeKernel& kernel_;
  SourceScript& script_;
};

// One recording, and the far end of its link.
struct FakeRecording {
  FakeRecording() {
    environment.sources = {
        {"fake", [this](SourceContext& context) { return std::make_unique<FakeSource>(context, kernel, script); }}};
  }

  void start(Workload* workload = nullptr) {
    recording.emplace(environment, request, free,
                      Feed::Handlers{[] {}, [this](const std::string& why) { failure = why; }}, workload);
  }

  void run_until(const std::function<bool()>& is_done, bool link_is_up = true) {
    const auto give_up = std::chrono::steady_clock::now() + std::chrono::minutes{1};
    while (!is_done()) {
      if (std::chrono::steady_clock::now() > give_up) FAIL("the recording is stuck");
      io.restart();
      io.run_for(std::chrono::milliseconds{1});
      if (link_is_up) std::ranges::move(recording->take_frames(), std::back_inserter(frames));
    }
  }
  void run_until(FrameType type, std::ptrdiff_t count = 1) {
    run_until([&] { return std::ranges::count(frames, type, &wire::Frame::type) >= count; });
  }

  // Records that do not compress, until the drain has taken them.
  void produce(std::size_t records) {
    for (produced += records; records > 0; --records) {
      Bytes record(1000);
      std::ranges::generate(record, [this] { return static_cast<std::uint8_t>(random()); });
      kernel.write(std::move(record));
    }
    kernel.pass(Drain::round_interval_ns);
  }

  // Stops it with the link down, so that all passes through the spool, and then checks the account.
  wire::End finish() {
    recording->stop("enough");
    run_until([&] { return script.calls.ends_with("close "); }, false);
    run_until(FrameType::end);
    for (std::uint64_t number = 0; const auto& frame : frames) {
      REQUIRE(frame.sequence == ++number);
      if (const auto block = wire::decode<wire::BlockHeader>(frame)) delivered += block->count;
      if (const auto loss = wire::decode<wire::Loss>(frame)) lost[loss->cause] += loss->count.value();
    }
    auto end = wire::decode<wire::End>(frames.back()).value();
    CHECK(recording->ended());
    CHECK(delivered + end.totals.lost == produced);
    return end;
  }

  asio::io_context io;
  test::FakeKernel kernel;
  SourceScript script;
  FreeMemory free{1 << 30, 1 << 30};
  CaptureEnvironment environment{io, {}, Budget{1 << 20}, kernel.clock(), [this] { return free; }};
  wire::Request request;
  std::minstd_rand random{1};
  std::uint64_t produced = 0;
  std::uint64_t delivered = 0;
  std::map<LossCause, std::uint64_t> lost;
  Frames frames;
  std::string failure;
  std::optional<Recording> recording;
};

TEST_CASE_METHOD(FakeRecording, "a recording describes, scans, starts, and then gives every record and loss") {
  start();
  run_until(FrameType::started);
  produce(100);
  kernel.overflow(3);
  produced += 3;
  const auto end = finish();
  CHECK(script.calls == "open scan on close ");
  const std::array opening{FrameType::description, FrameType::description, FrameType::scan, FrameType::texts,
                           FrameType::started};
  for (std::size_t index = 0; index < opening.size(); ++index) CHECK(frames[index].type == opening[index]);
  CHECK(wire::decode<wire::Description>(frames[0])->streams.at(0).units == "fakes");
  CHECK(delivered == 100);
  CHECK(lost == decltype(lost){{LossCause::ring_full, 3}});
  CHECK(end.reason == "enough");
  CHECK(end.time_ns == kernel.now());
}

TEST_CASE_METHOD(FakeRecording, "a recording does not wait long for a stalled link to take its metadata") {
  script.texts = 3;
  start();
  run_until(FrameType::texts);
  CHECK(script.calls == "open scan ");
  kernel.pass(4'000'000'000);
  run_until([&] { return script.calls.ends_with("on "); }, false);
  run_until(FrameType::started);
  CHECK(std::ranges::count(frames, FrameType::texts, &wire::Frame::type) == 1);
  produce(10);
  finish();
  CHECK(script.calls == "open scan on close ");
  CHECK(std::ranges::count(frames, FrameType::texts, &wire::Frame::type) == 3);
  CHECK(delivered == 10);
}

TEST_CASE_METHOD(FakeRecording, "a command is not run if the recording is stopped before it starts") {
  Workload workload{{"/no/such/program"}, false, true};
  script.texts = 3;
  start(&workload);
  run_until(FrameType::texts);
  if (GENERATE(true, false)) {
    recording->stop("enough");
    CHECK_NOTHROW(run_until(FrameType::end));
  } else {
    CHECK_THROWS_WITH(run_until(FrameType::started), Contains("run /no/such/program"));
  }
  recording.reset();
}

TEST_CASE_METHOD(FakeRecording, "samples of a tracer's own code get their symbols after it is on") {
  request.tracer = "function";
  request.sample_hz = 99;
  start();
  run_until(FrameType::texts);
  CHECK(script.calls == "open scan on ");
}

TEST_CASE_METHOD(FakeRecording, "behind a stalled link, what does not fit the budget is shed and counted") {
  start();
  run_until(FrameType::started);
  produce(3000);
  finish();
  CHECK(delivered > 500);
  CHECK(delivered < 1000);
  CHECK(lost.at(LossCause::spool_full) == 3000 - delivered);
}

TEST_CASE_METHOD(FakeRecording, "a recording ends with its duration") {
  request.duration_ns = 5'000'000'000;
  start();
  run_until(FrameType::started);
  kernel.pass(request.duration_ns);
  run_until(FrameType::end);
  CHECK(wire::decode<wire::End>(frames.back())->reason == "the duration passed");
}

TEST_CASE_METHOD(FakeRecording, "a file stays within --max-size, and counts what it left out") {
  request.max_size = 200'000;
  start();
  run_until(FrameType::started);
  produce(400);
  run_until(FrameType::end);
  CHECK(finish().reason == "the file reached --max-size");
  std::uint64_t size = 0;
  for (const auto& frame : frames) size += frame.wire_size();
  CHECK(size <= request.max_size);
  CHECK(delivered >= 100);
  CHECK(lost.at(LossCause::size_limit) == 400 - delivered);
}

TEST_CASE_METHOD(FakeRecording, "a loss of state causes a new scan") {
  script.priority = StreamPriority::state;
  start();
  run_until(FrameType::started);
  kernel.overflow(1);
  kernel.pass(3'000'000'000);
  run_until(FrameType::scan, 2);
  CHECK(script.calls == "open scan on scan ");
}

TEST_CASE_METHOD(FakeRecording, "a recording gives way when memory runs out") {
  start();
  run_until(FrameType::started);
  free = {};
  run_until([&] {
    kernel.pass(Drain::round_interval_ns);
    return recording->ended();
  });
  CHECK(wire::decode<wire::End>(frames.back())->reason == short_of_memory);
}

TEST_CASE_METHOD(FakeRecording, "a source's failure reaches the owner") {
  start();
  run_until(FrameType::started);
  kernel.is_broken = true;
  kernel.pass(1);
  run_until([&] { return !failure.empty(); });
  CHECK(failure == "the ring broke");
}

TEST_CASE_METHOD(FakeRecording, "only a sound request is told that there is no room, and it opens nothing") {
  const auto holder = environment.budget.admit(
      {1, 4096, 0, 0, 0, [](const Allowance&) { return Footprint{}; }, false, false, "", {{"the fake"}}}, free);
  CHECK_THROWS_WITH(start(), Contains("another recording has the fake"));
  script.fails_trial = true;
  CHECK_THROWS_WITH(start(), Contains("no such fake"));
  CHECK(script.calls == "close close ");
  CHECK(environment.budget.captures() == 1);
}

}  // namespace
}  // namespace sonde
