# dtrain-stacks. The Makefile includes this.

HELPERS += $(LIBEXEC)/dtrain-stacks
all: $(LIBEXEC)/dtrain-stacks

$(LIB)/stacks.a: $(call objects,daemon/stacks) $(BUILD)/obj/daemon/shim/progress_frames.o
$(LIBEXEC)/dtrain-stacks: $(call main,daemon/stacks) $(LIB)/stacks.a \
		$(BUILD)/obj/daemon/shim/identity.o $(LIB)/common.a
	$(LINK) -lprotobuf-c -ljansson

STACKS_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/daemon/stacks/*.c))
$(STACKS_TESTS): $(LIB)/stacks.a
$(STACKS_TESTS): private LINK += $(LIB)/common.a
