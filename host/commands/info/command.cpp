#include "common/options/command.hpp"

#include "host/commands/info/info.hpp"
#include "host/commands/reading.hpp"
#include "host/commands/shared_options.hpp"

namespace sonde {
namespace {

struct InfoArguments {
  std::string path;
  bool json = false;
};

void run_info(const InfoArguments& arguments) {
  Reading reading{arguments.path};
  const Summary summary = summarize(reading.input());
  reading.end_progress();
  (arguments.json ? write_info_json : write_info_text)(reading.input(), summary, reading.out());
  reading.finish();
}

}  // namespace

Command info_command() {
  const auto arguments = std::make_shared<InfoArguments>();
  return {"info",
          "Say where a recording comes from, what it holds and what it lost",
          "sonde info board.sonde",
          {file_argument(arguments->path), flag_option("--json", "Print one JSON object", arguments->json)},
          [arguments] { run_info(*arguments); }};
}

}  // namespace sonde
