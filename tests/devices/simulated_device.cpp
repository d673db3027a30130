// sonded's own server, with a kept recording in place of the kernel: it can run anywhere, and traces nothing.
// Whatever a host asks for, it gets that recording's frames.
#include <fcntl.h>

#include <csignal>

#include <asio/io_context.hpp>

#include "common/base/error.hpp"
#include "common/base/ids.hpp"
#include "common/base/text.hpp"
#include "common/wire/archive.hpp"
#include "common/wire/messages.hpp"
#include "daemon/flight/flight_recorder.hpp"
#include "daemon/serve/service.hpp"
#include "daemon/sources/elf_build_id.hpp"

namespace sonde {
namespace {

struct Simulation {
  std::string path;
  std::string name = "simulated";
  std::string boot_id = new_uuid();
  bool holds_end = false;
  std::string clock = "0,0,0";
  std::string program;
  std::string snapshots;
  std::string lacks;
};

std::vector<wire::Frame> numbered_frames(const std::string& path) {
  const auto content = read_file(path);
  if (!content || content->size() < wire::preamble_size) throw SetupError{"cannot read " + path, "name a recording"};
  wire::FrameParser parser;
  parser.feed(as_bytes(*content).subspan(wire::preamble_size));
  std::vector<wire::Frame> frames;
  while (auto frame = parser.next()) {
    if (frame->sequence != 0) frames.push_back(std::move(*frame));
  }
  return frames;
}

// The recording as this device would have made it.
std::vector<wire::Frame> frames_for(const Simulation& simulation, const wire::Request& request) {
  const auto program_id = simulation.program.empty() ? Bytes{} : elf_build_id(File::open(simulation.program, O_RDONLY));
  auto frames = numbered_frames(simulation.path);
  for (auto& frame : frames) {
    const auto replace = [&](const auto& message) {
      frame.payload = wire::encode(message).payload;
      frame.compressed = false;
    };
    if (auto description = wire::decode<wire::Description>(frame)) {
      description->recording_id = request.recording_id;
      description->boot_id = simulation.boot_id;
      description->hostname = simulation.name;
      description->keeps_files = request.fetch;
      replace(*description);
    }
    auto scan = program_id.empty() ? std::nullopt : wire::decode<wire::Scan>(frame);
    if (!scan) continue;
    for (auto& process : scan->processes) {
      for (auto& map : process.maps) {
        if (map.path.starts_with('/')) std::tie(map.path, map.build_id) = std::tie(simulation.program, program_id);
      }
    }
    replace(*scan);
  }
  return frames;
}

class Playback final : public Feed {
 public:
  Playback(asio::io_context& io, const Simulation& simulation, const wire::Request& request, std::function<void()> wake)
      : frames_{frames_for(simulation, request)}, holds_end_{simulation.holds_end}, pump_{io, std::move(wake)} {
    if (!request.fetch) return;
    files_.emplace();
    File program = File::try_open(simulation.program, O_RDONLY);
    const auto id = elf_build_id(program);
    if (!id.empty()) files_->keep(id, std::move(program));
  }

  std::vector<wire::Frame> take_frames() override {
    if (ended() || (holds_end_ && next_ + 1 == frames_.size())) return {};
    return {std::move(frames_[next_++])};
  }
  void stop(const std::string&) override {
    holds_end_ = false;
    pump_.request();
  }
  bool ended() const override { return next_ == frames_.size(); }
  std::optional<KeptFiles> take_files() override { return std::move(files_); }
  std::size_t window() const override { return 48 * 1024; }

 private:
  std::vector<wire::Frame> frames_;
  std::size_t next_ = 0;
  bool holds_end_;
  Pump pump_;
  std::optional<KeptFiles> files_;
};

// Each snapshot is the recording again, in a real store.
class SimulatedFlight final : public SnapshotProvider {
 public:
  explicit SimulatedFlight(const Simulation& simulation)
      : simulation_{simulation}, store_{simulation.snapshots, std::uint64_t{1} << 30} {}

  const SnapshotStore& store() const override { return store_; }
  std::vector<std::string> notices() const override { return {}; }
  void take_for(std::weak_ptr<Waiter> waiter) override {
    Bytes bytes;
    wire::append_preamble(bytes);
    for (const auto& frame : frames_for(simulation_, {})) wire::append_frame(bytes, frame);
    Draft draft{store_, 1};
    draft.append(bytes);
    draft.flush();
    draft.commit();
    (*waiter.lock())({{store_.list().back()}, {}}, "");
  }

 private:
  const Simulation& simulation_;
  SnapshotStore store_;
};

class SimulatedDevice final : public Backend {
 public:
  SimulatedDevice(asio::io_context& io, const Simulation& simulation) : io_{io}, simulation_{simulation} {
    std::string_view clock = simulation.clock;
    for (auto* part : {&host_ns_, &device_ns_, &drift_ppm_})
      *part = parse_number<std::int64_t>(take_until(clock, ',')).value();
  }

  std::string hostname() const override { return simulation_.name; }
  std::string boot_id() const override { return simulation_.boot_id; }
  std::uint64_t time_ns() const override {
    const auto passed_ns = clock_ns(CLOCK_BOOTTIME) - host_ns_;
    return static_cast<std::uint64_t>(device_ns_ + passed_ns + passed_ns * drift_ppm_ / 1'000'000);
  }
  std::vector<std::string> capabilities() const override {
    auto names = Backend::capabilities();
    std::erase(names, simulation_.lacks);
    return names;
  }
  SnapshotProvider* snapshots() override { return simulation_.snapshots.empty() ? nullptr : &flight_; }
  wire::EventNames event_names() const override { return {{"sched:sched_switch"}, {}}; }
  wire::Pmus pmus() const override { return {"armv7l", "", {{"software", 1, {}}}}; }
  std::unique_ptr<RequestHandler> count(const wire::CountRequest&, Link&) override {
    throw SetupError{"a simulated device has nothing to count", "use a guest"};
  }
  std::unique_ptr<Feed> record(const wire::Request& request, Feed::Handlers handlers,
                               const std::function<bool()>&) override {
    return std::make_unique<Playback>(io_, simulation_, request, std::move(handlers.on_frames));
  }

 private:
  asio::io_context& io_;
  const Simulation& simulation_;
  SimulatedFlight flight_{simulation_};
  std::int64_t host_ns_ = 0;
  std::int64_t device_ns_ = 0;
  std::int64_t drift_ppm_ = 0;
};

void simulate(const Simulation& simulation, const ServiceOptions& options) {
  asio::io_context io;
  SimulatedDevice device{io, simulation};
  Service service{io, options, options.stdio ? Trust{} : options.trust.trust("sonded"), device};
  if (options.stdio) service.serve_pipes(File{STDIN_FILENO}, File{STDOUT_FILENO});
  io.run();
}

}  // namespace
}  // namespace sonde

int main(int argc, char** argv) {
  using namespace sonde;
  std::signal(SIGPIPE, SIG_IGN);
  Simulation simulation;
  ServiceOptions options;
  Command command{
      "simulated_device",
      "Serves a kept recording as sonded would a new one",
      "",
      {text_option("recording", "FILE", "What every host gets", simulation.path, Option::Count::required),
       text_option("--name", "NAME", "Its host name", simulation.name),
       text_option("--boot-id", "ID", "Its boot ID, else a new one", simulation.boot_id),
       text_option("--clock", "HOST_NS,NS,PPM", "Its time at one boot time, and its drift", simulation.clock),
       text_option("--program", "FILE", "What its scanned processes have mapped, for --fetch", simulation.program),
       text_option("--snapshots", "DIR", "Have a flight recorder, which keeps its snapshots here",
                   simulation.snapshots),
       text_option("--without", "CAPABILITY", "Leave this out of the greeting", simulation.lacks),
       flag_option("--hold", "Keep the End back until the host stops the recording", simulation.holds_end)},
      [&] { simulate(simulation, options); }};
  options.add_to(command.options);
  return run_command_line(command, argc, argv);
}
