#pragma once

#include "common/options/command.hpp"
#include "common/wire/control.hpp"

namespace sonde {

// The options that say what to record, shared by `sonde record` and `sonded --output`.
class RequestOptions {
 public:
  // The options refer to this object.
  void add_to(std::vector<Option>& options);
  bool any_given() const { return any_given_; }
  // With nothing chosen: context switches, and samples at 99 Hz.
  wire::Request request() const;

 private:
  void add_filter(const std::string& filter);

  wire::Request request_;
  std::size_t first_unfiltered_ = 0;
  std::string leading_filter_;
  bool any_given_ = false;
};

}  // namespace sonde
