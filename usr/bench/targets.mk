# The benchmarks' own goals.
#
#   make bench-linux   build their counterpart for a Linux machine

.PHONY: bench-linux

bench-linux: configured
	@$(NINJA) build/host/bench-linux build/host/bench-linux-true
	@echo "Copy build/host/bench-linux and bench-linux-true to one folder; run: bench-linux --suite"
