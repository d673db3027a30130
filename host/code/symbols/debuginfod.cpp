#include "host/code/symbols/debuginfod.hpp"

#include <dlfcn.h>

#include <cerrno>
#include <cstdlib>

#include <elfutils/debuginfod.h>
#include <fmt/core.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace sonde {
namespace {

// Loaded on demand, as libdw does it: it brings some thirty libraries, which would slow the start of every command.
template <class Function>
Function* client_function(const char* name) {
  static void* const library = ::dlopen(DEBUGINFOD_SONAME, RTLD_NOW);
  void* function = library != nullptr ? ::dlsym(library, name) : nullptr;
  if (function == nullptr) {
    throw SetupError{"DEBUGINFOD_URLS is set, but " DEBUGINFOD_SONAME " cannot be loaded",
                     "install libdebuginfod1, or unset the variable"};
  }
  return reinterpret_cast<Function*>(function);
}
#define SONDE_CLIENT(name) client_function<decltype(debuginfod_##name)>("debuginfod_" #name)

}  // namespace

Debuginfod::Download Debuginfod::find(Kind kind, ByteView build_id) {
  const char* urls = std::getenv(DEBUGINFOD_URLS_ENV_VAR);  // NOLINT(concurrency-mt-unsafe): nothing sets variables.
  constexpr std::size_t longest_id = 64;                    // libdebuginfod's.
  if (urls == nullptr || trim(urls).empty() || failure_ || build_id.empty() || build_id.size() > longest_id) return {};
  try {
    return ask(kind, build_id);
  } catch (const SetupError& error) {
    failure_ = error.what();
    return {};
  }
}

Debuginfod::Download Debuginfod::ask(Kind kind, ByteView build_id) {
  if (!client_) {
    client_.reset(SONDE_CLIENT(begin)(), SONDE_CLIENT(end));
    if (!client_) throw system_failure("start debuginfod's client", ENOMEM);
    SONDE_CLIENT(set_user_data)(client_.get(), this);
    const auto on_progress = [](debuginfod_client* client, long done, long total) {
      static_cast<Debuginfod*>(SONDE_CLIENT(get_user_data)(client))->show_progress(done, total);
      return 0;
    };
    SONDE_CLIENT(set_progressfn)(client_.get(), on_progress);
  }

  wanted_ = (kind == Kind::debug ? "the debug file of " : "the program ") + to_hex(build_id);
  progress_.emplace();
  char* path = nullptr;
  const auto request = kind == Kind::debug ? SONDE_CLIENT(find_debuginfo) : SONDE_CLIENT(find_executable);
  const int result = request(client_.get(), build_id.data(), static_cast<int>(build_id.size()), &path);
  const std::unique_ptr<char, void (*)(void*)> owned_path{path, std::free};
  progress_.reset();
  if (result >= 0) return {File{result}, path};
  // A server that is down would otherwise cost its timeout for every file.
  if (result != -ENOENT && result != -EFBIG) {
    failure_ = fmt::format("debuginfod failed to give {}, and was not asked again: {}; check DEBUGINFOD_URLS", wanted_,
                           error_text(-result));
  }
  return {};
}

void Debuginfod::show_progress(long done_bytes, long total_bytes) {
  progress_->show(fmt::format("downloading {:.30}...: {} kB{}", wanted_, done_bytes / 1000,
                              total_bytes > 0 ? fmt::format(" of {}", total_bytes / 1000) : ""));
}

}  // namespace sonde
