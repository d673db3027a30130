#pragma once

#include <string>
#include <string_view>

namespace sonde {

// A function's demangled name without its return type, parameters, qualifiers and generic arguments:
//
//   C++   void app::Queue<int>::push<long>(long&&) const   app::Queue::push
//   Rust  <app::Mixer<T> as core::ops::Drop>::drop          <app::Mixer as Drop>::drop
//   Go    main.(*Stack[go.shape.int]).Push                  main.(*Stack).Push
//
// Any other text stays as it is. Several functions can have one short name, so it is never a key.
std::string short_name(std::string_view name);

}  // namespace sonde
