# The first process of the job's container. When it exits, the kernel kills all the others.
# Arguments: the most processes, and the largest file in blocks of 512 bytes.

# This waits for the collector to open the other end, which it does once the files are there.
exec >/control/pipe 2>&1 </control/given

# With cgroup v2 the kernel kills a whole container that runs out of memory. With v1 it kills one
# process, and the rest is done here.
events=/sys/fs/cgroup/memory/memory.oom_control
if [ -r $events ]; then
  while sleep 1; do
    while read -r event count; do
      [ "$event" = oom_kill ] && [ "$count" != 0 ] && kill -KILL -1
    done <$events
  done >/dev/null 2>&1 &
fi

# Dash has another letter for the processes.
ulimit -u "$1" 2>/dev/null || ulimit -p "$1" || exit
# This bounds the one writable file outside the job's volume, /dev/termination-log.
ulimit -f "$2" && ulimit -c 0 || exit

unset KUBERNETES_PORT KUBERNETES_PORT_443_TCP KUBERNETES_PORT_443_TCP_ADDR \
  KUBERNETES_PORT_443_TCP_PORT KUBERNETES_PORT_443_TCP_PROTO KUBERNETES_SERVICE_HOST \
  KUBERNETES_SERVICE_PORT KUBERNETES_SERVICE_PORT_HTTPS

# Not by exec, since a first process ignores most signals.
sh /control/command
exit
