# What the scripts of this folder share. Paths are as the installed system will see them: DESTDIR
# goes in front only where a file is read or written.
# shellcheck shell=bash disable=SC2034
set -euo pipefail
umask 022

: "${DESTDIR:=}" "${PREFIX:=/usr/local}" "${PYTHON:=python3}"
: "${SLURM_PREFIX:=}" "${SLURM_CONF:=}" "${WHEELHOUSE:=}" "${ALSO:=}"
PREFIX=${PREFIX%/}
case $PREFIX in
/usr | /usr/local) : "${UNITDIR:=$PREFIX/lib/systemd/system}" ;;
*) : "${UNITDIR:=/etc/systemd/system}" ;; # systemd looks under no other prefix.
esac

source_tree=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
venv=$PREFIX/lib/swhen
share=$PREFIX/share/swhen
manifest=$share/installed-files

fail() {
    echo "swhen: $*" >&2
    exit 1
}

for name in PREFIX UNITDIR SLURM_PREFIX SLURM_CONF; do
    [[ ${!name} =~ ^(/[[:alnum:]/._+-]*)?$ ]] ||
        fail "$name must be an absolute path without spaces or special characters, not '${!name}'"
done
[[ -z $DESTDIR ]] || DESTDIR=$(realpath --canonicalize-missing "$DESTDIR")

# Whether this changes the running machine, as opposed to a staging folder or a user's own prefix.
is_live() { [[ -z $DESTDIR ]] && ((EUID == 0)); }
has_systemd() { is_live && [[ -d /run/systemd/system ]]; }

# record FILE: notes it for `make uninstall`.
record() {
    mkdir -p "$DESTDIR$share"
    grep -qsxF "$1" "$DESTDIR$manifest" || echo "$1" >>"$DESTDIR$manifest"
}

# place FILE: standard input becomes FILE.
place() {
    mkdir -p "$DESTDIR${1%/*}"
    cat >"$DESTDIR$1.new"
    mv --force "$DESTDIR$1.new" "$DESTDIR$1"
    record "$1"
}

with_prefix() { sed "s|/usr/local/bin/|$PREFIX/bin/|g" "$source_tree/$1"; }

# copy_sources FOLDER: what pip needs, so that a build by root leaves nothing in the clone.
copy_sources() {
    mkdir -p "$1"
    tar --create --dereference --directory "$source_tree" \
        --exclude __pycache__ --exclude '*.so' --exclude '*.egg-info' \
        daemon setup.py setup.cfg pyproject.toml MANIFEST.in README.md |
        tar --extract --no-same-owner --no-same-permissions --directory "$1"
}

make_venv() {
    "$PYTHON" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
        fail "it takes Python 3.11 or later, which $PYTHON is not: name one in PYTHON"
    "$PYTHON" -m venv "$1" || fail "$PYTHON cannot make a virtual environment: install python3-venv"
}

remember_slurm() { echo "$SLURM_PREFIX:${SLURM_CONF:-}" | place "$share/slurm-location"; }

# The SLURM_PREFIX and SLURM_CONF of the last install hold until others are given.
recall_slurm() {
    local prefix='' conf=''
    [[ ! -f $DESTDIR$share/slurm-location ]] ||
        IFS=: read -r prefix conf <"$DESTDIR$share/slurm-location"
    : "${SLURM_PREFIX:=$prefix}" "${SLURM_CONF:=$conf}"
    [[ -z $SLURM_PREFIX ]] || PATH=$SLURM_PREFIX/bin:$PATH
    if [[ -n $SLURM_CONF ]]; then export SLURM_CONF; else unset SLURM_CONF; fi
}
