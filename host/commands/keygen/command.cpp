#include "common/options/command.hpp"

#include <cstdio>
#include <memory>

#include "common/base/error.hpp"
#include "common/link/trust.hpp"

namespace sonde {

Command keygen_command() {
  const auto path = std::make_shared<std::string>();
  return {"keygen",
          "Make a key for a device and those who may record it",
          "sonde keygen board.key",
          {text_option("file", "FILE", "The new file, which only you can read", *path, Option::Count::required)},
          [path] {
            if (path->empty() || *path == "-") throw UsageError{"a key goes into a file of its own", "name one"};
            std::printf("%s\n", make_key_file(*path).identity.c_str());
            std::fflush(stdout);
            std::fprintf(stderr, "sonde: made %s; copy it to the device, and pass it to --key on both sides\n",
                         path->c_str());
          }};
}

}  // namespace sonde
