#pragma once

#include <atomic>
#include <deque>
#include <list>
#include <map>
#include <set>

#include "common/link/link.hpp"
#include "common/link/rate_limit.hpp"
#include "host/remote/receiver.hpp"
#include "host/remote/recording_folder.hpp"

namespace sonde {

// Records each device that calls into a file of its own.
class Reception {
 public:
  static constexpr std::size_t most_devices = 2000;
  // Calls, and recordings, under one key of a folder. A device that keeps rebooting needs several.
  static constexpr std::size_t most_for_a_key = 16;

  struct Handlers {
    std::function<void(const std::string&)> log;  // It may hold text from a device.
    std::function<void(const std::string& path)> on_whole_file;
    std::function<void()> on_change;
  };
  struct Counts {
    std::size_t recording = 0;  // Devices.
    std::size_t away = 0;
    std::size_t whole = 0;  // Files.
    std::uint64_t bytes = 0;
  };

  Reception(asio::io_context& io, RecordingFolder folder, Order order, std::chrono::milliseconds link_timeout,
            Handlers handlers);
  ~Reception();

  void admit(const Connection& connection);
  // Asks every device for its End, and starts no more recordings.
  void stop();
  bool has_callers() const { return !calls_.empty(); }
  Counts counts() const;

 private:
  struct Stay;
  // One link.
  struct Call {
    std::string address;
    std::string key_name;
    std::shared_ptr<Link> link;
    Alarm deadline;
    std::optional<wire::Greeting> greeting{};
    Stay* stay = nullptr;
  };
  using CallHandle = std::list<Call>::iterator;
  // One recording, which may outlast several calls.
  struct Stay {
    std::string name;
    std::string key_name;
    std::unique_ptr<wire::RecordingWriter> writer;
    Alarm expiry;
    std::unique_ptr<Intake> intake{};
    std::optional<CallHandle> call{};
    LogRateLimit notices{};
  };
  void on_frame(CallHandle call, const wire::Frame& frame);
  void guarded(CallHandle call, const std::function<void()>& step);
  void seek_file(CallHandle call);
  void welcome(CallHandle call);
  Stay& new_stay(const Call& call);
  Stay& add_stay(const std::string& name, const std::string& key_name, std::unique_ptr<wire::RecordingWriter> writer,
                 const std::string& id);
  void log_limited(LogRateLimit& limit, const std::string& text) const;
  void take(CallHandle call, const wire::Frame& frame);
  void conclude(CallHandle call);
  void hang_up(CallHandle call, const std::string& reason);
  void await_return(Stay& stay);
  void close_stay(Stay& stay, const std::string& reason);

  asio::io_context& io_;
  RecordingFolder folder_;
  Order order_;
  std::chrono::milliseconds link_timeout_;
  Handlers handlers_;
  std::atomic<bool> closing_ = false;
  std::set<std::string> sought_;  // Recordings whose files are being read.
  LogRateLimit log_limit_;
  DiskThreads syncers_;
  DiskThreads readers_;
  std::list<Call> calls_;
  std::map<std::string, Stay> stays_;  // By recording ID.
  std::set<std::string> done_runs_;    // Daemons that have given all that was asked.
  std::deque<std::set<std::string>::iterator> done_order_;
  Counts counts_;
  bool stopping_ = false;
};

}  // namespace sonde
