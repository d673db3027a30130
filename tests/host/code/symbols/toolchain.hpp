#pragma once

#include <cstdlib>
#include <string>

#include <catch2/catch.hpp>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "tests/support/support.hpp"

// Real ELF files, and what binutils says about them.
namespace sonde::test {

inline std::string output_of(const std::string& command) {
  const ScratchFolder folder;
  INFO(command);
  REQUIRE(std::system(("(" + command + ") > " + folder.path() + "/out").c_str()) == 0);
  return read_file(folder.path() + "/out").value();
}

// Skips without it. `prefix` is "" or a triplet and a dash. The tests always need the compilers for armhf and s390x.
inline bool has_toolchain(const std::string& prefix) {
  if (std::system(("command -v " + prefix + "g++ > /dev/null").c_str()) == 0) return true;
  skip_without(prefix + "g++");
  return false;
}

// The number in that column of the first line of `command` that matches `pattern`.
inline std::uint64_t hex_column(const std::string& command, const std::string& pattern, int column) {
  const auto text = output_of(command + " | awk '/" + pattern + "/ {print $" + std::to_string(column) + "; exit}'");
  return std::stoull(text, nullptr, 16);
}

// A program with main, space::spin(int) and the static function quiet. It is not position-independent, so its addresses
// differ from its offsets.
struct BuiltProgram {
  BuiltProgram(const ScratchFolder& folder, const std::string& name, const std::string& flags, std::string tools = "")
      : prefix{std::move(tools)}, path{folder.write(name, "")} {
    const auto source = folder.write("program.cpp", R"(
        static int quiet(int x) { return x * 3; }
        namespace space { int spin(int x) { return quiet(x) + 1; } }
        int main() { return space::spin(2); })");
    output_of(prefix + "g++ -nostdlib -static -fno-exceptions -fno-pie -no-pie -Wl,-e,main " + flags + " " + source +
              " -o '" + path + "'");
  }

  // Where a function lies in the file.
  std::uint64_t offset_of(const std::string& symbol) const {
    return hex_column(prefix + "objdump -dF '" + path + "' | tr -d '):'", "^[0-9a-f]+ <" + symbol + ">", 5);
  }
  std::uint64_t size_of(const std::string& symbol) const {
    return hex_column(prefix + "nm -S '" + path + "'", " " + symbol + "$", 2);
  }

  std::string prefix;
  std::string path;
};

}  // namespace sonde::test
