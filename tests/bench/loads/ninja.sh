# shellcheck shell=dash
"$1" -f /opt/loads/build.ninja -n
"$1" -f /opt/loads/build.ninja -t compdb
"$1" -f /opt/loads/build.ninja -t graph
