// Writing N to the parameter `spin` runs NAME_spin for N ms. Each build has a NAME of its own, and the same size.
#include <linux/jiffies.h>
#include <linux/module.h>
#include <linux/slab.h>

#define JOIN_NOW(a, b) a##b
#define JOIN(a, b) JOIN_NOW(a, b)

static volatile unsigned sink;

static int JOIN(NAME, _spin)(const char* text, const struct kernel_param* parameter) {
  unsigned long end = jiffies + msecs_to_jiffies(simple_strtoul(text, NULL, 10));
  void* volatile memory = kmalloc(MARK, GFP_KERNEL);  // An event that names this function, and tells which it is.
  kfree(memory);
  while (time_before(jiffies, end)) {
    for (sink = 0; sink < 10000;) ++sink;
  }
  return 0;
}

static const struct kernel_param_ops operations = {.set = JOIN(NAME, _spin)};
module_param_cb(spin, &operations, NULL, 0200);
MODULE_LICENSE("Dual MIT/GPL");
