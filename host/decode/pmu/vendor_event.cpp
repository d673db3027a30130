#include "host/decode/pmu/vendor_event.hpp"

#include <charconv>

#include <nlohmann/json.hpp>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/pmu/spec.hpp"

namespace sonde {
namespace {

constexpr std::size_t deepest_table = 32;
constexpr std::size_t most_table_records = 200'000;

class RecordCollector final : public nlohmann::json_sax<nlohmann::json> {
 public:
  explicit RecordCollector(const std::string& path) : path_{path} {}

  TableJson take() {
    if (!has_list_) refuse("it has no list of events");
    return std::move(table_);
  }

  bool null() override { return scalar(""); }
  bool boolean(bool value) override { return scalar(value ? "1" : "0"); }
  bool number_integer(number_integer_t value) override { return scalar(std::to_string(value)); }
  bool number_unsigned(number_unsigned_t value) override { return scalar(std::to_string(value)); }
  bool number_float(number_float_t, const string_t& text) override { return scalar(text); }
  bool string(string_t& text) override { return scalar(text); }
  bool binary(binary_t&) override { return false; }

  bool key(string_t& text) override {
    key_ = lower_case(trim(text));
    return true;
  }

  bool start_object(std::size_t) override {
    if (is_in_list()) {
      if (table_.records.size() == most_table_records) refuse("it has more than 200000 entries");
      table_.records.emplace_back();
    } else {
      scalar("{...}");
    }
    return descend();
  }

  bool start_array(std::size_t) override {
    if (depth_ == 0 || (depth_ == 1 && !table_.is_bare_list && key_ == "events")) {
      table_.is_bare_list = depth_ == 0;
      list_depth_ = depth_ + 1;
      has_list_ = true;
    } else {
      scalar("[...]");  // So that a list in place of a number is refused, and not taken for 0.
    }
    return descend();
  }

  bool end_object() override {
    --depth_;
    return true;
  }

  bool end_array() override {
    if (is_in_list()) list_depth_ = 0;
    --depth_;
    return true;
  }

  bool parse_error(std::size_t, const std::string&, const nlohmann::json::exception& error) override {
    constexpr std::size_t longest_reason = 200;
    std::string_view reason = error.what();
    take_until(reason, ']');
    refuse("it is not JSON in UTF-8 (" + printable(trim(reason).substr(0, longest_reason)) + ")");
  }

 private:
  [[noreturn]] void refuse(const std::string& cause) const {
    throw SetupError{"cannot read the event table " + printable(path_) + ": " + cause,
                     "give a JSON file of Intel's perfmon, of Arm's PMU data or of the kernel's pmu-events"};
  }

  bool is_in_list() const { return list_depth_ != 0 && depth_ == list_depth_; }

  bool descend() {
    if (++depth_ > deepest_table) refuse("it nests more than 32 deep");
    return true;
  }

  bool scalar(std::string_view text) {
    if (is_in_list()) refuse("an entry of its list of events is not an object");
    if (list_depth_ != 0 && depth_ == list_depth_ + 1) {
      table_.records.back()[key_] = trim(text);
    } else if (depth_ == 1) {
      table_.header[key_] = trim(text);
    }
    return true;
  }

  const std::string& path_;
  TableJson table_;
  std::string key_;
  std::size_t depth_ = 0;
  std::size_t list_depth_ = 0;  // 0 outside the list.
  bool has_list_ = false;
};

class EntryReader {
 public:
  EntryReader(const TableRecord& record, const std::string& path) : record_{record}, path_{path} {}

  std::optional<VendorEvent> read() {
    if (!text("EventName").empty()) {
      read_intel_form();
    } else if (!text("code").empty()) {
      read_arm_form();
    } else if (!text("EventCode").empty()) {
      event_.name = hex_term(number("EventCode"));
      read_intel_form();
    } else {
      return std::nullopt;
    }
    return std::move(event_);
  }

 private:
  std::string_view text(std::string_view key) const { return record_field(record_, lower_case(key)); }

  [[noreturn]] void refuse(std::string_view key, const std::string& remedy) const {
    constexpr std::size_t longest_shown = 80;
    throw SetupError{printable("in the event table " + path_ + ", " + std::string{key} + " of " +
                               (event_.name.empty() ? "an event" : event_.name) + " is \"" +
                               std::string{text(key).substr(0, longest_shown)} + "\""),
                     remedy};
  }

  // Of a list such as "0xB7, 0xBB", the first: the kernel moves to the second when that one's register is taken.
  std::uint64_t number(std::string_view key, std::uint64_t most = UINT64_MAX) const {
    auto list = text(key);
    if (list.empty()) return 0;
    const auto value = parse_term_value(trim(take_until(list, ',')));
    if (!value || *value > most) refuse(key, "write a decimal or 0x number, up to " + hex_term(most));
    return *value;
  }

  void add(std::string_view term, std::uint64_t value) {
    auto& terms = event_.encoding.terms;
    terms.append(terms.empty() ? "" : ",").append(term).append("=").append(hex_term(value));
  }

  // A PMU need not have a term that is 0.
  void add_if_set(std::string_view term, std::uint64_t value) {
    if (value != 0) add(term, value);
  }

  void read_arm_form() {
    event_.name = text("name");
    event_.code = number("code");
    if (event_.name.empty()) event_.name = hex_term(event_.code);
    event_.other_name = text("trm_name");
    event_.description = text("description");
    add("event", event_.code);
  }

  // The kernel's tables have Intel's keys, and a few more.
  void read_intel_form() {
    if (event_.name.empty()) event_.name = text("EventName");
    event_.unit = text("Unit");
    event_.compat = text("Compat");
    event_.details = text("PublicDescription");
    event_.description = text("BriefDescription").empty() ? event_.details : text("BriefDescription");
    event_.code = number("EventCode") | number("ExtSel", UINT64_MAX >> 8) << 8;
    // On an I/O unit UMaskExt only repeats the port and class masks, which have terms of their own.
    const bool has_io_masks = number("PortMask") != 0 || number("FCMask") != 0;
    event_.umask = number("UMask") | (has_io_masks ? 0 : number("UMaskExt", UINT64_MAX >> 8) << 8);

    add_selection();
    add_if_set("cmask", number("CounterMask"));
    add_if_set("inv", number("Invert"));
    add_if_set("edge", number("EdgeDetect"));
    add_if_set("any", number("AnyThread"));
    add_if_set("eq", number("Equal"));
    add_if_set("ch_mask", number("PortMask"));
    add_if_set("fc_mask", number("FCMask"));
    add_if_set("rdwrmask", number("RdWrMask"));
    add_if_set("enallcores", number("EnAllCores"));
    add_if_set("enallslices", number("EnAllSlices"));
    add_if_set("sliceid", number("SliceId"));
    add_if_set("threadmask", number("ThreadMask"));
    add_register();
    add_filter();
    read_scale();
    if (number("PEBS") == 2) event_.encoding.only_precise = true;
  }

  void add_selection() {
    const auto counter = lower_case(text("Counter"));
    const auto name = lower_case(event_.name);
    // For fixed counters the tables give made-up codes. The kernel knows the two oldest by the architectural events
    // that count the same (FIXED_EVENT_CONSTRAINT in arch/x86/events/intel/core.c), and an uncore's as 0xff.
    const bool is_fixed = counter.starts_with("fixed counter") || (event_.code == 0 && counter.empty());
    if (!text("ConfigCode").empty()) {
      add("config", event_.code = number("ConfigCode"));
    } else if (is_fixed && name == "inst_retired.any") {
      add("event", 0xc0);
    } else if (is_fixed && (name == "cpu_clk_unhalted.thread" || name == "cpu_clk_unhalted.thread_any" ||
                            name == "cpu_clk_unhalted.core")) {
      add("event", 0x3c);
    } else if (is_fixed && name == "cpu_clk_unhalted.ref") {
      add("event", 0);
      add("umask", 3);
    } else if (counter == "fixed" || same_name(text("CounterType"), "fixed")) {
      add("event", 0xff);
    } else {
      add("event", event_.code);
      add_if_set("umask", event_.umask);
    }
    if (same_name(text("CounterType"), "freerun") && event_.code != 0xff) {
      event_.refusal = "it is a free-running counter, which the kernel offers as an alias of a *_free_running PMU";
    }
  }

  void add_register() {
    const auto index = number("MSRIndex");
    const auto value = number("MSRValue");
    if (index == 0x1a6 || index == 0x1a7) {
      add_if_set("offcore_rsp", value);
    } else if (index == 0x3f6) {
      add_if_set("ldlat", value);
      event_.encoding.only_precise = true;
    } else if (index == 0x3f7) {
      add_if_set("frontend", value);
    } else if (index != 0) {
      event_.refusal = "it needs the register " + hex_term(index) + ", for which Sonde knows no term";
    }
  }

  // The kernel's tables give terms here. Intel's name a register's bits, and only some give their value.
  void add_filter() {
    const auto filter = text("Filter");
    if (filter.find('=') != std::string_view::npos) {
      try {
        parse_terms(filter);
      } catch (const UsageError&) {
        refuse("Filter", "write terms such as filter_opc=0x182");
      }
      event_.encoding.terms.append(",").append(filter);
    } else if (const auto value = number("FILTER_VALUE", UINT32_MAX); value != 0) {
      add("config1", same_name(filter, "Filter1") ? value << 32 : value);
    } else if (!filter.empty() && filter != "0") {
      event_.encoding.needed_filter = filter;
    }
  }

  // "64Bytes".
  void read_scale() {
    const auto both = text("ScaleUnit");
    if (both.empty()) return;
    double scale = 0;
    const auto [end, error] = std::from_chars(both.data(), both.data() + both.size(), scale);
    if (error != std::errc{}) refuse("ScaleUnit", "write a number and then a unit, such as 64Bytes");
    event_.encoding.scale.assign(both.data(), end);
    event_.encoding.unit = trim(both.substr(event_.encoding.scale.size()));
  }

  const TableRecord& record_;
  const std::string& path_;
  VendorEvent event_;
};

}  // namespace

TableJson parse_table_json(std::string_view text, const std::string& path) {
  RecordCollector collector{path};
  nlohmann::json::sax_parse(text, &collector, nlohmann::json::input_format_t::json, /*strict=*/true,
                            /*ignore_comments=*/true);
  return collector.take();
}

std::string_view record_field(const TableRecord& record, std::string_view key) {
  const auto found = record.find(key);
  if (found == record.end() || same_name(found->second, "null") || same_name(found->second, "na")) return {};
  return found->second;
}

std::optional<VendorEvent> vendor_event(const TableRecord& record, const std::string& path) {
  return EntryReader{record, path}.read();
}

}  // namespace sonde
