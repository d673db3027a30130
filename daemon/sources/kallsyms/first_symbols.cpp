#include "daemon/sources/kallsyms/first_symbols.hpp"

#include <fcntl.h>

#include <array>
#include <utility>

#include "common/base/text.hpp"
#include "common/wire/archive.hpp"
#include "daemon/sources/kallsyms/generated_code.hpp"

namespace sonde {
namespace {

std::string note_of(const KernelText& text) { return std::to_string(text.start) + ' ' + std::to_string(text.end); }

KernelText text_in_note(std::string_view note) {
  const auto start = parse_number<std::uint64_t>(take_word(note)).value_or(0);
  return {start, parse_number<std::uint64_t>(take_word(note)).value_or(0)};
}

}  // namespace

FirstSymbols::FirstSymbols(SourceContext& context, std::vector<wire::Mapping> modules, HostCache& cache,
                           std::uint64_t& room)
    : context_{context}, modules_{std::move(modules)}, cache_{cache}, room_{room} {
  if (!cache_) return;
  image_key_ = cache_.key_of(image_identity());
  if (const auto identity = rest_identity()) rest_key_ = cache_.key_of(*identity);
  cached_image_ = cache_.find(image_key_);
  if (cached_image_ != nullptr) cached_rest_ = cache_.find(rest_key_);
}

// The first lines tell whether the addresses are hidden from us, whatever the reason.
std::string FirstSymbols::image_identity() const {
  std::array<std::uint8_t, 512> start{};
  const auto size = File::try_open("/proc/kallsyms", O_RDONLY).read_fully(start).value_or(0);
  return std::string{"kallsyms "}.append(as_text(ByteView{start}.first(size)));
}

std::optional<std::string> FirstSymbols::rest_identity() const {
  auto identity = generated_code_identity(context_.description.arch);
  if (!identity) return std::nullopt;
  return identity->append(std::to_string(*image_key_)).append(cache_.modules()).append(builds_identity(modules_));
}

std::optional<std::uint64_t> FirstSymbols::known_size() const {
  return cached_rest_ != nullptr ? std::optional{cached_image_->size + cached_rest_->size} : std::nullopt;
}

bool FirstSymbols::operator()(Frames& out) {
  if (!reader_) {
    if (cached_image_ != nullptr) recall_part(*cached_image_, room_, out);
    if (cached_rest_ != nullptr) {
      recall_part(*cached_rest_, room_, out);
      send_map(text_in_note(cached_image_->note), out);
      return false;
    }
    reader_.emplace(modules_);
    if (cached_image_ == nullptr) image_ = PartSender{image_key_};
    rest_ = PartSender{rest_key_};
  }
  if (auto lines = reader_->next()) {
    auto rest = lines->substr(is_past_image_ ? 0 : image_lines_size(*lines));
    lines->resize(lines->size() - rest.size());
    if (cached_image_ == nullptr) send(std::move(*lines), image_, out);
    if (!rest.empty()) close_image(out);
    // The kernel frees them some time after their last use, which nothing tells.
    has_trampolines_ = has_trampolines_ || rest.find("[__builtin__") != std::string::npos;
    send(std::move(rest), rest_, out);
    return true;
  }
  close_image(out);
  if (rest_key_ && !has_trampolines_ && !reader_->was_disturbed() && !cache_.have_modules_changed() &&
      cache_.key_of(rest_identity().value_or("")) == rest_key_)
    rest_.close(out);
  send_map(reader_->text(), out);
  return false;
}

void FirstSymbols::send(std::string lines, PartSender& part, Frames& out) {
  if (lines.empty()) return;
  part.send(wire::encode(wire::Texts{{{wire::TextKind::kallsyms, "", std::move(lines)}}}, context_.compressor), out);
}

void FirstSymbols::close_image(Frames& out) {
  if (std::exchange(is_past_image_, true) || !image_key_) return;
  if (reader_->has_failed() || cache_.key_of(image_identity()) != image_key_) {
    rest_key_.reset();
    return;
  }
  image_.close(out, note_of(reader_->text()));
}

void FirstSymbols::send_map(const KernelText& text, Frames& out) {
  if (auto map = kernel_map(text))
    out.push_back(wire::encode(kernel_scan({std::move(*map)}, context_.description.time_ns)));
}

}  // namespace sonde
