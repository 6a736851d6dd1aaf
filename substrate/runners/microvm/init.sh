#!/bin/busybox sh
# The guest's first process. What comes before "ready" is in the snapshot, and knows of no job.
set -e
/bin/busybox --install -s /bin
export PATH=/bin
mkdir -p /proc /sys /dev /system /over /job /disk /root
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
for module in /modules/*; do insmod "$module"; done
rm -r /modules

# Sets $disk to the name of the disk that has this serial number.
find_disk() {
  for disk in /sys/block/vd*; do
    read -r serial <"$disk/serial" || :
    if [ "$serial" = "$1" ]; then disk=${disk##*/} && return; fi
  done
  return 1
}

find_disk system
mount -t squashfs -o ro "/dev/$disk" /system
mount -t tmpfs -o mode=755 tmpfs /over
cp -a /skeleton/. /over
mount -t overlay -o ro,nosuid,lowerdir=/over:/system overlay /root
mount -t proc proc /root/proc
mount -t sysfs -o ro sysfs /root/sys
mount -t tmpfs -o mode=755 tmpfs /root/dev
mkdir /root/dev/pts /root/dev/shm
cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty /root/dev
mount -t devpts -o ptmxmode=666 devpts /root/dev/pts
ln -s pts/ptmx /root/dev/ptmx
ln -s /proc/self/fd /root/dev/fd
ln -s fd/0 /root/dev/stdin
ln -s fd/1 /root/dev/stdout
ln -s fd/2 /root/dev/stderr

hostname sandbox
ip link set lo up
group=/sys/fs/cgroup/job
echo +memory +pids >/sys/fs/cgroup/cgroup.subtree_control
mkdir $group
echo 1 >$group/memory.oom.group
mkfifo -m 622 /output
# Brings what every job needs into the snapshot's memory.
chroot /root /bin/sh -c 'PATH=/usr/local/bin:/usr/bin:/bin; git --version && tar --version' >/dev/null

# A job's two disks have other sizes than these, which the driver reads only when it binds.
driver=/sys/bus/virtio/drivers/virtio_blk
devices=
for name in job scratch; do
  find_disk $name
  device=$(basename "$(readlink "/sys/block/$disk/device")")
  echo "$device" >$driver/unbind
  devices="$devices $device"
done

until [ -e /dev/vport*p1 ] && command exec 3<>"$(echo /dev/vport*p1)"; do sleep 0.01; done
echo ready >&3
# A read ends at once while the host's side of the port is not connected.
until read -r now seed <&3; do sleep 0.01; done

date -s "@$now" >/dev/null
echo "$seed" >/dev/urandom
/bin/reseed </dev/urandom

for device in $devices; do echo "$device" >$driver/bind; done
find_disk job
mount -t squashfs -o ro,nosuid "/dev/$disk" /job
find_disk scratch
mount -t ext4 -o nosuid,nodev,noatime,nobarrier,noinit_itable "/dev/$disk" /disk
# Sets the limits, the folders and the marker, and makes the command this script's arguments.
. /job/settings

mount --bind /job/tree /root/tree
parts=
for path in $writable; do parts="$parts /disk$path"; done
mkdir -p $parts
chown "$user:$user" $parts
for path in $writable; do mount --bind "/disk$path" "/root$path"; done
if [ "$network" = 1 ]; then
  ip address add 10.0.2.15/24 dev eth0
  ip link set eth0 up
  ip route add default via 10.0.2.2
fi
echo "$memory_bytes" >$group/memory.max
echo "$processes" >$group/pids.max

echo started >&3
set +e
cat /output >&3 &
(
  echo 0 >$group/cgroup.procs
  ulimit -n 65536
  exec "$@" </job/run/input >/output 2>&1 3>&-
)
status=$?
echo 1 >$group/cgroup.kill
wait

while read -r event count; do
  if [ "$event" = oom_kill ]; then killed=$count; fi
done <$group/memory.events
size=0
if [ -f "/disk$artifact" ] && [ ! -L "/disk$artifact" ]; then size=$(stat -c %s "/disk$artifact"); fi
echo "$marker$status $killed $(stat -f -c '%a %d' /disk) $size" >&3
if [ "$size" != 0 ]; then head -c "$size" "/disk$artifact" >&3; fi
# The host ends the guest, once it has read all that it wants.
exec sleep 86400
