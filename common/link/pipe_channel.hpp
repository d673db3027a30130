#pragma once

#include "common/base/file.hpp"
#include "common/link/channel.hpp"

namespace asio {
class io_context;
}

namespace sonde {

// Over pipes, or sockets. Throws if either is a terminal or a plain file.
std::shared_ptr<Channel> pipe_channel(asio::io_context& io, File input, File output);

}  // namespace sonde
