#include "common/options/command.hpp"

#include <sys/stat.h>

#include <filesystem>

#include <fmt/chrono.h>

#include "common/base/error.hpp"
#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "common/options/values.hpp"
#include "common/wire/archive.hpp"
#include "host/commands/snapshot/snapshot_download.hpp"
#include "host/output/warnings.hpp"
#include "host/output/wording.hpp"
#include "host/output/writer.hpp"
#include "host/remote/client.hpp"

namespace sonde {
namespace {

struct PullArguments {
  Target target;
  std::string folder = ".";
  bool list = false;
  bool remove = false;
};

// Goes through the device's list: brings each snapshot that the folder lacks, and then has it removed if asked to.
class Collector {
 public:
  Collector(const PullArguments& arguments, Conversation& conversation)
      : arguments_{arguments}, conversation_{conversation} {}

  // True when all is done.
  bool take(const wire::Frame& frame) {
    if (!list_) {
      list_ = snapshot_list_in(frame);
      return ask_next();
    }
    if (download_) {
      if (!download_->take(frame)) return false;
      if (end_download() && ask_removal()) return false;
    } else if (const auto removed = wire::decode<wire::RemoveSnapshot>(frame); removed && removed->id == current().id) {
      ++removed_;
    } else {
      throw SetupError{"the device did not confirm a removal", "look with 'sonde pull --list'"};
    }
    ++next_;
    return ask_next();
  }

  void conclude() const {
    const auto removed = arguments_.remove ? fmt::format("; removed {} from it", removed_) : "";
    fmt::print(stderr, "sonde: collected {} of the device's {}{}\n", collected_,
               count_text(list_->snapshots.size(), "snapshots"), removed);
    if (failed_ != 0) throw SetupError{count_text(failed_, "snapshots") + " did not arrive", "pull again"};
  }

 private:
  const wire::StoredSnapshot& current() const { return list_->snapshots[next_]; }
  std::string path() const { return std::filesystem::path{arguments_.folder} / current().id.file_name(); }

  bool ask_next() {
    for (; next_ < list_->snapshots.size(); ++next_) {
      struct stat status {};
      const bool have = ::stat(path().c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
                        static_cast<std::uint64_t>(status.st_size) == current().size;
      if (!have) conversation_.send(download_.emplace(path()).start(current()));
      if (!have || ask_removal()) return false;
    }
    return true;
  }

  bool end_download() {
    const auto failure = download_->failure();
    download_.reset();
    if (!failure.empty()) {
      ++failed_;
      print_warnings({current().id.file_name() + ": " + failure});
      return false;
    }
    ++collected_;
    out_.write(printable(path()) + '\n');
    out_.flush();
    return true;
  }

  // Our copy may be the only one from here on, so it and its name go to the disk first.
  bool ask_removal() {
    if (!arguments_.remove) return false;
    for (const auto& synced : {path(), arguments_.folder}) sync_path(synced);
    conversation_.send(wire::encode(wire::RemoveSnapshot{current().id}));
    return true;
  }

  const PullArguments& arguments_;
  Conversation& conversation_;
  Writer out_ = Writer::standard_output();
  std::optional<wire::SnapshotList> list_;
  std::size_t next_ = 0;
  std::optional<SnapshotDownload> download_;
  std::size_t collected_ = 0;
  std::size_t removed_ = 0;
  std::size_t failed_ = 0;
};

void list_snapshots(Conversation& conversation) {
  wire::SnapshotList list;
  conversation.run(wire::encode(wire::ListSnapshots{}), {[&](const wire::Frame& frame) {
                     list = snapshot_list_in(frame);
                     return true;
                   }});
  Writer out = Writer::standard_output();
  for (const auto& [id, size, cause, wall_ns] : list.snapshots) {
    const auto date = fmt::gmtime(static_cast<std::time_t>(wall_ns / 1'000'000'000));
    const auto what =
        cause.empty() ? "(its start is damaged)" : fmt::format("{:%F %T} UTC  {}", date, printable(cause));
    out.write(fmt::format("{}  {:>10}  {}\n", id.file_name(), size_text(size), what));
  }
  out.flush();
}

void run_pull(const PullArguments& arguments) {
  if (arguments.list && arguments.remove) throw UsageError{"--list removes nothing", "give one of --list and --remove"};
  Conversation conversation{arguments.target};
  if (arguments.list) return list_snapshots(conversation);
  std::error_code error;
  std::filesystem::create_directories(arguments.folder, error);
  if (error) throw system_failure("create the folder '" + arguments.folder + "'", error.value());
  Collector collector{arguments, conversation};
  conversation.run(wire::encode(wire::ListSnapshots{}),
                   {[&](const wire::Frame& frame) { return collector.take(frame); }});
  collector.conclude();
}

}  // namespace

Command pull_command() {
  const auto arguments = std::make_shared<PullArguments>();
  Command command{"pull",
                  "Collect the snapshots of a device's flight recorder",
                  "sonde pull board --key board.key --dir snapshots --remove",
                  {},
                  [arguments] { run_pull(*arguments); }};
  arguments->target.add_to(command.options);
  command.options.insert(
      command.options.end(),
      {text_option("--dir", "DIR", "Collect those that this folder lacks (the current one)", arguments->folder),
       flag_option("--list", "Only list them, oldest first, with their causes", arguments->list),
       flag_option("--remove", "Remove each from the device once it is safe here", arguments->remove)});
  return command;
}

}  // namespace sonde
