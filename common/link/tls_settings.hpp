#pragma once

#include <mbedtls/ssl.h>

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

}  // namespace sonde
