#pragma once

#include "host/formats/input.hpp"
#include "host/formats/sqlite/table_writer.hpp"

namespace sonde::sql {

// Turns the payloads of events, and of tracepoints' samples, into columns, and fills `formats`.
class EventColumns {
 public:
  struct Wanted {
    bool fields = false;
    bool text = false;
  };
  // They last until the next payload is read.
  struct Values {
    std::optional<std::string_view> system;
    std::optional<std::string_view> event;
    std::optional<std::string_view> fields;  // A JSON object.
    std::optional<std::string_view> text;
  };

  EventColumns(Filling& filling, Input& input) : filling_{filling}, input_{input}, formats_{filling, "formats"} {}

  Values read(ByteView payload, Wanted wanted);
  std::vector<std::string> warnings() const;

 private:
  void note(const EventFormat& format);
  void append_field(std::string_view name, const FieldValue& value);
  void append_scalar(const FieldScalar& value);
  void append_string(std::string_view text);

  Filling& filling_;
  Input& input_;
  TableWriter formats_;
  std::vector<const EventFormat*> seen_;  // By ID.
  std::string fields_;
  std::string text_;
  std::string printable_;
  std::uint64_t without_format_ = 0;
  std::uint64_t damaged_ = 0;
};

}  // namespace sonde::sql
