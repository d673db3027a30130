#pragma once

#include <vector>

#include "common/wire/messages.hpp"

namespace sonde {

// Where a capture's blocks wait for their consumer: a spool, or the flight ring. It goes by the streams' types alone.
class BlockQueue {
 public:
  void declare(std::vector<StreamType> types) { types_ = std::move(types); }
  virtual void resize(std::size_t capacity) = 0;
  virtual std::size_t used() const = 0;

  // False if a block of this stream would be shed however small, so that compressing it would be wasted.
  virtual bool has_room_for(const wire::Stream&) const { return true; }
  virtual bool has_room_for_stacks() const { return true; }
  // Whether bytes are dear: it forgets what does not fit, or its consumer is behind.
  virtual bool is_backed_up() const { return true; }
  virtual void add(wire::Block block) = 0;
  virtual void add(const wire::Loss& loss) = 0;
  virtual void add(const wire::Watermark& watermark) = 0;

 protected:
  ~BlockQueue() = default;
  bool is_state(const wire::Stream& stream) const {
    return type_of(stream.kind, types_).priority == StreamPriority::state;
  }

 private:
  std::vector<StreamType> types_;
};

}  // namespace sonde
