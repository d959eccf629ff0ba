# The test programs, and the targets that run them. Debian's two MPIs are named outright, since its
# plain mpicc is whichever was installed last.

.PHONY: check check-recipes check-deadlocks check-sweep check-codes check-bystanders check-nfs check-owners check-model check-causes check-pythons check-packages check-site check-shared check-scale check-restart check-aarch64 check-slow check-minute check-parallel check-harmless check-matrix check-cluster check-install soak bench coverage lint test-programs

T = build/test
TEST_FLAGS = -D_GNU_SOURCE -I. -O1 -g -fno-optimize-sibling-calls -Wall -Wextra $(WERROR)
SERIAL = $(shell pkg-config --cflags --libs hdf5-serial)
PARALLEL = $(shell pkg-config --cflags --libs hdf5-mpich)
DATABASE = test/actor/database.c
ACTOR = $(filter-out %/inspect.c,$(wildcard test/actor/*.c))
HEALTHY = $(wildcard test/healthy/*.c)
BRIDGE = test/victims/bridge.c $(DATABASE)
UNITS = $(wildcard test/unit/*.c) tools/launcher/hostfile.c shim/files/backlog.c \
        $(addprefix shim/,core/rank.c core/threads.c) \
        $(addprefix tools/guardian/,core/guardian.c agent/ranks.c agent/stages.c hub/hangs.c) \
        $(addprefix tools/guardian/net/,handshake.c link.c message.c) \
        $(filter-out %/sys.c %/verify.c,$(wildcard $(addsuffix /*.c,common store store/formats tools/support tools/report tools/restart tools/rescue)))
PARALLEL_UNITS = $(wildcard test/unit/parallel/*.c common/*.c store/*.c store/*/*.c) \
        $(filter-out $(addsuffix /%,shim/entry shim/lifecycle shim/discovery shim/failure shim/flush),$(wildcard shim/*/*.c))
GRID = test/parallel/grid.c
BOTH = mpich openmpi
SANITIZE = -fsanitize=address,undefined -fno-sanitize-recover=all

TEST_PROGRAMS = $(addprefix $(T)/,units parallel-units inspect actor-parallel actor-static actor-stripped exceptions logs netcdf sessions solver sparse \
    inspect-grid parallel-fortran parallel-netcdf doubter faults faults-cxx faults-fortran \
    open-mpi-six.so tags unwinding rewriter-static rewriter-cxx rewriter-fortran rewriter-pnetcdf checkpointer checkpointer-static columns internal lockless.so bystander.mpich \
    healthy-parallel parallel-static two-libraries plugin.so profiler.so saboteur.so strange-mpi strange-hdf5.so \
    $(foreach mpi,$(BOTH),actor.$(mpi) grid.$(mpi) rewriter.$(mpi) rewriter-parallel.$(mpi) mistakes.$(mpi) lookalikes.$(mpi) layouts.$(mpi) healthy.$(mpi) transparent.$(mpi) constants.$(mpi) \
        legacy-header.$(mpi) legacy-module.$(mpi) legacy-f08.$(mpi)))

test-programs: all $(TEST_PROGRAMS)
$(TEST_PROGRAMS) $(T)/bridge.o: $(wildcard test/actor/*.h test/healthy/*.h test/parallel/*.h) | $(T)
$(T):
	mkdir -p $@

sources = $(filter %.c %.o %.cpp %.F90,$^)

$(T)/sanitized/%.o: %.c config.mk
	@mkdir -p $(@D)
	$(COMPILE) -DFT_TEST_BUILD -O1 $(SANITIZE) -c -o $@ $<
$(T)/units: $(patsubst %.c,$(T)/sanitized/%.o,$(UNITS))
	$(LINK) $(SANITIZE) -Wl,--wrap=clock_gettime,--wrap=nanosleep -o $@ $(sources) $(JANSSON_LIBS) $(NETTLE_LIBS) -ldl $(shell pkg-config --libs check)
$(T)/parallel-units: $(patsubst %.c,$(T)/sanitized/%.o,$(PARALLEL_UNITS))
	$(LINK) $(SANITIZE) -o $@ $(sources) -ldl $(shell pkg-config --libs check)
# To this guardian, three ranks are a large job.
$(T)/guardian-of-many: $(wildcard tools/guardian/*.c tools/guardian/*/*.[ch] tools/deadlock/*.[ch]) $(SHARED_TOOLS) | $(T)
	$(LINK) $(LANGUAGE) $(CPPFLAGS) -DFT_LARGEST_SMALL_JOB=2 -o $@ $(sources) $(JANSSON_LIBS) $(NETTLE_LIBS) -ldl

$(T)/columns: test/victims/columns.c
	mpicc.mpich $(TEST_FLAGS) -o $@ $< $(PARALLEL)
$(T)/inspect: test/actor/inspect.c $(DATABASE)
	$(CC) $(TEST_FLAGS) -o $@ $(sources) $(SERIAL)
$(T)/actor.%: $(ACTOR)
	mpicc.$* $(TEST_FLAGS) -fopenmp -o $@ $(sources) $(SERIAL)
$(T)/actor-parallel: $(ACTOR)
	mpicc.mpich $(TEST_FLAGS) -fopenmp -o $@ $(sources) $(PARALLEL)
$(T)/grid.%: $(ACTOR) $(GRID) test/parallel/verbs.c
	mpicc.$* $(TEST_FLAGS) -fopenmp -o $@ $(sources) $(shell pkg-config --cflags --libs hdf5-$*)
$(T)/inspect-grid: test/parallel/inspect.c $(GRID)
	mpicc.mpich $(TEST_FLAGS) -o $@ $(sources) $(PARALLEL)
$(T)/parallel-fortran: test/victims/parallel.F90
	mpif90.mpich -g -o $@ $< $(PARALLEL) -lhdf5_fortran
$(T)/parallel-netcdf: test/victims/parallel_netcdf.c
	mpicc.openmpi $(TEST_FLAGS) -o $@ $< -I$(shell pkg-config --variable=libdir netcdf-mpi)/netcdf/mpi/include -lnetcdf_mpi
$(T)/logs: test/victims/logs.F90
	mpif90.mpich -g -o $@ $<
$(T)/internal: test/victims/internal.F90
	mpif90.mpich -g -o $@ $<
$(T)/bystander.%: test/victims/bystander.c
	mpicc.$* $(TEST_FLAGS) -fopenmp -o $@ $< $(shell pkg-config --cflags --libs hdf5-$*)
$(T)/mistakes.%: test/deadlocks/mistakes.c
	mpicc.$* $(TEST_FLAGS) -o $@ $< $(shell pkg-config --cflags --libs hdf5-$*)
$(T)/lookalikes.%: test/deadlocks/lookalikes.c
	mpicc.$* $(TEST_FLAGS) -o $@ $<
$(T)/unwinding: test/deadlocks/unwinding.cpp
	mpicxx.mpich $(TEST_FLAGS) -DMPICH_SKIP_MPICXX -o $@ $< $(PARALLEL)
$(T)/tags: test/deadlocks/tags.F90
	mpif90.mpich -g -o $@ $<
$(T)/rewriter.%: test/victims/rewriter.c
	mpicc.$* $(TEST_FLAGS) -o $@ $< $(SERIAL)
$(T)/rewriter-parallel.%: test/victims/rewriter.c
	mpicc.$* $(TEST_FLAGS) -o $@ $< $(shell pkg-config --cflags --libs hdf5-$*)
$(T)/rewriter-static: test/victims/rewriter.c
	mpicc.mpich $(TEST_FLAGS) -s -o $@ $< $(subst -lhdf5,-l:libhdf5.a,$(PARALLEL)) -lcrypto -lcurl -lsz -lz -lm
$(T)/rewriter-cxx:  test/victims/rewriter.cpp
	mpicxx.mpich $(TEST_FLAGS) -DMPICH_SKIP_MPICXX -o $@ $<
$(T)/rewriter-fortran: test/victims/rewriter.F90
	mpif90.mpich -g -o $@ $<
$(T)/rewriter-pnetcdf: test/victims/rewriter_pnetcdf.c
	mpicc.openmpi $(TEST_FLAGS) -o $@ $< -lpnetcdf
$(T)/checkpointer: test/victims/checkpointer.c
	mpicc.mpich $(TEST_FLAGS) -o $@ $< $(SERIAL)
$(T)/checkpointer-static: test/victims/checkpointer.c
	mpicc.mpich $(TEST_FLAGS) -o $@ $< $(subst -lhdf5,-l:libhdf5.a,$(SERIAL)) -lcrypto -lcurl -lsz -lz -lm
$(T)/stepd: test/victims/stepd.c | $(T)
	$(CC) $(TEST_FLAGS) -rdynamic -o $@ $<
$(T)/faults: test/victims/faults.c
	mpicc.mpich $(TEST_FLAGS) -o $@ $<
$(T)/faults-cxx: test/victims/faults.cpp
	mpicxx.mpich $(TEST_FLAGS) -DMPICH_SKIP_MPICXX -o $@ $<
$(T)/faults-fortran: test/victims/faults.F90
	mpif90.mpich -g -fcheck=bounds -J$(T) -o $@ $<
$(T)/doubter: test/victims/doubter.c
	$(CC) $(TEST_FLAGS) -o $@ $<
$(T)/actor-static: $(ACTOR)
	mpicc.mpich $(TEST_FLAGS) -fopenmp -o $@ $(sources) $(subst -lhdf5,-l:libhdf5.a,$(SERIAL)) -lcrypto -lcurl -lsz -lz -lm
$(T)/actor-stripped: $(T)/actor-static
	strip -o $@ $<
$(T)/parallel-static: $(ACTOR)
	mpicc.mpich $(TEST_FLAGS) -fopenmp -o $@ $(sources) $(subst -lhdf5,-l:libhdf5.a,$(PARALLEL)) -lcrypto -lcurl -lsz -lz -lm
$(T)/healthy.%: $(HEALTHY)
	mpicc.$* $(TEST_FLAGS) -fopenmp -o $@ $(sources) $(SERIAL)
$(T)/healthy-parallel: $(HEALTHY)
	mpicc.mpich $(TEST_FLAGS) -fopenmp -o $@ $(sources) $(PARALLEL)
$(T)/transparent.%: test/victims/transparent.c $(DATABASE)
	mpicc.$* $(TEST_FLAGS) -o $@ $(sources) $(SERIAL)
$(T)/constants.%: test/victims/constants.c shim/mpi/abi.c shim/lookup/objects.c common/log.c
	mpicc.$* $(TEST_FLAGS) -o $@ $(sources)
$(T)/layouts.%: test/victims/layouts.c shim/mpi/layout.c shim/mpi/abi.c shim/lookup/objects.c common/log.c
	mpicc.$* $(TEST_FLAGS) -o $@ $(sources)
$(T)/bridge.o: $(BRIDGE)
	$(CC) $(TEST_FLAGS) -r -o $@ $(sources) $(filter -I%,$(SERIAL))
$(T)/legacy-%: test/victims/legacy.F90 $(T)/bridge.o
	mpif90$(suffix $*) -g -DBINDING_$(basename $*) -o $@ $(sources) $(SERIAL)
$(T)/exceptions: test/victims/exceptions.cpp $(T)/plugin.so
	mpicxx.mpich $(TEST_FLAGS) -o $@ $< -L$(T) -l:plugin.so -Wl,-rpath,'$$ORIGIN'
$(T)/two-libraries: test/victims/two_libraries.c $(T)/bridge.o
	mpicc.mpich $(TEST_FLAGS) -o $@ $(sources) $(SERIAL)
$(T)/plugin.so: $(BRIDGE)
	mpicc.mpich $(TEST_FLAGS) -shared -fPIC -o $@ $(sources) $(PARALLEL)
$(T)/netcdf: test/victims/netcdf.c
	mpicc.mpich $(TEST_FLAGS) -o $@ $< -lnetcdf
$(T)/solver: share/examples/solver.c
	mpicc.mpich $(TEST_FLAGS) -o $@ $< $(SERIAL)
$(T)/sessions $(T)/sparse: $(T)/%: test/victims/%.c $(DATABASE)
	mpicc.mpich $(TEST_FLAGS) -o $@ $(sources) $(SERIAL)
$(T)/open-mpi-six.so: test/victims/open_mpi_six.c
	mpicc.openmpi $(TEST_FLAGS) -shared -fPIC -o $@ $<
$(T)/profiler.so: test/victims/profiler.c
	mpicc.mpich $(TEST_FLAGS) -shared -fPIC -o $@ $<
$(T)/saboteur.so $(T)/lockless.so: $(T)/%.so: test/victims/%.c
	$(CC) $(TEST_FLAGS) -shared -fPIC -o $@ $<
$(T)/strange-hdf5.so: test/victims/strange_libraries.c
	$(CC) $(TEST_FLAGS) -DHDF5 -shared -fPIC -o $@ $<
$(T)/strange-mpi: test/victims/strange_libraries.c
	$(CC) $(TEST_FLAGS) -DMPI -shared -fPIC -o $(T)/libstrangempi.so $<
	$(CC) $(TEST_FLAGS) -o $@ $< -L$(T) -lstrangempi -Wl,-rpath,'$$ORIGIN'

demo: all $(T)/actor.mpich $(T)/inspect
	scripts/demo

check: test-programs
	test/run $(T)/units $(T)/parallel-units test/scenarios

check-recipes check-causes check-site check-slow check-minute check-bystanders check-owners check-parallel check-restart check-cluster check-shared: check-%: test-programs
	test/run test/$*

check-cluster: $(T)/stepd $(T)/guardian-of-many

check-nfs: test-programs
	test/nfs/prepare
	test/run test/nfs/run

$(T)/restart-points: $(addprefix build/obj/test/model/,restart_points.o habits.o) $(SHARED_TOOLS) | $(T)
	$(LINK) -o $@ $(sources) $(JANSSON_LIBS)
$(T)/deadlock-model: $(addprefix test/model/,deadlocks.c library.c machine.c obstacles.c programs.c rules.c) $(addprefix shim/,core/rank.c core/threads.c) \
        $(addprefix shim/mpi/,contexts.c ledger.c members.c requests.c) $(addprefix tools/deadlock/,graph.c matching.c proof.c stillness.c survey.c tallies.c) \
        $(wildcard common/*.h shim/mpi/*.h tools/deadlock/*.h test/model/*.h) $(SHARED_TOOLS) | $(T)
	$(LINK) $(LANGUAGE) -O2 -g -DFT_REQUEST_BITS=6 -DFT_MOST_CONTEXTS=32 -o $@ $(sources) $(JANSSON_LIBS)
check-model: test-programs $(T)/restart-points $(T)/deadlock-model
	test/run $(T)/restart-points $(T)/deadlock-model test/model/sequences.py

EVERY = 1
check-deadlocks: test-programs
	EVERY=$(EVERY) test/run test/deadlocks test/deadlocks/mistakes

check-sweep: test-programs
	EVERY=$(EVERY) test/run test/restart/sweep

KILLS = 2
check-codes: all
	KILLS=$(KILLS) CODES="$(CODES)" test/run test/codes/kills.py

check-install: test-programs
	test/run test/install

$(T)/counter.so: test/scale/counter.c | $(T)
	$(CC) $(TEST_FLAGS) -shared -fPIC -o $@ $<
$(T)/scale-hosts: build/obj/test/scale/hosts.o $(SHARED_TOOLS) | $(T)
	$(LINK) -o $@ $(sources) $(JANSSON_LIBS)
check-scale: all $(T)/counter.so $(T)/scale-hosts
	test/run test/scale/scale.py

check-packages: test-programs bundle
	test/packages/prepare
	test/run test/packages

check-pythons: test-programs
	test/pythons/prepare
	test/run test/pythons

check-aarch64: test-programs
	test/aarch64/prepare
	test/run test/aarch64

check-matrix: test-programs portable
	test/matrix/prepare
	test/run test/matrix

check-harmless: test-programs
	test/matrix/prepare
	test/run test/harmless/healthy.py test/harmless/kills.py

SOAK_PERCENT = 100
rounds = $$(($(1) * $(SOAK_PERCENT) / 100))

soak: test-programs
	test/soak/soak.py kills $(call rounds,1000)
	test/soak/soak.py whole $(call rounds,200)
	test/soak/soak.py mirror $(call rounds,200)
	test/soak/soak.py resume $(call rounds,100)
	test/soak/soak.py bare $(call rounds,300)
	test/soak/parallel.py kills $(call rounds,500)
	test/soak/parallel.py bare $(call rounds,100)
	test/soak/parallel.py healthy $(call rounds,200)

coverage: config.mk
	scripts/coverage

lint: build/wrappers.c build/folders.h
	$(MAKE) -B -o configure -o config.mk -j$(shell nproc) WERROR=-Werror all
	scripts/lint $(LANGUAGE)

-include test/bench/bench.mk
