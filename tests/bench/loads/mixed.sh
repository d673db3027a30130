# shellcheck shell=dash
# Timers, task switches, system calls and interrupts from a disk: about a million events.
#   mixed.sh ROOT PARTS    ROOT is a Debian root to read; PARTS of 12 is the whole load
cyclictest -q -t 2 -i 2000 -D "$2" > /dev/null &
hackbench -g 2 -l $((100 * $2 / 12)) > /dev/null
find "$1/usr/lib" -type f | head -$((150 * $2 / 12)) | xargs md5sum > /dev/null
tar cf - "$1/usr/share" 2> /dev/null | head -c $((500000 * $2)) | gzip -1 > /dev/null
hackbench -p -T -g 2 -l $((70 * $2 / 12)) > /dev/null
wait $!
