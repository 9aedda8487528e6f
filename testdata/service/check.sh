# Runs in the guest, and prints each result after a line "== NAME".
unit=truestack-agent
nobody='setpriv --reuid 65534 --regid 65534 --clear-groups'
bpf_only='setpriv --bounding-set -all,+bpf,+perfmon'

step() {
	printf '\n== %s\n' "$1"
	shift
	"$@" 2>&1
}

# Starts the unit, and stops it once a command succeeds or the agent has ended.
run_until() {
	systemctl restart $unit
	while systemctl is-active -q $unit && ! "$@" >/dev/null 2>&1; do sleep 1; done
	journalctl --sync
	journalctl -o cat "_SYSTEMD_INVOCATION_ID=$(systemctl show --value -p InvocationID $unit)"
	systemctl stop $unit
}

profile_exists() { ls /var/lib/truestack/*.pb.gz; }
push_was_tried() { journalctl -u $unit -g 'push failed'; }

stacks() {
	for file in /var/lib/truestack/*.pb.gz; do
		truestack report --format folded "$file" 2>/dev/null
		rm "$file"
	done
}

step install dpkg -i /check/truestack.deb
step paranoid cat /proc/sys/kernel/perf_event_paranoid

# The hardest program to name: another user's, in a private folder, and deleted.
install -o nobody -m 700 /check/busy /home/user/busy
chown nobody /home/user
chmod 700 /home/user
$nobody /home/user/busy 1 &
until [ "$(cat /proc/$!/comm)" = busy ]; do sleep 1; done
rm /home/user/busy

systemctl enable $unit
step stock run_until profile_exists
step stock-stacks stacks

cp /etc/default/$unit /tmp/flags
echo 'TRUESTACK_AGENT_FLAGS=-a --interval 2s --spool /var/lib/truestack --push http://127.0.0.1:1' >/etc/default/$unit
step push run_until push_was_tried
cp /tmp/flags /etc/default/$unit

mkdir /etc/systemd/system/$unit.service.d
printf '[Service]\nCapabilityBoundingSet=~CAP_SYS_ADMIN\n' >/etc/systemd/system/$unit.service.d/override.conf
systemctl daemon-reload
step lesser run_until profile_exists
step doctor-with-bpf $bpf_only truestack doctor
step record-as-nobody $nobody truestack record -o /tmp/true.folded -- true

echo 2 >/proc/sys/kernel/perf_event_paranoid
step lowered run_until profile_exists
step lowered-stacks stacks
step lowered-doctor $bpf_only truestack doctor
step end true
