#include "common/link/admission.hpp"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

namespace sonde {

std::size_t least_deserving(std::span<const Applicant> applicants) {
  std::map<std::string_view, std::size_t> crowds;
  for (const auto& applicant : applicants) ++crowds[applicant.network];
  const auto blame = [&](const Applicant& applicant) {
    const bool silent = applicant.state == Applicant::State::silent;
    return std::tuple{applicant.state == Applicant::State::refused, silent && applicant.age >= std::chrono::seconds{1},
                      crowds[applicant.network], silent};
  };
  return static_cast<std::size_t>(std::ranges::max_element(applicants, {}, blame) - applicants.begin());
}

std::optional<std::string> LogRation::admit(std::string line, std::chrono::steady_clock::time_point now) {
  constexpr unsigned lines_a_minute = 10;
  if (!start_ || now - *start_ >= std::chrono::minutes{1}) {
    start_ = now;
    lines_ = 0;
  }
  if (lines_ == lines_a_minute) {
    ++held_back_;
    return std::nullopt;
  }
  if (held_back_ != 0) line += " (and " + std::to_string(std::exchange(held_back_, 0)) + " refusals not logged)";
  if (++lines_ == lines_a_minute) line += " (further refusals in this minute are only counted)";
  return line;
}

}  // namespace sonde
