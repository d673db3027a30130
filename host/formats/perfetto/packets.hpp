#pragma once

#include <protozero/pbf_writer.hpp>

#include "common/base/text.hpp"
#include "host/formats/export/export_file.hpp"
#include "host/formats/perfetto/schema.hpp"

namespace sonde::perfetto {

using Message = protozero::pbf_writer;

// Protobuf's strings must be UTF-8, which a device's need not be.
inline void add_text(Message& message, Tag tag, std::string_view text) { message.add_string(tag, printable(text)); }

// A trace is its packets, one after another.
class PacketFile {
 public:
  // Of all packets that need no interned data.
  static constexpr std::uint32_t plain_sequence = 1;

  explicit PacketFile(ExportFile file) : file_{std::move(file)} {}

  // `fill` is given the packet.
  template <class Fill>
  void write(std::uint32_t sequence, const Fill& fill) {
    buffer_.clear();
    {
      Message whole{buffer_};
      Message message{whole, trace::packet};
      message.add_uint32(packet::sequence_id, sequence);
      fill(message);
    }
    file_.write(as_bytes(buffer_));
  }

  // A packet with a time, and one message under `tag`, which `fill` is given.
  template <class Fill>
  void write_at(std::uint64_t time_ns, Tag tag, const Fill& fill) {
    write(plain_sequence, [&](Message& message) {
      message.add_uint64(packet::timestamp, time_ns);
      Message body{message, tag};
      fill(body);
    });
  }

  ExportFile& file() { return file_; }

 private:
  ExportFile file_;
  std::string buffer_;
};

// What the devices of one trace share.
struct Trace {
  static constexpr std::uint32_t most_cpus = 1024;  // Perfetto refuses a whole trace that has more.

  PacketFile packets;
  bool has_several_devices = false;
  std::uint32_t cpus = 0;  // These count what has been given out.
  std::uint32_t sequences = PacketFile::plain_sequence;
  std::uint32_t tracks = 0;
};

}  // namespace sonde::perfetto
