#pragma once

#include <map>
#include <string>
#include <vector>

#include "host/formats/input.hpp"

namespace sonde {

// The events and counters that -e patterns choose. With no pattern, all are chosen.
class EventChoice {
 public:
  explicit EventChoice(const std::vector<std::string>& patterns);

  bool chooses_all() const { return patterns_.empty(); }
  // Each format and counter is matched once and then remembered.
  bool chooses(const EventFormat& format);
  bool chooses_counter(const Device& device, std::uint32_t counter);
  bool chooses(const StreamType& stream);

  // One for each pattern that has chosen nothing, with near names from the input. `scope` is what was searched.
  std::vector<std::string> warnings(Input& input, const std::string& scope = "the recording") const;

 private:
  struct Pattern {
    std::string text;
    bool used = false;
  };
  struct Verdict {
    const EventFormat* format = nullptr;
    bool chosen = false;
  };

  std::vector<Pattern> patterns_;
  std::vector<Verdict> formats_;  // By ID.
  std::map<std::uint32_t, bool> counters_;
};

}  // namespace sonde
