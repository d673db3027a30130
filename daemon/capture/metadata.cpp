#include "daemon/capture/metadata.hpp"

#include <memory>

#include "common/wire/archive.hpp"
#include "daemon/sources/device_enums.hpp"

namespace sonde {
namespace {

using Frames = std::vector<wire::Frame>;
constexpr std::size_t text_chunk_size = 60'000;

void add_text(Frames& out, wire::TextKind kind, std::string text, wire::Compressor& compressor) {
  if (!text.empty()) out.push_back(wire::encode(wire::Texts{{{kind, "", std::move(text)}}}, compressor));
}

wire::Frame kernel_scan(std::vector<wire::Mapping> maps, std::uint64_t time_ns, wire::Compressor& compressor) {
  return wire::encode(wire::Scan{{{wire::Process::kernel_pid, time_ns, false, {}, std::move(maps)}}}, compressor);
}

bool send_some_enums(DeviceEnums& enums, Frames& out, wire::Compressor& compressor) {
  constexpr int pieces_a_turn = 8;
  for (int piece = 0; piece < pieces_a_turn; ++piece) {
    if (enums.read_piece()) continue;
    add_text(out, wire::TextKind::enums, enum_lines(enums.values()), compressor);
    return false;
  }
  return true;
}

}  // namespace

Job send_frame(wire::Frame frame) {
  return [frame = std::move(frame)](Frames& out) {
    out.push_back(frame);
    return false;
  };
}

Job send_description(const wire::Description& description) {
  return [frame = wire::encode(description)](Frames& out) {
    out.insert(out.end(), 2, frame);
    return false;
  };
}

Job send_proc_scan(BuildIds& build_ids, ProcScan::Maps maps, wire::Compressor& compressor) {
  return [scan = std::make_shared<ProcScan>(build_ids, maps), &compressor](Frames& out) {
    const auto part = scan->next();
    if (part && !part->processes.empty()) out.push_back(wire::encode(*part, compressor));
    return part.has_value();
  };
}

Job send_formats(TraceFolder top, std::vector<ChosenEvent> events, wire::Compressor& compressor) {
  return [top = std::move(top), events = std::move(events), next = std::size_t{0}, names = EnumNames{},
          enums = std::shared_ptr<DeviceEnums>{}, &compressor](Frames& out) mutable {
    if (next == events.size()) {
      if (!enums) enums = std::make_shared<DeviceEnums>(std::move(names));
      return send_some_enums(*enums, out, compressor);
    }
    wire::Texts formats;
    for (std::size_t size = 0; next < events.size() && size < text_chunk_size; ++next) {
      auto text = top.try_read(events[next].folder() + "/format");
      if (!text) continue;  // Its module has gone, or it is no event.
      size += text->size();
      for (const auto name : enum_names_in(*text)) names.emplace(name);
      formats.texts.push_back({wire::TextKind::format, events[next].system, std::move(*text)});
    }
    if (!formats.texts.empty()) out.insert(out.end(), 2, wire::encode(formats, compressor));
    return next < events.size() || !names.empty();
  };
}

Job send_printk_formats(const TraceFolder& top, wire::Compressor& compressor) {
  return [file = std::make_shared<LineReader>(top.path("printk_formats")), &compressor](Frames& out) {
    auto lines = file->next_lines(text_chunk_size);
    const bool more = !lines.empty();
    add_text(out, wire::TextKind::printk_formats, std::move(lines), compressor);
    return more;
  };
}

Job send_kernel_maps(std::vector<wire::Mapping> maps, std::uint64_t time_ns, wire::Compressor& compressor) {
  return send_frame(kernel_scan(std::move(maps), time_ns, compressor));
}

Job send_kallsyms(std::vector<wire::Mapping> modules, ModuleWatch& watch, std::uint64_t time_ns,
                  wire::Compressor& compressor) {
  return [symbols = std::make_shared<KallsymsReader>(std::move(modules)), &watch, time_ns, &compressor](Frames& out) {
    auto lines = symbols->next();
    if (!lines) watch.prepare(symbols->image_size());
    if (lines) {
      add_text(out, wire::TextKind::kallsyms, std::move(*lines), compressor);
    } else if (auto map = symbols->kernel_map()) {
      out.push_back(kernel_scan({std::move(*map)}, time_ns, compressor));
    }
    return lines.has_value();
  };
}

Frames frames_of(ModuleChange change) {
  const wire::Process kernel{wire::Process::kernel_pid, change.time_ns, false, {}, {std::move(change.map)}};
  change.symbols.insert(change.symbols.begin(), wire::encode(wire::Scan{{kernel}}));
  return std::move(change.symbols);
}

bool job_fits(const Job& job, std::uint64_t limit) {
  std::uint64_t size = 0;
  for (bool more = true; more && size <= limit;) {
    Frames frames;
    more = job(frames);
    for (const auto& frame : frames) size += frame.wire_size();
  }
  return size <= limit;
}

}  // namespace sonde
