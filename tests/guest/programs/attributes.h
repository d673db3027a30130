// For functions whose frames a test expects: kept apart from their callers, and on ARM32 in one instruction set.
#pragma once

#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif
#ifdef __arm__
#define IN_ARM __attribute__((target("arm")))
#define IN_THUMB __attribute__((target("thumb")))
#else
#define IN_ARM
#define IN_THUMB
#endif
