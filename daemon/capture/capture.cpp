#include "daemon/capture/capture.hpp"

#include <algorithm>

#include "common/options/values.hpp"
#include "daemon/capture/request_limits.hpp"
#include "daemon/sources/cpu_list.hpp"
#include "daemon/sources/description.hpp"
#include "daemon/sources/task_list.hpp"

namespace sonde {

Capture::Capture(CaptureEnvironment& environment, const wire::Request& request, const FreeMemory& free,
                 Consumer consumer)
    : environment_{environment},
      consumer_{std::move(consumer)},
      pump_{environment.io, [this] { turn(); }},
      context_{request, environment.budget.with_captures(free), consumer_.history_ns, consumer_.notify,
               describe_device()} {
  check_request(request);
  offer_to_oom_killer();  // Before the first thing that takes memory. A recorded command has been forked by now.
  try {
    open(plan(free));
  } catch (...) {
    close();
    throw;
  }
  consumer_.queue.declare(description().streams);
  consumer_.queue.resize(share_->queue_size(0));
  pump_.request();
}

// All that can refuse a request comes before NoRoom, so that nothing is ended for a request that will fail anyway.
std::vector<SourceTimer> Capture::plan(const FreeMemory& free) {
  const auto& request = context_.request;
  auto& sources = context_.sources;
  auto own_source = consumer_.own_source ? consumer_.own_source->plan(context_) : nullptr;
  for (const auto& type : environment_.sources) sources.push_back(type.plan(context_));
  sources.push_back(std::move(own_source));
  std::erase(sources, nullptr);

  Demand demand{.cpus = cpus_that_are("present").size(),
                .page_size = description().page_size,
                .asked_ring = request.buffer_size,
                .fit =
                    [&](const Allowance& allowance) {
                      Footprint sum{.own = consumer_.own_memory};
                      for (const auto& source : sources) {
                        const auto part = source->fit(allowance);
                        sum = {sum.rings + part.rings, sum.own + part.own, std::max(sum.block_size, part.block_size),
                               std::max(sum.page_ring, part.page_ring)};
                      }
                      return sum;
                    },
                .for_a_link = !request.recording_id.empty(),
                .queue_shrinks = consumer_.history_ns != 0};
  if (request.stacks || request.off_cpu) demand.sizes_options += " or --stack-size";
  std::vector<SourceTimer> timers;
  std::size_t streams = 0;
  for (const auto& source : sources) {
    auto needs = source->needs();
    std::ranges::move(needs.stream_types, std::back_inserter(context_.description.streams));
    std::ranges::move(needs.timers, std::back_inserter(timers));
    streams += needs.streams;
    demand.rings += needs.rings;
    demand.kernel_memory += needs.kernel_memory;
    std::ranges::move(needs.claims, std::back_inserter(demand.claims));
  }
  file_room_ = room_within(request.max_size, streams);
  try {
    share_ = environment_.budget.admit(demand, free);
  } catch (const NoRoom&) {
    for (const auto& source : sources) source->try_out();
    throw;
  }

  memory_watch_.emplace(free, allotment().all_memory, environment_.read_free);
  if (allotment().is_shrunk) {
    consumer_.notify("the device has " + size_text(free.total) + " free, " + size_text(free.for_kernel) +
                     " of it for the kernel, so the recording keeps to " + size_text(allotment().all_memory) + " and " +
                     size_text(allotment().kernel_memory));
  }
  return timers;
}

void Capture::open(std::vector<SourceTimer> timers) {
  const auto& request = context_.request;
  auto& description = context_.description;
  if (!request.recording_id.empty()) description.recording_id = request.recording_id;
  description.keeps_files = request.fetch;
  description.time_ns = now_ns();
  description.wall_ns = wall_ns();
  if (request.fetch) context_.files.emplace();

  const auto others = helper_threads();
  const auto& sizes = allotment();
  const auto least_batch = std::clamp<std::size_t>(sizes.page_ring / 8, 1024, 16 * 1024);
  drain_.emplace(Drain::Settings{sizes.blocks, sizes.block_size, least_batch, environment_.clock, std::move(timers)},
                 [this] { pump_.request(); });
  context_.drain = [this](RingReader& reader) { drain_->add(reader); };
  context_.own_threads = own_threads_but(others);
  for (const auto& source : context_.sources) source->open();
  context_.own_threads = own_threads_but(others);
  packer_.emplace(context_, consumer_.queue, sizes.page_ring);
}

// In the reverse order of setting up.
void Capture::close() {
  drain_.reset();
  while (!context_.sources.empty()) context_.sources.pop_back();
}

Job Capture::scan() {
  std::deque<Job> scans;
  for (const auto& source : context_.sources) {
    if (auto job = source->scan()) scans.push_back(std::move(job));
  }
  return [scans = std::move(scans)](Frames& out) mutable {
    if (!scans.empty() && !scans.front()(out)) scans.pop_front();
    return !scans.empty();
  };
}

std::uint64_t Capture::switch_on() {
  for (const auto& source : context_.sources) source->arm();
  const auto start_ns = now_ns();
  for (const auto& source : context_.sources) source->switch_on(start_ns);
  const auto duration_ns = context_.request.duration_ns;
  drain_->begin(duration_ns != 0 && duration_ns < UINT64_MAX / 2 ? now_ns() + duration_ns : UINT64_MAX);
  state_ = On{};
  return start_ns;
}

void Capture::stop() {
  if (drain_) drain_->stop();
}

void Capture::abandon(const std::string& reason) {
  close();
  share_->release_rings();
  state_ = Failed{reason};
}

void Capture::add_metadata(Metadata& metadata) {
  for (const auto& source : context_.sources) source->add_metadata(metadata);
}

void Capture::turn() {
  try {
    if (drain_ && !std::holds_alternative<Failed>(state_)) pack_some();
  } catch (const std::exception& error) {
    state_ = Failed{error.what()};
  }
  share_->queue_size(consumer_.queue.used());
  const auto on_turn = consumer_.on_turn;
  on_turn();
}

// A bounded turn, which leaves time for the link, the disk and the other captures.
void Capture::pack_some() {
  drain_->run_due_round([this](Drained item) { take_in(std::move(item)); });
  // Shed blocks are not packed, so the items are counted too.
  for (int items = 0; drain_; ++items) {
    packed_ += packer_->take_packed();
    if (packed_ >= consumer_.turn_size || items == 32) {
      packed_ -= std::min(packed_, consumer_.turn_size);
      return pump_.request();
    }
    auto item = drain_->take();
    if (!item) break;
    take_in(std::move(*item));
  }
  packed_ = 0;
  if (const auto time = drain_ ? drain_->round_due_in() : std::nullopt) pump_.request_in(*time);
}

void Capture::take_in(Drained item) {
  if (!std::holds_alternative<RawBlock>(item)) packer_->flush();
  std::visit([this](const auto& each) { accept(each); }, item);
  if (auto* raw = std::get_if<RawBlock>(&item)) drain_->give_back(std::move(*raw));
}

void Capture::accept(const RawBlock& raw) {
  if (std::ranges::none_of(context_.sources, [&](auto& source) { return source->withholds(raw.stream, raw.bytes()); }))
    packer_->add(raw);
}

void Capture::accept(const wire::Loss& loss) {
  packer_->note(loss);
  if (std::ranges::none_of(context_.sources, [&](auto& source) { return source->withholds(loss); }))
    consumer_.queue.add(loss);
}

void Capture::accept(const wire::Watermark& watermark) {
  auto time_ns = watermark.time_ns;
  for (const auto& source : context_.sources) time_ns = std::min(time_ns, source->end_round(watermark.time_ns));
  consumer_.queue.resize(share_->queue_size(consumer_.queue.used()));
  consumer_.queue.add(wire::Watermark{time_ns});
  is_short_ = is_short_ || memory_watch_->is_short();
}

// The device is free now, however long the consumer takes.
void Capture::accept(const DrainEnded& ended) {
  if (!ended.failure.empty()) throw std::runtime_error{ended.failure};
  for (const auto& source : context_.sources) source->finish();
  close();
  share_->release_rings();
  state_ = Ended{ended.time_ns};
}

}  // namespace sonde
