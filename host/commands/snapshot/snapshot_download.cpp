#include "host/commands/snapshot/snapshot_download.hpp"

#include "common/base/error.hpp"
#include "common/wire/archive.hpp"
#include "host/output/warnings.hpp"

namespace sonde {
namespace {

SetupError strange_answer() { return {"the device's answer makes no sense", "use a sonded of this sonde's version"}; }

}  // namespace

wire::Frame SnapshotDownload::start(const wire::StoredSnapshot& snapshot) {
  size_ = snapshot.size;
  return wire::encode(wire::ReadSnapshot{snapshot.id});
}

bool SnapshotDownload::take(const wire::Frame& frame) {
  const auto piece = wire::decode<wire::SnapshotPiece>(frame);
  if (!piece) throw strange_answer();
  received_ += piece->data.size();
  if (received_ > size_) throw strange_answer();
  file_.write(piece->data);
  progress_.update(received_, size_);
  if (!piece->data.empty()) return false;
  progress_.clear();
  failure_ = piece->failure.empty() && received_ != size_ ? "it is shorter than the device said" : piece->failure;
  if (failure_.empty()) file_.commit();
  return true;
}

wire::SnapshotList snapshot_list_in(const wire::Frame& frame) {
  auto list = wire::decode<wire::SnapshotList>(frame);
  if (!list || list->snapshots.size() > wire::SnapshotList::most_snapshots) throw strange_answer();
  print_warnings(list->notices);
  return std::move(*list);
}

}  // namespace sonde
