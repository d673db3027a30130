#include "daemon/capture/file_output.hpp"

#include <asio/io_context.hpp>

#include "common/link/end_signals.hpp"
#include "common/options/capture_status.hpp"
#include "common/wire/recording_writer.hpp"
#include "daemon/capture/recording.hpp"

namespace sonde {

void record_to_file(const FileOutput& output, const std::vector<SourceType>& sources) {
  std::optional<Workload> command;
  if (!output.command.empty()) command.emplace(output.command, output.path == "-", output.whole_device);
  wire::RecordingWriter writer{output.path};
  // The command has the terminal, so the status line would tangle with its output.
  CaptureStatus status{"sonded", !command};
  asio::io_context io;
  EndSignals signals{io};

  CaptureEnvironment environment{io, sources, Budget{output.memory}};
  std::optional<Recording> recording;
  Pump writing{io, [&] {
                 const auto frames = recording->take_frames();
                 for (const auto& frame : frames) {
                   writer.write(frame);
                   status.update(frame, writer);
                 }
                 if (recording->ended()) return io.stop();
                 if (!frames.empty()) writing.request();
               }};
  const Feed::Handlers handlers{[&] { writing.request(); },
                                [](const std::string& reason) { throw std::runtime_error{reason}; }};
  recording.emplace(environment, output.request, environment.free_without_captures(), handlers,
                    command ? &*command : nullptr);
  signals.async_wait([&](std::error_code, int) { recording->stop("sonded was told to exit"); });
  try {
    io.run();
    writer.close();
  } catch (const std::exception& error) {
    throw std::runtime_error{error.what() + status.abandon(writer)};
  }
  status.finish(writer);
}

}  // namespace sonde
