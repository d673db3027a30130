#pragma once

#include <atomic>
#include <deque>
#include <list>
#include <map>
#include <set>

#include "common/link/link.hpp"
#include "common/link/rate_limit.hpp"
#include "host/commands/listen/recording_folder.hpp"
#include "host/remote/dial_in.hpp"
#include "host/remote/fetch.hpp"
#include "host/remote/receiver.hpp"

namespace sonde {

// Records each device that calls into a file of its own, and relays local commands to them.
class Collector {
 public:
  static constexpr std::size_t most_devices = 2000;
  // Connections, and recordings, under one key of a folder. A device that keeps rebooting needs several.
  static constexpr std::size_t most_for_a_key = 16;

  struct Handlers {
    std::function<void(const std::string&)> log;  // It may hold text from a device.
    std::function<void(const std::string& path)> on_whole_file;
    std::function<void()> on_change;
  };
  struct Progress {
    std::size_t recording = 0;  // Devices.
    std::size_t away = 0;
    std::size_t whole = 0;  // Files.
    std::uint64_t bytes = 0;
  };

  Collector(asio::io_context& io, RecordingFolder folder, RequestTemplate what, std::chrono::milliseconds link_timeout,
            Handlers handlers);
  ~Collector();  // NOLINT(bugprone-exception-escape)

  void admit(const Connection& connection);
  // Asks every device for its End, and starts no more recordings.
  void stop();
  // It was stopped, and waits for nothing more.
  bool is_done() const;
  Progress progress() const;

 private:
  struct Upload;

  // One connection.
  struct Peer {
    struct AwaitingGreeting {};
    struct AwaitingFile {};  // The folder is searched for a recording that it holds.
    struct Uploading {
      Upload* upload;
    };
    struct Closing {};  // It has our last frames, and closes or answers the Release.

    std::string address;
    std::string key_name;
    std::shared_ptr<Link> link;
    Alarm deadline;
    std::variant<AwaitingGreeting, AwaitingFile, Uploading, Closing> state{};
    wire::Greeting greeting{};

    Upload* upload() const;
    std::string device_name() const;
    std::string run_name() const;
  };
  using PeerHandle = std::list<Peer>::iterator;

  // One recording, which may outlast several connections.
  struct Upload {
    struct DeviceAway {
      Alarm expiry;
    };
    struct Streaming {};
    struct ListingFiles {};  // To fetch, the whole file is read again.
    using Fetching = std::shared_ptr<FileFetch>;

    std::string name;
    std::string key_name;
    std::unique_ptr<wire::RecordingWriter> writer;
    std::variant<DeviceAway, PeerHandle> device;
    std::variant<Streaming, ListingFiles, Fetching> stage{};
    std::unique_ptr<Receiver> receiver{};
    LogRateLimit notice_limit{};

    const PeerHandle* peer() const { return std::get_if<PeerHandle>(&device); }
    void send(const wire::Frame& frame) const;
  };

  void guarded(PeerHandle peer, const std::function<void()>& step);
  void on_frame(PeerHandle peer, const wire::Frame& frame);
  void on_greeting(PeerHandle peer, const wire::Frame& frame);
  bool ask_for_call_backs(const Peer& peer);
  void seek_file(PeerHandle peer);
  Upload* upload_held_by(const Peer& peer);
  void attach(PeerHandle peer);
  void close_after(PeerHandle peer, const std::optional<wire::Frame>& last_frame);
  void disconnect(PeerHandle peer, const std::string& reason);

  Upload& new_upload(const Peer& peer);
  Upload& add_upload(const std::string& name, const std::string& key_name,
                     std::unique_ptr<wire::RecordingWriter> writer, const std::string& id);
  void await_return(Upload& upload);
  void take(Upload& upload, const wire::Frame& frame);
  void close_file(Upload& upload);
  bool fetches(const wire::RecordingWriter& writer) const;
  void list_files(Upload& upload);
  void fetch_files(Upload& upload);
  void release(Upload& upload);
  void fail(Upload& upload, const std::string& reason);
  void log_limited(LogRateLimit& limit, const std::string& text) const;

  asio::io_context& io_;
  RecordingFolder folder_;
  RequestTemplate what_;
  std::chrono::milliseconds link_timeout_;
  Handlers handlers_;
  std::atomic<bool> closing_ = false;  // For the readers.
  std::set<std::string> sought_;       // Recordings whose files are being read.
  LogRateLimit log_limit_;
  DiskThreads syncers_;
  DiskThreads readers_;
  std::optional<Relay> relay_;
  std::list<Peer> peers_;
  std::map<std::string, Upload> uploads_;  // By recording ID.
  std::set<std::string> done_runs_;        // Daemons that have given all that was asked.
  std::deque<std::set<std::string>::iterator> done_order_;
  Progress progress_;
  bool stop_wanted_ = false;
};

}  // namespace sonde
