#include "common/base/text.hpp"
#include "host/commands/replay/printer.hpp"
#include "host/decode/perf/data_source.hpp"
#include "host/model/record.hpp"
#include "host/output/json_value.hpp"
#include "host/output/wording.hpp"

namespace sonde {
namespace {

struct FieldToJson {
  Json operator()(std::monostate) const { return {}; }
  Json operator()(std::int64_t number) const {
    return number >= -largest_exact_number && number <= largest_exact_number ? Json(number)
                                                                             : Json(std::to_string(number));
  }
  Json operator()(std::uint64_t number) const {
    return number <= std::uint64_t{largest_exact_number} ? Json(number) : Json(std::to_string(number));
  }
  Json operator()(TargetAddress address) const { return hex_text(value_of(address)); }
  Json operator()(std::string_view text) const { return text; }
  Json operator()(const FieldScalar& scalar) const { return std::visit(*this, scalar); }
  Json operator()(std::span<const FieldScalar> scalars) const { return json_list(scalars, *this); }
};

Json frame_json(const ReplayFrame& shown) {
  const SourceFrame real = shown.source.empty() ? SourceFrame{} : shown.source.back();
  Json inlined = Json::array();
  for (const auto& frame : shown.source) {
    if (!frame.inlined) continue;
    inlined.push_back(
        {{"symbol", frame.function}, {"source_file", or_null(frame.file)}, {"line", or_null(frame.line)}});
  }
  const CodeName& name = shown.name;
  Json frame = Json::object();
  frame["address"] = FieldToJson{}(shown.frame.address);
  frame["mode"] = shown.frame.mode == CpuMode::unknown ? Json() : Json(name_of(shown.frame.mode));
  frame["file"] = or_null(name.file);
  frame["symbol"] = or_null(name.symbol);
  frame["offset"] = name.symbol ? FieldToJson{}(name.offset) : Json();
  frame["reason"] = reason_or_null(name.reason);
  frame["unverified"] = name.unverified();
  frame["source_file"] = or_null(real.file);
  frame["line"] = or_null(real.line);
  frame["inlined"] = std::move(inlined);
  frame["method"] = shown.method ? Json(name_of(*shown.method)) : Json();
  return frame;
}

Json data_source_json(std::uint64_t bits) {
  const DataSource source = decode_data_source(bits);
  Json json = Json::object();
  json["raw"] = hex_text(bits);
  json["operation"] = source.operation == MemoryOperation::unknown ? Json() : Json(name_of(source.operation));
  json["level"] = source.level == MemoryLevel::unknown ? Json() : Json(name_of(source.level));
  json["missed"] = source.missed;
  json["remote"] = source.remote;
  json["hitm"] = source.snoop_known ? Json(source.hitm) : Json();
  json["peer"] = source.snoop_known ? Json(source.peer) : Json();
  json["locked"] = source.locked;
  return json;
}

class JsonPrinter final : public ReplayPrinter {
 public:
  bool print_event(const Record& record, const Task& task, const EventWithFormat& event, std::string& out) override {
    Json& line = begin_line(event_line_, "event", record, task);
    const bool fields_whole = set_event(line, event);
    const bool text_whole = append_event_text(event, text_);
    end_line(line, out);
    return fields_whole && text_whole;
  }

  bool print_sample(const Record& record, const Task& task, const ReplaySample& shown, std::string& out) override {
    Json& line = begin_line(sample_line_, "sample", record, task);
    line["event"] = shown.counter;
    const bool fields_whole = !shown.tracepoint || set_event(line, *shown.tracepoint);
    const bool text_whole = append_sample_text(shown, text_);

    const Sample& sample = shown.sample;
    line["counter"] = shown.counter;
    line["mode"] = sample.mode == CpuMode::unknown ? Json() : Json(name_of(sample.mode));
    line["address"] = sample.address ? FieldToJson{}(*sample.address) : Json();
    line["period"] = sample.period ? FieldToJson{}(*sample.period) : Json();
    Json& call_chain = line["call_chain"] = Json::array();
    for (const auto& frame : shown.call_chain) call_chain.push_back(FieldToJson{}(frame.address));
    line["file"] = or_null(shown.name.file);
    line["symbol"] = or_null(shown.name.symbol);
    line["reason"] = reason_or_null(shown.name.reason);
    line["unverified"] = shown.name.unverified();
    line["stack"] = json_list(shown.stack, frame_json);
    line["cut"] = reason_or_null(shown.cut);
    line["missing_file"] = or_null(shown.missing_file);
    line["reaches_entry"] = shown.reaches_entry;
    line["data_address"] = sample.memory.address ? FieldToJson{}(*sample.memory.address) : Json();
    line["data_source"] = sample.memory.source ? data_source_json(*sample.memory.source) : Json();
    line["weight"] = sample.memory.weight ? FieldToJson{}(*sample.memory.weight) : Json();
    end_line(line, out);
    return fields_whole && text_whole;
  }

  void print_loss(const Record& record, const Loss& loss, std::string& out) override {
    Json& line = begin_line(event_line_, "loss", record, {});
    line["fields"] = {{"source", loss.type().name},
                      {"cause", name_of(loss.cause)},
                      {"count", or_null(loss.count)},
                      {"unit", loss.type().units},
                      {"since_ns", or_null(loss.since_ns)}};
    append_loss_text(loss, text_);
    end_line(line, out);
  }

  void print_data(const Record& record, const StreamData& data, std::string& out) override {
    const Json line{{"kind", "data"},
                    {"time_ns", record.time_ns},
                    {"cpu", or_null(record.cpu)},
                    {"stream", data.stream->name},
                    {"bytes", to_hex(data.bytes)}};
    out.append(json_text(line)).push_back('\n');
  }

 private:
  Json& begin_line(Json& line, std::string_view kind, const Record& record, const Task& task) {
    line["kind"] = kind;
    line["time_ns"] = record.time_ns;
    line["cpu"] = or_null(record.cpu);
    line["pid"] = or_null(task.pid);
    line["tid"] = or_null(task.tid);
    line["comm"] = or_null(task.comm);
    line["system"] = nullptr;
    line["event"] = nullptr;
    if (Json& fields = line["fields"]; fields.is_object()) {
      fields.clear();
    } else {
      fields = Json::object();
    }
    line["text"] = nullptr;
    text_.clear();
    return line;
  }

  static bool set_event(Json& line, const EventWithFormat& event) {
    if (event.format == nullptr) return true;
    line["system"] = event.format->system;
    line["event"] = event.format->name;
    Json& fields = line["fields"];
    return event.catalog->visit_fields(*event.format, event.payload,
                                       [&](std::string_view name, const FieldValue& value) {
                                         fields[std::string{name}] = std::visit(FieldToJson{}, value);
                                       });
  }

  void end_line(Json& line, std::string& out) const {
    line["text"] = text_;
    out.append(json_text(line)).push_back('\n');
  }

  // Reused, which spares building the keys for every line. A sample's line has more of them.
  Json event_line_ = Json::object();
  Json sample_line_ = Json::object();
  std::string text_;
};

}  // namespace

std::unique_ptr<ReplayPrinter> json_printer() { return std::make_unique<JsonPrinter>(); }

std::string json_string(std::string_view text) { return json_text(text); }

}  // namespace sonde
