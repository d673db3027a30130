#include "host/code/symbols/demangle.hpp"

#include <array>
#include <csetjmp>

// Else libiberty declares a basename() that conflicts with glibc's.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

namespace sonde {
namespace {

// Each few bytes of a mangled name can double its length, and __cxa_demangle cannot be stopped.
struct Demangling {
  std::array<char, 1 << 16> text;
  std::size_t size;
  std::jmp_buf too_long;
};

// The demangler is C and holds no memory, so it is safe to jump out of.
void add_piece(const char* piece, std::size_t size, void* context) {
  auto& demangling = *static_cast<Demangling*>(context);
  if (size > demangling.text.size() - demangling.size) std::longjmp(demangling.too_long, 1);
  demangling.size += std::string_view{piece, size}.copy(demangling.text.data() + demangling.size, size);
}

bool demangle_into(Demangling& demangling, const char* name) {
  demangling.size = 0;
  if (setjmp(demangling.too_long) != 0) return false;
  return cplus_demangle_v3_callback(name, DMGL_PARAMS, add_piece, &demangling) != 0;
}

}  // namespace

std::string demangled(std::string_view name) {
  if (!name.starts_with("_Z")) return std::string{name};
  const std::string stem{name.substr(0, name.find('@'))};
  thread_local Demangling demangling{};
  if (!demangle_into(demangling, stem.c_str())) return std::string{name};
  return std::string{demangling.text.data(), demangling.size}.append(name.substr(stem.size()));
}

}  // namespace sonde
