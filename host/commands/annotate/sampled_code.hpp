#pragma once

#include "host/code/types/code_reader.hpp"
#include "host/pass/sample_filter.hpp"

namespace sonde {

struct CodeOptions {
  StackOptions stacks;
  SampleFilter filter;
  bool skid = false;  // Charge each sample to the instruction before it, where only one can have run.
};

// A function in a file on the host, with the samples at each of its link addresses.
struct SampledFunction {
  std::string path;  // On the device.
  FoundFile* file = nullptr;
  const ElfFunction* function = nullptr;
  FileDoubt about_file;  // Without a reason.
  Weight weight;
  std::map<std::uint64_t, Weight> samples;
};

// The samples of a function, by the items of its listing.
struct ChargedItems {
  std::vector<Weight> items;
  Weight outside;  // Of the listing.
  Weight moved;    // To the instruction before.
};
ChargedItems charge_items(const SampledFunction& sampled, const ReadFunction& read, bool skid);

// Samples by what was wrong with their file.
class DoubtTally {
 public:
  void add(FileDoubt doubt, std::optional<UnknownReason> reason, const Weight& weight);
  // Largest first.
  std::vector<Weighed<FileDoubt>> list() const;

 private:
  std::map<FileDoubt, Weight> weights_;
};

// The instructions on which one counter's samples fell. Its memory grows with those, and not with the samples.
class SampledCode final : public Observer {
 public:
  // Keeps the references. What follows holds once the pass has ended.
  SampledCode(Pass& pass, const CodeOptions& options);

  void on_map(const Record&, const MapAdded& map) override;
  void on_sample(const Record& record, const Sample& sample) override;
  void on_end(const ReadStatus&) override;

  // The kernel's image and every file that was mapped as code, as functions that are yet to be chosen.
  std::vector<SampledFunction> all_files();

  const CodeOptions& options;
  const Device& device;
  const Summary& recording;                 // Of all records, chosen or not.
  std::optional<std::string> counter;       // The first with a chosen sample that is not of a thread leaving its CPU.
  std::vector<std::string> other_counters;  // The rest of those.
  bool by_period = false;                   // Its periods vary.
  std::uint64_t unit = 1;                   // As in Periods.
  bool has_off_cpu_samples = false;
  Weight weight;
  std::vector<SampledFunction> functions;                // Largest first.
  DoubtTally unplaced;                                   // The samples in none of them.
  std::map<std::string, DoubtTally> unplaced_by_symbol;  // The same. Those without a name are under "".
  CodeReader& reader() { return reader_; }
  std::vector<std::string> warnings() const { return pass_.code_warnings(); }

 private:
  void place(const CodeLocation& location, const Weight& samples);

  Pass& pass_;
  std::map<std::pair<std::uint32_t, CodeLocation>, std::uint32_t> rows_;  // Of tally_, by counter and instruction.
  SampleTally tally_;
  CodeReader reader_;
  std::set<FileId> code_files_;
  std::map<const ElfFunction*, std::size_t> function_numbers_;
};

}  // namespace sonde
