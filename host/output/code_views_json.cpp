
#include "host/analysis/type_layout.hpp"
#include "host/output/code_views.hpp"
#include "host/output/json_value.hpp"
#include "host/output/wording.hpp"
#include "host/pass/weights.hpp"

namespace sonde {
namespace {

class CodeDocument {
 public:
  explicit CodeDocument(const SampledCode& code) : code_{code} {}

  Json head(const Weight& moved) const {
    Json json = weighed({{"counter", or_null(code_.counter)}}, code_.weight);
    json["skid"] = code_.options.skid;
    json["moved"] = moved.samples;
    add_losses(json, code_.recording.losses);
    return json;
  }

  Json weighed(Json object, const Weight& weight) const {
    object["samples"] = weight.samples;
    object["weight"] = sum_of(weight);
    if (code_.by_period) object["events"] = sum_of(weight);
    return object;
  }

  Json doubts(const DoubtTally& tally) const {
    Json list = Json::array();
    for (const auto& [doubt, weight] : tally.list()) {
      list.push_back(weighed({{"file", or_null(doubt.file)},
                              {"reason", doubt.reason ? describe(*doubt.reason).name : "unverified"},
                              {"build_id", text_or_null(doubt.build_id)},
                              {"host_path", text_or_null(doubt.host_path)}},
                             weight));
    }
    return list;
  }

  Json function(const SampledFunction& sampled) const {
    return weighed({{"symbol", sampled.function->name},
                    {"file", sampled.path},
                    {"address", hex_text(sampled.function->address)},
                    {"size", sampled.function->size}},
                   sampled.weight);
  }

  Json item(const AnnotatedItem& each, const AnnotatedFunction& function) const {
    constexpr auto kinds = std::to_array<std::string_view>({"instruction", "undecoded", "data"});
    const isa::Item& item = each.item;
    Json json = weighed({{"address", hex_text(item.address)},
                         {"kind", function.obstacle ? "unread" : kinds.at(static_cast<std::size_t>(item.kind))},
                         {"bytes", to_hex(item.bytes)},
                         {"mnemonic", item.mnemonic},
                         {"operands", item.operands}},
                        each.weight);
    json["share"] = static_cast<double>(share_of(each.weight.amount, function.sampled.weight.amount)) / whole_share;
    json["is_target"] = each.is_target;
    Json& targets = json["targets"] = Json::array();
    for (const auto& [address, holder] : each.targets) {
      targets.push_back({{"address", hex_text(address)},
                         {"symbol", holder != nullptr ? Json(holder->name) : Json()},
                         {"symbol_offset", holder != nullptr ? Json(address - holder->address) : Json()}});
    }
    json["access"] = each.access ? access(*each.access) : Json();
    Json& source = json["source"] = Json::array();
    for (const AnnotatedSource& frame : each.source) {
      source.push_back({{"function", frame.function},
                        {"file", or_null(frame.file)},
                        {"line", or_null(frame.line)},
                        {"text", or_null(frame.text)},
                        {"inlined", frame.inlined}});
    }
    return json;
  }

  Json type(const TypeUse& use, const TypesView& view) const {
    Json json = weighed({{"name", use.type->name}, {"size", use.type->size}}, use.weight);
    Json& members = json["members"] = Json::array();
    for (const MemberUse& each : use.members) members.push_back(member(each, view));
    Json& variables = json["variables"] = Json::array();
    for (const auto& [variable, weight] : use.variables) {
      variables.push_back(weighed({{"name", variable.name},
                                   {"storage", name_of(variable.storage)},
                                   {"function", text_or_null(variable.function)}},
                                  weight));
    }
    if (!view.whole_layouts) return json;
    const TypeLayout layout = whole_layout(use);
    json["layout_cut"] = layout.is_cut;
    Json& rows = json["layout"] = Json::array();
    for (const LayoutRow& row : layout.rows) {
      rows.push_back(member(row.member, view));
      rows.back().update({{"hole", row.is_hole}, {"bit_size", row.bit_size}, {"bit_offset", row.bit_offset}});
    }
    return json;
  }

  void add_total(Json& json, const std::string& key, const Weight& weight) const {
    json[key] = weight.samples;
    json[key + "_weight"] = sum_of(weight);
  }

  void add_totals(Json& json, const AccessTotals& totals) const {
    add_total(json, "typed", totals.typed);
    add_total(json, "housekeeping", totals.housekeeping);
    add_total(json, "unknown", totals.unknown);
    add_total(json, "not_memory", totals.not_memory);
    add_total(json, "undecoded", totals.undecoded);
    for (const std::string key : {"housekeeping_by_kind", "unknown_by_reason"}) {
      json[key] = Json::object();
      json[key + "_weight"] = Json::object();
    }
    for (const auto& [reason, weight] : totals.reasons) {
      const std::string key = is_housekeeping(reason) ? "housekeeping_by_kind" : "unknown_by_reason";
      const std::string name{describe(reason).name};
      json[key][name] = weight.samples;
      json[key + "_weight"][name] = sum_of(weight);
    }
  }

 private:
  Json sum_of(const Weight& weight) const { return weight_json(weight.amount, code_.unit); }

  static Json access(const DataAccess& access) {
    const auto if_typed = [&](Json value) { return access.type != nullptr ? std::move(value) : Json(); };
    return {{"type", access.type != nullptr ? Json(access.type->name) : Json()},
            {"member", if_typed(access.member)},
            {"member_type", text_or_null(access.member_type)},
            {"offset", if_typed(access.offset)},
            {"size", if_typed(access.size)},
            {"storage", if_typed(name_of(access.storage))},
            {"variable", text_or_null(access.variable)},
            {"reason", reason_or_null(access.reason)},
            {"loads", access.loads},
            {"stores", access.stores}};
  }

  Json member(const MemberUse& use, const TypesView& view) const {
    Json json = weighed({{"name", use.name},
                         {"type", text_or_null(use.type)},
                         {"offset", use.offset},
                         {"size", use.size},
                         {"cache_line", use.offset / view.line_size.bytes}},
                        use.weight);
    json.update({{"loads", use.loads}, {"stores", use.stores}});
    return json;
  }

  const SampledCode& code_;
};

}  // namespace

void write_annotation_json(const SampledCode& code, const Annotation& annotation, Writer& out) {
  const CodeDocument document{code};
  Json head = document.head(annotation.moved);
  head["doubts"] = document.doubts(annotation.doubts);
  write_with_list(head, "functions", annotation.functions, out, [&](const AnnotatedFunction& function) {
    Json json = document.function(function.sampled);
    json["undecoded"] = function.undecoded;
    json["unlisted_samples"] = function.unlisted.samples;
    write_with_list(json, "instructions", function.items, out,
                    [&](const AnnotatedItem& item) { out.write(json_text(document.item(item, function))); });
  });
  out.write("\n");
}

void write_types_json(const SampledCode& code, const TypeProfile& profile, const TypesView& view, Writer& out) {
  const CodeDocument document{code};
  Json head = document.head(profile.moved);
  document.add_totals(head, profile.totals);
  document.add_total(head, "unexamined", profile.unexamined);
  head["unexamined_files"] = document.doubts(profile.why_unexamined);
  head["doubts"] = document.doubts(profile.doubts);
  head["line_size"] = view.line_size.bytes;
  head["line_size_from"] = name_of(view.line_size.origin);
  Json& functions = head["functions"] = Json::array();
  for (const auto& [sampled, totals] : profile.functions) {
    functions.push_back(document.function(*sampled));
    document.add_totals(functions.back(), totals);
  }
  write_with_list(head, "types", profile.types, out,
                  [&](const TypeUse& use) { out.write(json_text(document.type(use, view))); });
  out.write("\n");
}

}  // namespace sonde
