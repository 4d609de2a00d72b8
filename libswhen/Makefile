# The library must be built with the MPI, and the module with the compiler, that programs will use.
MPICC ?= mpicc
MPIFC ?= mpifort
CFLAGS ?= -O2 -g
BUILD ?= ../build/libswhen
PREFIX ?= /usr/local

CORE := $(addprefix $(BUILD)/,swhen.o control_socket.o handover.o)
ARCHIVES := $(BUILD)/libswhen.a $(BUILD)/libswhen_untimed.a

.PHONY: all fortran install

all: $(ARCHIVES) $(BUILD)/swhen.h
fortran: all $(BUILD)/swhen.mod

install: all $(filter fortran,$(MAKECMDGOALS))
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/lib $(ARCHIVES)
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/include swhen.h swhen.f90
	test ! -e $(BUILD)/swhen.mod || install -m 644 $(BUILD)/swhen.mod $(DESTDIR)$(PREFIX)/include

$(BUILD)/libswhen.a: $(BUILD)/timers.o
$(ARCHIVES): $(CORE)
	$(AR) rcs $@ $^

$(BUILD)/%.o: %.c swhen.h internal.h | $(BUILD)
	$(MPICC) -std=c11 -Wall -Wextra -fPIC $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(BUILD)/swhen.h: swhen.h | $(BUILD)
	cp $< $@

# Compilers leave the module in their working folder.
$(BUILD)/swhen.mod: swhen.f90 | $(BUILD)
	cd $(BUILD) && $(MPIFC) $(FFLAGS) -c -o module.o $(abspath $<) && touch swhen.mod

$(BUILD):
	mkdir -p $@
