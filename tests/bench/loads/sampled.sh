# shellcheck shell=dash
# About a billion instructions in BusyBox, at varied depths of the stack.
awk 'function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2) }
  BEGIN { for (i = 0; i < 12000; i++) print fib(i % 7), i * 7919 % 10007, "line" i }' |
  sort -k 2 -n | sed 's/\([0-9]*\) \(.*\)/\2 \1/' | gzip -9 > /dev/null
