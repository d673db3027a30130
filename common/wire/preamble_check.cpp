#include "common/wire/preamble_check.hpp"

#include <algorithm>

#include "common/wire/archive.hpp"
#include "common/wire/messages.hpp"

namespace sonde::wire {

bool check_preamble(ByteView preamble, const std::optional<Frame>& first, const std::string& subject) {
  const auto description = first ? decode<Description>(*first) : std::nullopt;
  if (!description || description->format != format_version) check_version(preamble, subject);
  Bytes sound;
  append_preamble(sound);
  return !std::ranges::equal(preamble, sound);
}

}  // namespace sonde::wire
