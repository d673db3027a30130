#include "daemon/cli/daemon_command.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <memory>

#include <asio/io_context.hpp>

#include "common/base/error.hpp"
#include "common/options/request_options.hpp"
#include "common/options/values.hpp"
#include "daemon/capture/file_output.hpp"
#include "daemon/cli/check.hpp"
#include "daemon/cli/standard_streams.hpp"
#include "daemon/cli/state_files.hpp"
#include "daemon/serve/local_backend.hpp"
#include "daemon/serve/service.hpp"
#include "daemon/serve/service_manager.hpp"
#include "daemon/sources/log.hpp"
#include "daemon/sources/perf/pmu_report.hpp"
#include "daemon/sources/task_list.hpp"

namespace sonde {
namespace {

// The options for installing and looking after a daemon, and the rules of its config file.
struct SetupOptions {
  bool make_key = false;
  bool check = false;
  bool print_config = false;
  bool clean_up = false;
  std::string settings;  // All the others that were given, as a config file.

  // The command refers to this object.
  void add_to(Command& command);
  // Does --check, --print-config or --clean-up. False if none was asked for. `validate` throws if the settings do not
  // fit together.
  bool run_instead(const std::vector<SourceType>& sources, const std::function<void()>& validate) const;
};

void SetupOptions::add_to(Command& command) {
  command.options.insert(
      command.options.end(),
      {flag_option("--make-key", "Make the file named by --key if it is missing", make_key),
       flag_option("--check", "Say what this kernel offers, and how to get what it lacks", check),
       flag_option("--print-config", "Check the settings and print them, and do nothing else", print_config),
       flag_option("--clean-up", "Switch off the tracing that a killed sonded left on", clean_up)});
  const std::vector<std::string> ways_in{"listen", "connect", "stdio", "output"};
  command.config = {.command_line_only = {"check", "print-config", "clean-up"},
                    .replacements = {{ways_in, ways_in},
                                     {{"key", "insecure", "stdio", "output"}, {"key", "insecure", "make-key"}},
                                     {{"event"}, {"filter"}}},
                    .set_text = [this](std::string text) { settings = std::move(text); }};
}

bool SetupOptions::run_instead(const std::vector<SourceType>& sources, const std::function<void()>& validate) const {
  const auto asked = std::ranges::count(std::array{check, print_config, clean_up}, true);
  if (asked == 0) return false;
  if (asked > 1) throw UsageError{"--check, --print-config and --clean-up exclude each other", "give one"};
  if (print_config || !settings.empty()) validate();
  if (print_config) std::fputs(settings.c_str(), stdout);
  if (check) run_check();
  if (const auto problem = clean_up ? clear_leftovers(sources) : std::nullopt) throw std::runtime_error{*problem};
  return true;
}

struct DaemonOptions {
  std::vector<SourceType> sources;
  ServiceOptions service;
  SetupOptions setup;
  FlightOptions flight;
  RequestOptions what;
  FileOutput output;
};

std::uint64_t parse_memory(const std::string& text) {
  const auto memory = parse_size("--memory", text);
  if (memory >= Budget::smallest && memory <= Budget::largest) return memory;
  throw UsageError{"--memory cannot be '" + text + "'", "give a size from 1M to 1G"};
}

// With no host to hold event tables, counters go by what this kernel knows.
wire::Request own_request(const RequestOptions& what) {
  auto request = what.request();
  if (const auto wish = what.counters())
    request.counters = choices_of(resolve_counters(*wish, report_pmus()), log_line);
  return request;
}

// Files in RAM stay when we give way, so they get a fixed part of it.
void fit_to_memory(FileOutput& output) {
  struct stat status {};
  if (output.path == "-" || (::stat(output.path.c_str(), &status) == 0 && !S_ISREG(status.st_mode))) return;
  const auto room = room_for_files_at(output.path);
  if (!room || (output.request.max_size != 0 && output.request.max_size <= *room)) return;
  output.request.max_size = *room;
  log_line("the file lies in RAM, so --max-size is " + size_text(*room) + ", a quarter of what is free");
}

FlightSettings fitted_to_memory(FlightSettings settings) {
  auto room = room_for_files_at(settings.folder);
  if (!room) return settings;
  for (const auto& name : list_folder(settings.folder)) {
    struct stat status {};
    if (::stat((settings.folder + '/' + name).c_str(), &status) == 0)
      *room += static_cast<std::uint64_t>(status.st_size);
  }
  if (settings.quota <= *room) return settings;
  settings.quota = *room;
  log_line("the snapshots lie in RAM, so --quota is " + size_text(*room) + ": they may take a quarter of what is free");
  return settings;
}

void serve_stdio(const DaemonOptions& options) {
  own_the_carrier();
  auto streams = take_standard_streams();
  std::optional<Workload> command;
  if (!options.output.command.empty()) command.emplace(options.output.command, true, options.output.whole_device);
  asio::io_context io;
  clear_leftovers(
      options.sources);  // If that fails, so does a request to trace, and it gives the reason. Counting still works.
  LocalBackend backend{io, options.sources, options.output.memory, command ? &*command : nullptr};
  Service service{io, options.service, {}, backend};
  service.serve_pipes(std::move(streams.input), std::move(streams.output));
  io.run();
}

void serve_network(DaemonOptions& options, ServiceManager& manager) {
  const auto key_path = options.setup.make_key ? provide_key(options.service.trust.key_path()) : "";
  const bool reachable = options.service.listen || options.service.connect || manager.has_sockets();
  Trust trust;
  if (reachable) trust = key_path.empty() ? options.service.trust.trust("sonded") : Trust{{read_key_file(key_path)}};
  options.service.server.on_status = [&](const std::string& text) { manager.status(text); };
  options.service.on_stopping = [&] { manager.stopping(); };
  asio::io_context io;
  if (const auto problem = clear_leftovers(options.sources))
    log_line("warning: " + *problem);  // It may be mended before a host asks.
  LocalBackend backend{io, options.sources, options.output.memory, nullptr};
  if (options.flight.wanted())
    backend.start_flight_recorder(
        fitted_to_memory(with_writable_folder(options.flight.settings(own_request(options.what)))));
  Service service{io, options.service, trust, backend};
  for (auto& socket : manager.take_sockets()) service.listen(std::move(socket), trust);
  manager.ready();
  const auto feeding = manager.feed_watchdog(io);
  io.run();
}

// Touches nothing, so that a config file can be checked anywhere.
void validate(const DaemonOptions& options, bool has_sockets) {
  const auto& service = options.service;
  const bool listens = service.listen || has_sockets;
  const bool to_file = !options.output.path.empty();
  const bool flight = options.flight.wanted();
  if (flight && (service.stdio || to_file))
    throw UsageError{"--flight goes with neither --stdio nor --output", "leave one out"};
  const auto ways = std::ranges::count(std::array{listens, !!service.connect, service.stdio, to_file}, true);
  if (ways > 1 || (ways == 0 && !flight)) {
    throw UsageError{"give one of --listen, --connect, --stdio and --output",
                     has_sockets ? "the socket unit counts as --listen" : "see 'sonded --help'"};
  }
  if (options.setup.make_key && service.trust.key_path().empty()) {
    throw UsageError{"--make-key has no file to make", "add --key FILE"};
  }
  if (to_file) {
    options.what.request();
    return;
  }
  if (flight) options.flight.settings(options.what.request());
  if (!flight && options.what.any_given())
    throw UsageError{"the host chooses what to record", "give those options to 'sonde'"};
  if (service.stdio) return;
  if (!options.output.command.empty()) throw UsageError{"a command needs --output or --stdio", "leave it out"};
  if (ways != 0) service.trust.require_one();
}

void run_daemon(DaemonOptions& options) {
  if (options.setup.run_instead(options.sources, [&] { validate(options, false); })) return;
  ServiceManager manager;
  validate(options, manager.has_sockets());
  if (manager.has_sockets()) options.service.listen.reset();
  auto& output = options.output;
  if (output.memory == 0) output.memory = Budget::default_for_this_device();
  if (!output.path.empty()) {
    output.request = own_request(options.what);
    fit_to_memory(output);
    return record_to_file(output, options.sources);
  }
  return options.service.stdio ? serve_stdio(options) : serve_network(options, manager);
}

}  // namespace

Command daemon_command(std::vector<SourceType> sources) {
  const auto owned = std::make_shared<DaemonOptions>();
  auto& options = *owned;
  options.sources = std::move(sources);
  auto& output = options.output;
  Command command{"sonded",
                  "Records this device's kernel events and stack samples, for a host or into a file",
                  "sonded --check\n"
                  "  sonded --listen 0.0.0.0:7447 --key board.key\n"
                  "  sonded --output make.sonde -e sched --sample 999 -- make",
                  {},
                  [owned] { run_daemon(*owned); },
                  {},
                  [&](std::vector<std::string> words) { output.command = std::move(words); }};
  options.service.add_to(command.options);
  command.options.insert(
      command.options.end(),
      {{"--memory", "SIZE", "Budget for the kernel's rings and our queues (an eighth of RAM, 4M to 64M)",
        [&](const auto& text) { output.memory = parse_memory(text); }},
       text_option("-o,--output", "FILE", "Record into this file instead; a COMMAND after -- is run and recorded",
                   output.path),
       flag_option("--all", "While COMMAND runs, record the whole device and not just it", output.whole_device)});
  options.setup.add_to(command);
  options.flight.add_to(command.options);
  options.what.add_to(command.options);
  return command;
}

}  // namespace sonde
