#include "common/link/pipe_channel.hpp"

#include <sys/socket.h>
#include <sys/stat.h>

#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/write.hpp>

#include "common/base/error.hpp"

namespace sonde {
namespace {

asio::posix::stream_descriptor pipe_end(asio::io_context& io, File file, const std::string& name) {
  struct stat status {};
  if (::fstat(file.descriptor(), &status) != 0 || !(S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode))) {
    throw UsageError{"the link's " + name + " is not a pipe or a socket",
                     "let sonde start this program, through an ssh:// or exec: target and without a terminal"};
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

std::shared_ptr<Channel> pipe_channel(asio::io_context& io, File input, File output) {
  return std::make_shared<PipeChannel>(io, std::move(input), std::move(output));
}

}  // namespace sonde
