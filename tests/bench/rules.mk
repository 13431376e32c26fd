# dtrain beside its peers. BENCH_FLAGS go to tests/bench/main.py.

.PHONY: bench

bench:
	+@$(SCRIPT_ENV) scripts/bench $(BENCH_FLAGS)
