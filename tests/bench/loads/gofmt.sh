# shellcheck shell=dash
# Goroutines format the files side by side, and the collector runs beside them.
GOMAXPROCS=2 "$1" -s /opt/loads/go
