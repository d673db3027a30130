#include "host/code/types/data_access.hpp"

namespace sonde {

ReasonText describe(Untyped reason) {
  switch (reason) {
    case Untyped::saved_register:
      return {"saved_register", "a register is saved for the caller, or restored", ""};
    case Untyped::literal:
      return {"literal", "a constant, an address or a jump table that the compiler made", ""};
    case Untyped::stack_guard:
      return {"stack_guard", "the stack protector's check", ""};
    case Untyped::no_debug_info:
      return {"no_debug_info", "DWARF does not describe the function's variables", "build it with -g"};
    case Untyped::untracked:
      return {"untracked", "no variable or earlier instruction tells what the register points to", ""};
    case Untyped::paths_disagree:
      return {"paths_disagree", "the register points to different things on different paths", ""};
    case Untyped::untyped_pointer:
      return {"untyped_pointer", "the pointer is to void, or to a struct that is only declared", ""};
    case Untyped::ambiguous_union:
      return {"ambiguous_union", "the pointer came from a union whose members differ in type", ""};
    case Untyped::ambiguous_index:
      return {"ambiguous_index", "with its index unknown, the address suits more than one array or member", ""};
    case Untyped::misfit:
      return {"misfit", "the access suits no member of the type that is known, as after a cast", ""};
    case Untyped::stack_temporary:
      return {"stack_temporary", "a place on the stack that no variable is said to have", ""};
    case Untyped::unnamed_global:
      return {"unnamed_global", "a string, or a global that DWARF does not describe", ""};
    case Untyped::thread_local_storage:
      break;
  }
  return {"thread_local_storage", "a thread-local variable", ""};
}

}  // namespace sonde
