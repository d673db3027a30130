#pragma once

#include "host/analysis/annotation.hpp"
#include "host/analysis/type_profile.hpp"
#include "host/model/device.hpp"
#include "host/output/writer.hpp"

// What `annotate` and `types` print.
namespace sonde {

struct TypesView {
  LineSize line_size;
  bool whole_layouts = false;
};

void write_annotation_text(const SampledCode& code, const Annotation& annotation, Writer& out);
void write_annotation_json(const SampledCode& code, const Annotation& annotation, Writer& out);
void write_types_text(const SampledCode& code, const TypeProfile& profile, const TypesView& view, Writer& out);
void write_types_json(const SampledCode& code, const TypeProfile& profile, const TypesView& view, Writer& out);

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
// Counters that were left out, losses, and the symbolizer's warnings.
std::vector<std::string> sampling_caveats(const SampledCode& code);

}  // namespace sonde
