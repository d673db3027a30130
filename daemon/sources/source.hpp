#pragma once

#include <functional>
#include <span>
#include <vector>

#include "common/wire/messages.hpp"

namespace sonde {

// Tells the user something that does not stop the recording.
using Notify = std::function<void(const std::string&)>;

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

 protected:
  ~Sink() = default;
};

// A set of kernel rings. Once handed to a Drain, only that uses it, from one thread at a time.
class Source {
 public:
  virtual ~Source() = default;

  // Adds the descriptors that become readable when a ring fills.
  virtual void add_waits(std::vector<int>& descriptors) const = 0;
  // Takes everything that happened before `until_ns` out of the kernel.
  virtual void drain(Sink& sink, std::uint64_t until_ns) = 0;
  // Before each watermark: hands over what drain() held back, and the losses that are still going on.
  virtual void flush(Sink&) {}
  virtual void switch_off() = 0;
  // After the last drain: the losses that only the kernel's totals show.
  virtual void settle(Sink& sink) = 0;
};

}  // namespace sonde
