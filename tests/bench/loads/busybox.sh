# shellcheck shell=dash disable=SC2016
head -c 110000 /opt/loads/text > part
"$1" awk '{ for (i = 1; i <= NF; i++) seen[tolower($i)]++ } END { for (w in seen) printf "%d %s\n", seen[w], w }' part > words
"$1" sort -k1,1nr -k2 words > sorted
"$1" sed -E 's/([a-z]+)_([a-z]+)/\2_\1/g; /^ *$/d' sorted > swapped
"$1" grep -ciE 'sqlite3?_[a-z]+\(' part
"$1" gzip < part | "$1" gunzip | "$1" sha256sum
"$1" bzip2 < part > part.bz2
"$1" ash -c '
  halve() { if [ $(($1 % 2)) = 0 ]; then n=$(($1 / 2)); else n=$((3 * $1 + 1)); fi; }
  start=1
  while [ $start -lt 60 ]; do
    n=$start path=
    while [ $n != 1 ]; do halve $n; path="${path#* * * } $n"; done
    printf "%d:%s\n" $start "$path"
    start=$((start + 1))
  done'
