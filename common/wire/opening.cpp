#include "common/wire/opening.hpp"

#include <algorithm>
#include <utility>

#include "common/base/text.hpp"
#include "common/wire/archive.hpp"

namespace sonde::wire {

bool check_preamble(ByteView preamble, const std::optional<Frame>& first, const std::string& subject) {
  const auto description = first ? decode<Description>(*first) : std::nullopt;
  if (!description || description->format != format_version) check_version(preamble, subject);
  Bytes sound;
  append_preamble(sound);
  return !std::ranges::equal(preamble, sound);
}

std::size_t check_streams(Description& description) {
  auto& accepted = description.streams;
  std::size_t refused = 0;
  for (StreamType& type : std::exchange(accepted, {})) {
    bool is_sound = accepted.size() < most_declared_streams;
    for (std::string* word : {&type.name, &type.unit, &type.units}) {
      is_sound = is_sound && !word->empty() && word->size() <= longest_stream_word;
      *word = printable(word->substr(0, longest_stream_word));
    }
    if (type == type_of(type.kind, accepted)) continue;
    const auto clashes = [&](const StreamType& known) { return known.kind == type.kind || known.name == type.name; };
    if (is_sound && std::ranges::none_of(standard_streams(), clashes) && std::ranges::none_of(accepted, clashes)) {
      accepted.push_back(std::move(type));
    } else {
      ++refused;
    }
  }
  return refused;
}

}  // namespace sonde::wire
