# Builds dtrain into $(BUILD). The README describes the targets.

VERSION := 0.1.0
BUILD ?= build
PREFIX ?= /usr/local

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers -Wshadow \
	-Wformat=2 -Wno-format-truncation -Wstrict-prototypes -Wmissing-prototypes -Wvla \
	$(if $(WERROR),-Werror)
SANITIZERS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all)
ALL_CPPFLAGS := -D_GNU_SOURCE -DDTRAIN_VERSION='"$(VERSION)"' -I. -isystem $(BUILD)/gen $(CPPFLAGS)
ALL_CFLAGS := -std=gnu11 -pthread -fstack-protector-strong -fPIC -fvisibility=hidden \
	-ffunction-sections -fdata-sections $(SANITIZERS) $(CFLAGS)

# Binding at once spares each forked rank the lookups.
LINK = mkdir -p $(@D) && $(CC) $(ALL_CFLAGS) $(LDFLAGS) -Wl,--as-needed,--gc-sections,-z,now -o $@ $^

# Sources find their program by the folder that they are in.
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(filter-out %/main.c,$(wildcard $(1:%=%/*.c))))
main = $(BUILD)/obj/$(1)/main.o

PROTOS := $(wildcard proto/*.proto)
PROTO_HEADERS := $(PROTOS:%.proto=$(BUILD)/gen/%.pb-c.h)
LIB := $(BUILD)/lib
LIBEXEC := $(BUILD)/libexec/dtrain
PROGRAMS := $(BUILD)/bin/dtraind $(BUILD)/bin/dtrain-submit
HELPERS := $(LIBEXEC)/dtrain-shim $(LIBEXEC)/dtrain-asuser $(LIBEXEC)/dtrain-gpumon \
	$(LIBEXEC)/dtrain-keeper $(LIBEXEC)/dtrain-tls
MODULE := $(LIBEXEC)/dtrain-tls.so

.PHONY: all clean install
.SECONDARY:
.DELETE_ON_ERROR:

all: $(PROGRAMS) $(HELPERS) $(MODULE)

$(LIB)/common.a: $(call objects,common) $(PROTOS:%.proto=$(BUILD)/obj/%.pb-c.o)
$(LIB)/pure.a: $(call objects,daemon/job daemon/sched)
$(LIB)/daemon.a: $(call objects,daemon daemon/rpc daemon/store daemon/runner daemon/gpu \
	daemon/cluster daemon/gang daemon/slurm daemon/tls)
$(LIB)/contain.a: $(call objects,daemon/contain)
$(LIB)/shim.a: $(call objects,daemon/shim)
$(LIB)/asuser.a: $(call objects,daemon/asuser)
$(LIB)/gpumon.a: $(call objects,daemon/gpumon)
$(LIB)/client.a: $(call objects,client client/cmd client/jobfile)

# These lines are the layering: a program cannot call what it does not link.
# A sanitized dtrain-tls.so takes its runtime from the daemon, hence -rdynamic.
$(BUILD)/bin/dtraind: $(call main,daemon) $(LIB)/daemon.a $(LIB)/contain.a $(LIB)/pure.a \
		$(LIB)/common.a
	$(LINK) -lprotobuf-c -luv -lsqlite3 -lsystemd -ldl -lm $(if $(SANITIZE),-rdynamic)
$(MODULE): $(call main,daemon/tls/module) $(LIB)/common.a
	$(LINK) -shared -lssl -lcrypto
$(BUILD)/bin/dtrain-submit: $(call main,client) $(LIB)/client.a $(LIB)/common.a
	$(LINK) -lprotobuf-c -ljansson
$(LIBEXEC)/dtrain-tls: $(call main,client/bridge) $(LIB)/common.a
	$(LINK) -lprotobuf-c -lssl -lcrypto
$(LIBEXEC)/dtrain-shim: $(call main,daemon/shim) $(LIB)/shim.a $(LIB)/contain.a $(LIB)/pure.a \
		$(LIB)/common.a
	$(LINK) -lprotobuf-c
$(LIBEXEC)/dtrain-asuser: $(call main,daemon/asuser) $(LIB)/asuser.a \
		$(BUILD)/obj/daemon/shim/identity.o $(BUILD)/obj/daemon/shim/plan.o $(LIB)/common.a
	$(LINK) -lprotobuf-c
$(LIBEXEC)/dtrain-gpumon: $(call main,daemon/gpumon) $(LIB)/gpumon.a $(LIB)/common.a
	$(LINK) -lprotobuf-c -ldl
$(LIBEXEC)/dtrain-keeper: $(call main,daemon/keeper) $(LIB)/common.a
	$(LINK) -lsystemd

$(LIB)/%.a:
	@mkdir -p $(@D) && rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/obj/%.o: %.c | $(PROTO_HEADERS)
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(WARNINGS) $(ALL_CFLAGS) -MD -MP -c -o $@ $<

$(BUILD)/obj/%.pb-c.o: $(BUILD)/gen/%.pb-c.c $(PROTO_HEADERS)
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -c -o $@ $<

$(BUILD)/gen/%.pb-c.c $(BUILD)/gen/%.pb-c.h: %.proto
	@command -v protoc-c >/dev/null || { echo 'protoc-c is missing: run "make deps"' >&2; exit 1; }
	@mkdir -p $(@D)
	protoc-c --c_out=$(BUILD)/gen $<

install: all
	install -D -t $(DESTDIR)$(PREFIX)/bin $(PROGRAMS)
	install -D -t $(DESTDIR)$(PREFIX)/libexec/dtrain $(HELPERS)
	install -m 644 -t $(DESTDIR)$(PREFIX)/libexec/dtrain $(MODULE)

clean:
	rm -rf $(BUILD)

-include daemon/slurm/rules.mk daemon/check/rules.mk daemon/stacks/rules.mk
-include packaging.mk
-include tests/rules.mk
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
