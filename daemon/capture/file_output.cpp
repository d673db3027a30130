#include "daemon/capture/file_output.hpp"

#include <asio/io_context.hpp>

#include "common/link/alarm.hpp"
#include "common/link/end_signals.hpp"
#include "common/options/capture_status.hpp"
#include "common/wire/recording_writer.hpp"
#include "daemon/capture/command_run.hpp"
#include "daemon/capture/recorder.hpp"
#include "daemon/capture/wake_up.hpp"

namespace sonde {

void record_to_file(const FileOutput& output) {
  std::optional<HeldCommand> command;
  if (!output.command.empty()) command.emplace(output.command, output.path == "-");
  wire::RecordingWriter writer{output.path};
  // The command has the terminal, so the status line would tangle with its output.
  CaptureStatus status{"sonded", !command};
  asio::io_context io;
  EndSignals signals{io};

  std::function<void()> pump;
  WakeUp wake_up{io, [&] { pump(); }};
  const auto wake = [&] { wake_up.request(); };
  const auto feed = command ? CommandRun{io, *command, output.whole_device}.record(output.request, output.memory, wake)
                            : std::make_unique<Recorder>(output.request, output.memory, read_free_memory(), wake);
  Alarm next_work{io};
  pump = [&] {
    feed->work();
    const auto frames = feed->take_frames();
    for (const auto& frame : frames) {
      writer.write(frame);
      status.update(frame, writer);
    }
    if (feed->ended()) return io.stop();
    if (!frames.empty()) wake();
    if (const auto time = feed->work_in(); time && !next_work.is_set()) next_work.set(*time, [&] { pump(); });
  };
  signals.async_wait([&](std::error_code, int) { feed->stop("sonded was told to exit"); });
  try {
    io.run();
    writer.close();
  } catch (const std::exception& error) {
    throw std::runtime_error{error.what() + status.abandon(writer)};
  }
  status.finish(writer);
}

}  // namespace sonde
