#include "daemon/sources/kallsyms/module_symbols.hpp"

#include <algorithm>
#include <utility>

#include "common/base/text.hpp"
#include "common/wire/archive.hpp"
#include "daemon/sources/kallsyms/kernel_image.hpp"

namespace sonde {

ModuleSymbols::Piece ModuleSymbols::read_piece(const Names& wanted, std::size_t room) {
  constexpr std::uint64_t piece_size = 24 * 1024;
  if (!file_) file_.emplace("/proc/kallsyms");
  if (wanted.empty() && is_ready()) return {};
  const bool goes_ahead = image_size_ != 0 && !is_ready();
  const auto size = goes_ahead ? std::min(piece_size, image_size_ - margin - offset_) : piece_size;
  const auto text = file_->next_lines(static_cast<std::size_t>(size));

  Piece piece{{}, text.empty()};
  const auto turn_to = [&](std::string_view module) {
    if (module == module_) return;
    pack(room);
    if (!module_.empty()) piece.finished.emplace_back(module_, std::exchange(frames_, {}));
    packed_size_ = 0;
    module_ = wanted.contains(module) ? module : "";
  };
  const auto image_part = among_modules_ ? 0 : image_lines_size(text);
  offset_ += image_part;
  if (!among_modules_ && (image_part != text.size() || piece.is_last)) {
    among_modules_ = true;
    has_measured_ = true;
    image_size_ = offset_;
  }
  for (auto rest = std::string_view{text}.substr(image_part); !rest.empty();) {
    const auto line = take_until(rest, '\n');
    turn_to(module_of_line(line));
    if (!module_.empty()) lines_.append(line).append("\n");
  }
  if (piece.is_last) turn_to("");
  pack(room);
  return piece;
}

void ModuleSymbols::pack(std::size_t room) {
  if (lines_.empty()) return;
  if (!compressor_) compressor_.emplace(wire::Effort::dense);
  frames_.push_back(
      wire::encode(wire::Texts{{{wire::TextKind::kallsyms, "", std::exchange(lines_, {})}}}, *compressor_));
  packed_size_ += frames_.back().wire_size();
  if (packed_size_ > room) frames_.clear();
}

void ModuleSymbols::leave_modules() {
  if (!std::exchange(among_modules_, false)) return;
  file_.reset();
  compressor_.reset();
  module_.clear();
  frames_.clear();
  offset_ = packed_size_ = 0;
}

}  // namespace sonde
