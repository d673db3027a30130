#include <utility>

#include "host/commands/report/output.hpp"
#include "host/output/json_value.hpp"

namespace sonde {
namespace {

Json symbol_json(const Function& function) { return function.has_symbol() ? Json(function.label) : Json(); }

// Writes an object a member at a time, and long lists an item a line: there can be hundreds of thousands.
class ObjectWriter {
 public:
  ObjectWriter(Writer& out, std::size_t indent) : out_{out}, margin_{"\n" + std::string(indent, ' ')} {
    out_.write("{");
  }

  void add_members(const Json& object) {
    for (const auto& member : object.items()) {
      add_key(member.key());
      for (const char c : json_text(member.value(), 2)) out_.write(c == '\n' ? margin_ + "  " : std::string(1, c));
    }
  }
  template <class Items, class WriteItem>
  void add_list(std::string_view key, const Items& items, WriteItem write_item) {
    add_key(key);
    out_.write("[");
    for (const auto& item : items) {
      out_.write((&item == items.data() ? "" : ",") + margin_ + "    ");
      write_item(item);
    }
    out_.write(items.empty() ? "]" : margin_ + "  ]");
  }
  template <class Items, class ToJson>
  void add_rows(std::string_view key, const Items& items, ToJson to_json) {
    add_list(key, items, [&](const auto& item) { out_.write(json_text(to_json(item))); });
  }
  void end() { out_.write(margin_ + "}"); }

 private:
  void add_key(std::string_view key) {
    out_.write(std::exchange(separator_, ",") + margin_ + "  " + json_text(key) + ": ");
  }

  Writer& out_;
  std::string margin_;
  const char* separator_ = "";
};

Json counter_facts(const CounterProfile& counter) {
  Json facts{{"name", counter.name},
             {"samples", counter.weight.samples},
             {"weight", weight_json(counter.weight.amount, counter.unit)},
             {"off_cpu", counter.timed}};
  if (counter.timed) {
    facts["time_ns"] = counter.weight.amount;
    facts["waits_into_losses"] = counter.waits_into_losses;
    facts["waits_at_end"] = counter.waits_at_end;
  }
  if (counter.by_period) facts["events"] = weight_json(counter.weight.amount, counter.unit);
  facts["idle"] = counter.idle.samples;
  facts["idle_weight"] = weight_json(counter.idle.amount, counter.unit);
  facts["reach_entry"] = counter.reach_entry.samples;
  facts["reach_entry_weight"] = weight_json(counter.reach_entry.amount, counter.unit);
  facts["cut"] = counter.cut.samples;
  facts["cut_weight"] = weight_json(counter.cut.amount, counter.unit);
  for (std::size_t i = 0; i < unwind_method_count; ++i) {
    facts["frames_by_method"][std::string{name_of(static_cast<UnwindMethod>(i))}] = counter.frames_by_method[i];
  }
  return facts;
}

// The rows of one counter's tables.
struct CounterRows {
  const Profile& profile;
  const CounterProfile& counter;

  Json sum_of(const Weight& weight) const { return weight_json(weight.amount, counter.unit); }
  Json weighed(const Weight& weight, Json row) const {
    row["samples"] = weight.samples;
    row["weight"] = sum_of(weight);
    if (counter.timed) row["time_ns"] = weight.amount;
    if (counter.by_period) row["events"] = sum_of(weight);
    return row;
  }
  Json self_and_total(const Weight& self, const Weight& total, Json row) const {
    row["self"] = self.samples;
    row["total"] = total.samples;
    row["self_weight"] = sum_of(self);
    row["total_weight"] = sum_of(total);
    if (counter.timed) row.update({{"self_ns", self.amount}, {"total_ns", total.amount}});
    if (counter.by_period) row.update({{"self_events", sum_of(self)}, {"total_events", sum_of(total)}});
    return row;
  }

  Json operator()(const SelfRow& row) const {
    const Function& function = profile.functions[row.function];
    Json inlined = Json::array();
    for (const auto& part : row.inlined)
      inlined.push_back(weighed(part.weight, {{"symbol", profile.functions[part.what].label}}));
    return weighed(row.weight, {{"comm", or_null(profile.threads[row.threads].comm)},
                                {"pid", or_null(profile.threads[row.threads].pid)},
                                {"process", or_null(profile.processes[row.threads])},
                                {"name", function.label},
                                {"file", or_null(function.file)},
                                {"symbol", symbol_json(function)},
                                {"reason", reason_or_null(function.reason)},
                                {"deleted", function.deleted},
                                {"unverified", function.unverified},
                                {"inlined", std::move(inlined)}});
  }
  Json operator()(const FunctionRow& row) const {
    const Function& function = profile.functions[row.function];
    return self_and_total(row.self, row.total,
                          {{"name", function.label},
                           {"file", or_null(function.file)},
                           {"symbol", symbol_json(function)},
                           {"reason", reason_or_null(function.reason)},
                           {"kernel", function.kind == Function::Kind::kernel},
                           {"inlined", row.inlined}});
  }
  Json operator()(const Weighed<LineKey>& row) const {
    const Function& function = profile.functions[row.what.function];
    const SourceLine& source = row.what.source;
    return weighed(row.weight, {{"source", text_or_null(profile.source_files[source.file])},
                                {"line", source.line > 0 ? Json(source.line) : Json()},
                                {"name", function.label},
                                {"file", or_null(function.file)},
                                {"symbol", symbol_json(function)}});
  }
  Json operator()(const Weighed<ThreadStack>& row) const {
    Json frames = Json::array();
    Json inlined = Json::array();
    for (const NamedFrame& frame : profile.paths[row.what.path]) {
      if (frame.inlined) inlined.push_back(frames.size());
      frames.push_back(profile.functions[frame.function].label);
    }
    const ThreadGroup& threads = profile.threads[row.what.threads];
    return weighed(row.weight, {{"comm", or_null(threads.comm)},
                                {"pid", or_null(threads.pid)},
                                {"process", or_null(profile.processes[row.what.threads])},
                                {"frames", std::move(frames)},
                                {"inlined", std::move(inlined)}});
  }
  Json operator()(const TreeNode& node) const {
    const auto name =
        node.function ? std::string_view{profile.functions[*node.function].label} : profile.comm_of(node.threads);
    return self_and_total(
        node.self, node.total,
        {{"depth", node.depth}, {"name", name}, {"thread", !node.function}, {"inlined", node.inlined}});
  }
};

void write_counter_json(const Profile& profile, const CounterProfile& counter, const ReportView& view, Writer& out) {
  const CounterRows rows{profile, counter};
  ObjectWriter object{out, 4};
  object.add_members(counter_facts(counter));
  object.add_rows("rows", counter.rows, rows);
  object.add_rows("totals", counter.functions, rows);
  object.add_rows("stacks", counter.stacks, rows);
  if (view.lines) object.add_rows("lines", counter.lines, rows);
  if (view.callers)
    object.add_rows("callers", call_tree(profile, counter, view.tree(TreeDirection::callers, counter)), rows);
  if (view.callees)
    object.add_rows("callees", call_tree(profile, counter, view.tree(TreeDirection::callees, counter)), rows);
  object.end();
}

void add_reason(Json& entry, const ReasonText& text) {
  entry["reason"] = text.name;
  entry["cause"] = text.cause;
  entry["remedy"] = text_or_null(text.remedy);
}

Json doubts_json(const std::vector<CountedDoubt>& doubts) {
  Json list = Json::array();
  for (const auto& [doubt, stacks, innermost] : doubts) {
    Json entry{{"samples", innermost.samples}, {"weight", innermost.amount},
               {"stacks", stacks.samples},     {"stacks_weight", stacks.amount},
               {"file", or_null(doubt.file)},  {"host_path", text_or_null(doubt.host_path)}};
    if (doubt.reason) {
      entry["build_id"] = text_or_null(doubt.build_id);
      entry["host_build_id"] = text_or_null(doubt.host_build_id);
      add_reason(entry, describe(*doubt.reason));
    }
    list.push_back(std::move(entry));
  }
  return list;
}

Json shortfalls_json(const Report& report) {
  const Profile& profile = report.profile;
  Json facts{{"unknown", doubts_json(profile.shortfalls.unknown)},
             {"unverified", doubts_json(profile.shortfalls.unverified)},
             {"cuts", Json::array()}};
  for (const CountedCut& cut : profile.shortfalls.cuts) {
    facts["cuts"].push_back(
        {{"samples", cut.weight.samples}, {"weight", cut.weight.amount}, {"file", or_null(cut.file)}});
    add_reason(facts["cuts"].back(), describe(cut.reason));
    if (cut.reason != CutReason::stack_too_short) continue;
    facts["cuts"].back()["remedy"] = remedy_for(cut);
    facts["cuts"].back()["enough_bytes"] = cut.need.enough != 0 ? Json(cut.need.enough) : Json();
  }
  add_losses(facts, profile.recording.losses);
  facts["maps_may_be_stale"] = profile.recording.losses.may_hold(StreamKind::tasks);
  facts["complete"] = report.status.complete;
  facts["warnings"] = texts_of(report.warnings);
  return facts;
}

Json change_json(const SymbolChange& row) {
  const auto percent = [](std::int64_t share) { return static_cast<double>(share) / (whole_share / 100.0); };
  return {{"name", row.label},
          {"kernel", row.kernel},
          {"self_before", percent(row.before.self)},
          {"self_after", percent(row.after.self)},
          {"self_change", percent(row.after.self - row.before.self)},
          {"total_before", percent(row.before.total)},
          {"total_after", percent(row.after.total)},
          {"total_change", percent(row.after.total - row.before.total)}};
}

}  // namespace

void write_report_json(const Report& report, const ReportView& view, Writer& out) {
  ObjectWriter object{out, 0};
  object.add_list("counters", report.profile.counters,
                  [&](const CounterProfile& counter) { write_counter_json(report.profile, counter, view, out); });
  object.add_members(shortfalls_json(report));
  object.end();
  out.write("\n");
}

void write_diff_json(const Comparison& comparison, Writer& out) {
  ObjectWriter object{out, 0};
  object.add_list("counters", comparison.counters, [&](const CounterDiff& diff) {
    ObjectWriter counter{out, 4};
    counter.add_members({{"before", counter_facts(*diff.before)}, {"after", counter_facts(*diff.after)}});
    counter.add_rows("changes", diff.changes, change_json);
    counter.end();
  });
  Json sides{{"before", shortfalls_json(comparison.before)}, {"after", shortfalls_json(comparison.after)}};
  sides["before"]["path"] = comparison.before.path;
  sides["after"]["path"] = comparison.after.path;
  object.add_members(sides);
  object.end();
  out.write("\n");
}

}  // namespace sonde
