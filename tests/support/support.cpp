#include "tests/support/support.hpp"

#include <fcntl.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <memory>

#include <catch2/catch.hpp>
#include <zstd.h>

#include "common/base/error.hpp"
#include "common/base/file.hpp"

namespace sonde::test {

std::string source_path(const std::string& relative) {
  const char* source = std::getenv("SONDE_SOURCE");
  return std::string{source != nullptr ? source : "."} + "/" + relative;
}

void skip_without(const std::string& what) {
  std::printf("SKIPPED: %s is absent\n", what.c_str());
  SUCCEED();
  // ctest lets a skip outweigh a failure, so the words that it looks for wait for the status.
  const auto tell_ctest = [](int status, void*) {
    if (status == 0) std::puts("Skipped in part, and nothing failed");
  };
  [[maybe_unused]] static const int once = ::on_exit(tell_ctest, nullptr);
}

std::optional<std::string> shared_path(const std::string& relative) {
  const char* shared = std::getenv("SONDE_SHARED");
  auto path = (shared != nullptr ? shared : source_path("../shared")) + "/" + relative;
  if (path_exists(path)) return path;
  skip_without(path);
  return std::nullopt;
}

Bytes read_bytes(const std::string& path) {
  const auto text = File::open(path, O_RDONLY).read_to_end().value();
  Bytes bytes;
  if (!path.ends_with(".zst")) {
    append(bytes, as_bytes(text));
    return bytes;
  }
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context{ZSTD_createDCtx(), ZSTD_freeDCtx};
  Bytes chunk(ZSTD_DStreamOutSize());
  for (ZSTD_inBuffer in{text.data(), text.size(), 0}; in.pos < in.size;) {
    ZSTD_outBuffer out{chunk.data(), chunk.size(), 0};
    if (ZSTD_isError(ZSTD_decompressStream(context.get(), &out, &in)) != 0) throw SetupError{path, "it is damaged"};
    append(bytes, ByteView{chunk}.first(out.pos));
  }
  return bytes;
}

ScratchFolder::ScratchFolder() : path_{std::filesystem::temp_directory_path() / "sonde-test-XXXXXX"} {
  if (::mkdtemp(path_.data()) == nullptr) throw system_failure("create " + path_, errno);
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string ScratchFolder::write(const std::string& relative, std::string_view content) const {
  const auto path = std::filesystem::path{path_} / relative;
  std::filesystem::create_directories(path.parent_path());
  if (!File::open(path, O_WRONLY | O_CREAT | O_TRUNC).write_all(as_bytes(content))) {
    throw system_failure("write " + path.string(), errno);
  }
  return path;
}

}  // namespace sonde::test
