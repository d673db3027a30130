#pragma once

#include <asio/ip/tcp.hpp>

#include "common/base/file.hpp"
#include "common/options/address.hpp"

namespace sonde {

// An empty host is every IPv4 address, and "::" every address of both kinds. Of a name's addresses it takes the first
// that it can have, IPv4 first. Both throw.
asio::ip::tcp::acceptor listening_socket(asio::io_context& io, const NetworkAddress& address);
asio::ip::tcp::acceptor listening_socket(asio::io_context& io, File socket);

}  // namespace sonde
