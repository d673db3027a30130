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

}  // namespace sonde
