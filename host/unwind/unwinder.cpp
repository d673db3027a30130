#include "host/unwind/unwinder.hpp"

namespace sonde {

class Unwinder::Walker {
 public:
  const Device& device;
};

Unwinder::Unwinder(UnwindOptions /*options*/, Symbolizer& /*symbolizer*/, const Machine& /*machine*/,
                   const Device& device)
    : walker_{new Walker{device}} {}
Unwinder::~Unwinder() = default;

void Unwinder::unwind(const Sample& sample, std::optional<std::int32_t> /*pid*/, Stack& stack) {
  read_stack(sample, walker_->device.byte_order, stack.frames);
  stack.methods.clear();
  stack.cut = sample.user && sample.user->word_size ? std::optional{CutReason::no_unwinder} : std::nullopt;
  stack.reaches_entry = false;
}

}  // namespace sonde
