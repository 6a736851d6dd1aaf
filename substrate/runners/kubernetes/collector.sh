# Runs beside the job, out of its reach, and outlives it however it ends. It keeps the result in
# files for the runner to fetch, and prints it to the log in case the runner cannot.
# Arguments: the job's seconds, the bytes to keep of the output's beginning and of its end, the most
# bytes of an artifact, the most bytes to log, and the seconds to stay afterwards.
set -u
cd /control
trap 'exit 0' TERM
pause() { sleep "$1" & wait $!; }

until [ -e start ]; do sleep 0.1; done

{ timeout "$1" cat pipe 2>/dev/null || : >late; } |
  { dd bs=1 count="$2" 2>/dev/null; tail -c "$3"; } >output &
wait

late=0 full=0 size=0 sent=0
[ -e late ] && late=1
df -Pk /scratch | { read -r _; read -r _ _ _ free _; [ "$free" = 0 ]; } && full=1
if [ $late = 0 ] && [ -f /scratch/artifact ] && [ ! -L /scratch/artifact ]; then
  size=$(wc -c </scratch/artifact) || size=0
  [ "$size" -le "$4" ] && sent=$size
fi
length=$(wc -c <output)
{ echo $late $full $length $size; cat output; [ $sent = 0 ] || head -c $sent /scratch/artifact; } >draft
mv draft result

# The pod is usually gone before this pause ends, which keeps its text out of the cluster's logs.
pause 10
[ $((length + sent)) -le "$5" ] || sent=0
head -c $(($(head -n 1 result | wc -c) + length + sent)) result | base64
echo .
pause "$6"
