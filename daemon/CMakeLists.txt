include(${PROJECT_SOURCE_DIR}/cmake/sources.cmake)

sonde_library(daemon/sources common_options)

# In the order in which a capture opens them.
sonde_source(ftrace daemon_sources_perf)
sonde_source(perf daemon_sources_proc)
sonde_source(proc)
sonde_source(kallsyms)
# They run for each sample, and for each word of its stack that has changed.
set_source_files_properties(sources/perf/record_packers.cpp sources/perf/stack_mask.cpp PROPERTIES COMPILE_OPTIONS -O2)

sonde_library(daemon/capture daemon_sources common_link)
sonde_library(daemon/flight daemon_capture daemon_sources_ftrace)
sonde_library(daemon/serve daemon_flight)
sonde_library(daemon/cli daemon_serve)
sonde_daemon(sonded)
own_folder(sonded daemon)
