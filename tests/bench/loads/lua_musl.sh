# shellcheck shell=dash
"$1" /opt/loads/lua.lua /opt/loads/text
