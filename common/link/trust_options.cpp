#include "common/link/trust_options.hpp"

#include "common/base/error.hpp"
#include "common/base/file.hpp"
#include "common/base/message.hpp"
#include "common/link/key_file.hpp"

namespace sonde {

void TrustOptions::add_to(std::vector<Option>& options, Keys keys) {
  keys_ = keys;
  options.push_back(text_option("--key", "FILE",
                                keys == Keys::one ? "The key that both sides hold, from 'sonde keygen'"
                                                  : "The key that both sides hold, or a folder of NAME.key files",
                                key_path_));
  options.push_back(flag_option("--insecure", "Use plain TCP, on a closed bench", insecure_));
}

void TrustOptions::require_one() const {
  if (!any_given()) {
    throw UsageError{"without a key, anyone who can reach the device can use or read the link",
                     "pass --key FILE, made by 'sonde keygen', or pass --insecure to accept that on a closed bench"};
  }
  if (insecure_ && !key_path_.empty()) throw UsageError{"--key and --insecure exclude each other", "leave one out"};
}

Trust TrustOptions::trust(const std::string& program) const {
  require_one();
  if (insecure_) {
    print_message(program, Priority::warning, "warning: --insecure: the link is neither authenticated nor encrypted");
    return {};
  }
  if (keys_ == Keys::one_or_folder && path_exists(key_path_ + "/")) return {read_key_folder(key_path_)};
  return {{read_key_file(key_path_)}};
}

}  // namespace sonde
