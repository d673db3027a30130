# shellcheck shell=dash
# Each run has threads for compression, reading and writing.
"$1" -q -T2 --block-size=512K -3 /opt/loads/text -o fast.zst
"$1" -q -T2 --block-size=512K -7 /opt/loads/text -o usual.zst
head -c 60000 /opt/loads/text > part
"$1" -q -T2 -16 part -o dense.zst
"$1" -q -d fast.zst usual.zst dense.zst
