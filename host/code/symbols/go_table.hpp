#pragma once

#include "host/code/symbols/elf_file.hpp"
#include "host/code/symbols/source_index.hpp"

namespace sonde {

struct GoFunction {
  std::uint64_t address = 0;
  std::uint64_t size = 0;  // Up to the next function.
  std::string_view name;
  bool is_top_frame = false;  // Go's own tracebacks end here. Go 1.16 has neither flag.
  bool writes_sp = false;     // In a way that its frame sizes do not show.
  std::uint64_t record = 0;   // The address of its entry in the table.
};

// The table that Go's runtime reads its own stacks by (pclntab), of Go 1.16 and later. No stripping removes it.
// Addresses are the linker's. What is damaged reads as absent.
class GoTable {
 public:
  // Null if there is none. The program must outlast the table, and views last as long as the program.
  static std::shared_ptr<const GoTable> find(const ElfFile& program);

  std::vector<GoFunction> functions() const;
  std::optional<GoFunction> function_at(std::uint64_t address) const;
  // How far the function has lowered the stack pointer before that instruction. Nothing for C code.
  std::optional<std::int32_t> frame_size_at(const GoFunction& function, std::uint64_t address) const;
  std::optional<std::string_view> file_at(const GoFunction& function, std::uint64_t address) const;
  // As SourceIndex::frames_at().
  std::vector<SourceFrame> frames_at(std::uint64_t address, std::optional<std::string_view> symbol) const;

 private:
  enum class Version : std::uint8_t { go116, go118, go120 };
  enum class Field : std::uint8_t { name, frame_sizes = 3, files, lines, value_tables, unit };
  struct TextSection {
    std::uint64_t offset = 0;  // As the table counts.
    std::uint64_t address = 0;
  };
  struct InlinedCall {
    std::string_view function;
    std::uint64_t site = 0;  // An instruction that has the caller's position.
  };

  explicit GoTable(const ElfFile& program) : program_{program}, word_{program.abi().word_bytes()} {}
  bool read(std::uint64_t header);
  std::optional<std::uint64_t> find_module(std::uint64_t header, std::uint64_t names);
  bool read_text_sections(std::uint64_t module);
  void find_function_data(std::uint64_t module);
  bool has_sound_inline_trees() const;

  std::uint64_t number_at(std::uint64_t address, std::size_t size) const;
  std::uint64_t pointer_at(std::uint64_t address) const;
  std::uint64_t start_of(std::uint64_t index) const;
  std::optional<std::uint64_t> record_of(std::uint64_t index) const;
  std::optional<GoFunction> function(std::uint64_t index) const;
  std::uint64_t field(const GoFunction& function, Field which) const;
  std::uint64_t arrays_of(const GoFunction& function) const;
  std::optional<std::int32_t> value_at(const GoFunction& function, std::uint64_t table, std::uint64_t address) const;
  std::int32_t inline_index_at(const GoFunction& function, std::uint64_t address) const;
  std::optional<std::uint64_t> inline_tree_of(const GoFunction& function) const;
  std::optional<InlinedCall> inlined_call(const GoFunction& function, std::int32_t index) const;

  const ElfFile& program_;
  std::size_t word_;
  Version version_ = Version::go120;
  std::uint64_t quantum_ = 1;  // The unit of distances in code.
  std::uint64_t count_ = 0;
  ByteView names_;
  ByteView units_;  // For each compilation unit, where its files are in files_.
  ByteView files_;
  ByteView values_;
  std::uint64_t index_ = 0;  // Where each function starts, and where its record is.
  std::vector<TextSection> text_;
  std::optional<std::uint64_t> function_data_;
  // By address. Only for a file whose linker left it to the loader to write pointers, as LLD does.
  std::vector<std::pair<std::uint64_t, std::uint64_t>> relocated_;
};

// The Go functions of a program, if it has any.
std::vector<ElfFunction> list_go_functions(const ElfFile& program);

}  // namespace sonde
