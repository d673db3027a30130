#pragma once

#include <functional>
#include <memory>
#include <string>
#include <system_error>

#include "common/base/bytes.hpp"
#include "common/base/file.hpp"

namespace asio {
class io_context;
}

namespace sonde {

// Bytes in both directions: a socket, TLS over one, or two pipes. One read and one write may be under way at a time.
// `done` is called from the event loop, never from within the call. Its caller keeps the channel and the bytes alive.
class Channel {
 public:
  using Done = std::function<void(const std::error_code&, std::size_t size)>;

  virtual ~Channel() = default;

  // The peer's end is asio::error::eof.
  virtual void read_some(std::span<std::uint8_t> into, Done done) = 0;
  // All of the bytes. It begins before it returns.
  virtual void write(ByteView bytes, Done done) = 0;
  // Ends our direction, when no write is under way.
  virtual void finish() = 0;
  // What is under way completes with an error.
  virtual void close() = 0;
};

// A channel to a peer that has proved its key, if one was asked for.
struct Connection {
  std::shared_ptr<Channel> channel;
  std::string address;   // For messages.
  std::string key_name;  // Of the key that it proved, or empty.
};

enum class LinkError : std::uint8_t { peer_has_key = 1, bad_record };
std::error_code make_error_code(LinkError error);

// True if `start` is the beginning of a TLS handshake or alert, however short.
bool begins_like_tls(ByteView start);

// For --insecure. If the peer opens with TLS, it calls `on_tls` and the read fails with LinkError::peer_has_key.
std::shared_ptr<Channel> plain_channel(std::shared_ptr<Channel> below, std::function<void()> on_tls = {});

// Over pipes, or sockets. Throws if either is a plain file, or a terminal that is not raw.
std::shared_ptr<Channel> pipe_channel(asio::io_context& io, File input, File output);

}  // namespace sonde
