#include "common/options/command.hpp"

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/base/typed_names.hpp"
#include "host/commands/reading.hpp"
#include "host/commands/sample_filter.hpp"
#include "host/commands/shared_options.hpp"
#include "host/commands/types/output.hpp"
#include "host/commands/types/type_profile.hpp"
#include "host/output/warnings.hpp"

namespace sonde {
namespace {

struct TypesArguments : CodeArguments {
  std::optional<std::string> type;
  std::optional<std::uint32_t> line_size;
};

SetupError no_type_error(const std::string& name, const std::vector<TypeUse>& types) {
  std::vector<std::string> names;
  for (const TypeUse& use : types) {
    const std::string& whole = use.type->name;
    const auto bare = whole.substr(whole.find(' ') + 1);
    names.push_back(!is_called(*use.type, bare) || name.find(' ') != std::string::npos ? whole : bare);
  }
  return {"no sample touches a type named '" + name + "'",
          did_you_mean(near_names(name, names), "leave out --type to see the types")};
}

void run_types(TypesArguments& arguments) {
  settle_filter(arguments.options.filter, arguments.json);
  Reading reading{arguments.path};
  Pass pass{reading.input(), arguments.options.stacks};
  SampledCode code{pass, arguments.options};
  pass.run();
  TypeProfile profile = profile_types(code, [&](std::size_t done, std::size_t all) {
    reading.show_progress("examined " + std::to_string(done) + " of " + std::to_string(all) + " functions");
  });
  reading.end_progress();

  auto warnings = sampling_warnings(code);
  add_warnings(warnings, doubt_sentences(profile.why_unexamined), "cannot examine ");
  add_warnings(warnings, doubt_sentences(profile.doubts));
  if (arguments.type) {
    const std::string name{trim(*arguments.type)};
    const auto is_other = [&](const TypeUse& use) { return !is_called(*use.type, name); };
    if (std::ranges::all_of(profile.types, is_other)) {
      reading.finish(warnings);
      throw no_type_error(name, profile.types);
    }
    std::erase_if(profile.types, is_other);
  }
  const TypesView view{choose_line_size(code.device, arguments.line_size), arguments.type.has_value()};
  (arguments.json ? write_types_json : write_types_text)(code, profile, view, reading.out());
  reading.finish(warnings);
}

}  // namespace

Command types_command() {
  const auto arguments = std::make_shared<TypesArguments>();
  return with_options(
      {"types",
       "Show the data types and struct members that the sampled loads and stores touch",
       "sonde types board.sonde --sysroot rootfs/ --type 'struct packet'",
       {file_argument(arguments->path),
        optional_text("--type", "NAME", "Only this type, with all its members and holes", arguments->type),
        line_size_option(arguments->line_size)},
       [arguments] { run_types(*arguments); }},
      arguments->declare());
}

}  // namespace sonde
