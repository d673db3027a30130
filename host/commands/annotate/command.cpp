#include "common/options/command.hpp"

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/base/typed_names.hpp"
#include "host/commands/annotate/output.hpp"
#include "host/commands/reading.hpp"
#include "host/commands/sample_filter.hpp"
#include "host/commands/shared_options.hpp"
#include "host/output/warnings.hpp"
#include "host/output/wording.hpp"

namespace sonde {
namespace {

struct AnnotateArguments : CodeArguments {
  std::string symbol;
};

std::string inlined_copies_text(const std::string& symbol, std::vector<std::string> holders) {
  holders.resize(std::min<std::size_t>(holders.size(), 5));
  return "the samples of '" + symbol + "' are where it was inlined: " + join(holders, ", ");
}

SetupError no_function_error(const std::string& symbol, const Annotation& annotation) {
  const auto doubts = doubt_sentences(annotation.doubts);
  if (annotation.is_out_of_reach) return {"cannot read the instructions of '" + symbol + "'", doubts.front()};
  if (!annotation.inlined_into.empty()) {
    return {inlined_copies_text(symbol, annotation.inlined_into), "annotate that function instead"};
  }
  const auto cause = "no function is named '" + symbol + "' in the files at hand";
  const auto* hint = doubts.empty() ? "'sonde report' lists the functions" : "it may be in one that a warning names";
  return {cause, did_you_mean(annotation.near_names, hint)};
}

void run_annotate(AnnotateArguments& arguments) {
  const std::string symbol{trim(arguments.symbol)};
  if (symbol.empty()) throw UsageError{"the function's name is empty", "give one that 'sonde report' lists"};
  settle_filter(arguments.options.filter, arguments.json);
  Reading reading{arguments.path};
  Pass pass{reading.input(), arguments.options.stacks};
  SampledCode code{pass, arguments.options};
  pass.run();
  const Annotation annotation = annotate(code, symbol);
  reading.end_progress();

  auto warnings = sampling_warnings(code);
  if (!annotation.is_out_of_reach) {
    add_warnings(warnings, doubt_sentences(annotation.doubts));
  }
  if (annotation.functions.empty()) {
    reading.finish(warnings);
    throw no_function_error(symbol, annotation);
  }
  if (!annotation.inlined_into.empty()) warnings.push_back(inlined_copies_text(symbol, annotation.inlined_into));
  if (annotation.left_out > 0) {
    warnings.push_back("left out " + count_text(annotation.left_out, "more functions") +
                       " of that name without samples; give a whole name, with its parameters");
  }
  (arguments.json ? write_annotation_json : write_annotation_text)(code, annotation, reading.out());
  reading.finish(warnings);
}

}  // namespace

Command annotate_command() {
  const auto arguments = std::make_shared<AnnotateArguments>();
  return with_options(
      {"annotate",
       "Show a function's instructions with their samples, source lines and the data that they touch",
       "sonde annotate board.sonde parse_packet --sysroot rootfs/",
       {file_argument(arguments->path), text_option("symbol", "SYMBOL", "The function, as report names it",
                                                    arguments->symbol, Option::Count::required)},
       [arguments] { run_annotate(*arguments); }},
      arguments->declare());
}

}  // namespace sonde
