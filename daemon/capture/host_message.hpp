#pragma once

#include "common/base/error.hpp"
#include "common/wire/archive.hpp"

namespace sonde {

// Throws if the frame is malformed, or compressed: that could unpack to far more than a host may send.
template <class Message>
Message host_message(const wire::Frame& frame) {
  auto message = frame.compressed ? std::nullopt : wire::decode<Message>(frame);
  if (!message) throw SetupError{"the request is malformed", "use a sonde of the same release as this sonded"};
  return std::move(*message);
}

}  // namespace sonde
