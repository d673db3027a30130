#pragma once

#include <mbedtls/ssl.h>

#include "common/link/channel.hpp"
#include "common/link/trust.hpp"

namespace sonde {

// What all TLS connections of a listener or a route share: TLS 1.2, ECDHE-PSK-CHACHA20-POLY1305 and X25519.
class TlsSettings {
 public:
  enum class Role : bool { client, server };

  // A client proves the first key, and a server takes any.
  TlsSettings(Role role, Trust trust);
  TlsSettings(const TlsSettings&) = delete;
  TlsSettings& operator=(const TlsSettings&) = delete;
  ~TlsSettings() { mbedtls_ssl_config_free(&config_); }

  Role role() const { return role_; }
  const mbedtls_ssl_config* config() const { return &config_; }

  // Runs a handshake as far as it can go. `key` is set once a client has named one that this server has.
  int advance(mbedtls_ssl_context& context, const Key*& key);

 private:
  static int choose_key(void* settings, mbedtls_ssl_context* context, const unsigned char* identity, std::size_t size);

  Role role_;
  std::vector<Key> keys_;  // A server's are sorted by identity.
  Secret decoy_;
  const Key* chosen_ = nullptr;  // During advance().
  mbedtls_ssl_config config_{};
};

// TLS over another channel. It is a Channel once its handshake has succeeded.
class TlsChannel final : public Channel, public std::enable_shared_from_this<TlsChannel> {
 public:
  enum class Outcome : std::uint8_t {
    proved,
    cut,
    wrong_key,
    keyless,  // The peer speaks Sonde's protocol in the clear.
    foreign,  // It speaks another protocol, or another kind of TLS.
  };

  TlsChannel(asio::io_context& io, std::shared_ptr<TlsSettings> settings, std::shared_ptr<Channel> below);
  ~TlsChannel() override { mbedtls_ssl_free(&context_); }

  // `done` is called from the event loop, also after close(). A peer that failed has been sent its alert by then.
  void shake_hands(std::function<void(Outcome)> done);
  bool has_heard_peer() const { return heard_; }
  // Of a server, after the handshake.
  const std::string& key_name() const { return key_->name; }

  void read_some(std::span<std::uint8_t> into, Done done) override;
  void write(ByteView bytes, Done done) override;
  void finish() override;
  void close() override;

 private:
  static int give_bytes(void* channel, unsigned char* into, std::size_t size);
  static int take_bytes(void* channel, const unsigned char* bytes, std::size_t size);
  void fetch(std::function<void(const std::error_code&)> then);
  void flush(std::function<void(const std::error_code&)> then);

  void advance_handshake();
  void hear_handshake();
  void end_handshake(Outcome outcome);
  Outcome outcome_of(int result) const;

  std::size_t decrypt(std::span<std::uint8_t> into);
  bool is_broken() const;
  void write_from(ByteView bytes, std::size_t offset, Done done);
  void complete_later(Done done, std::error_code error, std::size_t size);

  asio::io_context& io_;
  std::shared_ptr<TlsSettings> settings_;
  std::shared_ptr<Channel> below_;
  mbedtls_ssl_context context_{};
  std::function<void(Outcome)> on_handshake_;
  const Key* key_ = nullptr;
  Bytes incoming_;
  ByteView unread_;  // Of incoming_.
  Bytes outgoing_;
  std::error_code read_error_;
  bool heard_ = false;
  bool set_up_ = false;
  bool decrypting_ = false;
  bool finished_ = false;
};

}  // namespace sonde
