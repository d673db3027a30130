#include "common/link/plain_channel.hpp"

#include <utility>

namespace sonde {
namespace {

class LinkErrors final : public std::error_category {
 public:
  const char* name() const noexcept override { return "link"; }
  std::string message(int error) const override {
    return error == static_cast<int>(LinkError::peer_has_key)
               ? "the peer uses a key, and this side has --insecure; give both sides the same --key FILE"
               : "a TLS record was damaged, forged or out of place";
  }
};

class PlainChannel final : public Channel {
 public:
  PlainChannel(std::shared_ptr<Channel> below, std::function<void()> on_tls)
      : below_{std::move(below)}, on_tls_{std::move(on_tls)} {}

  void read_some(std::span<std::uint8_t> into, Done done) override {
    if (std::exchange(has_read_, true)) return below_->read_some(into, std::move(done));
    below_->read_some(into, [on_tls = on_tls_, into, done = std::move(done)](auto error, std::size_t size) {
      if (!begins_like_tls(into.first(size))) return done(error, size);
      if (on_tls) on_tls();
      done(make_error_code(LinkError::peer_has_key), 0);
    });
  }

  void write(ByteView bytes, Done done) override { below_->write(bytes, std::move(done)); }
  void finish() override { below_->finish(); }
  void close() override { below_->close(); }

 private:
  std::shared_ptr<Channel> below_;
  std::function<void()> on_tls_;
  bool has_read_ = false;
};

}  // namespace

std::error_code make_error_code(LinkError error) {
  static const LinkErrors category;
  return {static_cast<int>(error), category};
}

bool begins_like_tls(ByteView start) {
  constexpr std::uint8_t alert = 21;
  constexpr std::uint8_t handshake = 22;
  return !start.empty() && (start[0] == alert || start[0] == handshake) && (start.size() == 1 || start[1] == 3);
}

std::shared_ptr<Channel> plain_channel(std::shared_ptr<Channel> below, std::function<void()> on_tls) {
  return std::make_shared<PlainChannel>(std::move(below), std::move(on_tls));
}

}  // namespace sonde
