#include "host/commands/pack/private_text.hpp"

#include <fmt/core.h>

#include "common/base/text.hpp"
#include "host/output/wording.hpp"

namespace sonde {
namespace {

void note_text(PrivateText::Names& texts, std::string_view text) {
  if (!text.empty() && !texts.contains(text)) texts.emplace(text);
}

bool holds_more_text_than_names(const EventFormat& format) {
  return std::ranges::any_of(format.fields,
                             [](const FieldFormat& field) { return field.is_text() && !field.name.ends_with("comm"); });
}

}  // namespace

std::string first_few(const PrivateText::Names& texts) {
  constexpr std::size_t most_shown = 3;
  constexpr std::size_t longest_shown = 60;
  std::vector<std::string> shown;
  for (const std::string& text : texts) {
    if (shown.size() == most_shown) return fmt::format("{} and {} more", join(shown, ", "), texts.size() - most_shown);
    shown.push_back(text.size() > longest_shown ? text.substr(0, longest_shown) + "..." : text);
  }
  return join(shown, ", ");
}

void PrivateText::add(const Record& record) {
  if (const auto* event = std::get_if<TraceEvent>(&record.body)) {
    add_event(event->payload);
  } else if (const auto* sample = std::get_if<Sample>(&record.body)) {
    if (!sample->tracepoint.empty()) add_event(sample->tracepoint);
    if (sample->memory.address) ++data_addresses_;
    has_kernel_addresses_ = has_kernel_addresses_ || sample->mode == CpuMode::kernel;
  } else if (const auto* map = std::get_if<MapAdded>(&record.body)) {
    if (map->path.starts_with('/') && map->path != "//anon") note_text(mapped_files_, map->path);
    has_kernel_addresses_ = has_kernel_addresses_ || map->kernel;
  } else if (const auto* named = std::get_if<ThreadNamed>(&record.body)) {
    add_thread(named->name);
  } else if (const auto* data = std::get_if<StreamData>(&record.body)) {
    ++other_records_[data->stream->name];
  }
}

void PrivateText::add_thread(std::string_view name) { note_text(threads_, name); }

void PrivateText::add_event(ByteView payload) { ++events_[input_.format_of(payload)]; }

void PrivateText::add(const CodeName& name, const std::vector<SourceFrame>& source) {
  note_text(functions_, name.symbol.value_or(""));
  for (const SourceFrame& frame : source) {
    note_text(functions_, frame.function);
    note_text(source_files_, frame.file.value_or(""));
  }
}

std::vector<std::string> PrivateText::phrases() const {
  std::uint64_t events = 0;
  std::uint64_t markers = 0;
  Names with_text;
  for (const auto& [format, count] : events_) {
    const bool is_marker = format != nullptr && format->system == "ftrace" && format->name == "print";
    (is_marker ? markers : events) += count;
    if (format != nullptr && !is_marker && holds_more_text_than_names(*format)) with_text.insert(format->name);
  }

  std::vector<std::string> phrases;
  const auto list = [&](std::string_view what, const Names& texts) {
    if (!texts.empty()) phrases.push_back(fmt::format("{}: {}", what, first_few(texts)));
  };
  if (!input_.device().hostname.empty()) phrases.push_back("the device's name: " + input_.device().hostname);
  list("names of threads", threads_);
  list("paths of mapped files, with their addresses", mapped_files_);
  if (!functions_.empty()) phrases.push_back("the names of " + count_text(functions_.size(), "functions"));
  list("paths of source files, as they were compiled", source_files_);
  if (markers != 0) phrases.push_back("the text of " + count_text(markers, "markers"));
  if (events != 0) {
    phrases.push_back("the fields of " + count_text(events, "events") +
                      (with_text.empty() ? "" : ", with text such as paths in " + first_few(with_text)));
  }
  for (const auto& [stream, count] : other_records_) phrases.push_back(count_text(count, "records") + " of " + stream);
  if (data_addresses_ != 0) phrases.push_back("the data addresses of " + count_text(data_addresses_, "samples"));
  if (!input_.kernel_symbols().empty() || has_kernel_addresses_) {
    phrases.emplace_back("the kernel's addresses, which hold until the device restarts, and the names of its modules");
  }
  if (const auto& snapshot = input_.status().snapshot) phrases.push_back("the snapshot's cause: " + snapshot->cause);
  if (const auto count = input_.status().notices.size()) {
    phrases.push_back(count_text(count, "notices") + " of the recorder, shown below");
  }
  return phrases;
}

}  // namespace sonde
