#include "common/link/tls.hpp"

#include <mbedtls/version.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include <asio/io_context.hpp>
#include <asio/post.hpp>

#include "common/base/bytes.hpp"
#include "common/base/error.hpp"
#include "common/wire/frame.hpp"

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

constexpr std::size_t handshake_read_size = 1024;
constexpr std::size_t record_read_size = 17 * 1024;  // A whole record, with its header and tag.
constexpr std::size_t batch_size = 64 * 1024;        // Four records leave in one write.
constexpr std::array<std::uint8_t, 7> handshake_failure_alert{21, 3, 3, 0, 2, 2, 40};

// No call tells which alert ended a handshake.
int received_alert(const mbedtls_ssl_context& context) { return context.MBEDTLS_PRIVATE(in_msg)[1]; }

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

TlsChannel::TlsChannel(asio::io_context& io, std::shared_ptr<TlsSettings> settings, std::shared_ptr<Channel> below)
    : io_{io}, settings_{std::move(settings)}, below_{std::move(below)}, incoming_(handshake_read_size) {
  mbedtls_ssl_init(&context_);
}

int TlsChannel::give_bytes(void* channel, unsigned char* into, std::size_t size) {
  auto& unread = static_cast<TlsChannel*>(channel)->unread_;
  if (unread.empty()) return MBEDTLS_ERR_SSL_WANT_READ;
  size = std::min(size, unread.size());
  std::copy_n(unread.begin(), size, into);
  unread = unread.subspan(size);
  return static_cast<int>(size);
}

int TlsChannel::take_bytes(void* channel, const unsigned char* bytes, std::size_t size) {
  auto& self = *static_cast<TlsChannel*>(channel);
  // Only a bad record or a try at renegotiating has an answer, and both end the connection.
  if (self.decrypting_) return MBEDTLS_ERR_SSL_UNEXPECTED_MESSAGE;
  try {
    append(self.outgoing_, {bytes, size});
  } catch (const std::bad_alloc&) {
    return MBEDTLS_ERR_SSL_ALLOC_FAILED;  // It must not unwind through C.
  }
  return static_cast<int>(size);
}

void TlsChannel::fetch(std::function<void(const std::error_code&)> then) {
  if (!on_handshake_) incoming_.resize(record_read_size);
  below_->read_some(incoming_, [this, self = shared_from_this(), then = std::move(then)](auto error, std::size_t size) {
    unread_ = ByteView{incoming_}.first(size);
    then(error);
  });
}

void TlsChannel::flush(std::function<void(const std::error_code&)> then) {
  below_->write(outgoing_, [this, self = shared_from_this(), then = std::move(then)](auto error, std::size_t) {
    outgoing_.clear();
    then(error);
  });
}

void TlsChannel::shake_hands(std::function<void(Outcome)> done) {
  on_handshake_ = std::move(done);
  if (settings_->role() == TlsSettings::Role::client) return advance_handshake();
  hear_handshake();  // A peer that says nothing costs no TLS buffers.
}

void TlsChannel::advance_handshake() {
  if (!std::exchange(set_up_, true)) {
    if (mbedtls_ssl_setup(&context_, settings_->config()) != 0) return end_handshake(Outcome::cut);
    mbedtls_ssl_set_bio(&context_, this, take_bytes, give_bytes, nullptr);
  }
  const int result = settings_->advance(context_, key_);
  if (result != MBEDTLS_ERR_SSL_WANT_READ) return end_handshake(outcome_of(result));
  // If the write fails, the read shows why: the peer may have answered before it closed.
  flush([this](const std::error_code&) { hear_handshake(); });
}

void TlsChannel::hear_handshake() {
  fetch([this](const std::error_code& error) {
    if (error || read_error_) return end_handshake(Outcome::cut);
    if (std::exchange(heard_, true) || begins_like_tls(unread_)) return advance_handshake();
    append(outgoing_, handshake_failure_alert);  // Tells a peer with --insecure what it lacks.
    end_handshake(wire::has_magic(unread_) ? Outcome::keyless : Outcome::foreign);
  });
}

void TlsChannel::end_handshake(Outcome outcome) {
  flush([this, outcome](const std::error_code& error) {
    std::exchange(on_handshake_, nullptr)(error && outcome == Outcome::proved ? Outcome::cut : outcome);
  });
}

TlsChannel::Outcome TlsChannel::outcome_of(int result) const {
  switch (result) {
    case 0:
      return settings_->role() == TlsSettings::Role::client || key_ ? Outcome::proved : Outcome::wrong_key;
    case MBEDTLS_ERR_SSL_INVALID_MAC:  // Finished is encrypted, so under another key it never gets to be compared.
      return Outcome::wrong_key;
    case MBEDTLS_ERR_SSL_FATAL_ALERT_MESSAGE: {
      const int alert = received_alert(context_);
      return alert == MBEDTLS_SSL_ALERT_MSG_BAD_RECORD_MAC || alert == MBEDTLS_SSL_ALERT_MSG_DECRYPT_ERROR ||
                     alert == MBEDTLS_SSL_ALERT_MSG_UNKNOWN_PSK_IDENTITY
                 ? Outcome::wrong_key
                 : Outcome::foreign;
    }
    case MBEDTLS_ERR_SSL_PEER_CLOSE_NOTIFY:
    case MBEDTLS_ERR_SSL_ALLOC_FAILED:
      return Outcome::cut;
    default:
      return Outcome::foreign;
  }
}

// As much as has arrived. An error waits in read_error_ until the bytes before it are passed on.
std::size_t TlsChannel::decrypt(std::span<std::uint8_t> into) {
  std::size_t size = 0;
  decrypting_ = true;
  while (size < into.size() && !read_error_) {
    const int result = mbedtls_ssl_read(&context_, &into[size], into.size() - size);
    if (result > 0) {
      size += static_cast<std::size_t>(result);
    } else if (result == MBEDTLS_ERR_SSL_PEER_CLOSE_NOTIFY) {
      read_error_ = asio::error::eof;
    } else if (result != 0 && result != MBEDTLS_ERR_SSL_WANT_READ) {
      read_error_ = make_error_code(LinkError::bad_record);
    } else if (unread_.empty()) {
      break;
    }
  }
  decrypting_ = false;
  return size;
}

void TlsChannel::read_some(std::span<std::uint8_t> into, Done done) {
  if (const auto size = decrypt(into); size != 0 || into.empty()) return complete_later(std::move(done), {}, size);
  if (read_error_) return complete_later(std::move(done), read_error_, 0);
  fetch([this, into, done = std::move(done)](const std::error_code& error) mutable {
    if (error) return done(error, 0);
    if (const auto size = decrypt(into)) return done({}, size);
    read_some(into, std::move(done));
  });
}

bool TlsChannel::is_broken() const { return read_error_ == make_error_code(LinkError::bad_record); }

void TlsChannel::write(ByteView bytes, Done done) { write_from(bytes, 0, std::move(done)); }

void TlsChannel::write_from(ByteView bytes, std::size_t offset, Done done) {
  if (finished_) return complete_later(std::move(done), asio::error::broken_pipe, offset);
  // After a failed read, Mbed TLS would send its alert in place of these bytes, and count them as written.
  if (is_broken()) return complete_later(std::move(done), read_error_, offset);
  const auto end = offset + std::min(batch_size, bytes.size() - offset);
  outgoing_.reserve(end - offset + 256);
  while (offset < end) {
    const int result = mbedtls_ssl_write(&context_, &bytes[offset], end - offset);
    if (result <= 0) return complete_later(std::move(done), make_error_code(LinkError::bad_record), offset);
    offset += static_cast<std::size_t>(result);
  }
  flush([this, bytes, end, done = std::move(done)](const std::error_code& error) mutable {
    if (error || end == bytes.size()) return done(error, end);
    write_from(bytes, end, std::move(done));
  });
}

void TlsChannel::finish() {
  if (std::exchange(finished_, true)) return;
  // A last write may have left without its completion having run.
  if (is_broken() || !outgoing_.empty() || mbedtls_ssl_close_notify(&context_) != 0) return below_->finish();
  flush([this](const std::error_code&) { below_->finish(); });
}

void TlsChannel::close() {
  finished_ = true;
  read_error_ = asio::error::operation_aborted;
  below_->close();
}

void TlsChannel::complete_later(Done done, std::error_code error, std::size_t size) {
  asio::post(io_, [done = std::move(done), error, size] { done(error, size); });
}

}  // namespace sonde
