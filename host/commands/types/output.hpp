#pragma once

#include "host/commands/annotate/code_view.hpp"
#include "host/commands/types/type_profile.hpp"

namespace sonde {

struct TypesView {
  LineSize line_size;
  bool whole_layouts = false;
};

void write_types_text(const SampledCode& code, const TypeProfile& profile, const TypesView& view, Writer& out);
void write_types_json(const SampledCode& code, const TypeProfile& profile, const TypesView& view, Writer& out);

}  // namespace sonde
