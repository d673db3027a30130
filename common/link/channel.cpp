#include "common/link/channel.hpp"

#include <sys/socket.h>
#include <sys/stat.h>
#include <termios.h>

#include <utility>

#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/write.hpp>

#include "common/base/error.hpp"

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

bool is_raw_terminal(const File& file) {
  termios modes{};
  return ::tcgetattr(file.descriptor(), &modes) == 0 && (modes.c_lflag & (ICANON | ECHO | ISIG)) == 0 &&
         (modes.c_oflag & OPOST) == 0;
}

asio::posix::stream_descriptor pipe_end(asio::io_context& io, File file, const std::string& name) {
  struct stat status {};
  if (::fstat(file.descriptor(), &status) != 0 ||
      !(S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode) || is_raw_terminal(file))) {
    throw UsageError{"the link's " + name + " is not a pipe or a socket",
                     "let sonde start this program, through an ssh:// or exec: target"};
  }
  return {io, file.release()};
}

class PipeChannel final : public Channel {
 public:
  PipeChannel(asio::io_context& io, File input, File output)
      : input_{pipe_end(io, std::move(input), "input")}, output_{pipe_end(io, std::move(output), "output")} {}

  void read_some(std::span<std::uint8_t> into, Done done) override {
    input_.async_read_some(asio::buffer(into.data(), into.size()), std::move(done));
  }

  void write(ByteView bytes, Done done) override {
    asio::async_write(output_, asio::buffer(bytes.data(), bytes.size()), std::move(done));
  }

  void finish() override {
    if (!output_.is_open()) return;
    ::shutdown(output_.native_handle(), SHUT_WR);  // One socket may be both ends, and then closing one says nothing.
    std::error_code ignored;
    output_.close(ignored);
  }

  void close() override {
    std::error_code ignored;
    input_.close(ignored);
    output_.close(ignored);
  }

 private:
  asio::posix::stream_descriptor input_;
  asio::posix::stream_descriptor output_;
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

std::shared_ptr<Channel> pipe_channel(asio::io_context& io, File input, File output) {
  return std::make_shared<PipeChannel>(io, std::move(input), std::move(output));
}

}  // namespace sonde
