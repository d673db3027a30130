# shellcheck shell=dash
"$1" -bail shop.db < /opt/loads/sqlite.sql
