#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <string_view>

// A listener's rules for peers that have proved nothing yet.
namespace sonde {

constexpr std::chrono::seconds handshake_deadline{10};

struct Applicant {
  enum class State : std::uint8_t { refused, silent, talking };

  std::string_view network;  // Its IPv4 address, or its IPv6 /64.
  State state;
  std::chrono::steady_clock::duration age;
};

// Which of them, oldest first, makes room for a newcomer: one that was refused, or has been silent for a second, or
// else one from the network with the most. An honest peer is silent for a moment too.
std::size_t least_deserving(std::span<const Applicant> applicants);

}  // namespace sonde
