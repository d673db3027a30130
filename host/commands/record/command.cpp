#include "common/options/command.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "common/base/error.hpp"
#include "common/link/link.hpp"
#include "common/options/capture_status.hpp"
#include "common/options/values.hpp"
#include "host/code/symbols/search_paths.hpp"
#include "host/commands/progress.hpp"
#include "host/commands/reading.hpp"
#include "host/commands/record/live_view.hpp"
#include "host/commands/record/sample_watch.hpp"
#include "host/commands/replay/replay.hpp"
#include "host/commands/shared_options.hpp"
#include "host/remote/remote_recording.hpp"

namespace sonde {
namespace {

struct RecordArguments {
  Target target;
  std::string path;
  bool resume = false;
  bool live = false;
  FetchChoice fetch = FetchChoice::by_default;
  ReplayOptions view;
  RequestOptions what;
  std::vector<std::string> tables;
  RemoteRecording::Timeouts timeouts;

  // The options refer to this object.
  void add_to(std::vector<Option>& options) {
    using Value = const std::string&;
    using std::chrono::seconds;
    const auto set_path = [this](Value name, bool resuming) {
      if (name.empty()) throw UsageError{"the output's name is empty", "name a file"};
      if (!path.empty() && path != name) throw UsageError{"-o and --resume name two files", "keep one"};
      path = name;
      resume = resume || resuming;
    };
    target.add_to(options);
    options.insert(
        options.end(),
        {{"-o,--output", "FILE", "Where to keep the recording", [set_path](Value name) { set_path(name, false); }},
         {"--resume", "FILE", "In place of -o: go on with the recording that was begun in this file",
          [set_path](Value name) { set_path(name, true); }},
         flag_option("--live", "Also print the events as they come, as replay would", live),
         flag_option("--json", "Print the live view as JSON", view.json),
         sysroot_option(view.symbols.sysroots),
         {"--retry", "SECONDS", "How long to try to replace a broken link (600)",
          [this](Value time) { timeouts.retry = parse_time("--retry", time, seconds{0}); }},
         link_timeout_option(timeouts.link_timeout),
         {"--memory", "SIZE", "With ssh://, the daemon's budget",
          [this](Value size) {
            target.daemon_options.insert(target.daemon_options.end(), {"--memory", size});
          }},
         target.all_option()});
    add_fetch_options(options, fetch);
    what.add_to(options);
    options.push_back(table_option(tables));
  }

  // Throws UsageError if the options do not fit together.
  RequestTemplate request() const {
    if (path.empty()) throw UsageError{"--output is required", "name a file with -o, or continue one with --resume"};
    if (path == "-" && resume) throw UsageError{"--resume cannot read standard output back", "name a file"};
    if (path == "-" && live) throw UsageError{"--live and '-o -' both need standard output", "name a file"};
    if (!live && (view.json || !view.symbols.sysroots.empty())) {
      throw UsageError{"--json and --sysroot shape the live view", "add --live, or leave them out"};
    }
    return {what, tables, fetch};
  }
};

// a.sonde is followed by a-2.sonde, or the first such name that is free.
std::string next_free_path(const std::filesystem::path& first) {
  for (int number = 2;; ++number) {
    const auto name = first.stem().string() + "-" + std::to_string(number) + first.extension().string();
    auto path = (first.parent_path() / name).string();
    if (!path_exists(latest_output_for(path))) return path;
  }
}

class RecordRun {
 public:
  explicit RecordRun(const RecordArguments& arguments) : arguments_{arguments} {}

  void run() {
    what_.request.fetch = what_.request.fetch && can_fetch(arguments_.fetch, say_);
    open_first_file();
    bool fetches = false;
    try {
      while (const auto loss = receive()) go_on_in_a_new_file(*loss);
      writer_->close();
      stage_ = Stage::whole;
      fetches = what_.request.fetch && writer_->description() && writer_->description()->keeps_files;
      if (!fetches) remote_.release();
      end_file();
    } catch (const Refused& error) {
      throw std::runtime_error{error.what() + what_is_saved()};
    } catch (const Interrupted& error) {
      throw std::runtime_error{error.what() + leave(!remote_.is_linked())};
    } catch (const std::exception& error) {
      throw std::runtime_error{error.what() + leave(true)};
    }
    if (fetches) fetch_files();
  }

 private:
  // Of the present file. A recording is lost when the device no longer holds it.
  enum class Stage : std::uint8_t { receiving, lost, whole };

  void open_first_file() {
    if (!arguments_.resume) {
      writer_ = std::make_unique<wire::RecordingWriter>(arguments_.path);
      return;
    }
    writer_ = reopen_recording(arguments_.path, [this](auto bytes) { status_.show("read " + size_text(bytes)); });
    if (!writer_->description() && !arguments_.what.any_given()) {
      throw SetupError{writer_->path() + " ends before its recording began", "add the options that say what to record"};
    }
    if (writer_->end()) status_.say(writer_->path() + " has its end already");
  }

  std::optional<std::string> receive() {
    if (arguments_.live) {
      view_.emplace(arguments_.view, [this] { remote_.request_stop(); });
      view_->write_file(writer_->path(), writer_->size());
    }
    if (what_.request.fetch && !writer_->is_plain_file()) watch_.emplace();
    return remote_.receive(*writer_, what_, [this](const wire::Frame& frame, ByteView written) {
      if (!began_ && writer_->started()) began_ = std::chrono::steady_clock::now();
      if (view_) view_->write(written);
      if (watch_) watch_->write(written);
      status_.update(frame, *writer_);
    });
  }

  void end_file() {
    const auto warnings = view_ ? view_->finish() : std::vector<std::string>{};
    view_.reset();
    if (writer_->started()) status_.finish(*writer_);
    for (const auto& warning : warnings) status_.say("warning: " + warning);
  }

  // Times, process IDs and the kernel's addresses may all have begun anew, so the same file cannot go on.
  void go_on_in_a_new_file(const std::string& loss) {
    stage_ = Stage::lost;
    if (began_ && what_.request.duration_ns != 0) {
      const auto passed = std::chrono::steady_clock::now() - *std::exchange(began_, {});
      const auto passed_ns = static_cast<std::uint64_t>(passed / std::chrono::nanoseconds{1});
      if (passed_ns >= what_.request.duration_ns) throw SetupError{loss, "record again if you need its end"};
      what_.request.duration_ns -= passed_ns;
    }
    const bool knows_what = !arguments_.resume || arguments_.what.any_given();
    if (remote_.was_told_to_stop() || !knows_what || !what_.request.pids.empty() || !writer_->is_plain_file()) {
      throw SetupError{loss, "start a new recording"};
    }
    end_file();
    if (writer_->started()) path_ = next_free_path(arguments_.path);
    status_.say("warning: " + loss + ", so " + writer_->path() + " is cut short; going on in " + path_);
    writer_ = std::make_unique<wire::RecordingWriter>(path_);
    stage_ = Stage::receiving;
  }

  // The recording is whole, so only a user who asked for the files is told of a failure by the exit status.
  void fetch_files() {
    const auto path = writer_->path();
    close_output();
    std::optional<FileFetch> files;
    std::optional<std::string> failure;
    try {
      files.emplace(file_cache_root(), watch_ ? watch_->finish() : sampled_files(Reading{path}.input()));
      fetch_progress_.emplace();
      remote_.fetch(*files, arguments_.fetch, [&] { fetch_progress_->show(files->progress()); });
    } catch (const std::exception& error) {
      failure = error.what();
    }
    if (!failure || remote_.is_linked()) remote_.release();
    if (failure && arguments_.fetch == FetchChoice::asked)
      throw std::runtime_error{*failure + ". The recording is whole, in " + path};
    if (!files) return say_("warning: no files were fetched: " + failure.value_or(""));
    if (failure) files->give_up(*failure);
    for (const auto& line : files->outcome().summary(arguments_.fetch)) say_(line);
    if (files->outcome().host_failed && arguments_.fetch == FetchChoice::asked)
      throw std::runtime_error{"the cache did not take every file. The recording is whole, in " + path};
  }

  // Whoever reads a pipe need not wait for the files.
  void close_output() {
    writer_.reset();
    const File nowhere = arguments_.path == "-" ? File::try_open("/dev/null", O_WRONLY) : File{};
    if (nowhere) ::dup2(nowhere.descriptor(), STDOUT_FILENO);
  }

  std::string what_is_saved() {
    const auto saved = status_.abandon(*writer_);
    return stage_ == Stage::whole ? ". The recording is whole, in " + writer_->path() : saved;
  }

  // Frees the device, unless the user may want to come back. Returns what to tell them.
  std::string leave(bool may_return) {
    const bool resumable = stage_ == Stage::receiving && writer_->started() && writer_->is_plain_file();
    if (may_return && resumable && remote_.can_be_resumed()) {
      return what_is_saved() + "; while the device waits, '--resume FILE' in place of '-o FILE' continues it";
    }
    if (remote_.is_linked()) remote_.release();
    return what_is_saved();
  }

  const RecordArguments& arguments_;
  std::string path_ = arguments_.path;
  CaptureStatus status_{"sonde", !arguments_.live || results_go_to_a_file()};
  RequestTemplate what_ = arguments_.request();
  std::optional<ProgressLine> fetch_progress_;
  Warn say_ = [this](const std::string& text) {
    if (fetch_progress_) fetch_progress_->clear();
    status_.say(text);
  };
  RemoteRecording remote_{arguments_.target, arguments_.timeouts, say_};
  std::unique_ptr<wire::RecordingWriter> writer_;
  std::optional<LiveView> view_;
  std::optional<SampleWatch> watch_;
  std::optional<std::chrono::steady_clock::time_point> began_;
  Stage stage_ = Stage::receiving;
};

}  // namespace

Command record_command() {
  const auto arguments = std::make_shared<RecordArguments>();
  Command command{"record",
                  "Record a device, until Ctrl-C",
                  "sonde record board --key board.key -o board.sonde -e sched --sample 999 --duration 10\n"
                  "  sonde record ssh://root@board -o app.sonde --stacks -- ./app",
                  {},
                  [arguments] { RecordRun{*arguments}.run(); },
                  {},
                  [arguments](std::vector<std::string> words) { arguments->target.command = std::move(words); }};
  arguments->add_to(command.options);
  return command;
}

}  // namespace sonde
