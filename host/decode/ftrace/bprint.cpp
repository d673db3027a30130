#include "host/decode/ftrace/bprint.hpp"

#include "host/decode/ftrace/address_text.hpp"

namespace sonde {
namespace {

class PackedArguments {
 public:
  PackedArguments(ByteView bytes, TargetAbi abi) : bytes_{bytes, abi} {}

  // A number is aligned to its size, but to 4 at most.
  std::optional<std::uint64_t> number(std::size_t size) {
    const auto alignment = std::min<std::size_t>(size, 4);
    offset_ = (offset_ + alignment - 1) / alignment * alignment + size;
    return bytes_.unsigned_at(offset_ - size, size);
  }

  std::optional<std::string_view> text() {
    if (offset_ >= bytes_.bytes().size()) return std::nullopt;
    const auto found = text_before_nul(bytes_.bytes().subspan(offset_));
    offset_ += found.size() + 1;
    return offset_ <= bytes_.bytes().size() ? std::optional{found} : std::nullopt;
  }

 private:
  TargetReader bytes_;
  std::size_t offset_ = 0;
};

bool is_stored_as_text(std::string_view extension, PointeeStorage storage) {
  // Of those that print the address, %pB alone is not known to the packer.
  return storage == PointeeStorage::text && (!prints_address(extension) || extension.starts_with('B'));
}

// False if the arguments have run out.
bool put_packed_argument(PrintJob& job, Conversion conversion, PackedArguments& arguments, PointeeStorage storage) {
  using Kind = Conversion::Kind;
  if (conversion.width_is_argument) conversion.set_width(sign_extend(arguments.number(4).value_or(0), 4));
  if (conversion.precision_is_argument) conversion.set_precision(sign_extend(arguments.number(4).value_or(0), 4));
  if (conversion.kind == Kind::percent) {
    job.out.put('%');
    return true;
  }
  if (conversion.kind == Kind::string ||
      (conversion.kind == Kind::pointer && is_stored_as_text(conversion.extension, storage))) {
    const auto start = job.out.size();
    const auto text = arguments.text();
    job.out.put(text.value_or(""));
    if (text && conversion.kind == Kind::string) fit_text(job.out, start, conversion);
    return text.has_value();
  }
  const auto bits = arguments.number(conversion.kind == Kind::pointer     ? job.kernel.abi.word_bytes()
                                     : conversion.kind == Kind::character ? 1
                                                                          : conversion.size);
  if (!bits) return false;
  if (conversion.kind == Kind::pointer) {
    put_address(job, conversion, *bits);
  } else {
    (conversion.kind == Kind::integer ? put_integer : put_character)(job.out, conversion, *bits);
  }
  return true;
}

}  // namespace

void put_packed_arguments(PrintJob& job, std::string_view format, ByteView arguments, PointeeStorage storage) {
  PackedArguments packed{arguments, job.kernel.abi};
  while (!job.out.full()) {
    job.out.put(take_literal(format));
    // The kernel too stops at a conversion that it does not know.
    const auto conversion = format.empty() ? std::nullopt : take_conversion(format, job.kernel.abi.word_size);
    if (!conversion) return;
    if (!put_packed_argument(job, *conversion, packed, storage)) return job.put_damaged();
  }
}

}  // namespace sonde
