#include "common/link/socket_channel.hpp"

#include <fcntl.h>
#ifdef __GLIBC__
#include <nss.h>
#endif

#include <asio/write.hpp>

namespace sonde {
namespace {

// Left alone, the kernel would queue megabytes for a stalled host, outside the daemon's budget.
constexpr int send_buffer_bytes = 128 * 1024;

class SocketChannel final : public Channel {
 public:
  explicit SocketChannel(asio::ip::tcp::socket socket) : socket_{std::move(socket)} {
    std::error_code ignored;  // A peer that has gone shows in the first read.
    socket_.set_option(asio::ip::tcp::no_delay{true}, ignored);
    socket_.set_option(asio::socket_base::send_buffer_size{send_buffer_bytes}, ignored);
    ::fcntl(socket_.native_handle(), F_SETFD, FD_CLOEXEC);
  }

  void read_some(std::span<std::uint8_t> into, Done done) override {
    socket_.async_read_some(asio::buffer(into.data(), into.size()), std::move(done));
  }

  void write(ByteView bytes, Done done) override {
    // Unlike Asio's own condition, this one does not cut a write into pieces of 64 KiB.
    const auto all = [size = bytes.size()](const std::error_code& error, std::size_t) { return error ? 0 : size; };
    asio::async_write(socket_, asio::buffer(bytes.data(), bytes.size()), all, std::move(done));
  }

  void finish() override {
    std::error_code ignored;
    socket_.shutdown(asio::socket_base::shutdown_send, ignored);
  }

  void close() override {
    std::error_code ignored;
    socket_.close(ignored);
  }

 private:
  asio::ip::tcp::socket socket_;
};

}  // namespace

std::shared_ptr<Channel> socket_channel(asio::ip::tcp::socket socket) {
  return std::make_shared<SocketChannel>(std::move(socket));
}

// A static glibc has these two built in. For any other in nsswitch.conf, it would load a library of the device, made
// for another glibc. musl knows no others.
void choose_name_services() {
#if defined(SONDE_STATIC) && defined(__GLIBC__)
  [[maybe_unused]] static const int once = ::__nss_configure_lookup("hosts", "files dns");
#endif
}

std::string host_text(const asio::ip::address& address) {
  if (!address.is_v6() || !address.to_v6().is_v4_mapped()) return address.to_string();
  return asio::ip::make_address_v4(asio::ip::v4_mapped, address.to_v6()).to_string();
}

}  // namespace sonde
