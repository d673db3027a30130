// One function for each thing that makes frames hard to follow. It is compiled and read, and never run.
#include <alloca.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>

#define KEPT __attribute__((noinline))

namespace {

volatile int sink;

[[noreturn]] KEPT void give_up(int code) {
  std::printf("giving up: %d\n", code);
  std::exit(code);
}

KEPT int ends_before_its_literals(int value) {
  if (std::printf("%d %f\n", value, value * 3.14159) > 12345) give_up(0x12345678);
  return sink;
}

KEPT int leaves_early(int value) {
  if (value < 0) return 0;
  std::puts("late");
  return ends_before_its_literals(value) + value;
}

KEPT int jumps_last(int value) {
  std::puts("first");
  return std::putchar(value);
}

KEPT int sums(int count, ...) {
  std::va_list arguments;
  va_start(arguments, count);
  int sum = 0;
  while (count-- > 0) sum += leaves_early(va_arg(arguments, int));
  va_end(arguments);
  return sum;
}

KEPT int grows(int rounds) {
  for (int i = 0; i < rounds; ++i) std::snprintf(static_cast<char*>(alloca(i % 2 != 0 ? 16 : 64)), 16, "%d", i);
  return sink;
}

KEPT int has_a_large_frame(int value) {
  char text[65536];
  return std::snprintf(text, sizeof text, "%d", value) + std::puts(text);
}

KEPT double keeps_floats(double value) {
  const double square = value * value;
  std::printf("%f\n", square);
  return square + value;
}

KEPT int chooses(int value) {
  switch (value) {
    case 1:
      return std::puts("one") + 1;
    case 2:
      return sums(2, value, sink) * 3;
    case 3:
      return grows(value) - 2;
    case 4:
      give_up(value);
    case 5:
      return has_a_large_frame(value) ^ 9;
    case 7:
      return static_cast<int>(keeps_floats(value));
    default:
      return 0;
  }
}

KEPT int interprets(const unsigned char* code) {
  static void* const handlers[] = {&&add, &&print, &&twice, &&stop};
  int value = 0;
  goto* handlers[*code++];
add:
  value += *code++;
  goto* handlers[*code++];
print:
  std::printf("%d\n", value);
  goto* handlers[*code++];
twice:
  value *= 2;
  goto* handlers[*code++];
stop:
  return value;
}

KEPT int catches(int value) {
  try {
    const std::string text = std::to_string(value);
    if (std::puts(text.c_str()) < 0) throw std::runtime_error{text};
  } catch (const std::exception& error) {
    return std::puts(error.what()) + 1;
  }
  return 0;
}

// Only pointers lead to these, and one is in each instruction set.
__attribute__((target("arm"))) int compares_in_arm(const void* left, const void* right) {
  return chooses(*static_cast<const int*>(left)) > chooses(*static_cast<const int*>(right)) ? 1 : -1;
}
__attribute__((target("thumb"))) int compares_in_thumb(const void* left, const void* right) {
  return *static_cast<const int*>(left) > *static_cast<const int*>(right) ? 1 : -1;
}

struct Shape {
  virtual ~Shape() = default;
  virtual int sides() const { return jumps_last(sink) + 1; }
  virtual int corners() const { return sides(); }
};
struct Square : Shape {
  int sides() const override { return 4; }
};
Shape* volatile shape;

}  // namespace

int main(int count, char** arguments) {
  int values[] = {count, sink, 3};
  // GCC makes the instruction set part of a function's type.
  using Comparison = int (*)(const void*, const void*);
  std::qsort(values, 3, sizeof *values, reinterpret_cast<Comparison>(compares_in_arm));
  std::qsort(values, 2, sizeof *values, reinterpret_cast<Comparison>(compares_in_thumb));
  shape = count > 2 ? new Square : new Shape;
  return interprets(reinterpret_cast<unsigned char*>(arguments[0])) + catches(values[0]) + shape->corners();
}
