# Runs before the pod's other containers. If it fails, what it printed is the cause.
# Arguments: the address that must be out of reach, or "service" for the API server's, or "none".
set -eu

for tool in awk base64 cat dd df git grep head mkdir mkfifo mv rm sleep tail tar timeout wc; do
  command -v "$tool" >/dev/null || { echo "The image has no $tool."; exit 1; }
done

# Made here so that they belong to the job's user, without which git would not trust them.
cd /writable
mkdir scratch home tmp var-tmp shm
mkfifo /control/pipe

case $1 in
  none) exit 0 ;;
  service)
    case $KUBERNETES_SERVICE_HOST in
      *:*) address="[$KUBERNETES_SERVICE_HOST]:$KUBERNETES_SERVICE_PORT" ;;
      *) address="$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT" ;;
    esac ;;
  *) address=$1 ;;
esac

# Git is the one program in every image that can connect. It must be seen to try, and to fail.
# Some network plugins apply a policy only a moment after the pod has started.
for _ in 1 2 3 4 5 6; do
  said=$(LC_ALL=C timeout 2 git clone --verbose "git://$address/probe" /control/probe 2>&1) || true
  rm -rf /control/probe
  case $said in
    *"Connecting to "*" done."*)
      cause="It reached $address, so the cluster does not enforce its network policy." ;;
    *"Connecting to "*) exit 0 ;;
    *) cause="It could not tell whether it is cut off from $address: $said" ;;
  esac
  sleep 1
done
echo "$cause"
exit 1
