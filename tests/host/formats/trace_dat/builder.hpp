#pragma once

#include <optional>
#include <string>
#include <vector>

#include <zlib.h>
#include <zstd.h>

#include "common/abi/target.hpp"

namespace sonde::test {

// Writes small trace.dat files with one kind of event, which holds a number.
class DatBuilder {
 public:
  struct Buffer {
    std::string name;
    std::vector<std::string> cpus;  // Each one's pages.
  };

  explicit DatBuilder(TargetAbi abi, std::uint32_t page_size = 4096) : abi_{abi}, page_size_{page_size} {}

  std::string number(std::uint64_t value, std::size_t size) const {
    Bytes bytes;
    append_unsigned(bytes, value, size, abi_.byte_order);
    return std::string{as_text(bytes)};
  }

  // `count` events of thread 42, 10 ns apart from `time_ns` on, numbered from `first`.
  std::string page(std::uint64_t time_ns, std::uint32_t first, std::uint32_t count,
                   std::optional<std::uint64_t> missed = {}) const {
    std::string events;
    for (std::uint32_t i = 0; i < count; ++i) {
      const std::uint32_t delta = i == 0 ? 0 : 10;
      events += number(abi_.byte_order == std::endian::big ? 3U << 27 | delta : delta << 5 | 3, 4);
      events += number(7, 2) + number(0, 2) + number(42, 4) + number(first + i, 4);
    }
    auto bytes = number(time_ns, 8) + number(events.size() | (missed ? 3U << 30 : 0), abi_.word_bytes()) + events;
    if (missed) bytes += number(*missed, abi_.word_bytes());
    bytes.resize(page_size_);
    return bytes;
  }

  void option(std::uint16_t id, const std::string& data) { options_ += option_bytes(id, data); }

  std::string v6() const {
    const auto head = [&](const std::vector<std::uint64_t>& tables) {
      auto bytes = preamble("6");
      for (const auto& part : parts()) bytes += part;
      bytes += number(buffers[0].cpus.size(), 4) + c_string("options  ") + options_;
      for (std::size_t i = 1; i < buffers.size(); ++i)
        bytes += option_bytes(3, number(tables[i], 8) + c_string(buffers[i].name));
      return bytes + number(0, 2);
    };
    std::vector<std::uint64_t> tables(buffers.size());
    auto file = head(tables);
    for (std::size_t i = 0; i < buffers.size(); ++i) {
      tables[i] = file.size();
      file += c_string("flyrecord");
      auto offset = aligned(file.size() + 16 * buffers[i].cpus.size());
      for (const auto& pages : buffers[i].cpus) {
        file += number(offset, 8) + number(pages.size(), 8);
        offset += pages.size();
      }
      file.resize(aligned(file.size()));
      for (const auto& pages : buffers[i].cpus) file += pages;
    }
    const auto final_head = head(tables);
    return file.replace(0, final_head.size(), final_head);
  }

  // A compressed file has a chunk for each page.
  std::string v7(const std::string& compression) const {
    const bool packs = compression != "none";
    auto file = preamble("7") + c_string(compression) + c_string("1");
    const auto link = file.size();
    file += number(0, 8);
    auto options = options_;
    std::uint16_t id = 16;
    for (const auto& part : parts()) {
      options += option_bytes(id, number(file.size(), 8));
      const auto content = packs ? packed(part, compression) : part;
      file += section_header(id++, packs, content.size()) + content;
    }
    for (const auto& buffer : buffers) {
      const auto start = file.size();
      auto table = number(start, 8) + c_string(buffer.name) + c_string("mono") + number(page_size_, 4) +
                   number(buffer.cpus.size(), 4);
      file += section_header(3, packs, 0);
      for (std::size_t cpu = 0; cpu < buffer.cpus.size(); ++cpu) {
        const auto& pages = buffer.cpus[cpu];
        auto data = packs ? number(pages.size() / page_size_, 4) : pages;
        for (std::size_t at = 0; packs && at < pages.size(); at += page_size_)
          data += packed(pages.substr(at, page_size_), compression);
        file.resize(aligned(file.size()));
        table += number(cpu, 4) + number(file.size(), 8) + number(data.size(), 8);
        file += data;
      }
      file.replace(start, 16, section_header(3, packs, file.size() - start - 16));
      options += option_bytes(3, table);
    }
    options += option_bytes(0, number(0, 8));
    file.replace(link, 8, number(file.size(), 8));
    return file + section_header(0, false, options.size()) + options;
  }

  std::vector<Buffer> buffers;
  std::vector<std::string> formats{
      "name: count\nID: 7\nformat:\n\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
      "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n\tfield:u32 n;\toffset:8;\tsize:4;\tsigned:0;\n\n"
      "print fmt: \"%u\", REC->n\n"};

 private:
  static std::string c_string(const std::string& text) { return text + '\0'; }
  std::string sized(const std::string& text, std::size_t size) const { return number(text.size(), size) + text; }
  std::string option_bytes(std::uint16_t id, const std::string& data) const { return number(id, 2) + sized(data, 4); }
  std::size_t aligned(std::size_t offset) const { return (offset + page_size_ - 1) / page_size_ * page_size_; }
  std::string section_header(std::uint16_t id, bool compressed, std::size_t size) const {
    return number(id, 2) + number(compressed ? 1 : 0, 2) + number(0, 4) + number(size, 8);
  }

  // The recording program is always a 32-bit one, whatever the kernel.
  std::string preamble(const std::string& version) const {
    return c_string("\x17\x08\x44tracing" + version) + number(abi_.byte_order == std::endian::big ? 1 : 0, 1) + '\4' +
           number(page_size_, 4);
  }

  std::vector<std::string> parts() const {
    const auto word = abi_.word_bytes();
    const auto header_page =
        "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n\tfield: local_t commit;\toffset:8;\tsize:" +
        std::to_string(word) + ";\tsigned:1;\n\tfield: char data;\toffset:" + std::to_string(8 + word) +
        ";\tsize:" + std::to_string(page_size_ - 8 - word) + ";\tsigned:0;\n";
    auto system = number(1, 4) + c_string("test") + number(formats.size(), 4);
    for (const auto& format : formats) system += sized(format, 8);
    return {c_string("header_page") + sized(header_page, 8) + c_string("header_event") + sized("", 8),
            number(0, 4),
            system,
            sized("c0001000 T start\n", 4),
            sized("", 4),
            sized("42 my app\n", 8)};
  }

  std::string packed(const std::string& plain, const std::string& compression) const {
    Bytes out(plain.size() + 1024);
    uLongf size = out.size();
    if (compression == "zlib") {
      ::compress(out.data(), &size, as_bytes(plain).data(), plain.size());
    } else {
      size = ZSTD_compress(out.data(), out.size(), plain.data(), plain.size(), 1);
    }
    return number(size, 4) + number(plain.size(), 4) + std::string{as_text(out).substr(0, size)};
  }

  TargetAbi abi_;
  std::uint32_t page_size_;
  std::string options_;
};

}  // namespace sonde::test
