#include "host/decode/ftrace/c_types.hpp"

#include <algorithm>
#include <array>

#include "common/base/text.hpp"

namespace sonde {
namespace {

constexpr std::uint8_t word_sized = 0;

struct Typedefs {
  std::uint8_t size;
  bool is_signed;
  std::string_view names;
};

constexpr std::array<Typedefs, 10> kernel_typedefs{{
    {1, false, "u8 __u8 uint8_t u_int8_t u_char unchar blk_status_t"},
    {1, true, "s8 __s8 int8_t"},
    {2, false, "u16 __u16 uint16_t u_int16_t u_short ushort __le16 __be16 __sum16 umode_t sa_family_t"},
    {2, true, "s16 __s16 int16_t"},
    {4, false,
     "u32 __u32 uint32_t u_int32_t u_int uint __le32 __be32 __wsum dev_t __kernel_dev_t gfp_t fmode_t uid_t gid_t "
     "slab_flags_t isolate_mode_t blk_opf_t vm_fault_t __poll_t req_flags_t tid_t ext4_lblk_t ext4_group_t nid_t"},
    {4, true, "s32 __s32 int32_t pid_t clockid_t key_serial_t __kernel_rwf_t rwf_t"},
    {8, false, "u64 __u64 uint64_t u_int64_t __le64 __be64 ext4_fsblk_t"},
    {8, true, "s64 __s64 int64_t loff_t ktime_t time64_t"},
    {word_sized, false, "size_t __kernel_size_t uintptr_t ulong u_long pgoff_t vm_flags_t irq_hw_number_t"},
    {word_sized, true, "ssize_t __kernel_ssize_t ptrdiff_t intptr_t off_t"},
}};

constexpr std::string_view qualifiers = "const volatile static register __user __force __iomem __rcu __percpu";
constexpr std::string_view type_keywords = "void char short int long signed unsigned bool _Bool struct union enum";

bool lists(std::string_view list, std::string_view word) {
  if (word.empty()) return false;
  for (auto at = list.find(word); at != std::string_view::npos; at = list.find(word, at + 1)) {
    const auto end = at + word.size();
    if ((at == 0 || list[at - 1] == ' ') && (end == list.size() || list[end] == ' ')) return true;
  }
  return false;
}

const Typedefs* find_typedef(std::string_view word) {
  const auto* found = std::ranges::find_if(kernel_typedefs, [&](const auto& row) { return lists(row.names, word); });
  return found == kernel_typedefs.end() ? nullptr : found;
}

// A name without a star. void has size 0.
std::optional<CType> find_plain_type(std::string_view name, std::uint8_t word_bytes) {
  CType type;
  int longs = 0;
  bool named = false;
  bool has_sign = false;
  for (auto word = take_word(name); !word.empty(); word = take_word(name)) {
    if (word == "unsigned" || word == "signed") {
      has_sign = true;
      type.is_signed = word == "signed";
    } else if (word == "long") {
      type.size = ++longs == 1 ? word_bytes : 8;
    } else if (word == "short") {
      type.size = 2;
    } else if (word == "char") {
      type.size = 1;
      type.is_char = true;
    } else if (word == "void") {
      type.size = 0;
    } else if (word == "bool" || word == "_Bool") {
      type = {.size = 1, .is_signed = false, .is_bool = true};
    } else if (word == "enum") {
      take_word(name);
    } else if (lists(qualifiers, word)) {
      continue;
    } else if (word != "int") {
      const auto* row = find_typedef(word);
      if (row == nullptr) return std::nullopt;
      type = {.size = row->size == word_sized ? word_bytes : row->size, .is_signed = row->is_signed};
    }
    named = true;
  }
  type.is_char = type.is_char && !has_sign;
  return named ? std::optional{type} : std::nullopt;
}

// Names with consecutive values. A name whose value has ever changed, as DEV_PM_QOS_FLAGS has, must stay out.
struct EnumRun {
  std::string_view prefix;
  std::uint64_t first = 0;
  std::string_view names;
};

constexpr std::array<EnumRun, 12> stable_runs{{
    {"", 0, "false true"},
    {"", 0, "NULL"},
    // include/linux/printk.h
    {"DUMP_PREFIX_", 0, "NONE ADDRESS OFFSET"},
    // include/linux/hrtimer.h
    {"HRTIMER_MODE_", 0,
     "ABS REL ABS_PINNED REL_PINNED ABS_SOFT REL_SOFT ABS_PINNED_SOFT REL_PINNED_SOFT ABS_HARD REL_HARD "
     "ABS_PINNED_HARD REL_PINNED_HARD"},
    {"HRTIMER_MODE_", 2, "PINNED"},
    {"HRTIMER_MODE_", 4, "SOFT"},
    {"HRTIMER_MODE_", 8, "HARD"},
    // include/linux/interrupt.h
    {"", 0,
     "HI_SOFTIRQ TIMER_SOFTIRQ NET_TX_SOFTIRQ NET_RX_SOFTIRQ BLOCK_SOFTIRQ BLOCK_IOPOLL_SOFTIRQ TASKLET_SOFTIRQ "
     "SCHED_SOFTIRQ HRTIMER_SOFTIRQ RCU_SOFTIRQ"},
    // include/net/tcp_states.h
    {"TCP_", 1,
     "ESTABLISHED SYN_SENT SYN_RECV FIN_WAIT1 FIN_WAIT2 TIME_WAIT CLOSE CLOSE_WAIT LAST_ACK LISTEN CLOSING "
     "NEW_SYN_RECV"},
    // include/linux/pm_qos.h
    {"PM_QOS_", 0, "ADD_REQ UPDATE_REQ REMOVE_REQ"},
    // include/linux/mmzone.h
    {"VMSCAN_THROTTLE_", 0, "WRITEBACK ISOLATED NOPROGRESS CONGESTED"},
    // include/scsi/scsi_cmnd.h
    {"SCSI_PROT_", 0, "NORMAL READ_INSERT WRITE_STRIP READ_STRIP WRITE_INSERT READ_PASS WRITE_PASS"},
}};

}  // namespace

std::optional<CType> find_c_type(std::string_view name, WordSize word_size) {
  const auto word_bytes = static_cast<std::uint8_t>(word_size);
  const auto stars = std::ranges::count(name, '*');
  const auto base = find_plain_type(name.substr(0, name.find('*')), word_bytes);
  if (stars == 0) return base && base->size != 0 ? base : std::nullopt;

  CType pointer{.size = word_bytes, .is_signed = false, .is_pointer = true};
  if (stars > 1) {
    pointer.pointee_size = word_bytes;
  } else if (base) {
    pointer.is_char = base->is_char;
    pointer.pointee_size = std::max<std::uint8_t>(base->size, 1);  // GCC steps a void pointer by bytes.
    pointer.pointee_is_signed = base->is_signed;
  }
  return pointer;
}

bool is_type_word(std::string_view word) {
  return lists(type_keywords, word) || lists(qualifiers, word) || find_typedef(word) != nullptr;
}

bool is_type_qualifier(std::string_view word) { return lists(qualifiers, word); }

std::optional<std::uint64_t> stable_enum_value(std::string_view name) {
  for (auto [prefix, value, names] : stable_runs) {
    if (!name.starts_with(prefix)) continue;
    for (; !names.empty(); ++value) {
      if (take_word(names) == name.substr(prefix.size())) return value;
    }
  }
  return std::nullopt;
}

}  // namespace sonde
