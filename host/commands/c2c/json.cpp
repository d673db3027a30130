
#include "host/commands/c2c/output.hpp"
#include "host/output/json_value.hpp"
#include "host/output/wording.hpp"
#include "host/pass/weights.hpp"

namespace sonde {
namespace {

void add_access_counts(Json& object, const AccessCounts& counts) {
  for (std::size_t i = 0; i < access_count_names.size(); ++i) {
    object[std::string{access_count_names[i]}] = counts.values[i];
  }
  object["weight"] = or_null(counts.load_weight.value());
  object["contended_weight"] = or_null(counts.contended_weight.value());
}

Json contention_share_json(const AccessCounts& part, const AccessCounts& whole) {
  return static_cast<double>(contention_share(part, whole)) / whole_share;
}

Json line_detail_json(const LineDetail& detail, const CacheLine& line) {
  const AccessingCode& code = detail.code;
  Json json = Json::object();
  json["offset"] = detail.offset;
  json["pid"] = or_null(detail.thread.pid);
  json["tid"] = or_null(detail.thread.tid);
  json["comm"] = or_null(detail.comm);
  json["code_address"] = code.address ? Json(hex_text(value_of(*code.address))) : Json();
  json["file"] = or_null(code.file);
  json["symbol"] = or_null(code.symbol);
  json["symbol_offset"] = code.symbol ? Json(code.symbol_offset) : Json();
  json["reason"] = reason_or_null(code.reason);
  json["unverified"] = code.unverified;
  json["source_file"] = or_null(code.source_file);
  json["line"] = or_null(code.source_line);
  json["type"] = or_null(code.data_type);
  json["member"] = or_null(code.member);
  add_access_counts(json, detail.counts);
  json["share"] = contention_share_json(detail.counts, line.counts);
  json["cpus"] = detail.cpus;
  return json;
}

Json cache_line_json(const CacheLine& line, const Contention& contention) {
  Json json = Json::object();
  json["address"] = hex_text(value_of(line.address));
  add_access_counts(json, line.counts);
  json["share"] = contention_share_json(line.counts, contention.totals);
  json["cpus"] = line.cpus;
  json["memory"] = name_of(line.kind);
  json["path"] = or_null(line.path);
  json["file_offset"] = line.file_offset ? Json(hex_text(*line.file_offset)) : Json();
  Json& addresses = json["addresses"] = Json::array();
  for (const auto& alias : line.aliases) {
    addresses.push_back({{"pid", or_null(alias.pid)}, {"address", hex_text(value_of(alias.address))}});
  }
  json["sharing"] = name_of(line.sharing.verdict);
  json["sharing_reason"] = sharing_reason(line.sharing);
  json["details"] = json_list(line.details, [&](const LineDetail& detail) { return line_detail_json(detail, line); });
  return json;
}

}  // namespace

void write_c2c_json(const Contention& contention, Writer& out) {
  Json head = Json::object();
  head["finding"] = contention_finding(contention);
  head["contended"] = contention.can_show_contention() ? Json(contention.totals.contended != 0) : Json();
  head["samples"] = contention.samples;
  head["memory_samples"] = contention.memory_samples();
  add_access_counts(head["totals"], contention.totals);
  head["skipped"] = {{"no_address", contention.skipped.no_address},
                     {"no_source", contention.skipped.no_source},
                     {"not_load_or_store", contention.skipped.not_load_or_store}};
  add_losses(head, contention.losses);
  head["line_size"] = contention.line_size.bytes;
  head["line_size_from"] = name_of(contention.line_size.origin);
  write_with_list(head, "lines", contention.lines, out,
                  [&](const CacheLine& line) { out.write(json_text(cache_line_json(line, contention))); });
  out.write("\n");
}

}  // namespace sonde
