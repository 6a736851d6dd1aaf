#!/usr/bin/env bash
# Sets one host up, or upgrades it, from this checkout.
set -euo pipefail

usage() {
  cat >&2 <<'USAGE'
Usage, as root:
  deploy/install.sh compose                                  the engine's host, in containers
  deploy/install.sh engine                                   the engine's host, under systemd
  deploy/install.sh runner    GATE:PORT CERT_DIR [OPTION]... a runner
  deploy/install.sh inference GATE:PORT CERT_DIR [OPTION]... a model server's host
  deploy/install.sh relay     GATE:PORT CERT_DIR [OPTION]... a relay for visitors
As anyone whom kubectl lets:
  deploy/install.sh kubernetes FOLDER [s3://BUCKET/PREFIX]   a world, new or restored from there
With DESTDIR set, the systemd kinds only write their files under it.
USAGE
  exit 2
}

fail() {
  echo "Error: $*" >&2
  exit 1
}

checkout=$(cd "$(dirname "$0")/.." && pwd)
root=${DESTDIR:-}
# The services' users must be able to read what root installs.
umask 022

live() {
  [ -n "$root" ] || "$@"
}

# Takes the extras, as pip writes them.
program() {
  python3 -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))' ||
    fail "Python 3.11 to 3.14 is needed."
  live python3 -m venv /opt/human42
  live /opt/human42/bin/pip install --quiet --constraint "$checkout/constraints.txt" "$checkout$1"
  [[ $1 != *render* ]] || live /opt/human42/bin/playwright --version >/dev/null ||
    fail "The render gate's driver cannot start. On Debian, install libatomic1."
}

start() {
  install -D -m 644 "$checkout/deploy/systemd/$1.service" "$root/etc/systemd/system/$1.service"
  live systemctl daemon-reload
  live systemctl enable "$1"
  live systemctl restart "$1"
  echo "Follow it with: journalctl --follow --unit $1"
}

compose() {
  cd "$checkout"
  if [ ! -e .env ]; then
    (
      umask 077
      for name in POSTGRES WORLD TEMPORAL; do
        echo "${name}_PASSWORD=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')"
      done >.env
    )
  fi
  [ -e deploy/config.toml ] || install -m 644 deploy/config.example.toml deploy/config.toml
  # The containers' users are not the checkout's.
  chmod a+r deploy/config.toml deploy/databases.sql deploy/temporal/*
  mkdir -p deploy/keys
  chown -R 10042:10042 deploy/keys
  chmod -R go= deploy/keys
  docker compose build prepare runner
  # No process may run the old code, or the old settings, on a database that has moved on.
  docker compose rm --stop --force prepare engine broker api gate runner
  docker compose up --wait
  echo "Look at it with: docker compose run --rm owner status"
}

engine() {
  command -v git >/dev/null || fail "git is needed."
  live command -v sudo >/dev/null || fail "sudo is needed."
  program '[chat,render,sources]'
  id human42 &>/dev/null || live useradd --system --home-dir /var/lib/human42 human42
  install -D -m 755 /dev/stdin "$root/usr/local/bin/human42" <<'WRAPPER'
#!/bin/sh
exec sudo -u human42 env HUMAN42_HOME=/var/lib/human42 HUMAN42_CACHE=/var/cache/human42 \
  /opt/human42/bin/human42 "$@"
WRAPPER
  start human42
}

other_host() {
  [ $# -ge 3 ] || usage
  local duty=$1 gate=$2 certificate=$3 folder=$root/etc/human42/$1 file
  shift 3
  [[ $gate =~ ^[^/[:space:]]+:[0-9]+$ ]] || fail "Write the gate's address as host:7443."
  # The unit's user is made at each start, so no file of mode 600 can be given to it.
  [[ " $*" != *" --key-file"* ]] || fail "The unit cannot read a key file. Let the model server take calls from loopback without one."
  for file in ca.pem identity.pem; do
    [ -f "$certificate/$file" ] || fail "$certificate has no $file. Give the folder from 'human42 certs issue'."
  done
  if [ "$duty" = runner ]; then
    live command -v bwrap >/dev/null || fail "A runner needs bubblewrap."
    live command -v git >/dev/null || fail "A runner needs git."
    program '[kubernetes,render]'
    id human42-runner &>/dev/null || live useradd --system human42-runner
  else
    program ''
  fi
  install -d -m 700 "$folder"
  [ "$certificate" -ef "$folder" ] || install -m 600 "$certificate"/{ca,identity}.pem "$folder"
  echo "OPTIONS=--gate $gate $*" >"$folder/environment"
  start "human42-$duty"
}

case ${1:-} in
  compose | engine | runner | inference | relay) ;;
  kubernetes)
    [ $# = 2 ] || [ $# = 3 ] || usage
    exec "$checkout/deploy/kubernetes/install.sh" "${@:2}"
    ;;
  *) usage ;;
esac
[ -n "$root" ] || [ "$(id -u)" = 0 ] || fail "Run it as root."
case $1 in
  compose | engine) "$1" ;;
  *) other_host "$@" ;;
esac
