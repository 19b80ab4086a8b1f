#!/usr/bin/env bash
# Runs a PostgreSQL server on loopback, in the foreground, for development and tests:
#
#   PGPASSWORD=... tools/postgres.sh FOLDER PORT [OPTION OF postgres...]
#
# Its URL is postgresql://molt:PASSWORD@127.0.0.1:PORT/postgres, and it can be used once its stderr says "ready to
# accept connections". The data is made in FOLDER, or kept from an earlier run. The script becomes the server, which
# SIGINT stops in order and SIGQUIT at once.
set -euo pipefail
if (($# < 2)) || [[ -z ${PGPASSWORD:-} ]]; then
  echo "usage: PGPASSWORD=... $0 FOLDER PORT [OPTION OF postgres...]" >&2
  exit 2
fi
folder=$1 port=$2
shift 2

server=$(printf '%s\n' /usr/lib/postgresql/*/bin/postgres | sort -V | tail -n 1)
if [[ ! -x $server ]]; then
  echo "There is no PostgreSQL server in /usr/lib/postgresql: install the package postgresql." >&2
  exit 1
fi

mkdir -p "$folder"
cd "$folder"
if [[ ! -d data && -n $(ls -A) ]]; then
  echo "$folder is neither empty nor the folder of an earlier run." >&2
  exit 1
fi

# PostgreSQL refuses to run as root. A change of user would clear the signal that ends it with its parent.
as_owner=()
if ((EUID == 0)); then
  chown nobody .
  as_owner=(setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups --pdeathsig keep)
fi

if [[ ! -d data ]]; then
  # shellcheck disable=SC2016 # the pipe must be the new user's, who could not open one of root's by its name
  "${as_owner[@]}" bash -c 'exec "$@" --pwfile <(echo "$PGPASSWORD")' - "${server%/*}/initdb" --pgdata data \
    --username molt --auth scram-sha-256 --encoding UTF8 --locale C --no-sync >/dev/null
fi

# With mmap, a server that is killed leaves no files outside its folder.
exec "${as_owner[@]}" "$server" -D data -p "$port" -c listen_addresses=127.0.0.1 -c unix_socket_directories= \
  -c dynamic_shared_memory_type=mmap "$@"
