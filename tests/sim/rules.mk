# The simulators of the scheduler and of gangs. Include this after the unit tests' rules.

.PHONY: sim

SIM := $(BUILD)/tests/dtrain-sim
UNIT_ARCHIVES := daemon/sched/:sim,pure daemon/gang/:sim,daemon $(UNIT_ARCHIVES)

$(LIB)/sim.a: $(call objects,tests/sim)
$(SIM): $(call main,tests/sim) $(LIB)/sim.a $(LIB)/pure.a $(LIB)/common.a
	$(LINK) -lm

test-programs: $(SIM)
sim: $(SIM)
	@$(SIM)
