#include "host/symbols/demangle.hpp"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

namespace sonde {

std::string demangled(std::string_view name) {
  if (!name.starts_with("_Z")) return std::string{name};  // Else a C function called "f" would become "float".
  const std::string stem{name.substr(0, name.find('@'))};
  const std::unique_ptr<char, void (*)(void*)> plain{abi::__cxa_demangle(stem.c_str(), nullptr, nullptr, nullptr),
                                                     std::free};
  return plain ? std::string{plain.get()}.append(name.substr(stem.size())) : std::string{name};
}

}  // namespace sonde
