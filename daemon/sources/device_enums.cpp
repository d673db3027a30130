#include "daemon/sources/device_enums.hpp"

#include <fcntl.h>

#include <memory>

#include "common/base/file.hpp"

namespace sonde {

DeviceEnums::DeviceEnums(EnumNames names, std::string folder) : folder_{std::move(folder)}, search_{std::move(names)} {
  is_open_ = !search_.has_seen_all() && open("vmlinux");
  if (is_open_) modules_ = list_folder(folder_);
  std::erase(modules_, "vmlinux");
}

bool DeviceEnums::read_piece() {
  if (is_open_ && search_.read_piece()) return true;
  if (!std::exchange(reads_modules_, true) && search_.has_seen_all()) modules_.clear();
  if (modules_.empty()) return false;
  is_open_ = open(modules_.back());
  modules_.pop_back();
  return true;
}

bool DeviceEnums::open(const std::string& name) {
  const auto file = std::make_shared<File>(File::try_open(folder_ + '/' + name, O_RDONLY));
  if (!*file) return false;
  search_.open([file](std::uint64_t offset, std::size_t size) {
    Bytes piece(size);
    piece.resize(file->read_at(offset, piece).value_or(0));
    return piece;
  });
  return true;
}

}  // namespace sonde
