#include "host/formats/sqlite/event_store.hpp"

#include <sqlite3.h>

#include <algorithm>
#include <bit>
#include <deque>
#include <functional>
#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>
#include <queue>
#include <utility>

// A row is varints: the ID's step, a bit for each column that has changed, and for each of those a tag. After that of
// an integer comes its step, and after that of a text its bytes and a NUL. Each chunk starts from a row of NULLs.
namespace sonde::sql {
namespace {

constexpr std::uint64_t null_tag = 0;
constexpr std::uint64_t integer_tag = 1;
constexpr std::uint64_t empty_text_tag = 2;  // Plus the size.

void put_varint(std::string& out, std::uint64_t number) { protozero::add_varint_to_buffer(&out, number); }

std::uint64_t step_between(std::int64_t from, std::int64_t to) {
  return protozero::encode_zigzag64(
      static_cast<std::int64_t>(static_cast<std::uint64_t>(to) - static_cast<std::uint64_t>(from)));
}

std::int64_t after_step(std::int64_t from, std::uint64_t step) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(from) +
                                   static_cast<std::uint64_t>(protozero::decode_zigzag64(step)));
}

void put_value(std::string& out, const SqlValue& value, std::int64_t number_before) {
  switch (value.type) {
    case SqlValue::Type::null:
      return put_varint(out, null_tag);
    case SqlValue::Type::integer:
      put_varint(out, integer_tag);
      return put_varint(out, step_between(number_before, value.number));
    case SqlValue::Type::text:
      put_varint(out, empty_text_tag + value.text.size());
      out.append(value.text) += '\0';
  }
}

// In place of the value before it.
void take_value(const char*& at, const char* end, SqlValue& value) {
  const std::uint64_t tag = protozero::decode_varint(&at, end);
  if (tag == null_tag) {
    value = {};
  } else if (tag == integer_tag) {
    value = SqlValue::of(after_step(value.number, protozero::decode_varint(&at, end)));
  } else {
    value = SqlValue::of(std::string_view{at, static_cast<std::size_t>(tag - empty_text_tag)});
    at += value.text.size() + 1;
  }
}

// Of two keys, each the values of the grouping's columns.
bool group_precedes(const std::vector<GroupColumn>& grouping, std::string_view left, std::string_view right) {
  const char* left_at = left.data();
  const char* right_at = right.data();
  for (const GroupColumn& group : grouping) {
    SqlValue a;
    SqlValue b;
    take_value(left_at, left.data() + left.size(), a);
    take_value(right_at, right.data() + right.size(), b);
    if (a != b) return group.descending ? a > b : a < b;
  }
  return false;
}

}  // namespace

// A database, so that the file is found, limited and reported as SQLite's others are.
EventStore::SpillFile::SpillFile() {
  database.run("PRAGMA cache_size = -1024; CREATE TABLE chunks (bytes BLOB); BEGIN");
  insert = database.prepare("INSERT INTO chunks VALUES (?)");
  select = database.prepare("SELECT bytes FROM chunks WHERE rowid = ?");
}

EventStore::EventStore(const TableDemand& demand, std::vector<GroupColumn> grouping) : grouping_{std::move(grouping)} {
  for (std::size_t column = event_column::id + 1; column < event_column::count; ++column) {
    const bool is_key = std::ranges::count(grouping_, column, &GroupColumn::column) > 0;
    if (is_key || demand.has("events", event_column::names[column])) columns_.push_back(column);
  }
  if (grouping_.empty()) runs_.emplace_back();
}

void EventStore::add(const EventRow& row) { append(run_of(row), row); }

bool EventStore::RowRun::ends_with(std::size_t column, const SqlValue& value) const {
  const LastValue& held = last[column];
  return value.type == held.type && value.number == held.number &&
         value.text == std::string_view{open.data() + held.offset, held.size};
}

EventStore::RowRun& EventStore::run_of(const EventRow& row) {
  if (grouping_.empty()) return runs_.front();
  // Events come in patterns, so a guess mostly saves the search.
  if (!runs_.empty()) {
    const std::size_t guess = runs_[last_run_].follower;
    const auto fits = [&](const GroupColumn& group) { return runs_[guess].ends_with(group.column, row[group.column]); };
    if (!runs_[guess].open.empty() && std::ranges::all_of(grouping_, fits)) return runs_[last_run_ = guess];
  }
  const std::size_t found = look_up_run(row);
  if (found == most_groups) {
    ungroup();
    return runs_.front();
  }
  runs_[std::exchange(last_run_, found)].follower = found;
  return runs_[found];
}

std::size_t EventStore::look_up_run(const EventRow& row) {
  key_.clear();
  for (const GroupColumn& group : grouping_) put_value(key_, row[group.column], 0);
  const auto [entry, is_new] = run_by_key_.try_emplace(key_, runs_.size());
  if (is_new) runs_.emplace_back();
  return entry->second;
}

void EventStore::append(RowRun& run, const EventRow& row) {
  std::uint64_t changed = 0;
  for (const std::size_t column : columns_) {
    if (!run.ends_with(column, row[column])) changed |= std::uint64_t{1} << column;
  }
  const std::int64_t id = row[event_column::id].number;
  put_varint(run.open, step_between(std::exchange(run.last[event_column::id].number, id), id));
  put_varint(run.open, changed);
  for (; changed != 0; changed &= changed - 1) {
    const auto column = static_cast<std::size_t>(std::countr_zero(changed));
    const SqlValue& value = row[column];
    put_value(run.open, value, run.last[column].number);
    run.last[column] = {value.type, value.number, run.open.size() - value.text.size() - 1, value.text.size()};
  }
  // Before the string would grow again.
  constexpr std::size_t margin = chunk_bytes / 8;
  if (run.open.size() >= chunk_bytes - margin) close_chunk(run);
}

void EventStore::close_chunk(RowRun& run) {
  std::string bytes = std::exchange(run.open, {});
  run.last = {};
  if (bytes.empty()) return;
  if (held_bytes_ + bytes.capacity() <= most_held_bytes) {
    held_bytes_ += bytes.capacity();
    run.chunks.push_back({std::move(bytes), 0});
    return;
  }
  if (!spill_) spill_.emplace();
  sqlite3_stmt* insert = spill_->insert->handle();
  if (sqlite3_bind_blob64(insert, 1, bytes.data(), bytes.size(), SQLITE_STATIC) != SQLITE_OK) {
    throw failure_of(spill_->database.handle());
  }
  spill_->insert->step();
  sqlite3_reset(insert);
  run.chunks.push_back({{}, sqlite3_last_insert_rowid(spill_->database.handle())});
}

void EventStore::fetch(std::int64_t spilled_id, std::string& bytes) {
  Statement& select = *spill_->select;
  sqlite3_bind_int64(select.handle(), 1, spilled_id);
  const void* found = select.step() ? sqlite3_column_blob(select.handle(), 0) : nullptr;
  if (found == nullptr) throw failure_of(spill_->database.handle());
  bytes.assign(static_cast<const char*>(found), static_cast<std::size_t>(sqlite3_column_bytes(select.handle(), 0)));
  sqlite3_reset(select.handle());
}

void EventStore::ungroup() {
  for (RowRun& run : runs_) close_chunk(run);
  const std::vector<RowRun> groups = std::exchange(runs_, std::vector<RowRun>(1));
  grouping_.clear();
  run_by_key_.clear();

  std::deque<RowCursor> cursors;
  using Head = std::pair<std::int64_t, RowCursor*>;
  std::priority_queue<Head, std::vector<Head>, std::greater<>> heads;
  const auto advance = [&](RowCursor& cursor) {
    if (cursor.next()) heads.emplace(cursor.row()[event_column::id].number, &cursor);
  };
  for (const RowRun& group : groups) advance(cursors.emplace_back(*this, std::span{&group, 1}));
  held_bytes_ = 0;  // The groups' chunks are about to go.
  while (!heads.empty()) {
    RowCursor& first = *heads.top().second;
    heads.pop();
    append(runs_.front(), first.row());
    advance(first);
  }
}

void EventStore::finish() {
  for (RowRun& run : runs_) close_chunk(run);
  if (grouping_.empty()) return;
  std::vector<std::pair<std::string_view, std::size_t>> keys{run_by_key_.begin(), run_by_key_.end()};
  std::ranges::sort(keys, [this](const auto& a, const auto& b) { return group_precedes(grouping_, a.first, b.first); });
  std::vector<RowRun> sorted;
  sorted.reserve(keys.size());
  for (const auto& key : keys) sorted.push_back(std::move(runs_[key.second]));
  runs_ = std::move(sorted);
  run_by_key_.clear();
}

bool EventStore::RowCursor::next() {
  if (at_ == end_ && !open_next_chunk()) return false;
  SqlValue& id = row_[event_column::id];
  id = SqlValue::of(after_step(id.number, protozero::decode_varint(&at_, end_)));
  for (std::uint64_t changed = protozero::decode_varint(&at_, end_); changed != 0; changed &= changed - 1) {
    take_value(at_, end_, row_[static_cast<std::size_t>(std::countr_zero(changed))]);
  }
  return true;
}

bool EventStore::RowCursor::open_next_chunk() {
  for (; !runs_.empty() && chunk_ == runs_.front().chunks.size(); chunk_ = 0) runs_ = runs_.subspan(1);
  if (runs_.empty()) return false;
  const RowChunk& chunk = runs_.front().chunks[chunk_++];
  if (chunk.bytes.empty()) store_.fetch(chunk.spilled_id, fetched_);
  const std::string& bytes = chunk.bytes.empty() ? fetched_ : chunk.bytes;
  at_ = bytes.data();
  end_ = at_ + bytes.size();
  row_ = {};
  return true;
}

}  // namespace sonde::sql
