#include "host/decode/pmu/table_json.hpp"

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

}  // namespace sonde
