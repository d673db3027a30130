#include "host/code/symbols/demangle.hpp"

#include <algorithm>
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
  std::size_t pieces_left;
  bool may_have_punycode;
  std::jmp_buf too_long;
};

// The demanglers are C and hold no memory, so they are safe to jump out of. The exception is a Rust identifier that is
// not ASCII, and a piece that is ASCII follows each of those.
void add_piece(const char* piece, std::size_t size, void* context) {
  auto& demangling = *static_cast<Demangling*>(context);
  const std::string_view text{piece, size};
  if (demangling.pieces_left > 1 && size <= demangling.text.size() - demangling.size) {
    --demangling.pieces_left;
    demangling.size += text.copy(demangling.text.data() + demangling.size, size);
    return;
  }
  demangling.pieces_left = 0;
  const auto is_ascii = [](char each) { return static_cast<unsigned char>(each) < 0x80; };
  if (!demangling.may_have_punycode || std::ranges::all_of(text, is_ascii)) std::longjmp(demangling.too_long, 1);
}

bool demangle_into(Demangling& demangling, decltype(&rust_demangle_callback) demangler, const std::string& name) {
  // Between two pieces, a Rust v0 name can make the demangler read all of it again.
  constexpr std::size_t most_steps = std::size_t{1} << 26;
  demangling.size = 0;
  demangling.may_have_punycode = name.starts_with("_R");
  demangling.pieces_left = demangling.may_have_punycode ? most_steps / name.size() : SIZE_MAX;
  if (setjmp(demangling.too_long) != 0) return false;
  return demangler(name.c_str(), DMGL_PARAMS, add_piece, &demangling) != 0 && demangling.pieces_left != 0;
}

// In the parts of a v0 name that it does not print, libiberty counts through a binder's lifetimes, up to 2^64 of them.
// "FG" or "DG" opens a binder, unless it is part of an identifier or a hash: only there would an H do as well.
bool has_only_small_binders(Demangling& demangling, const std::string& name) {
  std::string trial = name;
  for (std::size_t at = 1; at + 2 < name.size(); ++at) {
    const bool opens_binder = name[at] == 'G' && (name[at - 1] == 'F' || name[at - 1] == 'D');
    if (opens_binder && name[at + 1] != '_' && name[at + 2] != '_') trial[at] = 'H';
  }
  return trial == name || demangle_into(demangling, rust_demangle_callback, trial);
}

}  // namespace

std::string demangled(std::string_view name) {
  const bool is_rust_v0 = name.starts_with("_R");
  if (!is_rust_v0 && !name.starts_with("_Z")) return std::string{name};
  const std::string stem{name.substr(0, name.find('@'))};
  thread_local Demangling demangling{};
  if (is_rust_v0 && !has_only_small_binders(demangling, stem)) return std::string{name};
  // Rust's legacy names are valid C++ names too.
  if (!demangle_into(demangling, rust_demangle_callback, stem) &&
      (is_rust_v0 || !demangle_into(demangling, cplus_demangle_v3_callback, stem))) {
    return std::string{name};
  }
  return std::string{demangling.text.data(), demangling.size}.append(name.substr(stem.size()));
}

}  // namespace sonde
