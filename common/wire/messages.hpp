#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/abi/loss.hpp"
#include "common/abi/target.hpp"
#include "common/wire/frame.hpp"

// The messages of a recording. A released field never changes: add new ones at the end of a message, under a higher
// class version. The structures inside a message have no length, so they cannot grow.
namespace sonde::wire {

struct Counter {
  static constexpr std::string_view off_cpu_name = "off-cpu";  // It samples each thread that leaves a CPU.
  std::string name;
  std::uint32_t type = 0;  // These three as in perf_event_attr.
  std::uint64_t config = 0;
  std::uint64_t sample_type = 0;
  std::uint32_t frequency_hz = 0;  // 0 if it has a fixed period.

  // The type is a tracepoint's. A user may give any counter that name.
  bool is_off_cpu() const { return name == off_cpu_name && type == 2; }
  void serialize(auto& archive, std::uint32_t) { archive(name, type, config, sample_type, frequency_hz); }
};

struct Pmu {
  std::string name;
  std::uint32_t type = 0;

  void serialize(auto& archive, std::uint32_t) { archive(name, type); }
};

struct Description {
  static constexpr auto type = FrameType::description;
  std::string recording_id;
  std::string boot_id;
  std::string recorder;
  std::string hostname;
  std::string arch;
  std::string kernel_release;
  std::uint8_t word_size = 0;
  bool big_endian = false;
  std::uint32_t page_size = 0;
  std::uint32_t cpus = 0;  // Online at the start.
  std::string clock;
  std::uint64_t time_ns = 0;  // One instant on the recording's clock,
  std::int64_t wall_ns = 0;   // and in Unix time.
  std::string header_page;
  std::vector<std::string> buffers;
  std::vector<Counter> counters;
  std::uint64_t task_sample_type = 0;  // The trailer of each record in a block of tasks.
  std::vector<Pmu> pmus;
  std::uint64_t register_mask = 0;  // sample_regs_user and sample_stack_user, of the counters that copy stacks.
  std::uint32_t stack_size = 0;
  bool keeps_files = false;  // For a Fetch.
  // As in the preamble, which has no checksum.
  std::optional<std::uint32_t> format;
  std::uint32_t cache_line_size = 0;   // Of the first CPU's data cache; 0 if the kernel does not tell.
  bool lacks_cycle_counter = false;    // So cpu-clock was sampled in its place.
  std::vector<std::uint64_t> periods;  // One for each counter; 0 if it has a frequency.
  bool masks_stacks = false;           // Stack copies hold only the words that unwinding can need.
  bool shows_recorder = false;         // Events are recorded while sonded runs, too.
  std::vector<StreamType> streams;

  // For a word_size of 4 or 8.
  TargetAbi abi() const { return {WordSize{word_size}, big_endian ? std::endian::big : std::endian::little}; }
  void serialize(auto& archive, std::uint32_t version) {
    archive(recording_id, boot_id, recorder, hostname, arch, kernel_release, word_size, big_endian, page_size, cpus,
            clock, time_ns, wall_ns, header_page, buffers, counters, task_sample_type, pmus);
    // The recordings that the first release kept in tests/recordings have versions 0 and 2.
    if (version >= 1) archive(register_mask, stack_size, keeps_files);
    if (version >= 2) archive(format);
    if (version >= 3) archive(cache_line_size, lacks_cycle_counter, periods);
    if (version >= 4) archive(masks_stacks, shows_recorder);
    if (version >= 5) archive(streams);
  }
};

enum class TextKind : std::uint8_t {
  format = 1,
  printk_formats = 2,
  kallsyms = 3,
  enums = 4,
  content_ids = 5,
  jit_map = 6,
};

// A whole format file, or whole lines of a longer file.
struct Text {
  TextKind kind{};
  std::string system;
  std::string text;

  void serialize(auto& archive, std::uint32_t) { archive(kind, system, text); }
};

struct Texts {
  static constexpr auto type = FrameType::texts;
  std::vector<Text> texts;

  void serialize(auto& archive, std::uint32_t) { archive(texts); }
};

struct Notice {
  static constexpr auto type = FrameType::notice;
  std::string text;

  void serialize(auto& archive, std::uint32_t) { archive(text); }
};

// A synthesized comm record.
struct Thread {
  std::int32_t tid = 0;
  std::string name;

  void serialize(auto& archive, std::uint32_t) { archive(tid, name); }
};

// A synthesized MMAP2 record. Unlike the kernel's, it holds the inode and the build ID together.
struct Mapping {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::uint64_t offset = 0;
  std::uint32_t major = 0;
  std::uint32_t minor = 0;
  std::uint64_t inode = 0;
  std::uint64_t generation = 0;
  bool generation_known = false;
  std::uint8_t protection = 0;  // 1 read, 2 write, 4 execute.
  bool shared = false;
  Bytes build_id;
  std::string path;

  bool is_executable() const { return (protection & 4) != 0; }
  void serialize(auto& archive, std::uint32_t) {
    archive(start, end, offset, major, minor, inode, generation, generation_known, protection, shared, build_id, path);
  }
};

struct Process {
  static constexpr std::int32_t kernel_pid = -1;
  std::int32_t pid = 0;
  std::uint64_t time_ns = 0;   // Just before it was read.
  bool replaces_maps = false;  // False for the further parts of a large process, and if its maps could not be read.
  std::vector<Thread> threads;
  std::vector<Mapping> maps;

  void serialize(auto& archive, std::uint32_t) { archive(pid, time_ns, replaces_maps, threads, maps); }
};

struct Scan {
  static constexpr auto type = FrameType::scan;
  std::vector<Process> processes;
  // Empty, or one for each map in turn: the stamp of a file that has no build ID, else 0.
  std::vector<std::uint64_t> stamps{};

  void serialize(auto& archive, std::uint32_t version) {
    archive(processes);
    if (version >= 1) archive(stamps);
  }
};

// The vdso of the device's 32-bit or 64-bit programs.
struct Image {
  static constexpr auto type = FrameType::image;
  static constexpr std::string_view vdso_path = "[vdso]";
  static constexpr std::size_t largest = 1 << 20;
  // Which of the two a map holds.
  static bool is_wide(std::uint64_t map_end) { return map_end > std::uint64_t{1} << 32; }

  bool wide = false;
  Bytes build_id;  // Empty if it has none.
  Bytes bytes;

  void serialize(auto& archive, std::uint32_t) { archive(wide, build_id, bytes); }
};

// Events and sampling are on.
struct Started {
  static constexpr auto type = FrameType::started;
  std::uint64_t time_ns = 0;

  void serialize(auto& archive, std::uint32_t) { archive(time_ns); }
};

// One kernel ring.
struct Stream {
  StreamKind kind{};        // events, samples, tasks or resumes; in a loss, also stacks.
  std::uint16_t index = 0;  // Into the description's buffers for events, and its counters for samples.
  std::uint32_t cpu = 0;

  friend auto operator<=>(const Stream&, const Stream&) = default;
  void serialize(auto& archive, std::uint32_t) { archive(kind, index, cpu); }
};

// The columns are for trace pages (page_codec.hpp).
enum class Codec : std::uint8_t { zstd = 1, columns = 2, zstd_columns = 3 };

// In a block of tasks, a record of this type precedes each MMAP2 whose file's build ID could be read. Its `misc` is the
// ID's length, and its body the ID, padded with zeros to a multiple of eight.
constexpr std::uint32_t build_id_record_type = 0x534e;
// In its place for a file that has none. The body is the file's stamp, as a u64.
constexpr std::uint32_t stamp_record_type = 0x534f;

// Trace pages without their padding, or perf records, in the target's byte order.
struct Block {
  static constexpr auto type = FrameType::block;
  Stream stream;
  std::uint64_t first_ns = 0;
  std::uint64_t last_ns = 0;
  std::uint32_t count = 0;
  Codec codec = Codec::zstd;
  Bytes data;
  std::uint32_t stack_count = 0;  // Samples that had a stack copy,
  Bytes stacks{};                 // and those copies (stack_codec.hpp), compressed. Empty if they were shed.

  void serialize(auto& archive, std::uint32_t version) {
    archive(stream, first_ns, last_ns, count, codec, data);
    if (version >= 1) archive(stack_count, stacks);
  }
};

// The start of a Block, for those that need no more.
struct BlockHeader {
  static constexpr auto type = FrameType::block;
  Stream stream;
  std::uint64_t first_ns = 0;
  std::uint64_t last_ns = 0;
  std::uint32_t count = 0;

  void serialize(auto& archive, std::uint32_t) { archive(stream, first_ns, last_ns, count); }
};

struct Loss {
  static constexpr auto type = FrameType::loss;
  Stream stream;
  LossCause cause{};
  std::uint64_t since_ns = 0;
  std::uint64_t until_ns = 0;
  std::optional<std::uint64_t> count;

  void serialize(auto& archive, std::uint32_t) { archive(stream, cause, since_ns, until_ns, count); }
};

// Everything up to this time has been sent.
struct Watermark {
  static constexpr auto type = FrameType::watermark;
  std::uint64_t time_ns = 0;

  void serialize(auto& archive, std::uint32_t) { archive(time_ns); }
};

struct Totals {
  std::uint64_t events = 0;
  std::uint64_t samples = 0;
  std::uint64_t lost = 0;
  bool lost_exact = true;

  void add(const Block& block) { add(BlockHeader{block.stream, block.first_ns, block.last_ns, block.count}); }
  void add(const BlockHeader& block) {
    if (block.stream.kind == StreamKind::events) events += block.count;
    if (block.stream.kind == StreamKind::samples) samples += block.count;
  }
  void add(const Loss& loss) {
    lost += loss.count.value_or(0);
    lost_exact = lost_exact && loss.count;
  }
  friend bool operator==(const Totals&, const Totals&) = default;
  void serialize(auto& archive, std::uint32_t) { archive(events, samples, lost, lost_exact); }
};

struct End {
  static constexpr auto type = FrameType::end;
  std::uint64_t time_ns = 0;
  Totals totals;
  std::string reason;

  void serialize(auto& archive, std::uint32_t) { archive(time_ns, totals, reason); }
};

// A frame's place in the file, and what the blocks before it hold.
struct IndexEntry {
  std::uint64_t offset = 0;
  std::uint64_t latest_ns = 0;
  Totals totals;

  void serialize(auto& archive, std::uint32_t) { archive(offset, latest_ns, totals); }
};

// Frames that hold nothing but bulk blocks, watermarks and round trips, and where a reader stands after them.
struct BulkStretch {
  std::uint64_t offset = 0;
  std::uint64_t end = 0;
  std::uint64_t sequence = 0;
  std::uint64_t latest_ns = 0;  // No block in it ends later.
  std::uint64_t watermark_ns = 0;

  std::uint64_t size() const { return end - offset; }
  void serialize(auto& archive, std::uint32_t) { archive(offset, end, sequence, latest_ns, watermark_ns); }
};

struct Index {
  static constexpr auto type = FrameType::index;
  std::vector<IndexEntry> entries;
  std::uint64_t own_offset = 0;  // Each version ends with it, so that the file's last eight bytes lead here.
  std::vector<BulkStretch> stretches{};

  void serialize(auto& archive, std::uint32_t version) {
    archive(entries, own_offset);
    if (version >= 1) archive(stretches, own_offset);
  }
};

}  // namespace sonde::wire
