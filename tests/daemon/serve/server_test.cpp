#include "daemon/serve/server.hpp"

#include <algorithm>

#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <catch2/catch.hpp>

#include "common/wire/archive.hpp"

namespace sonde {
namespace {

struct Burst {
  int writes = 0;
  int turns_since_write = 0;
  int most_turns_for_a_write = 0;
};

// Always has more to pack, and a frame to give.
class BusyFeed final : public Feed {
 public:
  BusyFeed(asio::io_context& io, Burst& burst, Handlers handlers)
      : burst_{burst}, handlers_{std::move(handlers)}, pump_{io, [this] { turn(); }} {
    pump_.request();
  }

  void turn() {
    burst_.most_turns_for_a_write = std::max(burst_.most_turns_for_a_write, ++burst_.turns_since_write);
    pump_.request();
    handlers_.on_frames();
  }
  std::vector<wire::Frame> take_frames() override { return {{wire::FrameType::notice, false, ++sequence_, Bytes(8)}}; }
  void stop(const std::string&) override {}
  bool ended() const override { return false; }
  std::optional<KeptFiles> take_files() override { return std::nullopt; }
  std::size_t window() const override { return 1 << 20; }

 private:
  Burst& burst_;
  Handlers handlers_;
  Pump pump_;
  std::uint64_t sequence_ = 0;
};

class BusyDevice final : public Backend {
 public:
  BusyDevice(asio::io_context& io, Burst& burst) : io_{io}, burst_{burst} {}

  std::string hostname() const override { return "busy"; }
  std::string boot_id() const override { return "1"; }
  wire::EventNames event_names() const override { return {}; }
  wire::Pmus pmus() const override { return {}; }
  std::unique_ptr<RequestHandler> count(const wire::CountRequest&, Link&) override { return nullptr; }
  std::unique_ptr<Feed> record(const wire::Request&, Feed::Handlers handlers, const std::function<bool()>&) override {
    return std::make_unique<BusyFeed>(io_, burst_, std::move(handlers));
  }

 private:
  asio::io_context& io_;
  Burst& burst_;
};

// A host that asks for a recording, and takes each write at once.
class FastHost final : public Channel {
 public:
  FastHost(asio::io_context& io, Burst& burst) : io_{io}, burst_{burst} {}

  void read_some(std::span<std::uint8_t> into, Done done) override {
    if (std::exchange(asked_, true)) return;
    Bytes bytes;
    wire::append_preamble(bytes);
    wire::append_frame(bytes, wire::encode(wire::Request{}));
    std::ranges::copy(bytes, into.begin());
    asio::post(io_, [done, size = bytes.size()] { done({}, size); });
  }
  void write(ByteView bytes, Done done) override {
    ++burst_.writes;
    burst_.turns_since_write = 0;
    asio::post(io_, [done, size = bytes.size()] { done({}, size); });
  }
  void finish() override {}
  void close() override {}

 private:
  asio::io_context& io_;
  Burst& burst_;
  bool asked_ = false;
};

// A turn packs 12 KB and a write carries 64 KB, so with more than five turns for a write the spool would grow.
TEST_CASE("in a burst, packing does not outrun a link that takes everything") {
  asio::io_context io;
  Burst burst;
  BusyDevice device{io, burst};
  Server server{io, {.logs = false}, device};
  server.admit({std::make_shared<FastHost>(io, burst), "here", ""});
  while (burst.writes < 100) REQUIRE(io.poll_one() == 1);
  CHECK(burst.most_turns_for_a_write > 0);
  CHECK(burst.most_turns_for_a_write <= 5);
}

}  // namespace
}  // namespace sonde
