#pragma once

#include "host/commands/annotate/annotation.hpp"
#include "host/commands/annotate/code_view.hpp"

namespace sonde {

void write_annotation_text(const SampledCode& code, const Annotation& annotation, Writer& out);
void write_annotation_json(const SampledCode& code, const Annotation& annotation, Writer& out);

}  // namespace sonde
