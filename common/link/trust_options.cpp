#include "common/link/trust_options.hpp"

#include <cstdio>

#include "common/base/error.hpp"

namespace sonde {

void TrustOptions::add_to(std::vector<Option>& options, Keys keys) {
  keys_ = keys;
  options.push_back(flag_option("--insecure", "Use plain TCP, on a closed bench", insecure_));
}

Trust TrustOptions::trust(const std::string& program) const {
  if (!insecure_) {
    throw UsageError{"the link is plain TCP, which anyone who can reach the device can use or read",
                     "pass --insecure to accept that on a closed bench"};
  }
  std::fprintf(stderr, "%s: warning: --insecure: the link is neither authenticated nor encrypted\n", program.c_str());
  return {};
}

}  // namespace sonde
