#include "common/options/command.hpp"

#include "common/base/text.hpp"
#include "host/output/writer.hpp"
#include "host/remote/client.hpp"

namespace sonde {
namespace {

struct ListArguments {
  Target target;
  bool tracers = false;
};

void run_list(const ListArguments& arguments) {
  const auto names = DaemonClient{arguments.target}.ask<wire::EventNames>(wire::List{});
  Writer out = Writer::standard_output();
  for (const auto& name : arguments.tracers ? names.tracers : names.events) out.write(printable(name) + '\n');
  out.flush();
}

}  // namespace

Command list_command() {
  const auto arguments = std::make_shared<ListArguments>();
  Command command{"list",
                  "List the events that a device can record",
                  "sonde list board --key board.key | grep ^sched:",
                  {flag_option("--tracers", "List its tracers instead", arguments->tracers)},
                  [arguments] { run_list(*arguments); }};
  arguments->target.add_to(command.options);
  return command;
}

}  // namespace sonde
