#pragma once

#include "common/link/channel.hpp"

namespace sonde {

enum class LinkError : std::uint8_t { peer_has_key = 1, bad_record };
std::error_code make_error_code(LinkError error);

// True if `start` is the beginning of a TLS handshake or alert, however short.
bool begins_like_tls(ByteView start);

// For --insecure. If the peer opens with TLS, it calls `on_tls` and the read fails with LinkError::peer_has_key.
std::shared_ptr<Channel> plain_channel(std::shared_ptr<Channel> below, std::function<void()> on_tls = {});

}  // namespace sonde
