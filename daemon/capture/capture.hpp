#pragma once

#include <variant>

#include "daemon/capture/block_packer.hpp"
#include "daemon/capture/budget.hpp"
#include "daemon/capture/pump.hpp"
#include "daemon/sources/clock.hpp"

namespace sonde {

// What all the captures of a daemon share.
struct CaptureEnvironment {
  asio::io_context& io;
  std::vector<SourceType> sources;
  Budget budget;
  RecordingClock clock = now_ns;
  std::function<FreeMemory()> read_free = read_free_memory;

  FreeMemory free_without_captures() const { return budget.without_captures(read_free()); }
};

inline constexpr const char* short_of_memory = "the device is running out of memory, so sonded gave its own back";

// The one pipeline from sources to blocks: it opens the sources within the budget, drains and packs what they give, and
// fills a queue, in turns on the event loop. Destroying it gives the kernel everything back.
class Capture {
 public:
  struct Consumer {
    BlockQueue& queue;
    Notify notify;
    // After each turn, with nothing of the capture under way: it may be destroyed here.
    std::function<void()> on_turn;
    std::size_t turn_size = 0;     // Of packed bytes.
    std::uint64_t history_ns = 0;  // As in SourceContext. Such a queue forgets its oldest blocks.
    std::uint64_t own_memory = 0;
    std::optional<SourceType> own_source{};  // It is planned first, and otherwise comes last.
  };

  // Only the streams of state are on, for the consumer to scan.
  struct Opened {};
  struct On {};
  // All is in the queue, and the sources are gone.
  struct Ended {
    std::uint64_t time_ns = 0;
  };
  // Nothing more is added.
  struct Failed {
    std::string reason;
  };
  using State = std::variant<Opened, On, Ended, Failed>;

  // `free` is without the other captures. Throws NoRoom, having disturbed none of them, or another SetupError.
  Capture(CaptureEnvironment& environment, const wire::Request& request, const FreeMemory& free, Consumer consumer);
  ~Capture() { close(); }

  // The state that the streams of state build on, as of now.
  Job scan();
  // Returns the time at which all was on.
  std::uint64_t switch_on();
  // It drains what is left first, and no sooner than it is on.
  void stop();
  // Gives the kernel everything back at once. The metadata that was asked for can still be had.
  void abandon(const std::string& reason);
  void add_metadata(Metadata& metadata);
  // Whether its owner would end it for the next request.
  void offer_way(bool offers) { share_->offer_way(offers); }
  void request_turn() { pump_.request(); }

  const State& state() const { return state_; }
  // The consumer must end the capture.
  bool is_short_of_memory() const { return is_short_; }
  const wire::Description& description() const { return context_.description; }
  const Allotment& allotment() const { return share_->allotment(); }
  // What --max-size leaves once the closing frames are set aside.
  std::uint64_t file_room() const { return file_room_; }
  std::uint64_t now_ns() const { return environment_.clock(); }
  std::optional<KeptFiles> take_files() { return std::move(context_.files); }

 private:
  std::vector<SourceTimer> plan(const FreeMemory& free);
  void open(std::vector<SourceTimer> timers);
  void close();
  void turn();
  void pack_some();
  void take_in(Drained item);
  void accept(const RawBlock& raw);
  void accept(const wire::Loss& loss);
  void accept(const wire::Notice& notice) const { consumer_.notify(notice.text); }
  void accept(const wire::Watermark& watermark);
  void accept(const DrainEnded& ended);

  CaptureEnvironment& environment_;
  Consumer consumer_;
  State state_;
  Pump pump_;
  SourceContext context_;
  std::uint64_t file_room_ = 0;
  std::unique_ptr<Budget::Share> share_;
  std::optional<MemoryWatch> memory_watch_;
  bool is_short_ = false;
  std::optional<BlockPacker> packer_;
  std::size_t packed_ = 0;  // In this turn. A block that is larger than a turn takes up the next ones too.
  std::optional<Drain> drain_;
};

}  // namespace sonde
