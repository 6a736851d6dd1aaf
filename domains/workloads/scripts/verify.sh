# Runs each of /tree/verify/* in turn on one copy, and hands back their statuses and last output.
. /tree/checkout.sh
read -r seconds log_bytes </tree/limits
mkdir /scratch/results || exit
for command in /tree/verify/*; do
  timeout -k 5 "$seconds" sh "$command" >/scratch/log 2>&1
  status=$?
  # The log goes first, as it may have filled the disk.
  log=$(tail -c "$log_bytes" /scratch/log | tr -d '\000')
  rm /scratch/log
  printf '%s\n%s' "$status" "$log" >"/scratch/results/${command##*/}"
done
tar -cf /scratch/artifact -C /scratch/results .
