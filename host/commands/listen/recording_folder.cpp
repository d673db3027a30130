#include "host/commands/listen/recording_folder.hpp"

#include <unistd.h>

#include <array>
#include <ctime>
#include <filesystem>

#include "common/base/error.hpp"
#include "host/remote/receiver.hpp"

namespace sonde {
namespace {

constexpr std::string_view stamp_shape = "-20260101-000000";

std::string time_stamp() {
  const auto now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "-%Y%m%d-%H%M%S", ::gmtime_r(&now, &parts))};
}

std::string ending_for(const std::string& recording_id) { return "-" + recording_id.substr(0, 8) + ".sonde"; }

}  // namespace

std::string tame_name(std::string_view name) {
  std::string tame{name.substr(0, 64)};
  for (std::size_t i = 0; i < tame.size(); ++i) {
    const char c = tame[i];
    const bool plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
    if (!plain && (i == 0 || (c != '-' && c != '.'))) tame[i] = '_';
  }
  return tame.empty() ? "device" : tame;
}

RecordingFolder::RecordingFolder(std::string path) : path_{std::move(path)} {
  std::error_code error;
  std::filesystem::create_directories(path_, error);
  if (error) throw system_failure("create the folder " + path_, error.value());
  if (::access(path_.c_str(), R_OK | W_OK | X_OK) != 0) throw system_failure("write into " + path_, EACCES);
  if (!path_.ends_with('/')) path_ += '/';
}

std::unique_ptr<wire::RecordingWriter> RecordingFolder::create(const std::string& name,
                                                               const std::string& recording_id) const {
  return std::make_unique<wire::RecordingWriter>(path_ + name + time_stamp() + ending_for(recording_id));
}

// The ID comes from a device, so it is only ever compared.
std::unique_ptr<wire::RecordingWriter> RecordingFolder::reopen(const std::string& recording_id, const std::string& name,
                                                               const std::function<void()>& keep_going) const {
  const auto ending = ending_for(recording_id);
  for (auto file : list_folder(path_)) {
    if (file.ends_with(".part")) file.resize(file.rfind('.'));
    const bool named = file.starts_with(name) && file.size() == name.size() + stamp_shape.size() + ending.size();
    if (!file.ends_with(ending) || (!name.empty() && !named)) continue;
    auto writer = reopen_recording(path_ + file, [&](auto) { keep_going(); });
    if (writer->description() && writer->description()->recording_id == recording_id) return writer;
  }
  return nullptr;
}

}  // namespace sonde
