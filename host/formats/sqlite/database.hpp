#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/error.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace sonde::sql {

// A prepared statement. It must go before its database does.
class Statement {
 public:
  explicit Statement(sqlite3_stmt* handle) : handle_{handle} {}

  // False after the last row. Throws if it fails.
  bool step();
  // Of the current row. It lasts until the next step.
  std::string_view text(int column) const;
  sqlite3_stmt* handle() const { return handle_.get(); }

 private:
  struct Finalizer {
    void operator()(sqlite3_stmt* handle) const;
  };
  std::unique_ptr<sqlite3_stmt, Finalizer> handle_;
};

// A connection that can reach no file but its own and SQLite's temporary ones, and loads no code.
class Database {
 public:
  static constexpr int cache_mib = 32;
  static constexpr int most_heap_mib = 1024;

  // What outgrows the cache goes to a file without a name.
  static Database temporary();
  // Into an empty file, without a journal: after a failure the file is worthless.
  static Database for_writing(const std::string& path);
  static Database for_reading(const std::string& path);

  void run(const std::string& statements);
  Statement prepare(const std::string& statement);
  // The first column of each row.
  std::vector<std::string> texts(const std::string& statement);
  sqlite3* handle() const { return handle_.get(); }

 private:
  Database(const std::string& uri, int flags);

  struct Closer {
    void operator()(sqlite3* handle) const;
  };
  std::unique_ptr<sqlite3, Closer> handle_;
};

// The connection's last error, with a remedy.
SetupError failure_of(sqlite3* handle);

// Whether `path` is a plain file that opens as SQLite's do.
bool is_database_file(const std::string& path);

}  // namespace sonde::sql
