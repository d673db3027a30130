// What the kernel's addresses mean: its maps and symbols, those of modules as they come and go, and the strings of
// trace_printk. It has no stream, only metadata.
#include <algorithm>

#include "common/wire/archive.hpp"
#include "daemon/sources/kallsyms/first_symbols.hpp"
#include "daemon/sources/kallsyms/module_watch.hpp"
#include "daemon/sources/source.hpp"
#include "daemon/sources/tracefs.hpp"

namespace sonde {
namespace {

constexpr std::uint64_t most_module_room = 1 << 20;  // For the compressed symbols of modules.

std::uint64_t wire_size_of(const Frames& frames) {
  std::uint64_t size = 0;
  for (const auto& frame : frames) size += frame.wire_size();
  return size;
}

// The jobs of one file.
class SymbolSender {
 public:
  SymbolSender(SourceContext& context, std::shared_ptr<ModuleWatch> modules, Metadata& metadata)
      : context_{context}, modules_{std::move(modules)}, metadata_{metadata} {
    if (context_.history_ns != 0) modules_->forget_before(metadata.from_ns + 1);
    standing_ = modules_->standing_since(metadata.from_ns);
    send_printk_formats(true);
    metadata.jobs.push_back(
        send_frame(wire::encode(kernel_scan(standing_, context.description.time_ns), context.compressor)));
    metadata.jobs.push_back(send_symbols_if_they_fit());
  }

  // A module brings its own symbols and trace_printk formats.
  void send_changes() {
    const bool is_only_file = context_.history_ns == 0;
    while (auto change = is_only_file ? modules_->take() : modules_->read(next_change_)) {
      const bool is_standing = std::ranges::count(standing_, change->map.path, &wire::Mapping::path) != 0;
      const bool is_told = !is_only_file && is_standing && change->time_ns <= metadata_.from_ns;
      if (is_told || change->time_ns > metadata_.until_ns) continue;
      metadata_.jobs.emplace_back([this, change = std::move(*change)](Frames& out) mutable {
        out.push_back(wire::encode(kernel_scan({change.map}, change.time_ns)));
        if (fits(wire_size_of(change.symbols))) std::ranges::move(change.symbols, std::back_inserter(out));
        return false;
      });
    }
    if (is_only_file && modules_->take_stir()) send_printk_formats(false);
  }

 private:
  // Symbols must not crowd out the events.
  bool fits(std::uint64_t size) const { return size <= metadata_.room / 4 * 3; }

  void send_printk_formats(bool is_first) {
    if (context_.description.buffers.empty()) return;
    Job job = [this, file = std::shared_ptr<LineReader>{}](Frames& out) mutable {
      if (!file) file = std::make_shared<LineReader>(find_tracefs().path("printk_formats"));
      wire::Text text{wire::TextKind::printk_formats, "", file->next_lines(60'000)};
      if (file->has_failed()) metadata_.cache.note_failed_read();
      if (text.text.empty()) return false;
      out.push_back(wire::encode(wire::Texts{{std::move(text)}}, context_.compressor));
      return true;
    };
    const auto identity = [this] { return "printk_formats " + builds_identity(standing_); };
    metadata_.jobs.push_back(is_first ? unless_cached(metadata_, identity, std::move(job)) : std::move(job));
  }

  // Part of the symbols would give wrong names, so under a tight limit they are measured first.
  Job send_symbols_if_they_fit() {
    struct Progress {
      std::optional<FirstSymbols> symbols;
      std::optional<FirstSymbols> trial;
      HostCache no_cache;
      std::uint64_t size = 0;
    };
    return [this, progress = std::make_shared<Progress>()](Frames& out) {
      constexpr std::uint64_t roomy = 16 << 20;
      auto& symbols = progress->symbols;
      auto& trial = progress->trial;
      if (!symbols) {
        const auto known_size = symbols.emplace(context_, standing_, metadata_.cache, metadata_.room).known_size();
        if (known_size && !fits(*known_size)) return leave_symbols_out();
        if (!known_size && metadata_.room < roomy)
          trial.emplace(context_, standing_, progress->no_cache, metadata_.room);
      }
      if (!trial) return (*symbols)(out);
      Frames frames;
      if (!(*trial)(frames)) trial.reset();
      return fits(progress->size += wire_size_of(frames)) || leave_symbols_out();
    };
  }

  bool leave_symbols_out() const {
    metadata_.notify("the kernel's symbols are left out, since they would fill " + metadata_.limit + "; raise " +
                     metadata_.limit_option + " to have them");
    return false;
  }

  SourceContext& context_;
  std::shared_ptr<ModuleWatch> modules_;
  Metadata& metadata_;
  std::vector<wire::Mapping> standing_;  // The modules whose symbols are read with the kernel's.
  ModuleWatch::Number next_change_ = 0;
};

class KallsymsSource final : public Source {
 public:
  explicit KallsymsSource(SourceContext& context) : context_{context} {}

  Needs needs() override { return {}; }
  // With a history, the symbols of modules are kept: they cannot be read later if the module has gone by then.
  // Without, they are only on their way, which the budget's base allows for.
  Footprint fit(const Allowance& allowance) override {
    if (context_.history_ns == 0) return {};
    room_ = std::min(allowance.memory / 32, most_module_room);
    return {.own = room_};
  }
  void open() override {
    const auto first = context_.history_ns == 0 ? ModuleWatch::First::left_to_caller : ModuleWatch::First::kept;
    modules_ = std::make_shared<ModuleWatch>(first, context_.description.time_ns, static_cast<std::size_t>(room_));
  }
  void add_metadata(Metadata& metadata) override {
    metadata.updates.emplace_back(
        [sender = std::make_shared<SymbolSender>(context_, modules_, metadata)] { sender->send_changes(); });
  }
  std::uint64_t end_round(std::uint64_t time_ns) override {
    if (context_.history_ns != 0) modules_->forget_before(less_by(time_ns, context_.history_ns));
    return modules_->settle(time_ns);
  }
  void finish() override { modules_->finish(); }

 private:
  SourceContext& context_;
  std::uint64_t room_ = most_module_room;
  std::shared_ptr<ModuleWatch> modules_;
};

}  // namespace

SourceType kallsyms_source() {
  return {"kallsyms", [](SourceContext& context) { return std::make_unique<KallsymsSource>(context); }};
}

}  // namespace sonde
