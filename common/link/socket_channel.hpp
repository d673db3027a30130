#pragma once

#include <asio/ip/tcp.hpp>

#include "common/link/channel.hpp"

namespace sonde {

// Takes a connected socket, and gives it the options that every connection of ours has.
std::shared_ptr<Channel> socket_channel(asio::ip::tcp::socket socket);

// Call it before a name is looked up.
void choose_name_services();

// An IPv4 peer of an IPv6 socket is named by its IPv4 address.
std::string host_text(const asio::ip::address& address);

}  // namespace sonde
