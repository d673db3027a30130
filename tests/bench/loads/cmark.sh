# shellcheck shell=dash
for _ in 1 2 3 4 5 6 7 8; do cat /opt/loads/manual.md; done > long.md
"$1" --enable-tables --enable-footnotes --enable-smart-punctuation < long.md > long.html
"$1" --events < /opt/loads/manual.md > events
