#pragma once

#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "host/formats/sqlite/database.hpp"
#include "host/formats/sqlite/event_row.hpp"
#include "host/formats/sqlite/schema.hpp"

namespace sonde::sql {

struct GroupColumn {
  std::size_t column = 0;
  bool descending = false;

  friend bool operator==(const GroupColumn&, const GroupColumn&) = default;
};

// The rows of `events` for a statement that only scans them, which costs a fraction of a b-tree. A row holds only what
// differs from the one before. Rows can be dealt into groups as they come, which spares GROUP BY its sort.
class EventStore {
 public:
  static constexpr std::size_t chunk_bytes = 8 << 10;
  static constexpr std::size_t most_held_bytes = 8 << 20;  // Further chunks go to a temporary file.
  static constexpr std::size_t most_groups = 2048;         // With more, the rows go back into the order of their IDs.

  // Keeps the ID, and the columns in demand.
  EventStore(const TableDemand& demand, std::vector<GroupColumn> grouping);

  // IDs must rise.
  void add(const EventRow& row);
  // After the last row.
  void finish();

  // Rows are in the order of these columns, and then of their IDs.
  const std::vector<GroupColumn>& grouping() const { return grouping_; }

 private:
  struct RowChunk {
    std::string bytes;
    std::int64_t spilled_id = 0;  // If it has no bytes.
  };

  // The rows of one group.
  struct RowRun {
    // A value of the open chunk's last row. Its text is in that chunk.
    struct LastValue {
      SqlValue::Type type = SqlValue::Type::null;
      std::int64_t number = 0;
      std::size_t offset = 0;
      std::size_t size = 0;
    };

    bool ends_with(std::size_t column, const SqlValue& value) const;

    std::vector<RowChunk> chunks;
    std::string open;
    std::array<LastValue, event_column::count> last{};
    std::size_t follower = 0;  // The run that got the next row, the last time.
  };

 public:
  // A scan of a finished store.
  class RowCursor {
   public:
    explicit RowCursor(EventStore& store) : RowCursor{store, store.runs_} {}
    RowCursor(EventStore& store, std::span<const RowRun> runs) : store_{store}, runs_{runs} {}
    RowCursor(const RowCursor&) = delete;
    RowCursor& operator=(const RowCursor&) = delete;

    // False after the last row.
    bool next();
    // It lasts until the next. A NUL follows each text.
    const EventRow& row() const { return row_; }

   private:
    bool open_next_chunk();

    EventStore& store_;
    std::span<const RowRun> runs_;
    std::size_t chunk_ = 0;
    const char* at_ = nullptr;
    const char* end_ = nullptr;
    std::string fetched_;
    EventRow row_{};
  };

 private:
  struct SpillFile {
    SpillFile();

    Database database = Database::temporary();
    std::optional<Statement> insert;
    std::optional<Statement> select;
  };

  RowRun& run_of(const EventRow& row);
  std::size_t look_up_run(const EventRow& row);
  void append(RowRun& run, const EventRow& row);
  void close_chunk(RowRun& run);
  void fetch(std::int64_t spilled_id, std::string& bytes);
  void ungroup();

  std::vector<std::size_t> columns_;  // Besides the ID.
  std::vector<GroupColumn> grouping_;
  std::vector<RowRun> runs_;
  std::unordered_map<std::string, std::size_t> run_by_key_;
  std::string key_;
  std::size_t last_run_ = 0;
  std::size_t held_bytes_ = 0;
  std::optional<SpillFile> spill_;
};

}  // namespace sonde::sql
