#pragma once

#include "host/formats/input.hpp"

namespace sonde {

// Whether trace events may be among what was lost. A perf.data holds them as samples.
inline bool hides_events(const Input& input, const Loss& loss) {
  if (loss.source == StreamKind::events || loss.source == StreamKind::frames) return true;
  if (loss.source != StreamKind::samples && loss.source != StreamKind::records) return false;
  return input.format_name() == "perf.data" && loss.cause != LossCause::throttled;
}

// What is missing after the last record of a cut input, for which it gives no record itself.
inline std::optional<Loss> loss_at_cut(const Input& input) {
  if (input.status().complete || input.status().damaged) return std::nullopt;
  return Loss{StreamKind::frames, LossCause::damage, std::nullopt, std::nullopt};
}

}  // namespace sonde
