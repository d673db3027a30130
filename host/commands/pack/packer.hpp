#pragma once

#include <set>

#include "host/commands/pack/own_events.hpp"
#include "host/commands/pack/private_text.hpp"
#include "host/commands/pack/timeline_facts.hpp"
#include "host/formats/packed/writer.hpp"
#include "host/pass/vmlinux_enums.hpp"

namespace sonde {

struct PackOptions {
  StackOptions stacks;
  TimeRange time;
  std::optional<std::int32_t> pid;  // A process, or one thread.
};

struct PackResult {
  Summary kept;
  std::uint64_t other_records = 0;  // Of the streams that a recording declares.
  std::vector<std::string> private_text;
  std::vector<std::string> warnings;
};

// Chooses the records of a packed recording. What is cut away stays out: names and maps from before the chosen time,
// or from another process, are written anew as they stand when they are first needed.
class Packer final : public Observer {
 public:
  // Attaches itself. Keeps the reference to the pass.
  Packer(Pass& pass, const PackOptions& options, packed::ChunkWriter::Output output);

  void on_record(const Record& record) override;
  // After the pass has ended.
  PackResult finish();

 private:
  // What a map record said that a Mapping does not.
  struct MapOrigin {
    std::optional<std::uint32_t> major;
    std::optional<std::uint32_t> minor;
    std::optional<std::uint64_t> inode;
    std::optional<std::uint64_t> generation;
    std::optional<bool> shared;
    bool executable = true;
    friend auto operator<=>(const MapOrigin&, const MapOrigin&) = default;
  };
  // A thread that left its CPU before the chosen time.
  struct HeldWait {
    Record record;
    Bytes call_chain;
    Stack stack;
  };

  bool chooses(const Task& task) const { return !pid_ || task.has_id(*pid_); }
  void note(const Record& record);
  void take_loss(const Record& record, const Loss& loss);
  void take_early(const Record& record);
  void begin();
  void take_timed(const Record& record);
  void take_sample(const Record& record, const Sample& sample);
  void take_task_record(const Record& record);
  void introduce_thread(const Record& record);
  void introduce_name(std::optional<std::int32_t> pid, std::optional<std::int32_t> tid, std::uint64_t time_ns);
  void introduce_process(std::optional<std::int32_t> pid, std::uint64_t time_ns);
  void keep(const Record& record, const Stack* stack = nullptr);
  std::vector<std::string> warnings(const PrivateText::Names& missing_files) const;

  Pass& pass_;
  TimeRange time_;
  std::optional<std::int32_t> pid_;
  bool needs_introductions_;
  bool has_begun_;
  PackFacts facts_;
  PackedWriter writer_;
  VmlinuxEnums enums_;
  std::optional<OwnEvents> own_events_;
  std::optional<TimelineFacts> timeline_facts_;
  PrivateText private_text_;
  Summary kept_;
  std::uint64_t other_records_ = 0;

  std::set<MapOrigin> map_origins_;
  std::vector<const MapOrigin*> origin_of_map_;  // By Mapping::origin.
  std::set<std::int32_t> introduced_;            // The processes whose maps the file has.
  std::map<std::int32_t, HeldWait> waits_;
  std::map<std::pair<StreamKind, LossCause>, Loss> early_losses_;  // Of state.
  std::set<std::optional<std::uint32_t>> cpus_past_the_end_;
  std::uint64_t ownerless_records_ = 0;
};

}  // namespace sonde
