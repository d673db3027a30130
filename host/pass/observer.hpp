#pragma once

#include "host/formats/input.hpp"

namespace sonde {

// Sees the records of a Pass in time order, each after the machine has taken it. It overrides what it cares about.
class Observer {
 public:
  Observer() = default;
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer() = default;

  // The events and samples that it cannot do without. It may be given more, for the sake of other observers.
  virtual Need need() const { return {}; }

  // Every record, before the call for its kind.
  virtual void on_record(const Record&) {}

  virtual void on_event(const Record&, const TraceEvent&) {}
  virtual void on_sample(const Record&, const Sample&) {}
  virtual void on_loss(const Record&, const Loss&) {}
  virtual void on_map(const Record&, const MapAdded&) {}
  virtual void on_scan(const Record&, const ProcessScanned&) {}
  virtual void on_name(const Record&, const ThreadNamed&) {}
  virtual void on_fork(const Record&, const ThreadForked&) {}
  virtual void on_exit(const Record&, const ThreadExited&) {}
  virtual void on_resume(const Record&, const ThreadResumed&) {}
  virtual void on_data(const Record&, const StreamData&) {}

  // After the last record.
  virtual void on_end(const ReadStatus&) {}

  // Makes the calls above for one record.
  void observe(const Record& record) {
    on_record(record);
    std::visit([&](const auto& body) { dispatch(record, body); }, record.body);
  }

 private:
  // There is no catch-all, so a new kind of record does not compile until it has a line here.
  void dispatch(const Record& record, const TraceEvent& body) { on_event(record, body); }
  void dispatch(const Record& record, const Sample& body) { on_sample(record, body); }
  void dispatch(const Record& record, const Loss& body) { on_loss(record, body); }
  void dispatch(const Record& record, const MapAdded& body) { on_map(record, body); }
  void dispatch(const Record& record, const ProcessScanned& body) { on_scan(record, body); }
  void dispatch(const Record& record, const ThreadNamed& body) { on_name(record, body); }
  void dispatch(const Record& record, const ThreadForked& body) { on_fork(record, body); }
  void dispatch(const Record& record, const ThreadExited& body) { on_exit(record, body); }
  void dispatch(const Record& record, const ThreadResumed& body) { on_resume(record, body); }
  void dispatch(const Record& record, const StreamData& body) { on_data(record, body); }
};

}  // namespace sonde
