#include "common/options/command.hpp"

#include <asio/io_context.hpp>

#include "common/base/file.hpp"
#include "common/link/end_signals.hpp"
#include "common/link/link.hpp"
#include "common/link/listener.hpp"
#include "common/link/trust.hpp"
#include "common/options/capture_status.hpp"
#include "common/options/values.hpp"
#include "host/commands/listen/collector.hpp"
#include "host/output/writer.hpp"
#include "host/remote/request.hpp"

namespace sonde {
namespace {

struct ListenArguments {
  NetworkAddress address;
  TrustOptions trust;
  std::string folder;
  std::size_t files = 0;
  std::chrono::milliseconds link_timeout = Link::default_timeout;
  FetchChoice fetch = FetchChoice::by_default;
  RequestOptions what;
  std::vector<std::string> tables;
};

std::string progress_text(const Collector::Progress& progress) {
  return std::to_string(progress.recording) + " recording, " + std::to_string(progress.away) + " away, " +
         std::to_string(progress.whole) + " ended; " + size_text(progress.bytes);
}

void run_listen(const ListenArguments& arguments) {
  constexpr std::size_t most_handshakes = 512;
  CaptureStatus status{"sonde", true};
  const auto log = [&](const std::string& text) { status.say(text); };
  RequestTemplate what{arguments.what, arguments.tables, arguments.fetch};
  what.request.fetch = what.request.fetch && can_fetch(arguments.fetch, log);
  const auto trust = arguments.trust.trust("sonde");
  raise_open_file_limit();  // Each device takes a socket and a file.
  asio::io_context io;
  Writer out = Writer::standard_output();
  std::optional<Listener> listener;
  std::optional<Collector> collector;
  std::size_t files = 0;
  const auto stop = [&] {
    if (!what.request.fetch) listener.reset();  // Else a device may have to call again, for its files.
    collector->stop();
    if (collector->is_done()) io.stop();
  };
  const auto on_whole_file = [&](const std::string& path) {
    out.write(path + '\n');
    out.flush();
    if (++files == arguments.files) stop();
  };
  const auto on_change = [&] {
    if (status.is_due()) status.show(progress_text(collector->progress()));
    if (collector->is_done()) io.stop();
  };
  collector.emplace(io, RecordingFolder{arguments.folder}, what, arguments.link_timeout,
                    Collector::Handlers{log, on_whole_file, on_change});
  const Interrupts interrupts{io, [&](bool insists) {
                                if (insists) return io.stop();
                                log("stopping, and fetching the rest; Ctrl-C again gives that up");
                                stop();
                              }};
  listener.emplace(io, arguments.address, trust, most_handshakes,
                   Listener::Handlers{[&](const Connection& connection) { collector->admit(connection); }, log});
  log("listening on " + listener->address().text());
  io.run();
  const auto progress = collector->progress();
  collector.reset();
  log(std::to_string(progress.whole) + " recordings ended; " + size_text(progress.bytes) + " came in all");
}

}  // namespace

Command listen_command() {
  using Value = const std::string&;
  const auto arguments = std::make_shared<ListenArguments>();
  auto& own = *arguments;
  Command command{
      "listen",
      "Record every device that calls with 'sonded --connect', until Ctrl-C",
      "sonde listen 0.0.0.0:7447 --key keys/ --dir recordings -e sched --sample 99",
      {{"address", "ADDR:PORT", "Where to wait for devices", [&own](Value text) { own.address = parse_address(text); },
        Option::Count::required},
       text_option("--dir", "DIR", "Where to keep the recordings, one for each device", own.folder,
                   Option::Count::required),
       {"--count", "N", "Stop when this many recordings have ended",
        [&own](Value count) { own.files = static_cast<std::size_t>(parse_count("--count", count, 1, 1'000'000)); }},
       link_timeout_option(own.link_timeout)},
      [arguments] { run_listen(*arguments); }};
  add_fetch_options(command.options, own.fetch);
  own.trust.add_to(command.options, TrustOptions::Keys::one_or_folder);
  own.what.add_to(command.options);
  command.options.push_back(table_option(own.tables));
  return command;
}

}  // namespace sonde
