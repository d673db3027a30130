#include "daemon/serve/server.hpp"

#include <fcntl.h>
#include <linux/perf_event.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
#include <catch2/catch.hpp>

#include "common/wire/messages.hpp"
#include "daemon/capture/budget.hpp"
#include "daemon/flight/flight_recorder.hpp"
#include "daemon/sources/elf_build_id.hpp"
#include "tests/support/support.hpp"

namespace sonde {
namespace {

using namespace std::chrono_literals;
using Catch::Contains;
using Ids = std::vector<std::string>;
using Sequences = std::vector<std::uint64_t>;
using wire::FrameType;

class FakeFeed;
using FakeFeeds = std::map<std::string, FakeFeed*>;  // By recording ID.

// Gives its start at once, what the test adds, and its End when it is stopped.
class FakeFeed final : public Feed {
 public:
  FakeFeed(asio::io_context& io, FakeFeeds& feeds, const std::string& id, Handlers owner)
      : handlers{std::move(owner)}, feeds_{feeds}, place_{feeds.emplace(id, this).first}, pump_{io, [this] {
                                                                                                  turn();
                                                                                                }} {
    add(FrameType::started);
  }
  ~FakeFeed() override { feeds_.erase(place_); }

  void add(FrameType type = FrameType::notice) {
    frames_.push_back({type, false, ++sequence_, Bytes(8)});
    pump_.request();
  }
  std::vector<wire::Frame> take_frames() override {
    ended_ = !frames_.empty() && frames_.back().type == FrameType::end;
    return std::exchange(frames_, {});
  }
  void stop(const std::string&) override { add(FrameType::end); }
  bool ended() const override { return ended_; }
  std::optional<KeptFiles> take_files() override { return std::nullopt; }
  std::size_t window() const override { return 1 << 20; }

  Handlers handlers;
  std::function<void()> on_turn = [] {};

 private:
  void turn() {
    on_turn();
    std::function{handlers.on_frames}();
  }

  FakeFeeds& feeds_;
  FakeFeeds::iterator place_;
  Pump pump_;
  std::vector<wire::Frame> frames_;
  std::uint64_t sequence_ = 0;
  bool ended_ = false;
};

struct FakeFlight final : SnapshotProvider {
  const SnapshotStore& store() const override { return snapshots; }
  std::vector<std::string> notices() const override { return {}; }
  void take_for(std::weak_ptr<Waiter>) override {}

  // A snapshot in which a process maps that file, as the kernel tells it.
  wire::SnapshotId add_snapshot(const std::string& path) const {
    Bytes record(72);
    append(record, as_bytes(path));
    record.resize(record.size() / 8 * 8 + 24);
    const perf_event_header header{PERF_RECORD_MMAP2, 0, static_cast<std::uint16_t>(record.size())};
    std::memcpy(record.data(), &header, sizeof header);
    wire::Block block;
    block.stream.kind = StreamKind::tasks;
    block.data = wire::Compressor{wire::Effort::light}.compress(record);
    Bytes file;
    wire::append_preamble(file);
    wire::append_frame(file, wire::encode(block));
    const wire::SnapshotId id{snapshots.last_number() + 1, 0};
    REQUIRE(File::open(snapshots.path_of(id), O_WRONLY | O_CREAT).write_all(file));
    return id;
  }

  test::ScratchFolder folder;
  SnapshotStore snapshots{folder.path(), 1 << 20};
};

struct FakeBackend final : Backend {
  explicit FakeBackend(asio::io_context& loop) : io{loop} {}

  std::string hostname() const override { return "fake"; }
  std::string boot_id() const override { return "1"; }
  wire::EventNames event_names() const override { return {}; }
  wire::Pmus pmus() const override { return {}; }
  std::unique_ptr<RequestHandler> count(const wire::CountRequest&, Link&) override { return nullptr; }
  std::unique_ptr<Feed> record(const wire::Request& request, Feed::Handlers handlers,
                               const std::function<bool()>& make_way) override {
    if (!request.tracer.empty()) throw SetupError{"there is no such tracer", "name another"};
    while (feeds.size() >= room) {
      if (!make_way()) throw NoRoom{"the memory is taken"};
    }
    return std::make_unique<FakeFeed>(io, feeds, request.recording_id, std::move(handlers));
  }
  SnapshotProvider* snapshots() override { return &flight; }

  asio::io_context& io;
  FakeFlight flight;
  FakeFeeds feeds;
  std::size_t room = 100;
};

// The far end of a connection, which takes each write at once.
class FakeHost final : public Channel {
 public:
  explicit FakeHost(asio::io_context& io) : io_{io} { wire::append_preamble(unread_); }

  void say(const auto& message) {
    wire::append_frame(unread_, wire::encode(message));
    deliver();
  }
  void leave() {
    has_left_ = true;
    deliver();
  }
  template <class Message>
  std::optional<Message> heard() const {
    const auto frame = std::ranges::find(frames_, Message::type, &wire::Frame::type);
    return frame != frames_.end() ? wire::decode<Message>(*frame) : std::nullopt;
  }
  std::string refusal() const { return heard<wire::Refusal>().value_or(wire::Refusal{}).text; }
  Sequences sequences() const {
    Sequences numbers;
    for (const auto& frame : frames_) {
      if (frame.sequence != 0) numbers.push_back(frame.sequence);
    }
    return numbers;
  }

  int writes = 0;
  bool is_closed = false;

 private:
  void read_some(std::span<std::uint8_t> into, Done done) override {
    into_ = into;
    on_read_ = std::move(done);
    deliver();
  }
  void write(ByteView bytes, Done done) override {
    parser_.feed(bytes.subspan(writes++ == 0 ? wire::preamble_size : 0));
    while (auto frame = parser_.next()) frames_.push_back(std::move(*frame));
    asio::post(io_, [done, size = bytes.size()] { done({}, size); });
  }
  void finish() override {}
  void close() override {
    is_closed = true;
    leave();
  }
  void deliver() {
    if (!on_read_ || (unread_.empty() && !has_left_)) return;
    std::ranges::copy(unread_, into_.begin());
    const auto size = std::exchange(unread_, {}).size();
    asio::post(io_, [done = std::exchange(on_read_, {}), size] {
      done(size == 0 ? asio::error::eof : std::error_code{}, size);
    });
  }

  asio::io_context& io_;
  Bytes unread_;
  std::span<std::uint8_t> into_;
  Done on_read_;
  bool has_left_ = false;
  wire::FrameParser parser_;
  std::vector<wire::Frame> frames_;
};

struct Serving {
  ~Serving() {  // NOLINT(bugprone-exception-escape)
    server.reset();
    settle();
  }

  void settle() {
    io.restart();
    io.poll();
  }

  // The event loop looks at its timers again when one is set that is due.
  void skip(std::chrono::seconds time) {
    for (settle(); time > 0s; time -= 1s) {
      Alarm::Clock::skipped += 1s;
      bool has_looked = false;
      asio::steady_timer due{io, 0s};
      due.async_wait([&](std::error_code) { has_looked = true; });
      while (!has_looked) settle();
    }
  }

  FakeHost& connect(const std::string& address = "10.0.0.1:1", ConnectionOwner owner = {}) {
    const auto& host = hosts.emplace_back(std::make_shared<FakeHost>(io));
    server->admit({host, address, ""}, std::move(owner));
    settle();
    return *host;
  }
  wire::Greeting greeting(const std::string& address = "10.0.0.1:1") {
    return connect(address).heard<wire::Greeting>().value();
  }

  FakeHost& say(FakeHost& host, const auto& message) {
    host.say(message);
    settle();
    return host;
  }
  static wire::Request request(const std::string& id, bool take_over = false) {
    wire::Request request;
    request.recording_id = id;
    request.take_over = take_over;
    request.side_by_side = true;
    return request;
  }
  // Its start is acknowledged.
  FakeHost& record(const wire::Request& request, const std::string& address = "10.0.0.1:1") {
    auto& host = say(connect(address), request);
    return host.refusal().empty() ? say(host, wire::Acknowledgement{1}) : host;
  }
  void leave(FakeHost& host) {
    host.leave();
    settle();
  }

  Ids recording() const {
    Ids ids;
    for (const auto& [id, feed] : backend.feeds) ids.push_back(id);
    return ids;
  }

  asio::io_context io;
  FakeBackend backend{io};
  std::string status;
  std::optional<Server> server{
      std::in_place, io, ServerSettings{60s, 1h, false, [this](const std::string& text) { status = text; }}, backend};
  std::vector<std::shared_ptr<FakeHost>> hosts;
};

TEST_CASE_METHOD(Serving, "recordings run side by side, and each resumes from its own place") {
  auto& first = record(request("a"));
  auto& second = record(request("b"), "10.0.0.2:1");
  CHECK(status == "recording for 10.0.0.2:1; still recording for 10.0.0.1:1");
  leave(first);
  for (const auto* id : {"a", "a", "b"}) backend.feeds.at(id)->add();
  CHECK(greeting().recording_ids == Ids{"a", "b"});
  auto& again = say(connect(), wire::Resume{"a", 2});
  CHECK(first.sequences() == Sequences{1});
  CHECK(again.sequences() == Sequences{3});
  CHECK(second.sequences() == Sequences{1, 2});

  say(say(again, wire::Stop{}), wire::Release{"a"});
  CHECK(again.sequences() == Sequences{3, 4});
  CHECK(again.heard<wire::Release>().value().recording_id == "a");
  CHECK(greeting().recording_ids == Ids{"b"});
  CHECK(status == "the recording for 10.0.0.1:1 has ended; still recording for 10.0.0.2:1");
}

TEST_CASE_METHOD(Serving, "each recording is abandoned in its own time") {
  leave(record(request("a")));
  skip(30s);
  leave(record(request("b")));
  leave(record(request("c")));
  skip(20s);
  CHECK(recording() == Ids{"a", "b", "c"});
  skip(11s);
  CHECK(recording() == Ids{"b", "c"});
  say(connect(), wire::Resume{"c", 1});
  skip(61s);
  CHECK(recording() == Ids{"c"});
  CHECK_THAT(say(connect(), wire::Resume{"a", 1}).refusal(), Contains("no longer holds"));
}

TEST_CASE_METHOD(Serving, "a recording beyond the limit is refused, unless one whose host is away may give way") {
  for (std::size_t i = 1; i < Server::most_sessions; ++i) record(request(std::to_string(i)));
  auto& last = record(request("last"));
  CHECK_THAT(record(request("more", true)).refusal(), Contains("8 times") && !Contains("--take-over"));
  leave(last);
  CHECK_THAT(record(request("more")).refusal(), Contains("lost its link") && Contains("--take-over"));
  CHECK(backend.feeds.contains("last"));
  CHECK(record(request("more", true)).refusal().empty());
  CHECK(recording() == Ids{"1", "2", "3", "4", "5", "6", "7", "more"});
}

TEST_CASE_METHOD(Serving, "a take-over ends all whose hosts are away, but only once it is accepted") {
  record(request("here"));
  leave(record(request("away")));
  leave(record(request("gone")));
  auto unsound = request("new", true);
  unsound.tracer = "odd";
  CHECK_THAT(record(unsound).refusal(), Contains("no such tracer"));
  CHECK(recording() == Ids{"away", "gone", "here"});
  record(request("new", true));
  CHECK(recording() == Ids{"here", "new"});
}

TEST_CASE_METHOD(Serving, "without room, only a recording whose start never arrived gives way unasked") {
  backend.room = 3;
  leave(record(request("arrived")));
  leave(say(connect(), request("unheard")));
  record(request("first"));
  CHECK(recording() == Ids{"arrived", "first", "unheard"});
  record(request("second"));
  CHECK(recording() == Ids{"arrived", "first", "second"});
  CHECK_THAT(record(request("third")).refusal(), Contains("the memory is taken") && Contains("--resume"));
  CHECK(recording() == Ids{"arrived", "first", "second"});
}

TEST_CASE_METHOD(Serving, "a release host is greeted with the recording that is most likely its own") {
  const auto released = [](const std::string& id) {
    auto old = request(id);
    old.side_by_side = false;
    return old;
  };
  CHECK(greeting().recording_id.empty());
  auto& first = record(released("first"), "10.0.0.1:5");
  record(released("other"), "10.0.0.2:5");
  leave(record(request("new"), "10.0.0.1:6"));
  CHECK(greeting("10.0.0.1:7").recording_id == "first");
  CHECK(greeting("10.0.0.2:7").recording_id == "other");
  record(released("twin"), "10.0.0.1:8");
  leave(first);
  CHECK(greeting("10.0.0.1:9").recording_id == "first");
}

TEST_CASE_METHOD(Serving, "a request that is repeated gets the same recording, until that has arrived") {
  auto& first = say(connect(), request("a"));
  auto& second = record(request("a"));
  CHECK_THAT(first.refusal(), Contains("was resumed from"));
  CHECK(second.sequences() == Sequences{1});
  CHECK_THAT(record(request("a")).refusal(), Contains("in use"));
  CHECK(second.refusal().empty());
}

TEST_CASE_METHOD(Serving, "a recording that fails, or a host that errs, leaves the others alone") {
  auto& failing = record(request("a"));
  auto& erring = record(request("b"));
  auto& sound = record(request("c"));
  std::function{backend.feeds.at("a")->handlers.on_failure}("the ring broke");
  CHECK_THAT(say(erring, wire::Acknowledgement{9}).refusal(), Contains("claims frame 9"));
  CHECK(failing.refusal() == "the ring broke");
  CHECK(sound.refusal().empty());
  CHECK(recording() == Ids{"b", "c"});
}

TEST_CASE_METHOD(Serving, "at shutdown each host gets its end, and the daemon waits only for those that take it") {
  auto& prompt = record(request("prompt"));
  auto& slow = record(request("slow"));
  record(request("stuck"));
  leave(record(request("away")));
  auto& late = connect();
  bool done = false;
  server->shut_down([&] { done = true; });
  CHECK_THAT(say(late, request("late")).refusal(), Contains("is exiting"));
  CHECK(prompt.sequences() == Sequences{1, 2});
  say(prompt, wire::Release{"prompt"});
  skip(6s);
  CHECK(greeting().recording_ids == Ids{"slow", "stuck"});
  say(slow, wire::Acknowledgement{2});
  skip(5s);
  CHECK(greeting().recording_ids == Ids{"slow"});
  CHECK_FALSE(done);
  skip(7s);
  CHECK(done);
}

TEST_CASE_METHOD(Serving, "idle connections make room for each other and time out, and a recording's stays") {
  auto& recorder = record(request("a"));
  auto& oldest = connect();
  for (std::size_t i = 1; i < Server::most_clients; ++i) connect();
  CHECK(oldest.is_closed);
  CHECK(std::ranges::count(hosts, true, &FakeHost::is_closed) == 1);
  skip(11s);
  CHECK(std::ranges::count(hosts, false, &FakeHost::is_closed) == 1);
  CHECK_FALSE(recorder.is_closed);
}

TEST_CASE_METHOD(Serving, "only a connection that was dialled offers call-backs, at any time") {
  CHECK(greeting().can("off-cpu"));
  CHECK_FALSE(greeting().can(wire::capability::call_back));
  Ids tokens;
  auto& host = connect("10.0.0.1:1", {.on_call_back = [&](const std::string& token) { tokens.push_back(token); }});
  CHECK(host.heard<wire::Greeting>().value().can(wire::capability::call_back));
  say(say(say(host, wire::CallBack{"before"}), request("a")), wire::CallBack{"during"});
  CHECK(tokens == Ids{"before", "during"});
  CHECK(host.sequences() == Sequences{1});
  CHECK(connect("10.0.0.1:1", {.call_back_token = "t"}).heard<wire::Greeting>().value().call_back_token == "t");
}

TEST_CASE_METHOD(Serving, "a file is fetched for a snapshot only if that snapshot saw it mapped") {
  const std::string program = std::filesystem::canonical("/bin/true");
  const auto id = elf_build_id(File::open(program, O_RDONLY));
  const auto fetch = [&](const wire::SnapshotId& snapshot) {
    return say(say(connect(), wire::ListSnapshots{}), wire::Fetch{{id}, snapshot}).heard<wire::FilePiece>().value();
  };
  CHECK(fetch(backend.flight.add_snapshot(program)).file_size == std::filesystem::file_size(program));
  CHECK_THAT(fetch(backend.flight.add_snapshot("/bin/sh")).failure, Contains("no longer at the path"));
  CHECK_THAT(fetch({99, 0}).failure, Contains("no longer at the path"));
}

// A turn packs 12 KB and a write carries 64 KB, so with more than five turns for a write the spool would grow.
TEST_CASE_METHOD(Serving, "in a burst, packing does not outrun a link that takes everything") {
  auto& host = record(request("a"));
  FakeFeed& feed = *backend.feeds.at("a");
  std::map<int, int> turns_by_write;
  feed.on_turn = [&] {
    if (++turns_by_write[host.writes] < 100 && host.writes < 100) feed.add();
  };
  feed.add();
  settle();
  CHECK(host.writes >= 100);
  for (const auto& [write, turns] : turns_by_write) CHECK(turns <= 5);
}

}  // namespace
}  // namespace sonde
