#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "common/wire/control.hpp"

namespace sonde {

// What the host of one file kept from earlier recordings of this boot. Those parts are neither read nor sent.
class HostCache {
 public:
  // Of a host that keeps nothing, or of a file on the device.
  HostCache() = default;
  HostCache(const wire::Request& request, std::string boot_id);

  explicit operator bool() const { return !boot_id_.empty(); }
  // `identity` holds all that a part depends on, besides the boot.
  std::uint64_t key_of(std::string_view identity) const;
  const wire::CachedPart* find(std::optional<std::uint64_t> key) const;

  // For an identity: it differs once a module has come, gone or been loaded anew, as of the first call. The last shows
  // in an inode number, which older kernels use again: so add what a module of the same size could change in the part.
  const std::string& modules();
  bool have_modules_changed() const;

  // A file could not be read, so what is sent from now on may lack something, and must not be kept.
  void note_failed_read() { has_failed_read_ = true; }
  bool has_failed_read() const { return has_failed_read_; }

 private:
  std::string boot_id_;
  bool is_light_ = false;  // Such parts are larger.
  bool has_failed_read_ = false;
  std::vector<wire::CachedPart> parts_;
  std::optional<std::string> modules_;
};

// Has the host put a part of its own into the file, and takes its size from `room`.
void recall_part(const wire::CachedPart& part, std::uint64_t& room, std::vector<wire::Frame>& out);

// Sends Texts frames so that the host can keep them as a part. Without a key, they go as they are.
class PartSender {
 public:
  explicit PartSender(std::optional<std::uint64_t> key = {}) : key_{key} {}

  void send(wire::Frame frame, std::vector<wire::Frame>& out);
  // The host keeps the part only after this. Later calls do nothing.
  void close(std::vector<wire::Frame>& out, std::string note = {});

 private:
  std::optional<std::uint64_t> key_;
  std::uint32_t sent_ = 0;
};

}  // namespace sonde
