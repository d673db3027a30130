#pragma once

#include "common/link/trust.hpp"
#include "common/options/command.hpp"

namespace sonde {

// --key and --insecure.
class TrustOptions {
 public:
  enum class Keys : bool { one, one_or_folder };

  // The options refer to this object.
  void add_to(std::vector<Option>& options, Keys keys = Keys::one);
  bool any_given() const { return insecure_ || !key_path_.empty(); }
  const std::string& key_path() const { return key_path_; }
  // Throws unless just one of the two was given.
  void require_one() const;
  // Reads the keys, or warns of --insecure in the name of `program`.
  Trust trust(const std::string& program) const;

 private:
  Keys keys_ = Keys::one;
  std::string key_path_;
  bool insecure_ = false;
};

}  // namespace sonde
