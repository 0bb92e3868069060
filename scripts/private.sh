# shellcheck shell=bash
# Sourced by the scripts that run private servers: where their files are and who runs them.

source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)

export PG_CONFIG=${PG_CONFIG:-pg_config}
if ! system_bin=$("$PG_CONFIG" --bindir 2>/dev/null) || [[ ! -x $system_bin/postgres ]]; then
    die "$PG_CONFIG leads to no PostgreSQL server: run scripts/setup or set PG_CONFIG"
fi

# The state is kept outside the checkout, which the server's user may be unable to read and whose
# path may be too long for a socket. Each checkout has one folder for each PostgreSQL.
state=$(scratch_folder)
state+=/$(echo "$checkout $system_bin" | sha256sum | cut -c1-12)
prefix=$state/prefix
private_bin=$prefix$system_bin
(umask 022 && mkdir -p "$state")

# Inherited libpq settings could lead to another server, and a calling make's job slots are closed.
for variable in $(compgen -e PG); do
    [[ $variable == PG_* ]] || unset "$variable"
done
unset MAKEFLAGS MAKELEVEL MFLAGS

# Runs a command as the user of the private servers. PostgreSQL refuses to run as root.
as_server_user() {
    if ((EUID == 0)); then
        (cd / && setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "$@")
    else
        "$@"
    fi
}

# Points libpq and PATH at the private server in folder $1.
use_server() {
    export PGHOST=$1 PGPORT=5432 PGUSER=postgres PGDATABASE=postgres PATH=$private_bin:$PATH
}
