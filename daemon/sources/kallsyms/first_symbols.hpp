#pragma once

#include "daemon/sources/kallsyms/kernel_image.hpp"
#include "daemon/sources/source.hpp"

namespace sonde {

// A job that sends the symbols that a file begins with, and then the kernel's own map. They are two parts for a host's
// cache: the kernel's image, which lasts for the boot; and the modules with the generated code, which follow it in
// /proc/kallsyms. The file is read unless the host has both.
class FirstSymbols {
 public:
  FirstSymbols(SourceContext& context, std::vector<wire::Mapping> modules, HostCache& cache, std::uint64_t& room);

  // What it will add to the file, if that is known without reading.
  std::optional<std::uint64_t> known_size() const;
  bool operator()(Frames& out);

 private:
  std::string image_identity() const;
  std::optional<std::string> rest_identity() const;
  void send(std::string lines, PartSender& part, Frames& out);
  void close_image(Frames& out);
  void send_map(const KernelText& text, Frames& out);

  SourceContext& context_;
  std::vector<wire::Mapping> modules_;
  HostCache& cache_;
  std::uint64_t& room_;
  std::optional<std::uint64_t> image_key_;
  std::optional<std::uint64_t> rest_key_;
  const wire::CachedPart* cached_image_ = nullptr;
  const wire::CachedPart* cached_rest_ = nullptr;  // Only with the image.

  std::optional<KallsymsReader> reader_;
  PartSender image_;
  PartSender rest_;
  bool is_past_image_ = false;
  bool has_trampolines_ = false;
};

}  // namespace sonde
