# `make install`, `make uninstall` and `make dist`. The command, the library and the jar find each
# other by relative paths, so the tree can be moved.
PREFIX ?= /usr/local
VERSION := $(shell sed -n 's/^.define STRADDLE_VERSION "\(.*\)"/\1/p' agent/profile/profile.h)
MAN_PAGE := $(BUILD)/man/straddle.1
TREE = $(DESTDIR)$(PREFIX)

.PHONY: install uninstall dist

$(MAN_PAGE): $(COMMAND) agent/package/man_page.sh
	@mkdir -p $(@D)
	@agent/package/man_page.sh $(COMMAND) $(VERSION) > $@

# install(1) replaces a file rather than writing into it, so processes that have the old one go on.
install: all $(MAN_PAGE)
	install -D -m 755 $(COMMAND) '$(TREE)/bin/straddle'
	install -D -m 755 $(LIBRARY) '$(TREE)/lib/libstraddle.so'
	install -D -m 644 include/straddle.h '$(TREE)/include/straddle.h'
	install -D -m 644 $(JAR) '$(TREE)/share/java/straddle.jar'
	install -D -m 644 $(MAN_PAGE) '$(TREE)/share/man/man1/straddle.1'
	install -D -m 644 agent/package/completion.sh '$(TREE)/share/bash-completion/completions/straddle'
	install -D -m 644 -t '$(TREE)/share/doc/straddle' README.md LICENSE
	install -D -m 644 -t '$(TREE)/share/doc/straddle/docs' docs/*.md
	install -D -m 644 -t '$(TREE)/share/doc/straddle/docs/images' docs/images/*

uninstall:
	cd '$(TREE)' && rm -rf bin/straddle lib/libstraddle.so include/straddle.h share/java/straddle.jar \
		share/man/man1/straddle.1 share/bash-completion/completions/straddle share/doc/straddle

# A second build, linked against glibc 2.17. The headers are this machine's, and from glibc 2.38 on
# they name functions that old_glibc.c lacks, so the link fails there.
SYSROOT ?= $(STRADDLE_TOOLS)/sysroot/x86_64-conda-linux-gnu/sysroot
PORTABLE := $(BUILD)/portable
DIST_NAME := straddle-$(VERSION)-linux-x64
DIST_TREE := $(BUILD)/dist/$(DIST_NAME)
OLD_GLIBC := $(call objects_of,agent/package/old_glibc.c)

dist: $(OLD_GLIBC)
	@test -d '$(SYSROOT)' || tests/setup/tools.sh sysroot
	@rm -rf $(DIST_TREE) $(PORTABLE)/bin $(PORTABLE)/lib
	@$(SUBMAKE) -s install BUILD=$(PORTABLE) DESTDIR= PREFIX=$(DIST_TREE) \
		COMMAND_LIBS='$(STATIC_COMMAND_LIBS)' \
		LDFLAGS='--sysroot=$(SYSROOT) -B$(SYSROOT)/usr/lib64 -L$(SYSROOT)/lib64 -L$(SYSROOT)/usr/lib64 $<'
	@$(OBJCOPY) --strip-debug $(DIST_TREE)/lib/libstraddle.so
	@$(OBJCOPY) --strip-debug $(DIST_TREE)/bin/straddle
	@CC='$(CC)' agent/package/licences.sh $(DIST_TREE)/share/doc/straddle/third-party
	@tar -C $(BUILD)/dist --owner=0 --group=0 --numeric-owner --sort=name --mode=go+rX \
		-czf $(DIST_TREE).tar.gz $(DIST_NAME)
	@echo "Wrote $(DIST_TREE).tar.gz"
