#include "host/formats/sonde/runs.hpp"

#include <linux/perf_event.h>

#include <algorithm>
#include <utility>

#include "common/abi/stack_depth.hpp"
#include "common/abi/trace_page.hpp"
#include "common/wire/page_codec.hpp"
#include "common/wire/stack_codec.hpp"
#include "host/decode/perf/record_decoder.hpp"

namespace sonde {
namespace {

constexpr std::uint64_t stack_sample_fields = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;

void identify_vdso(MapAdded& map, const RunContext& context) {
  if (map.path != wire::Image::vdso_path) return;
  const auto& vdso = context.vdsos[wire::Image::is_wide(value_of(map.end)) ? 1 : 0];
  if (vdso && vdso->size == value_of(map.end) - value_of(map.start)) map.build_id = vdso->build_id;
}

PerfLayout layout_of(const wire::Stream& stream, const wire::Description& description) {
  PerfLayout layout;
  layout.byte_order = description.abi().byte_order;
  layout.sample_type = stream.kind == StreamKind::samples
                           ? description.counters[stream.index].sample_type & ~stack_sample_fields
                           : description.task_sample_type;
  layout.sample_id_all = true;
  layout.counter = stream.index;
  if (stream.index < description.periods.size() && description.periods[stream.index] != 0) {
    layout.fixed_period = description.periods[stream.index];
  }
  return layout;
}

// Counts its memory in the context for as long as it lives.
class CountedRun : public Run {
 public:
  CountedRun(RunContext& context, std::size_t size) : context_{context} { hold(size + 256); }
  CountedRun(const CountedRun&) = delete;
  CountedRun& operator=(const CountedRun&) = delete;
  ~CountedRun() override { context_.waiting_bytes -= held_; }

 protected:
  void hold(std::size_t size) {
    held_ += size;
    context_.waiting_bytes += size;
  }
  RunContext& context_;

 private:
  std::size_t held_ = 0;
};

// Unpacks on first use, and ends with a loss if the block holds less than it says.
class BlockRun : public CountedRun {
 public:
  BlockRun(wire::Block block, RunContext& context)
      : CountedRun{context, block.data.size() + block.stacks.size()}, block_{std::move(block)} {}

  const Record* next() final {
    if (!std::exchange(unpacked_, true)) {
      unpack(block_.data, block_.codec);
      begin(block_.data);
    }
    if (read(record_)) {
      ++delivered_;
    } else if (delivered_ < block_.count) {
      ++context_.status->irregular["damaged blocks"];
      record_ = {block_.last_ns,
                 {},
                 {},
                 {},
                 Loss{block_.stream.kind, LossCause::damage, block_.first_ns, block_.count - delivered_,
                      &context_.type_of(stream())}};
      delivered_ = block_.count;
    } else {
      return nullptr;
    }
    record_.cpu = block_.stream.cpu;
    return &record_;
  }

 protected:
  virtual void begin(ByteView bytes) = 0;
  virtual bool read(Record& out) = 0;
  const wire::Stream& stream() const { return block_.stream; }
  wire::Block& block() { return block_; }
  bool has_room() const { return context_.waiting_bytes <= RunContext::most_held_bytes; }
  void unpack(Bytes& bytes, wire::Codec codec = wire::Codec::zstd) {
    const auto order = context_.description.abi().byte_order;
    bytes = has_room() ? wire::unpack_block(codec, bytes, order).value_or(Bytes{}) : Bytes{};
    hold(bytes.size());
  }

 private:
  wire::Block block_;
  Record record_;
  std::uint64_t delivered_ = 0;
  bool unpacked_ = false;
};

// The loss flags of the pages are not read: the daemon has turned them into loss frames, with exact counts.
class PageBlockRun final : public BlockRun {
 public:
  using BlockRun::BlockRun;

 private:
  void begin(ByteView bytes) override { pages_ = bytes; }
  bool read(Record& out) override {
    const auto abi = context_.description.abi();
    while (!events_.next()) {
      const auto page = parse_trace_page(pages_, abi);
      if (!page) return false;
      pages_ = pages_.subspan(page->used_size);
      events_ = {*page, abi.byte_order};
    }
    out.time_ns = events_.time_ns();
    out.tid = context_.catalog->tid_of(events_.payload());
    out.body = TraceEvent{events_.payload(), stream().index};
    return true;
  }

  ByteView pages_;
  PageEvents events_;
};

class PerfBlockRun final : public BlockRun {
 public:
  using BlockRun::BlockRun;

 private:
  void begin(ByteView bytes) override {
    const auto layout = layout_of(stream(), context_.description);
    constexpr std::size_t least_usual_size = 32;
    records_.reserve(std::min<std::size_t>(block().count, bytes.size() / least_usual_size));
    ByteView build_id;
    while (const auto record = take_perf_record(bytes, layout.byte_order)) {
      Record decoded;
      if (decode_perf_record(*record, layout, decoded) == PerfDecoded::ok) {
        if (auto* map = std::get_if<MapAdded>(&decoded.body); map != nullptr && !build_id.empty())
          map->build_id = build_id;
        records_.push_back(decoded);
      }
      const bool is_build_id = record->type == wire::build_id_record_type && record->misc <= record->body.size();
      build_id = is_build_id ? record->body.first(record->misc) : ByteView{};
      if (record->type == wire::stamp_record_type && context_.stamps != nullptr)
        build_id = context_.stamps->identity_of(Cursor{record->body, layout.byte_order}.u64());
    }
    hold(records_.size() * sizeof(Record));
    // An interrupt can write its record between another's taking the time and taking its place.
    if (!std::ranges::is_sorted(records_, {}, &Record::time_ns))
      std::ranges::stable_sort(records_, {}, &Record::time_ns);
  }
  bool read(Record& out) override {
    if (next_ == records_.size()) return false;
    out = records_[next_++];
    if (auto* map = std::get_if<MapAdded>(&out.body)) identify_vdso(*map, context_);
    return true;
  }

  std::vector<Record> records_;
  std::size_t next_ = 0;
};

// Samples that end with their register ABI, beside the copies of those that have one. A copy refers to the one before,
// so they stay in the order of their ring, which has one counter that cannot interrupt itself.
class StackBlockRun final : public BlockRun {
 public:
  using BlockRun::BlockRun;

 private:
  void begin(ByteView bytes) override {
    const auto& description = context_.description;
    samples_ = bytes;
    layout_ = layout_of(stream(), description);
    leaves_cpu_ = description.counters[stream().index].is_off_cpu();
    if (block().stacks.empty()) return;
    unpack(block().stacks);
    const auto registers = static_cast<std::size_t>(std::popcount(description.register_mask));
    copies_.emplace(wire::StackShape{8 * registers, description.stack_size}, block().stacks);
  }

  bool read(Record& out) override {
    while (auto record = take_perf_record(samples_, layout_.byte_order)) {
      if (record->type != PERF_RECORD_SAMPLE || record->body.size() < 8) return false;
      const auto abi = Cursor{record->body.last(8), layout_.byte_order}.u64();
      auto user = abi != PERF_SAMPLE_REGS_ABI_NONE ? next_user_state(abi) : UserState{};
      user.stack_depth = stack_depth::from_misc(record->misc);
      record->body = record->body.first(record->body.size() - 8);
      if (decode_perf_record(*record, layout_, out) != PerfDecoded::ok) continue;
      auto& sample = std::get<Sample>(out.body);
      sample.user = user;
      sample.leaves_cpu = leaves_cpu_;
      return true;
    }
    return false;
  }

  UserState next_user_state(std::uint64_t abi) {
    UserState user;
    user.word_size = register_word_size(abi);
    user.stack_shed = true;
    if (!copies_) return user;
    const auto held = copies_->memory();
    const auto copy = has_room() ? copies_->next() : std::nullopt;
    hold(copies_->memory() - held);
    if (copy) return {user.word_size, context_.description.register_mask, copy->registers, copy->stack, false};
    // Later copies would be matched with the wrong samples.
    ++context_.status->irregular["blocks with damaged stack copies"];
    copies_.reset();
    return user;
  }

  ByteView samples_;
  PerfLayout layout_;
  bool leaves_cpu_ = false;
  std::optional<wire::StackDecoder> copies_;
};

class TimedBlockRun final : public BlockRun {
 public:
  using BlockRun::BlockRun;

 private:
  void begin(ByteView bytes) override { rest_ = bytes; }
  bool read(Record& out) override {
    Cursor in{rest_, context_.description.abi().byte_order};
    out.time_ns = in.u64();
    out.body = StreamData{&type_, in.take(in.u32())};
    rest_ = in.rest();
    return in.ok();
  }

  const StreamType& type_ = context_.type_of(stream());
  ByteView rest_;
};

// Samples are laid out by their counter. All other perf records end with the trailer of task records.
std::unique_ptr<Run> perf_block_run(wire::Block block, RunContext& context) {
  const auto& description = context.description;
  if (block.stream.kind == StreamKind::samples) {
    if (block.stream.index >= description.counters.size()) return nullptr;
    if ((description.counters[block.stream.index].sample_type & stack_sample_fields) != 0) {
      if (description.stack_size > wire::StackShape::largest_stack) return nullptr;
      return std::make_unique<StackBlockRun>(std::move(block), context);
    }
  }
  return std::make_unique<PerfBlockRun>(std::move(block), context);
}

class ProcessRun final : public CountedRun {
 public:
  ProcessRun(wire::Process process, RunContext& context) : CountedRun{context, 0}, process_{std::move(process)} {
    for (const auto& thread : process_.threads) hold(sizeof thread + thread.name.size());
    for (const auto& map : process_.maps) hold(sizeof map + map.path.size() + map.build_id.size());
    record_.time_ns = process_.time_ns;
  }

  const Record* next() override {
    const bool kernel = process_.pid == wire::Process::kernel_pid;
    record_.pid = record_.tid = kernel ? std::nullopt : std::optional{process_.pid};
    if (std::exchange(process_.replaces_maps, false) && !kernel) {
      record_.body = ProcessScanned{};
    } else if (next_thread_ < process_.threads.size()) {
      const auto& thread = process_.threads[next_thread_++];
      record_.tid = thread.tid;
      record_.body = ThreadNamed{thread.name, false};
    } else if (next_map_ < process_.maps.size()) {
      identify_vdso(record_.body.emplace<MapAdded>(added(process_.maps[next_map_++], kernel)), context_);
    } else {
      return nullptr;
    }
    return &record_;
  }

 private:
  static MapAdded added(const wire::Mapping& map, bool kernel) {
    MapAdded out;
    out.start = TargetAddress{map.start};
    out.end = TargetAddress{map.end};
    out.offset = map.offset;
    out.path = map.path;
    if (!kernel) {
      out.major = map.major;
      out.minor = map.minor;
      out.inode = map.inode;
    }
    if (map.generation_known) out.generation = map.generation;
    out.build_id = map.build_id;
    out.shared = map.shared;
    out.executable = map.is_executable();
    out.kernel = kernel;
    out.synthesized = true;
    return out;
  }

  wire::Process process_;
  Record record_;
  std::size_t next_thread_ = 0;
  std::size_t next_map_ = 0;
};

class LossRun final : public CountedRun {
 public:
  LossRun(const Record& loss, RunContext& context) : CountedRun{context, 0}, loss_{loss} {}
  const Record* next() override { return std::exchange(taken_, true) ? nullptr : &loss_; }

 private:
  Record loss_;
  bool taken_ = false;
};

}  // namespace

std::unique_ptr<Run> block_run(wire::Block block, RunContext& context) {
  if (block.codec < wire::Codec::zstd || block.codec > wire::Codec::zstd_columns) return nullptr;
  switch (context.type_of(block.stream).encoding) {
    case StreamEncoding::trace_pages:
      if (block.stream.index >= context.description.buffers.size()) break;
      return std::make_unique<PageBlockRun>(std::move(block), context);
    case StreamEncoding::perf_records:
      return perf_block_run(std::move(block), context);
    case StreamEncoding::timed_records:
      return std::make_unique<TimedBlockRun>(std::move(block), context);
    case StreamEncoding::none:
      break;
  }
  return nullptr;
}

std::unique_ptr<Run> process_run(wire::Process process, RunContext& context) {
  return std::make_unique<ProcessRun>(std::move(process), context);
}

std::unique_ptr<Run> loss_run(const Record& loss, RunContext& context) {
  return std::make_unique<LossRun>(loss, context);
}

void SkippedBlocks::add(std::unique_ptr<Run> run, std::uint64_t first_ns, std::uint64_t last_ns) {
  blocks_.push_back({std::move(run), first_ns, last_ns});
  while (blocks_.size() > most_blocks ||
         (!blocks_.empty() && context_.waiting_bytes > RunContext::most_waiting_bytes / 2)) {
    blocks_.pop_front();
  }
}

std::uint64_t SkippedBlocks::drop_until(std::uint64_t time_ns) {
  std::uint64_t latest_ns = 0;
  for (const Held& block : blocks_) {
    if (block.last_ns <= time_ns) latest_ns = std::max(latest_ns, block.last_ns);
  }
  std::erase_if(blocks_, [time_ns](const Held& block) { return block.last_ns <= time_ns; });
  return latest_ns;
}

std::uint64_t SkippedBlocks::read_until(std::uint64_t time_ns) {
  std::uint64_t latest_ns = 0;
  for (Held& block : blocks_) {
    while (block.run && block.next_ns <= time_ns) {
      if (std::exchange(block.opened, true)) latest_ns = std::max(latest_ns, block.next_ns);
      if (const Record* record = block.run->next()) {
        block.next_ns = record->time_ns;
      } else {
        block.run.reset();
      }
    }
  }
  return latest_ns;
}

}  // namespace sonde
