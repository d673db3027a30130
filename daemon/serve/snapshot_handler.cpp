#include "daemon/serve/snapshot_handler.hpp"

#include <sys/stat.h>

#include <cerrno>
#include <set>
#include <variant>

#include "common/abi/file_identity.hpp"
#include "common/wire/messages.hpp"
#include "daemon/capture/pump.hpp"
#include "daemon/serve/file_sender.hpp"
#include "daemon/sources/elf_build_id.hpp"
#include "daemon/sources/proc/build_ids.hpp"
#include "daemon/sources/same_file.hpp"

namespace sonde {
namespace {

// Finds the files that a host wants for a snapshot. A snapshot can be older than the daemon, so nothing is held open
// for it. Nor does the host name a path: only those in the snapshot are tried, and a file must have the wanted ID.
class MappedFileSearch {
 public:
  MappedFileSearch(File snapshot, wire::Fetch fetch) : snapshot_{std::move(snapshot)}, fetch_{std::move(fetch)} {}

  // A bounded part of the work. False when it is done.
  bool step() {
    Bytes chunk(64 * 1024);
    chunk.resize(snapshot_.read_at(offset_, chunk).value_or(0));
    offset_ += chunk.size();
    parser_.feed(chunk);
    while (const auto frame = parser_.next()) search(*frame);
    return !chunk.empty();
  }

  FileSender finish() {
    FileSender sender{std::move(found_), "it is no longer at the path that the snapshot names"};
    sender.begin(std::move(fetch_));
    return sender;
  }

 private:
  void search(const wire::Frame& frame) {
    if (const auto scan = wire::decode<wire::Scan>(frame)) {
      std::size_t index = 0;
      for (const auto& process : scan->processes) {
        for (const auto& map : process.maps)
          try_path(map.path, index < scan->stamps.size() ? scan->stamps[index++] : 0);
      }
    }
    const auto block = wire::decode<wire::Block>(frame);
    if (!block || block->stream.kind != StreamKind::tasks) return;
    const auto records = wire::decompress(block->data).value_or(Bytes{});
    std::uint64_t stamp = 0;
    for (ByteView rest = records; const auto record = take_perf_record(rest, std::endian::native);) {
      if (const auto mapped = read_code_map(*record)) try_path(mapped->second.path, stamp);
      stamp = record->type == wire::stamp_record_type ? Cursor{record->body, std::endian::native}.u64() : 0;
    }
  }

  // After a reboot the stamp is another. The size must do then, and the host checks the content.
  bool is_wanted(std::uint64_t stamp, const struct stat& file) const {
    return std::ranges::any_of(fetch_.build_ids, [&](const Bytes& id) {
      const auto wanted = FileIdentity::decode(id);
      if (!wanted || wanted->stamp != stamp) return false;
      return wanted->content ? wanted->content->size == static_cast<std::uint64_t>(file.st_size)
                             : stamp_of(file) == stamp;
    });
  }

  // `stamp` is 0 unless the file had no build ID.
  void try_path(const std::string& path, std::uint64_t stamp) {
    constexpr std::size_t most_remembered = 1024;
    if (tried_.size() == most_remembered) tried_.clear();
    if (!path.starts_with('/') || !tried_.emplace(path, stamp).second) return;
    // Opening anything but a regular file could block, or act on a device. So could reading one of /proc, of size 0.
    struct stat status {};
    if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0) return;
    File file = open_same_file(path, status);
    if (!file || !ElfLayout::open(ranges_of(file))) return;
    const auto id = elf_build_id(file);
    if (id.empty() && stamp != 0 && is_wanted(stamp, status))
      return found_.keep(FileIdentity{stamp}.encode(), std::move(file));
    if (!id.empty() && std::ranges::count(fetch_.build_ids, id) != 0) found_.keep(id, std::move(file));
  }

  File snapshot_;
  wire::Fetch fetch_;
  std::uint64_t offset_ = wire::preamble_size;
  wire::FrameParser parser_;
  std::set<std::pair<std::string, std::uint64_t>> tried_;
  KeptFiles found_;
};

class SnapshotHandler final : public RequestHandler {
 public:
  SnapshotHandler(asio::io_context& io, SnapshotProvider& provider, Link& link)
      : provider_{provider}, link_{link}, pump_{io, [this] { search_files(); }} {}

  void take() {
    waiter_ = std::make_shared<SnapshotProvider::Waiter>([this](const auto& taken, const std::string& failure) {
      return failure.empty() ? link_.send(wire::encode(taken)) : refuse(failure);
    });
    provider_.take_for(waiter_);
  }

  void list() {
    constexpr auto most = wire::SnapshotList::most_snapshots;
    wire::SnapshotList list{provider_.store().list(), provider_.notices()};
    if (list.snapshots.size() > most) {
      list.snapshots.resize(most);
      list.notices.push_back("only the oldest " + std::to_string(most) + " snapshots are listed");
    }
    for (auto& snapshot : list.snapshots) provider_.store().describe(snapshot);
    link_.send(wire::encode(list));
  }

  // One request at a time, or a host that never reads could pile the answers up in our memory.
  void on_frame(const wire::Frame& frame) override {
    if (!std::holds_alternative<Idle>(state_) || frame.compressed || ++requests_since_idle_ > 8) throw out_of_turn();
    if (const auto read = wire::decode<wire::ReadSnapshot>(frame)) return start_sending(read->id);
    if (auto fetch = wire::decode<wire::Fetch>(frame); fetch && fetch->snapshot) return start_search(std::move(*fetch));
    const auto remove = wire::decode<wire::RemoveSnapshot>(frame);
    if (!remove) throw out_of_turn();
    provider_.store().remove(remove->id);
    link_.send(wire::encode(*remove));
  }

  void on_idle() override {
    requests_since_idle_ = 0;
    send_next();
  }

 private:
  struct Idle {};
  struct SendingSnapshot {
    File file;
  };

  static SetupError out_of_turn() { return {"the host spoke out of turn", "use a sonde of sonded's version"}; }

  void refuse(const std::string& text) {
    link_.send(wire::encode(wire::Refusal{text}));
    link_.finish();
  }

  // The quota may have taken it since it was listed, which is no reason to give up the others.
  void start_sending(const wire::SnapshotId& id) {
    try {
      state_ = SendingSnapshot{provider_.store().open(id)};
    } catch (const SetupError& error) {
      return link_.send(wire::encode(wire::SnapshotPiece{{}, error.what()}));
    }
    send_next();
  }

  // Without its snapshot, the search finds nothing, and each file gets that answer.
  void start_search(wire::Fetch fetch) {
    const auto& store = provider_.store();
    File snapshot = path_exists(store.path_of(*fetch.snapshot)) ? store.open(*fetch.snapshot) : File{};
    state_.emplace<MappedFileSearch>(std::move(snapshot), std::move(fetch));
    pump_.request();
  }

  void search_files() {
    try {
      auto& search = std::get<MappedFileSearch>(state_);
      if (search.step()) return pump_.request();
      state_ = search.finish();
      send_next();
    } catch (const std::exception& error) {
      refuse(error.what());
    }
  }

  // It is idle as soon as the last piece is queued: the host's next request may come before the link says so.
  void send_next() {
    if (!link_.idle()) return;
    if (auto* files = std::get_if<FileSender>(&state_)) {
      if (const auto piece = files->next_frame()) link_.send(*piece);
      if (files->has_sent_all()) state_ = Idle{};
    } else if (const auto* sending = std::get_if<SendingSnapshot>(&state_)) {
      wire::SnapshotPiece piece{Bytes(32 * 1024), ""};
      const auto size = sending->file.read_fully(piece.data);
      if (!size) piece.failure = "the device cannot read it: " + error_text(errno);
      piece.data.resize(size.value_or(0));
      if (piece.data.empty()) state_ = Idle{};
      link_.send(wire::encode(piece));
    }
  }

  SnapshotProvider& provider_;
  Link& link_;
  Pump pump_;
  std::shared_ptr<SnapshotProvider::Waiter> waiter_;
  std::variant<Idle, SendingSnapshot, MappedFileSearch, FileSender> state_;
  int requests_since_idle_ = 0;
};

}  // namespace

std::unique_ptr<RequestHandler> snapshot_handler(asio::io_context& io, SnapshotProvider& provider,
                                                 const wire::Frame& request, Link& link) {
  const bool take = request.type == wire::FrameType::take_snapshot;
  if (!take && request.type != wire::FrameType::list_snapshots) return nullptr;
  auto handler = std::make_unique<SnapshotHandler>(io, provider, link);
  take ? handler->take() : handler->list();
  return handler;
}

}  // namespace sonde
