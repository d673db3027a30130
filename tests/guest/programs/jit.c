// jit SECONDS [NAME]: spins in code that it makes at a fixed address, and names that in /tmp/perf-PID.map.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__arm__)
static const unsigned jump_to_itself = 0xeafffffe;
#elif defined(__aarch64__)
static const unsigned jump_to_itself = 0x14000000;
#elif defined(__s390x__)
static const unsigned jump_to_itself = 0xa7f40000;
#elif defined(__powerpc__)
static const unsigned jump_to_itself = 0x48000000;
#else
static const unsigned jump_to_itself = 0xfeeb;
#endif

int main(int argc, char** argv) {
  const int access = PROT_READ | PROT_WRITE | PROT_EXEC;
  char* page = mmap((void*)0x20000000, 4096, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
  if (argc < 2 || page == MAP_FAILED) return 1;
  char* code = page + 0x100;
  memcpy(code, &jump_to_itself, sizeof jump_to_itself);
  __builtin___clear_cache(page, page + 4096);
  if (argc > 2) {
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", (int)getpid());
    FILE* map = fopen(path, "w");
    if (map == NULL) return 1;
    fprintf(map, "20000000 1000 outdated\npassword: swordfish\n0x20000100 0x4 %s\r\n", argv[2]);
    fclose(map);
  }
  puts("ready");
  fflush(stdout);
  alarm((unsigned)strtoul(argv[1], NULL, 10));
  void (*run)(void) = NULL;
  memcpy(&run, &code, sizeof run);
  run();
}
