# make fuzz runs each fuzz target for FUZZ_SECONDS, one on each processor; FUZZ="elf menu" chooses.

FUZZ_SECONDS ?= 600

.PHONY: fuzz

fuzz: test-programs
	@$(VENV_PYTHON) -I -X utf8 tests/fuzz/campaign.py --seconds $(FUZZ_SECONDS) $(FUZZ)
