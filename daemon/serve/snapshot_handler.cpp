#include "daemon/serve/snapshot_handler.hpp"

#include <cerrno>

#include "common/base/error.hpp"
#include "common/wire/archive.hpp"
#include "common/wire/control.hpp"

namespace sonde {
namespace {

class SnapshotHandler final : public RequestHandler {
 public:
  SnapshotHandler(SnapshotProvider& provider, Link& link) : provider_{provider}, link_{link} {}

  void take() {
    waiter_ = std::make_shared<SnapshotProvider::Waiter>([this](const auto& taken, const std::string& failure) {
      if (failure.empty()) return link_.send(wire::encode(taken));
      link_.send(wire::encode(wire::Refusal{failure}));
      link_.finish();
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

  // One question at a time, or a host that never reads could pile the answers up in our memory.
  void on_frame(const wire::Frame& frame) override {
    if (file_ || frame.compressed || ++questions_since_idle_ > 8) throw out_of_turn();
    if (const auto read = wire::decode<wire::ReadSnapshot>(frame)) return start_sending(read->id);
    const auto remove = wire::decode<wire::RemoveSnapshot>(frame);
    if (!remove) throw out_of_turn();
    provider_.store().remove(remove->id);
    link_.send(wire::encode(*remove));
  }

  void on_idle() override {
    questions_since_idle_ = 0;
    if (file_) send_piece();
  }

 private:
  static SetupError out_of_turn() { return {"the host spoke out of turn", "use a sonde of sonded's version"}; }

  // The quota may have taken it since it was listed, which is no reason to give up the others.
  void start_sending(const wire::SnapshotId& id) {
    try {
      file_ = provider_.store().open(id);
    } catch (const SetupError& error) {
      return link_.send(wire::encode(wire::SnapshotPiece{{}, error.what()}));
    }
    if (link_.idle()) send_piece();
  }

  void send_piece() {
    wire::SnapshotPiece piece{Bytes(32 * 1024), ""};
    const auto size = file_.read_fully(piece.data);
    if (!size) piece.failure = "the device cannot read it: " + error_text(errno);
    piece.data.resize(size.value_or(0));
    if (piece.data.empty()) file_ = {};
    link_.send(wire::encode(piece));
  }

  SnapshotProvider& provider_;
  Link& link_;
  std::shared_ptr<SnapshotProvider::Waiter> waiter_;
  File file_;
  int questions_since_idle_ = 0;
};

}  // namespace

std::unique_ptr<RequestHandler> snapshot_handler(SnapshotProvider& provider, const wire::Frame& question, Link& link) {
  const bool take = question.type == wire::FrameType::take_snapshot;
  if (!take && question.type != wire::FrameType::list_snapshots) return nullptr;
  auto handler = std::make_unique<SnapshotHandler>(provider, link);
  take ? handler->take() : handler->list();
  return handler;
}

}  // namespace sonde
