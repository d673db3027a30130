#pragma once

#include "common/options/command.hpp"
#include "host/commands/annotate/sampled_code.hpp"
#include "host/output/json_value.hpp"
#include "host/output/writer.hpp"

// What `annotate` and `types` share: their options, their words, and the parts of their JSON.
namespace sonde {

struct CodeArguments {
  std::string path;
  CodeOptions options;
  bool json = false;

  // All but the file. The options point into this.
  std::vector<Option> declare();
};

// "pointer", "global" or "stack".
std::string_view name_of(DataAccess::Storage storage);
// "12.35%", or nothing if the part has no samples.
std::string share_cell(const Weight& part, const Weight& whole);
// "120 samples of cpu-clock", and what to know about their weight.
std::string samples_heading(const SampledCode& code);
// How skid bears on the figures.
std::string skid_note(const SampledCode& code, const Weight& moved);
// One for each of the largest, with the file and the remedy.
std::vector<std::string> doubt_sentences(const DoubtTally& doubts);
// Why there are no samples, if there are none, and what was lost or left out.
std::vector<std::string> sampling_warnings(const SampledCode& code);

class CodeJson {
 public:
  explicit CodeJson(const SampledCode& code) : code_{code} {}

  // What the document opens with.
  Json head(const Weight& moved) const;
  // The object, with the keys of its weight.
  Json weighed(Json object, const Weight& weight) const;
  Json sum_of(const Weight& weight) const { return weight_json(weight.amount, code_.unit); }
  Json doubts(const DoubtTally& tally) const;
  Json function(const SampledFunction& sampled) const;

 private:
  const SampledCode& code_;
};

}  // namespace sonde
