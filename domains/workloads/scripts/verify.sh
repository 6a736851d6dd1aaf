# Runs each of /tree/verify/* in turn on one copy, and hands back their statuses and last output.
# It exits with the number that failed.
. /tree/checkout.sh
read -r seconds log_bytes </tree/limits
mkdir /scratch/results || exit
failed=0
for command in /tree/verify/*; do
  timeout -k 5 "$seconds" sh "$command" >/scratch/log 2>&1
  status=$?
  [ $status = 0 ] || failed=$((failed + 1))
  # The log goes first, as it may have filled the disk.
  log=$(tail -c "$log_bytes" /scratch/log | tr -d '\000')
  rm /scratch/log
  printf '%s\n%s' "$status" "$log" >"/scratch/results/${command##*/}"
  # What it built stays for the next, but each is to judge the patch and not a formatter's work.
  our_git checkout-index --all --force || exit 125
done
tar -cf /scratch/artifact -C /scratch/results . && exit $failed
exit 125
