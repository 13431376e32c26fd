# dtrain-slurm, and what the Slurm runner borrows. The Makefile includes this.

HELPERS += $(LIBEXEC)/dtrain-slurm
all: $(LIBEXEC)/dtrain-slurm

$(LIB)/daemon.a: $(BUILD)/obj/daemon/stacks/bounded.o

$(LIB)/slurm-node.a: $(call objects,daemon/slurm/node) \
	$(patsubst %,$(BUILD)/obj/daemon/%.o,slurm/folder runner/merge shim/channel)
$(LIBEXEC)/dtrain-slurm: $(call main,daemon/slurm/node) $(LIB)/slurm-node.a $(LIB)/pure.a \
		$(LIB)/common.a
	$(LINK) -lprotobuf-c
