#include "host/formats/sqlite/database.hpp"

#include <fcntl.h>
#include <sqlite3.h>

#include <array>
#include <cerrno>
#include <filesystem>

#include <fmt/core.h>

#include "common/base/file.hpp"
#include "common/base/text.hpp"

namespace sonde::sql {
namespace {

// SQLite gives ":memory:" and "file:..." a meaning, and either may be a file's name.
std::string uri_of(const std::string& path) {
  std::string uri = path.starts_with('/') ? "file:" : "file:./";
  for (const std::uint8_t byte : as_bytes(path)) uri += fmt::format("%{:02x}", byte);
  return uri;
}

// Why the database's own file could not be written, or 0. A temporary database has no name.
int write_error_of(sqlite3* handle) {
  const int code = sqlite3_errcode(handle);
  if (code != SQLITE_FULL && code != SQLITE_IOERR) return 0;
  const char* path = sqlite3_db_filename(handle, "main");
  if (path == nullptr || *path == '\0' || sqlite3_db_readonly(handle, "main") != 0) return 0;
  int error = ENOSPC;
  if (code == SQLITE_IOERR) sqlite3_file_control(handle, "main", SQLITE_FCNTL_LAST_ERRNO, &error);
  return error;
}

}  // namespace

void Statement::Finalizer::operator()(sqlite3_stmt* handle) const { sqlite3_finalize(handle); }

bool Statement::step() {
  const int result = sqlite3_step(handle());
  if (result != SQLITE_ROW && result != SQLITE_DONE) throw failure_of(sqlite3_db_handle(handle()));
  return result == SQLITE_ROW;
}

std::string_view Statement::text(int column) const {
  const std::uint8_t* bytes = sqlite3_column_text(handle(), column);
  return as_text({bytes, static_cast<std::size_t>(sqlite3_column_bytes(handle(), column))});
}

void Database::Closer::operator()(sqlite3* handle) const { sqlite3_close_v2(handle); }

Database::Database(const std::string& uri, int flags) {
  sqlite3_hard_heap_limit64(std::int64_t{most_heap_mib} << 20);
  sqlite3* opened = nullptr;
  const int result = sqlite3_open_v2(uri.c_str(), &opened, flags | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, nullptr);
  handle_.reset(opened);
  if (result != SQLITE_OK) throw failure_of(opened);
  sqlite3_limit(opened, SQLITE_LIMIT_ATTACHED, 0);
  // With DQS_DML, a misspelt column in double quotes would pass for a string.
  for (const int setting : {SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER,
                            SQLITE_DBCONFIG_TRUSTED_SCHEMA, SQLITE_DBCONFIG_DQS_DML}) {
    sqlite3_db_config(opened, setting, 0, nullptr);
  }
  run(fmt::format("PRAGMA cache_size = -{}; PRAGMA temp_store = FILE", cache_mib << 10));
}

Database Database::temporary() {
  Database database{"", SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE};
  database.run("PRAGMA journal_mode = OFF");
  return database;
}

Database Database::for_writing(const std::string& path) {
  Database database{uri_of(path) + "?nolock=1", SQLITE_OPEN_READWRITE};
  database.run("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF");
  return database;
}

Database Database::for_reading(const std::string& path) {
  // Even a reader would leave files beside a database in WAL mode, unless it is immutable.
  Database database{uri_of(path) + "?immutable=1", SQLITE_OPEN_READONLY};
  database.run("PRAGMA cell_size_check = ON");
  return database;
}

void Database::run(const std::string& statements) {
  if (sqlite3_exec(handle(), statements.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) throw failure_of(handle());
}

Statement Database::prepare(const std::string& statement) {
  sqlite3_stmt* prepared = nullptr;
  if (sqlite3_prepare_v2(handle(), statement.c_str(), -1, &prepared, nullptr) != SQLITE_OK) throw failure_of(handle());
  return Statement{prepared};
}

std::vector<std::string> Database::texts(const std::string& statement) {
  std::vector<std::string> found;
  for (Statement rows = prepare(statement); rows.step();) found.emplace_back(rows.text(0));
  return found;
}

SetupError failure_of(sqlite3* handle) {
  const std::string cause = "SQLite: " + printable(sqlite3_errmsg(handle));
  if (const int error = write_error_of(handle); error != 0) {
    return system_failure(std::string{"write "} + sqlite3_db_filename(handle, "main"), error);
  }
  switch (sqlite3_errcode(handle)) {
    case SQLITE_NOMEM:
    case SQLITE_TOOBIG:
      return {cause, fmt::format("a statement may use {} MiB, so ask for less at a time", Database::most_heap_mib)};
    case SQLITE_FULL:
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
      return {cause, "make room on the disk, or set TMPDIR to a writable folder with more"};
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
      return {cause, "export the recording again, or query the recording itself"};
    default:
      return {cause, "change the statement; docs/query.md has examples"};
  }
}

bool is_database_file(const std::string& path) {
  std::error_code absent;
  if (path == "-" || !std::filesystem::is_regular_file(path, absent)) return false;
  std::array<std::uint8_t, 16> start{};
  return File::open(path, O_RDONLY).read_fully(start) == start.size() && text_before_nul(start) == "SQLite format 3";
}

}  // namespace sonde::sql
