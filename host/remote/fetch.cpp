#include "host/remote/fetch.hpp"

#include <fcntl.h>

#include <filesystem>
#include <unordered_map>

#include "common/base/error.hpp"
#include "common/options/values.hpp"
#include "host/code/symbols/elf_file.hpp"
#include "host/code/symbols/search_paths.hpp"
#include "host/pass/pass.hpp"

namespace sonde {
namespace {

bool has_build_id(const std::string& path, const Bytes& build_id) {
  File file = File::try_open(path, O_RDONLY | O_NONBLOCK);
  const auto elf = file ? ElfFile::open(std::move(file)) : std::nullopt;
  return elf && elf->build_id() == build_id;
}

void create_folder_of(const std::string& path) {
  const auto folder = std::filesystem::path{path}.parent_path();
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (!error) return;
  throw SetupError{"cannot create " + folder.string() + ": " + error.message(), "set XDG_CACHE_HOME to another folder"};
}

class SampledMaps final : public Observer {
 public:
  explicit SampledMaps(Pass& pass) : machine_{pass.machine()} { pass.attach(*this); }

  // Only at the end is it known which of them are one file.
  std::vector<SampledFile> files() const {
    std::set<FileId> listed;
    std::vector<SampledFile> files;
    for (const auto& [id, name] : found_) {
      const MappedFile& file = machine_.files().at(id);
      if (listed.insert(file.id).second) files.push_back({file.build_id, name->path});
    }
    return files;
  }

 private:
  void on_sample(const Record& record, const Sample&) override {
    const AddressSpace* maps = record.pid ? machine_.maps_of(record.pid) : nullptr;
    if (maps == nullptr) return;
    const auto [known, is_first] = new_maps_.try_emplace(*record.pid);
    for (const auto& mapping : is_first ? maps->mappings() : std::exchange(known->second, {})) {
      if (mapping.name->kind == MapKind::file) found_.try_emplace(mapping.file, mapping.name);
    }
  }
  void on_map(const Record& record, const MapAdded&) override {
    const auto known = record.pid ? new_maps_.find(*record.pid) : new_maps_.end();
    if (known != new_maps_.end()) known->second.push_back(machine_.last_mapping());
  }
  void on_name(const Record& record, const ThreadNamed& named) override {
    if (record.pid && named.by_exec) new_maps_.erase(*record.pid);
  }
  void on_fork(const Record& record, const ThreadForked& forked) override {
    if (record.pid && forked.parent_pid != record.pid) new_maps_.erase(*record.pid);
  }

  const Machine& machine_;
  std::map<FileId, const MapName*> found_;
  // For a process that has been sampled, the maps that it has made since: so each map is looked at once.
  std::unordered_map<std::int32_t, std::vector<Mapping>> new_maps_;
};

}  // namespace

std::vector<SampledFile> sampled_files(Input& input) {
  Pass pass{input};
  SampledMaps maps{pass};
  pass.run();
  return maps.files();
}

Option fetch_option(bool& fetch) {
  return flag_option("--fetch", "Then copy the sampled programs and libraries from the device, for report", fetch);
}

void check_fetch(const std::string& recording) {
  std::error_code ignored;
  const auto status = std::filesystem::status(recording, ignored);
  if (recording == "-" || (exists(status) && !is_regular_file(status))) {
    throw UsageError{"--fetch reads the recording again, to learn which files it needs", "give -o a plain file"};
  }
  if (file_cache_root().empty()) throw SetupError{"--fetch has no folder for its files", "set XDG_CACHE_HOME or HOME"};
}

FileFetch::FileFetch(std::string root, const std::vector<SampledFile>& files) : root_{std::move(root)} {
  constexpr std::size_t longest_id = 64;
  for (const auto& file : files) {
    if (file.build_id.size() < 2 || file.build_id.size() > longest_id) {
      failures_.emplace_back(file.path, "it has no build ID, or was gone before sonded could read that");
    } else if (has_build_id(root_ + build_id_path(file.build_id), file.build_id)) {
      ++cached_;
    } else if (wanted_.size() == wire::Fetch::most_files) {
      failures_.emplace_back(file.path, "one recording fetches at most " + std::to_string(wanted_.size()) + " files");
    } else {
      wanted_.push_back(file);
    }
  }
}

wire::Fetch FileFetch::request() {
  file_.reset();
  bytes_ -= std::exchange(file_bytes_, 0);
  wire::Fetch fetch;
  for (const auto& file : std::span{wanted_}.subspan(next_)) fetch.build_ids.push_back(file.build_id);
  return fetch;
}

void FileFetch::take(const wire::FilePiece& piece) {
  const auto refuse = [](const std::string& what) {
    return SetupError{"sonded sent " + what, "use a sonded of the same release as this sonde, or use --sysroot"};
  };
  if (ended() || piece.build_id != wanted_[next_].build_id) throw refuse("a file that was not asked for");
  if (!piece.failure.empty()) return finish_file(piece.failure);
  if (!file_) {
    if (piece.file_size > wire::Fetch::largest_file)
      throw refuse("a file over " + size_text(wire::Fetch::largest_file));
    if (piece.file_size > most_bytes - bytes_) throw refuse("files of over " + size_text(most_bytes) + " in all");
    const auto path = root_ + build_id_path(wanted_[next_].build_id);
    create_folder_of(path);
    file_.emplace(path);
    file_size_ = piece.file_size;
  }
  if (piece.data.empty() || piece.data.size() > file_size_ - file_bytes_) throw refuse("a piece of the wrong size");
  file_->write(piece.data);
  file_bytes_ += piece.data.size();
  bytes_ += piece.data.size();
  if (file_bytes_ < file_size_) return;
  if (!has_build_id(file_->current_path(), piece.build_id)) return finish_file("what came has another build ID");
  file_->commit();
  finish_file("");
}

void FileFetch::finish_file(const std::string& failure) {
  constexpr std::size_t longest_reason = 200;
  if (failure.empty()) ++fetched_;
  if (!failure.empty()) failures_.emplace_back(wanted_[next_].path, failure.substr(0, longest_reason));
  file_.reset();
  file_bytes_ = 0;
  ++next_;
}

std::string FileFetch::progress() const {
  return "fetched " + std::to_string(next_) + " of " + std::to_string(wanted_.size()) + " files, " + size_text(bytes_);
}

std::vector<std::string> FileFetch::summary() const {
  constexpr std::size_t most_listed = 20;
  std::vector<std::string> lines{"fetched " + std::to_string(fetched_) + (fetched_ == 1 ? " file (" : " files (") +
                                 size_text(bytes_) + ") into " + root_ + ", which had " + std::to_string(cached_) +
                                 " already"};
  for (const auto& [path, reason] : std::span{failures_}.first(std::min(failures_.size(), most_listed))) {
    lines.push_back(std::string{"could not fetch "}.append(path).append(": ").append(reason));
  }
  if (failures_.size() > most_listed) {
    lines.push_back("could not fetch " + std::to_string(failures_.size() - most_listed) + " more files");
  }
  if (!failures_.empty()) lines.emplace_back("give 'sonde report' a --sysroot for those");
  return lines;
}

}  // namespace sonde
