# The seeds of the binary readers are made from those of the text readers.
READER_SEEDS := tests/fuzz/seeds/collapsed/kinds.txt tests/fuzz/seeds/perf_script/kinds.txt

$(BUILD)/fuzz/seeds/jfr/kinds.jfr: $(READER_SEEDS) $(COMMAND)
	@mkdir -p $(@D) $(@D)/../pprof
	@$(COMMAND) merge $(READER_SEEDS) -f $@ -f $(@D)/../pprof/kinds.pb.gz 2>/dev/null
	@$(COMMAND) convert $(lastword $(READER_SEEDS)) -f $(@D)/events.jfr
	@cat $@ $(@D)/events.jfr > $(@D)/chunks.jfr
	@sed 's/straddle\.Event/straddle.Other/; s/straddle\.Note/profiler.Free/' $(@D)/events.jfr > $(@D)/foreign.jfr
	@gunzip -f $(@D)/../pprof/kinds.pb.gz

fuzzers: $(BUILD)/fuzz/seeds/jfr/kinds.jfr
