# Builds into build/, which is laid out like the installed tree. README.md lists the targets.

.DELETE_ON_ERROR:
.SUFFIXES:
.PHONY: always all portable bundle deps deps-all demo install uninstall dist clean distclean

VERSION := $(shell cat VERSION)

# These must work before the build's dependencies exist, so with them the rest is a second make.
ifneq ($(filter deps deps-all clean distclean,$(MAKECMDGOALS)),)
.NOTPARALLEL:
deps:
	scripts/install-deps
deps-all:
	scripts/install-deps all
clean:
	rm -rf build
distclean: clean
	rm -rf configure configure~ config.mk config.log config.status autom4te.cache
$(filter-out deps deps-all clean distclean,$(MAKECMDGOALS)):
	$(MAKE) --no-print-directory -s -j$(shell nproc) $@
else

all:

-include config.mk

configure: configure.ac $(wildcard m4/*.m4) VERSION
	autoconf --force
config.mk: configure config.mk.in
	if test -x config.status; then ./config.status --recheck && ./config.status; else ./configure; fi

WARNINGS = -Wall -Wextra -Wshadow -Wformat=2 -Wno-format-nonliteral -Wundef -Wvla $(WERROR)
LANGUAGE = -std=gnu11 -D_GNU_SOURCE -DFT_VERSION='"$(VERSION)"' -I. $(subst -I,-isystem ,$(LIBRARY_CFLAGS))
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -pthread -fPIC -fvisibility=hidden \
          -ffunction-sections -fdata-sections -MMD -MP
LINK = $(CC) $(CFLAGS) $(LDFLAGS) -pthread -Wl,--gc-sections -Wl,--as-needed
LINK_LIBRARY = $(LINK) -shared -Wl,-z,now,-z,defs,-z,nodelete,-soname,libftshim.so -o $@ $^

objects = $(patsubst %.c,build/obj/%.o,$(wildcard $(addsuffix /*.c,$(1))))
STORE = $(call objects,store store/formats common)
SHIM = $(call objects,shim/*) build/obj/shim/entry/wrappers.o
SHARED_TOOLS = $(call objects,tools/support tools/report tools/restart tools/rescue tools/policy) $(STORE)
GUARDIAN = $(call objects,tools/deadlock tools/guardian/*)

LIBRARY = build/lib/libftshim.so
PLUGIN = $(if $(HAS_SLURM),build/libexec/ftshim/spank.so)
HELPERS = $(addprefix build/libexec/ftshim/ftshim-,guardian verifier symbolizer) $(PLUGIN)
PROGRAMS = build/bin/ftshim $(HELPERS)
MANUALS = $(foreach page,$(notdir $(wildcard docs/*.[1-8])),build/share/man/man$(subst .,,$(suffix $(page)))/$(page))
DATA = $(MANUALS) build/share/bash-completion/completions/ftshim build/share/modulefiles/ftshim

all: $(LIBRARY) $(PROGRAMS) $(DATA)

build/obj/%.o: %.c config.mk
	@mkdir -p $(@D)
	$(COMPILE) $(EXTRA) -c -o $@ $<

# Fortified headers would define the very functions that the shim wraps.
$(SHIM): EXTRA = -U_FORTIFY_SOURCE -fno-lto -fno-reorder-blocks-and-partition -fasynchronous-unwind-tables

build/obj/shim/python/exception.o: shim/python/describe.py
build/obj/shim/python/tables.o: shim/python/tables.py
build/obj/tools/doctor/imports.o: tools/doctor/imports.py

# The parts find each other by the ways between their folders. A configuration outside the prefix stays there.
helpersdir = $(libexecdir)/ftshim
modulesdir = $(datarootdir)/modulefiles
way = $$(realpath -m -s --relative-to="$(1)" "$(2)")
build/folders.h: always
	@mkdir -p $(@D)
	@printf '#define FT_%s "%s"\n' LIB_TO_HELPERS "$(call way,$(libdir),$(helpersdir))" \
	    BIN_TO_HELPERS "$(call way,$(bindir),$(helpersdir))" HELPERS_TO_LIB "$(call way,$(helpersdir),$(libdir))" \
	    HELPERS_TO_BIN "$(call way,$(helpersdir),$(bindir))" \
	    HELPERS_TO_ETC "$$(realpath -m -s --relative-to="$(helpersdir)" --relative-base="$(prefix)/" "$(sysconfdir)")" >$@.new
	@if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi
build/obj/common/layout.o build/test/sanitized/common/layout.o: build/folders.h

build/wrappers.c: shim/entry/wrappers.awk shim/entry/calls.table
	@mkdir -p $(@D)
	awk -f $^ > $@
build/obj/shim/entry/wrappers.o: build/wrappers.c config.mk
	@mkdir -p $(@D)
	$(COMPILE) $(EXTRA) -c -o $@ $<

# Bound at load, so that a signal handler never enters the loader.
$(LIBRARY): $(SHIM) $(STORE)
	@mkdir -p $(@D)
	$(LINK_LIBRARY) -ldl

# The same tree, with a preload that asks only for what glibc 2.17 has. Before 2.34, some of that is
# in libraries of its own, which the stubs stand for.
portable: all build/portable/lib/libftshim.so
	cp -r build/bin build/libexec build/share build/portable
bundle: portable
	scripts/bundle build/portable build/bundle
build/portable/lib/libftshim.so: $(SHIM) $(STORE) build/obj/stubs/libdl.so.2 build/obj/stubs/libpthread.so.0
	@mkdir -p $(@D)
	$(LINK_LIBRARY)
	scripts/old-versions check $@
build/obj/stubs/%: $(LIBRARY) scripts/old-versions
	@mkdir -p $(@D)
	CC='$(CC)' scripts/old-versions stub $< $@

build/bin/ftshim: $(call objects,tools/command tools/doctor tools/launcher tools/runs tools/cli) $(SHARED_TOOLS)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(JANSSON_LIBS) $(DW_LIBS) -ldl
build/libexec/ftshim/ftshim-symbolizer: $(call objects,tools/symbolizer tools/report tools/support common)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(JANSSON_LIBS) $(DW_LIBS) -lstdc++ -ldl
build/libexec/ftshim/spank.so: $(call objects,tools/slurm common)
	@mkdir -p $(@D)
	$(LINK) -shared -o $@ $^ -ldl
build/libexec/ftshim/ftshim-guardian: $(call objects,tools/guardian) $(GUARDIAN) $(SHARED_TOOLS)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(JANSSON_LIBS) $(NETTLE_LIBS) -ldl
build/libexec/ftshim/ftshim-verifier: $(call objects,tools/verifier) $(STORE)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(HDF5_LIBS) -ldl

.SECONDEXPANSION:
build/share/man/%: docs/$$(notdir $$*)
	install -D -m 644 $< $@
build/share/bash-completion/completions/ftshim: share/completion.bash
	install -D -m 644 $< $@
build/share/modulefiles/ftshim: share/modulefile
	install -D -m 644 $< $@

install: all
	install -D -m 755 -t "$(DESTDIR)$(bindir)" build/bin/ftshim
	install -D -m 755 -t "$(DESTDIR)$(libdir)" $(LIBRARY)
	install -D -m 755 -t "$(DESTDIR)$(helpersdir)" $(HELPERS)
	for page in $(MANUALS:build/share/man/%=%); do install -D -m 644 build/share/man/$$page "$(DESTDIR)$(mandir)/$$page" || exit; done
	install -D -m 644 share/completion.bash "$(DESTDIR)$(datarootdir)/bash-completion/completions/ftshim"
	sed -e "s|\.\./\.\./bin|$(call way,$(modulesdir),$(bindir))|" -e "s|\.\./\.\./lib|$(call way,$(modulesdir),$(libdir))|" \
	    -e "s|\.\./man|$(call way,$(modulesdir),$(mandir))|" share/modulefile | \
	    install -D -m 644 /dev/stdin "$(DESTDIR)$(modulesdir)/ftshim"

uninstall:
	rm -f "$(DESTDIR)$(bindir)/ftshim" "$(DESTDIR)$(libdir)/libftshim.so" "$(DESTDIR)$(modulesdir)/ftshim" \
	    "$(DESTDIR)$(datarootdir)/bash-completion/completions/ftshim"
	for page in $(MANUALS:build/share/man/%=%); do rm -f "$(DESTDIR)$(mandir)/$$page"; done
	for helper in $(notdir $(HELPERS)) spank.so; do rm -f "$(DESTDIR)$(helpersdir)/$$helper"; done
	if test -d "$(DESTDIR)$(helpersdir)"; then rmdir "$(DESTDIR)$(helpersdir)"; fi

# configure goes in too, so that the tarball builds without Autoconf.
dist: configure
	{ git ls-files; echo configure; } | tar -czf ftshim-$(VERSION).tar.gz --owner=0 --group=0 \
	    --transform 's,^,ftshim-$(VERSION)/,S' -T -

-include test/tests.mk
-include $(shell find build/obj build/test -name '*.d' 2>/dev/null)
endif
