#!/bin/busybox sh
# Process 1 of a guest: runs /script, and sends the host one tar file of what it left.
/bin/busybox --install -s /bin
export PATH=/bin HOME=/tmp

for filesystem in proc:/proc sysfs:/sys devtmpfs:/dev tmpfs:/tmp cgroup2:/sys/fs/cgroup; do
	mkdir -p "${filesystem#*:}"
	mount -t "${filesystem%:*}" none "${filesystem#*:}"
done
ln -s /proc/self/fd /dev/fd
for module in /modules/*; do
	insmod "$module"
done

mkdir /reply /out
cd /tmp || poweroff -f
sh /script </dev/null >/reply/stdout 2>/reply/stderr
echo $? >/reply/status

while ! port=$(ls /dev/vport*); do
	sleep 0.1
done
tar -cf "$port" -C / reply out
poweroff -f
