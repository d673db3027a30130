#include "daemon/capture/wake_up.hpp"

#include <asio/io_context.hpp>
#include <asio/post.hpp>

namespace sonde {

void WakeUp::request() {
  if (pending_.exchange(true)) return;
  asio::post(io_, [this] {
    pending_ = false;
    turn_();
  });
}

}  // namespace sonde
