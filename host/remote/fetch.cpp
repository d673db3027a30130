#include "host/remote/fetch.hpp"

#include <unordered_map>

#include "common/abi/jit_map.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/options/values.hpp"
#include "host/code/symbols/search_paths.hpp"
#include "host/pass/pass.hpp"

namespace sonde {
namespace {

class SampledMaps final : public Observer {
 public:
  explicit SampledMaps(Pass& pass) : machine_{pass.machine()} { pass.attach(*this); }

  // Only at the end is it known which of them are one file.
  std::vector<SampledFile> files() const {
    std::set<FileId> listed;
    std::vector<SampledFile> files;
    for (const auto& [id, name] : found_) {
      const MappedFile& file = machine_.files().at(id);
      if (file.build_id.empty() && is_jit_memory(name->path)) continue;
      if (listed.insert(file.id).second) files.push_back({file.build_id, name->path});
    }
    return files;
  }

 private:
  void on_sample(const Record& record, const Sample& sample) override {
    const AddressSpace* maps = record.pid ? machine_.maps_of(record.pid) : nullptr;
    if (maps == nullptr) return;
    if (!sample.user && !sample.memory.address) {
      const Mapping* mapping = sample.mode == CpuMode::user && sample.address ? maps->find(*sample.address) : nullptr;
      if (mapping != nullptr) add(*mapping);
      return;
    }
    const auto [known, is_first] = new_maps_.try_emplace(*record.pid);
    for (const auto& mapping : is_first ? maps->mappings() : std::exchange(known->second, {})) add(mapping);
  }
  // A program whose data is mapped has a map of code too.
  void add(const Mapping& mapping) {
    if (mapping.name->kind == MapKind::file && !data_maps_.contains(mapping.origin))
      found_.try_emplace(mapping.file, mapping.name);
  }
  void on_map(const Record& record, const MapAdded& map) override {
    if (!map.executable) data_maps_.insert(machine_.last_mapping().origin);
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
  std::set<std::uint64_t> data_maps_;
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

void add_fetch_options(std::vector<Option>& options, FetchChoice& choice) {
  const auto set_to = [&choice](FetchChoice value) {
    return [&choice, value](const std::string&) {
      if (choice != FetchChoice::by_default && choice != value)
        throw UsageError{"--fetch and --no-fetch contradict each other", "give one of them"};
      choice = value;
    };
  };
  options.push_back({"--no-fetch", "", "Do not copy the sampled programs and libraries from the device afterwards",
                     set_to(FetchChoice::refused)});
  options.push_back(
      {"--fetch", "", "Fail if the device or the cache does not allow that copying", set_to(FetchChoice::asked)});
}

bool can_fetch(FetchChoice choice, const Warn& warn) {
  if (choice == FetchChoice::refused) return false;
  try {
    FileCache{file_cache_root()}.check();
    return true;
  } catch (const SetupError& error) {
    if (choice == FetchChoice::asked) throw;
    warn(std::string{"warning: no files will be fetched: "} + error.what());
    return false;
  }
}

void FetchOutcome::add(const FetchOutcome& other) {
  root = other.root;
  fetched += other.fetched;
  bytes += other.bytes;
  host_failed = host_failed || other.host_failed;
  cached.insert(other.cached.begin(), other.cached.end());
  for (const auto& [reason, paths] : other.failures) failures[reason].insert(paths.begin(), paths.end());
}

std::vector<std::string> FetchOutcome::summary(FetchChoice choice) const {
  constexpr std::size_t most_reasons = 4;
  constexpr std::size_t most_paths = 3;
  std::vector<std::string> lines;
  if (fetched != 0 || choice == FetchChoice::asked) {
    lines.push_back("fetched " + std::to_string(fetched) + (fetched == 1 ? " file (" : " files (") + size_text(bytes) +
                    ") into " + root + ", which had " + std::to_string(cached.size()) + " already");
  }
  std::size_t unlisted = 0;
  for (std::size_t reasons = 0; const auto& [reason, paths] : failures) {
    if (++reasons > most_reasons) {
      unlisted += paths.size();
      continue;
    }
    const auto shown = std::min(paths.size(), most_paths);
    auto line = "could not fetch " + join({paths.begin(), std::next(paths.begin(), static_cast<int>(shown))}, ", ");
    if (shown < paths.size()) line += " and " + std::to_string(paths.size() - shown) + " more";
    lines.push_back(line.append(": ").append(reason));
  }
  if (unlisted != 0) lines.push_back("could not fetch " + std::to_string(unlisted) + " more, for other reasons");
  if (!failures.empty()) lines.emplace_back("give 'sonde report' a --sysroot for those");
  return lines;
}

FileFetch::FileFetch(std::string root, const std::vector<SampledFile>& files) : cache_{std::move(root)} {
  constexpr std::size_t longest_id = 64;
  outcome_.root = cache_.root();
  for (const auto& file : files) {
    if (file.build_id.size() < 2 || file.build_id.size() > longest_id) {
      outcome_
          .failures
              ["sonded did not identify it: it was gone too soon or is no ELF file, or it has no build ID and "
               "sonded is of the first release"]
          .insert(file.path);
    } else if (cache_.holds(file.build_id)) {
      outcome_.cached.insert(file.build_id);
    } else if (wanted_.size() == wire::Fetch::most_files) {
      outcome_.failures["one recording fetches at most " + std::to_string(wanted_.size()) + " files"].insert(file.path);
    } else {
      wanted_.push_back(file);
    }
  }
}

wire::Fetch FileFetch::request() {
  file_.reset();
  file_bytes_ = 0;
  failure_.clear();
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
  if (file_bytes_ == 0) file_size_ = piece.file_size;
  if (file_size_ > wire::Fetch::largest_file) throw refuse("a file over " + size_text(wire::Fetch::largest_file));
  if (piece.data.empty() || piece.data.size() > file_size_ - file_bytes_) throw refuse("a piece of the wrong size");
  file_bytes_ += piece.data.size();
  try {
    if (failure_.empty()) store(piece);
  } catch (const SetupError& error) {
    failure_ = error.what();
    outcome_.host_failed = true;
    file_.reset();
  }
  if (file_bytes_ == file_size_) finish_file(std::exchange(failure_, {}));
}

void FileFetch::store(const wire::FilePiece& piece) {
  if (!file_) {
    if (file_size_ > most_bytes - outcome_.bytes)
      throw SetupError{"one recording fetches at most " + size_text(most_bytes), "record fewer processes"};
    cache_.prepare(piece.build_id, file_size_);
    file_.emplace(cache_.path_of(piece.build_id));
  }
  file_->write(piece.data);
  if (file_bytes_ < file_size_) return;
  if (!FileCache::has_id(file_->current_path(), piece.build_id)) {
    failure_ = "what came has another build ID or content";
    return;
  }
  file_->commit();
  cache_.note_added(piece.build_id);
}

void FileFetch::give_up(const std::string& reason) {
  while (!ended()) finish_file(reason);
}

void FileFetch::finish_file(const std::string& failure) {
  constexpr std::size_t longest_reason = 300;
  if (failure.empty()) {
    ++outcome_.fetched;
    outcome_.bytes += file_size_;
  } else {
    outcome_.failures[failure.substr(0, longest_reason)].insert(wanted_[next_].path);
  }
  file_.reset();
  file_bytes_ = 0;
  failure_.clear();
  ++next_;
  if (ended() && outcome_.fetched != 0) cache_.trim({});
}

std::string FileFetch::progress() const {
  return "fetching file " + std::to_string(std::min(next_ + 1, wanted_.size())) + " of " +
         std::to_string(wanted_.size()) + ", " + size_text(outcome_.bytes + file_bytes_) +
         " so far; Ctrl-C skips the rest";
}

}  // namespace sonde
