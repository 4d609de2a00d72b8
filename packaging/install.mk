# Putting swhen on a cluster. docs/install.md explains each target and variable. The scripts get the
# variables from the environment, where make puts those of its command line.

SUITES ?= bookworm trixie forky

.PHONY: install install-client install-plugin uninstall wheelhouse man test-slurm-versions

## The commands, the daemon's unit and user, and the man pages. Touches nothing of Slurm's.
install:
	@packaging/install

## For login nodes: only `swhen`, to ask a daemon elsewhere, in a tenth of the room.
install-client:
	@packaging/install --client

## After `make install`: the job_submit plugin, and a drop-in that builds it anew for a new Slurm.
install-plugin:
	@packaging/install-plugin

## Keeps the history, the settings, and whatever slurm.conf still names.
uninstall:
	@packaging/uninstall

## All that `make install WHEELHOUSE=...` needs on a machine with no network.
wheelhouse:
	@packaging/wheelhouse

## build/man, from the commands' own help.
man: $(VENV)/.installed
	$(BIN)/python man/generate.py build/man

## The integration tests on Slurm 22.05, 24.11 and 26.05, each in a Debian root. Needs root.
test-slurm-versions:
	packaging/test-slurm-versions $(SUITES)

# An installation must not take its Python, or find swhen, in the clone's own environment.
install install-client install-plugin uninstall wheelhouse: PATH := $(patsubst $(BIN):%,%,$(PATH))
