#pragma once

#include <asio/ip/tcp.hpp>

#include "common/base/file.hpp"
#include "common/link/channel.hpp"
#include "common/options/values.hpp"

namespace sonde {

// Takes a connected socket, and gives it the options that every connection of ours has.
std::shared_ptr<Channel> socket_channel(asio::ip::tcp::socket socket);

// Call it before a name is looked up.
void choose_name_services();

// An IPv4 peer of an IPv6 socket is named by its IPv4 address.
std::string host_text(const asio::ip::address& address);

// An empty host is every IPv4 address, and "::" every address of both kinds. Of a name's addresses it takes the first
// that it can have, IPv4 first. Both throw.
asio::ip::tcp::acceptor listening_socket(asio::io_context& io, const NetworkAddress& address);
asio::ip::tcp::acceptor listening_socket(asio::io_context& io, File socket);

}  // namespace sonde
