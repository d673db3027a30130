#pragma once

#include "common/abi/perf_record.hpp"
#include "host/model/record.hpp"

namespace sonde {

// The parts of a perf_event_attr that decide how its records are laid out.
struct PerfLayout {
  std::endian byte_order = std::endian::little;
  std::uint64_t sample_type = 0;
  std::uint64_t read_format = 0;
  std::uint64_t branch_sample_type = 0;
  std::uint64_t user_registers = 0;  // The mask sample_regs_user.
  bool sample_id_all = false;
  std::uint32_t counter = 0;                  // For Sample::counter.
  bool tracepoint = false;                    // Raw sample data is an ftrace event.
  std::optional<std::uint64_t> fixed_period;  // For samples that do not carry their own.
};

enum class [[nodiscard]] PerfDecoded : std::uint8_t{
    ok,
    unused,  // A kind of record that has no place in the model.
    damaged,
};

// From a sample's PERF_SAMPLE_REGS_ABI_*.
std::optional<WordSize> register_word_size(std::uint64_t abi);

// Fills `out`, whose views then point into `record`. A record without a time gets 0.
PerfDecoded decode_perf_record(const PerfRecord& record, const PerfLayout& layout, Record& out);

}  // namespace sonde
