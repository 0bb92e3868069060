# shellcheck shell=bash
# Sourced by the scripts that run private servers: where their files are and who runs them.

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)

export PG_CONFIG=${PG_CONFIG:-pg_config}
system_bin=$("$PG_CONFIG" --bindir 2>/dev/null) && [[ -x $system_bin/postgres ]] ||
    die "$PG_CONFIG leads to no PostgreSQL server: run scripts/setup or set PG_CONFIG"

# The state is kept outside the checkout, which the server's user may be unable to read and whose
# path may be too long for a socket. Each checkout has one folder for each PostgreSQL.
state_root=${MDRIFT_TMPDIR:-/tmp}/mdrift-$EUID
state=$state_root/$(echo "$checkout $system_bin" | sha256sum | cut -c1-12)
prefix=$state/prefix
private_bin=$prefix$system_bin

(umask 066 && mkdir -p "$state_root")
[[ -O $state_root && ! -L $state_root ]] ||
    die "$state_root is not yours: set MDRIFT_TMPDIR to another folder"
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

# Prints the comment at the top of the running script and fails.
usage() {
    sed -n '1d; /^#/!q; s/^# \?//p' "$0" >&2
    exit 2
}
