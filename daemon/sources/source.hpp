#pragma once

#include <linux/perf_event.h>

#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "common/wire/control.hpp"
#include "common/wire/messages.hpp"
#include "daemon/sources/free_memory.hpp"
#include "daemon/sources/host_cache.hpp"
#include "daemon/sources/kept_files.hpp"

// What a source is to a capture. A source opens one kernel interface, declares its streams, memory and timers, and
// restores what it changed when it is destroyed.
namespace sonde {

// Tells the user something that does not stop the recording.
using Notify = std::function<void(const std::string&)>;
// For such a text: "a, b, c, d and 7 more".
std::string short_list(std::vector<std::string> names);

// Where a source puts what it drains.
class Sink {
 public:
  // Room for `size` bytes of the stream, of which commit() keeps the first `used`. Waits while memory is short, which
  // leaves the overflow to the kernel's rings, where it is counted.
  virtual std::span<std::uint8_t> reserve(const wire::Stream& stream, std::size_t size) = 0;
  virtual void commit(std::size_t used) = 0;
  // A whole block of samples, with their stack copies. Waits likewise.
  virtual void add_block(const wire::Stream& stream, ByteView samples, ByteView stacks) = 0;
  // The source has drained this much into a block of its own, which is still open.
  virtual void count_held(std::size_t size) = 0;
  virtual void lose(const wire::Loss& loss) = 0;
  // Something for the user to know.
  virtual void tell(const std::string& text) = 0;

  // Bytes that are in the stream's encoding already.
  void add(const wire::Stream& stream, ByteView bytes);
  // For a stream of timed records. One of more than largest_record is lost.
  static constexpr std::size_t largest_record = 60 * 1024;
  void add_record(const wire::Stream& stream, std::uint64_t time_ns, ByteView record);

 protected:
  ~Sink() = default;
};

// Of one of our own perf records, with its header: a sample has its address and its thread before the time, and the
// trailer of any other ends with it.
inline std::uint64_t perf_record_time(ByteView record) {
  constexpr auto order = std::endian::native;
  const bool is_sample = load<std::uint32_t>(record.data(), order) == PERF_RECORD_SAMPLE && record.size() >= 32;
  return load<std::uint64_t>(is_sample ? &record[24] : record.last(8).data(), order);
}

// Empties a set of kernel rings. Once handed to the drain, only that uses it, from one thread at a time.
class RingReader {
 public:
  virtual ~RingReader() = default;

  // Adds the descriptors that become readable when a ring fills.
  virtual void add_waits(std::vector<int>&) const {}
  // Takes everything that happened before `until_ns` out of the kernel.
  virtual void drain(Sink& sink, std::uint64_t until_ns) = 0;
  // Whether a timer of its own, and not a full ring, asked for the last drain. What that took can wait for the round.
  virtual bool was_timed() const { return false; }
  // Before each watermark: hands over what drain() held back, and the losses that are still going on.
  virtual void flush(Sink&) {}
  virtual void switch_off() {}
  // After the last drain: the losses that only the kernel's totals show.
  virtual void settle(Sink&) {}
};

// For what must be polled. It is called like a RingReader, in the first timed round after each interval, so that it
// costs no wake-up of its own. An interval shorter than a round shortens the rounds.
struct SourceTimer {
  std::uint64_t interval_ns = 0;
  std::function<void(Sink& sink, std::uint64_t time_ns)> tick;
};

// Something of the kernel's that captures can use together only if they use it alike.
struct Claim {
  std::string name;         // Follows "another recording has".
  std::string shared_as{};  // If empty, it is never shared.

  bool clashes_with(const Claim& other) const {
    return name == other.name && (shared_as.empty() || shared_as != other.shared_as);
  }
};

// What a source declares before it is opened.
struct Needs {
  std::vector<StreamType> stream_types{};
  std::size_t streams = 0;          // The most that it can have, on all CPUs together.
  std::size_t rings = 0;            // A CPU. Each gets an equal part of the budget's room for rings.
  std::uint64_t kernel_memory = 0;  // Beside its rings.
  std::vector<SourceTimer> timers{};
  std::vector<Claim> claims{};
};

// What the budget offers.
struct Allowance {
  std::uint64_t memory = 0;  // For the whole capture.
  std::uint64_t ring = 0;    // For each ring, unless the request names a size.
  std::uint64_t asked_ring = 0;
  std::uint64_t cpus = 0;
  std::uint64_t page_size = 0;
};

// What a source takes of that.
struct Footprint {
  std::uint64_t rings = 0;     // In the kernel.
  std::uint64_t own = 0;       // In the daemon.
  std::size_t block_size = 0;  // If its blocks are larger than others.
  std::size_t page_ring = 0;   // The size of one ring of trace pages, which sets the pace of draining and packing.
};

// Work that is done a piece at a time, as the link takes it, so that no long file is held whole. Each call may add
// frames, and returns false when the job is over.
using Frames = std::vector<wire::Frame>;
using Job = std::function<bool(Frames& out)>;
Job send_frame(wire::Frame frame);

// What a file needs beside its blocks, and gets ahead of them: formats, symbols and the like.
struct Metadata {
  std::uint64_t from_ns = 0;  // The time that the file covers.
  std::uint64_t until_ns = UINT64_MAX;
  std::uint64_t room = UINT64_MAX;  // Bytes left in it,
  std::string limit{};              // by "the file"
  std::string limit_option{};       // and "--max-size".
  Notify notify{};

  // These may outlive their source, though not its context.
  std::deque<Job> jobs{};
  // Called whenever no job is left, to add those for what has changed. So nothing piles up behind a stalled link.
  std::vector<std::function<void()>> updates{};
  HostCache cache{};
};

// For a job of Texts that depend only on the boot, the modules and `identity`. If the host has them, it is not run.
Job unless_cached(Metadata& metadata, std::function<std::string()> identity, Job job);

// A capture calls these in the order of their declaration, on the main thread. The constructor checks the request and
// disturbs nothing, since the request may yet be refused.
class Source {
 public:
  virtual ~Source() = default;

  virtual Needs needs() = 0;
  // Chooses the sizes of its rings. The last call counts.
  virtual Footprint fit(const Allowance&) { return {}; }
  // In place of open(), before other recordings are ended for this one: throws if open() would. Disturbs nothing.
  virtual void try_out() {}
  // Adds its part to the description, and switches on the streams of state, which must not miss what the scan does.
  virtual void open() {}
  // Tells the state that its streams of state build on. It is asked again after a loss, and for each checkpoint.
  virtual Job scan() { return {}; }
  // For each file that is made of the capture. A snapshot's comes later, and any job may run after switch_on().
  virtual void add_metadata(Metadata&) {}
  // All the slow steps, so that the sources go on together.
  virtual void arm() {}
  virtual void switch_on(std::uint64_t /*start_ns*/) {}

  // Every source sees what any has drained. It may keep that out of the recording, or put other records in its place.
  virtual bool withholds(const wire::Stream&, ByteView) { return false; }
  virtual bool withholds(const wire::Loss&) { return false; }
  virtual std::optional<Bytes> amend(const wire::Stream&, ByteView) { return std::nullopt; }
  // Before each watermark. Returns the time, up to `time_ns`, before which its metadata is whole.
  virtual std::uint64_t end_round(std::uint64_t time_ns) { return time_ns; }
  // All is drained.
  virtual void finish() {}
};

// What the sources of one capture share. It outlives them.
struct SourceContext {
  wire::Request request;
  FreeMemory free;
  std::uint64_t history_ns = 0;  // How far back a file may begin. With 0 there is one file, which begins with us.
  Notify notify{};
  wire::Description description{};
  wire::Compressor compressor{request.effort};
  std::optional<KeptFiles> files{};  // If a host will fetch them.
  // As ftrace numbers them. Another capture's are not among them: they may end first, and their IDs go to others.
  // Those that sources start are added once all are open.
  std::vector<std::int32_t> own_threads{};
  std::function<void(RingReader&)> drain{};  // From open() on. It is drained until the end.
  std::vector<std::unique_ptr<Source>> sources{};
};

// daemon/sources/NAME defines `SourceType NAME_source()`, and sonde_source(NAME) in daemon/CMakeLists.txt lists it.
struct SourceType {
  std::string_view name;
  // Throws if the request cannot be met. Null if it asks nothing of this source.
  std::function<std::unique_ptr<Source>(SourceContext&)> plan;
  // When the daemon starts: clears what a killed one left. Throws SetupError if it cannot.
  std::function<void(const Notify&)> recover{};
};

}  // namespace sonde
