BENCHMARKS = $(addprefix $(T)/bench-,calls.mpich calls.openmpi writer parallel hub proof latency.so)

$(BENCHMARKS): | $(T)
$(T)/bench-calls.%: test/bench/calls.c
	mpicc.$* $(TEST_FLAGS) -O2 -o $@ $<
$(T)/bench-writer: test/bench/writer.c
	mpicc.mpich $(TEST_FLAGS) -O2 -o $@ $< $(SERIAL)
$(T)/bench-parallel: test/bench/parallel.c
	mpicc.mpich $(TEST_FLAGS) -O2 -o $@ $< $(PARALLEL)
$(T)/bench-latency.so: test/bench/latency.c
	$(CC) $(TEST_FLAGS) -shared -fPIC -o $@ $<
$(T)/bench-hub $(T)/bench-proof: $(T)/bench-%: build/obj/test/bench/%.o $(SHARED_TOOLS) $(GUARDIAN)
	$(LINK) -o $@ $(sources) $(JANSSON_LIBS) $(NETTLE_LIBS)

# ONLY names some of the groups in bench.py.
bench: test-programs $(BENCHMARKS)
	python3 -B test/bench/bench.py $(ONLY)
