#include "common/link/tls_settings.hpp"

#include <mbedtls/version.h>

#include <algorithm>
#include <cerrno>

#include "common/base/bytes.hpp"
#include "common/base/error.hpp"
#include "common/link/random.hpp"

#if MBEDTLS_VERSION_MAJOR != 3 || MBEDTLS_VERSION_MINOR < 6
#error "Sonde needs Mbed TLS 3.6; name its source tree with -DSONDE_MBEDTLS_SOURCE"
#endif

namespace sonde {
namespace {

constexpr std::array<int, 2> cipher_suites{MBEDTLS_TLS_ECDHE_PSK_WITH_CHACHA20_POLY1305_SHA256, 0};

void keep_to_tls12_and_x25519(mbedtls_ssl_config& config) {
  static constexpr std::array<std::uint16_t, 2> groups{MBEDTLS_SSL_IANA_TLS_GROUP_X25519, 0};
  mbedtls_ssl_conf_min_tls_version(&config, MBEDTLS_SSL_VERSION_TLS1_2);
  mbedtls_ssl_conf_max_tls_version(&config, MBEDTLS_SSL_VERSION_TLS1_2);
  mbedtls_ssl_conf_groups(&config, groups.data());
}

int random_for_tls(void*, unsigned char* bytes, std::size_t size) {
  return fill_randomly({bytes, size}) ? 0 : MBEDTLS_ERR_SSL_NO_RNG;
}

}  // namespace

TlsSettings::TlsSettings(Role role, Trust trust) : role_{role}, keys_{std::move(trust.keys)} {
  if (!fill_randomly(decoy_)) throw system_failure("get random bytes from the kernel", errno);
  mbedtls_ssl_config_init(&config_);
  int result =
      mbedtls_ssl_config_defaults(&config_, role == Role::server ? MBEDTLS_SSL_IS_SERVER : MBEDTLS_SSL_IS_CLIENT,
                                  MBEDTLS_SSL_TRANSPORT_STREAM, MBEDTLS_SSL_PRESET_DEFAULT);
  mbedtls_ssl_conf_rng(&config_, random_for_tls, nullptr);
  keep_to_tls12_and_x25519(config_);
  mbedtls_ssl_conf_ciphersuites(&config_, cipher_suites.data());
  // Renegotiation is off by default, and a server resumes nothing without a cache or a ticket key.
#ifdef MBEDTLS_SSL_SESSION_TICKETS
  mbedtls_ssl_conf_session_tickets(&config_, MBEDTLS_SSL_SESSION_TICKETS_DISABLED);
#endif
  if (role == Role::server) {
    std::ranges::sort(keys_, {}, &Key::identity);
    mbedtls_ssl_conf_psk_cb(&config_, choose_key, this);
  } else if (result == 0) {
    const Key& key = keys_.front();
    result = mbedtls_ssl_conf_psk(&config_, key.secret.data(), key.secret.size(), as_bytes(key.identity).data(),
                                  key.identity.size());
  }
  if (result == 0) return;
  mbedtls_ssl_config_free(&config_);
  throw system_failure("set up TLS", ENOMEM);
}

int TlsSettings::advance(mbedtls_ssl_context& context, const Key*& key) {
  chosen_ = key;
  const int result = mbedtls_ssl_handshake(&context);
  key = chosen_;
  return result;
}

// An unknown identity gets a secret that nobody has, so that it fails just as a wrong secret does (RFC 4279, 2).
int TlsSettings::choose_key(void* settings, mbedtls_ssl_context* context, const unsigned char* identity,
                            std::size_t size) {
  auto& self = *static_cast<TlsSettings*>(settings);
  const auto wanted = as_text({identity, size});
  const auto key =
      std::ranges::lower_bound(self.keys_, wanted, {}, [](const Key& one) { return std::string_view{one.identity}; });
  self.chosen_ = key != self.keys_.end() && key->identity == wanted ? &*key : nullptr;
  const Secret& secret = self.chosen_ ? self.chosen_->secret : self.decoy_;
  return mbedtls_ssl_set_hs_psk(context, secret.data(), secret.size());
}

}  // namespace sonde
