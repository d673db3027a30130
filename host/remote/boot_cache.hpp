#pragma once

#include <map>

#include "common/wire/control.hpp"
#include "host/remote/part_store.hpp"

namespace sonde {

// Empty if the user has no folder for caches.
std::string boot_cache_root();

// The origin of a device that called us. Its port is new each time.
std::string caller_origin(const std::string& address, const std::string& key_name);

// One recording's use of what this host keeps of its device's boot: it offers those parts, puts their frames in the
// place of the device's pieces, and keeps the parts that come whole.
class BootCache {
 public:
  using RunTask = std::function<void(std::function<void()>)>;

  // `origin` is who the device is by our own knowledge: where it was reached, and with which key. It may claim any
  // boot ID, and must not thereby write another's parts.
  BootCache(const std::string& folder, const std::string& origin, const wire::Greeting& greeting, RunTask run_task);

  // The parts stay in memory until release(), so that nothing can take them away meanwhile.
  void offer(wire::Request& request);
  // The frame that a PartPiece stands for. Nothing if it is malformed, or its part is no longer here.
  std::optional<wire::Frame> unwrap(const wire::Frame& frame);
  void release();

 private:
  const wire::PartPiece* recall(std::uint64_t key, std::uint32_t index);
  void collect(const wire::PartPiece& piece);

  PartStore store_;
  RunTask run_task_;
  std::map<std::uint64_t, PartPieces> held_;
  PartPieces arriving_;
  std::uint64_t arriving_size_ = 0;
  std::size_t saved_ = 0;
};

}  // namespace sonde
