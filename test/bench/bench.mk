BENCHMARKS = $(addprefix $(T)/bench-,calls.mpich calls.openmpi writer parallel hub proof server latency.so floor.so \
    costs.serial costs.parallel costs.serial-openmpi costs.parallel-openmpi)

$(BENCHMARKS): | $(T)
$(T)/bench-calls.%: test/bench/calls.c
	mpicc.$* $(TEST_FLAGS) -O2 -o $@ $<
$(T)/bench-writer: test/bench/writer.c
	mpicc.mpich $(TEST_FLAGS) -O2 -o $@ $< $(SERIAL)
$(T)/bench-parallel: test/bench/parallel.c
	mpicc.mpich $(TEST_FLAGS) -O2 -o $@ $< $(PARALLEL)
$(T)/bench-costs.serial $(T)/bench-costs.serial-openmpi: HDF5 = $(SERIAL)
$(T)/bench-costs.parallel: HDF5 = $(PARALLEL)
$(T)/bench-costs.parallel-openmpi: HDF5 = $(shell pkg-config --cflags --libs hdf5-openmpi)
$(T)/bench-costs.%: test/bench/costs.c
	mpicc.$(if $(findstring openmpi,$*),openmpi,mpich) $(TEST_FLAGS) -O2 -o $@ $< $(HDF5)
$(T)/bench-latency.so $(T)/bench-floor.so: $(T)/bench-%.so: test/bench/%.c
	$(CC) $(TEST_FLAGS) -shared -fPIC -o $@ $<
$(T)/bench-hub $(T)/bench-proof $(T)/bench-server: $(T)/bench-%: build/obj/test/bench/%.o $(SHARED_TOOLS) $(GUARDIAN)
	$(LINK) -o $@ $(sources) $(JANSSON_LIBS) $(NETTLE_LIBS)

benchmarks: $(BENCHMARKS)

# ONLY names some of the groups in bench.py.
bench: test-programs benchmarks
	python3 -B test/bench/bench.py $(ONLY)
